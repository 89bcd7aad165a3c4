//! One line of a runner's output, in bounded memory.

use bstr::ByteSlice;

/// A line that names a test is far shorter.
const LONGEST: usize = 16 * 1024;
const ESCAPE: u8 = 0x1b;

/// The line that is being printed.
#[derive(Default)]
pub(super) struct Line {
    start: Vec<u8>,
    length: usize,
}

impl Line {
    pub(super) fn extend(&mut self, bytes: &[u8]) {
        let room = LONGEST - self.start.len();
        self.start.extend(&bytes[..bytes.len().min(room)]);
        self.length = self.length.saturating_add(bytes.len());
    }

    /// In bytes, with those that are not kept.
    pub(super) fn len(&self) -> usize {
        self.length
    }

    /// The start of the line, without colours or a line end.
    pub(super) fn text(&self) -> String {
        let start = self.start.trim_end_with(|character| matches!(character, '\r' | '\n'));
        if start.contains(&ESCAPE) {
            strip_ansi_escapes::strip(start).to_str_lossy().into_owned()
        } else {
            start.to_str_lossy().into_owned()
        }
    }

    pub(super) fn clear(&mut self) {
        self.start.clear();
        self.length = 0;
    }
}
