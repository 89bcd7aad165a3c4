//! Keeps the line that names downwind's own timing report out of Cargo's standard error.

use bstr::ByteSlice;

const START: &[u8] = b"Timing report saved to ";
/// A line may start with this, to erase a progress bar. That must still happen.
const ERASE: &[u8] = b"\x1b[K";
/// A longer line is another one.
const LONGEST: usize = 16 * 1024;

/// Cargo writes a line in several parts, so a start that may become the report's line is held back.
#[derive(Default)]
pub(crate) struct ReportLineFilter {
    held: Vec<u8>,
    /// Whether the start of the current line has been passed on.
    is_within_line: bool,
}

impl ReportLineFilter {
    /// What to pass on now. An empty chunk is the end.
    pub(crate) fn filter(&mut self, chunk: &[u8]) -> Vec<u8> {
        if chunk.is_empty() {
            return std::mem::take(&mut self.held);
        }
        let mut kept = Vec::with_capacity(chunk.len());
        for piece in chunk.split_inclusive(|byte| b"\n\r".contains(byte)) {
            let is_whole = piece.ends_with(b"\n") || piece.ends_with(b"\r");
            self.held.extend(piece);
            let is_candidate = !self.is_within_line && self.held.len() <= LONGEST;
            let text =
                if is_candidate { strip_ansi_escapes::strip(&self.held) } else { Vec::new() };
            let text = text.trim_ascii_start();
            if is_candidate && !is_whole && (START.starts_with(text) || text.starts_with(START)) {
                continue;
            }
            if !is_candidate || !text.starts_with(START) {
                kept.append(&mut self.held);
            } else if self.held.contains_str(ERASE) {
                kept.extend(ERASE);
            }
            self.held.clear();
            self.is_within_line = !is_whole;
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_is_left_out_wherever_a_chunk_ends() {
        let line = "\x1b[1m      Timing\x1b[0m report saved to cargo-timing.html\n";
        let output = format!("a\n{line}bar\r\x1b[K{line}a Timing report saved to b\n  Tim");
        for length in 1..output.len() {
            let mut filter = ReportLineFilter::default();
            let chunks = output.as_bytes().chunks(length).chain([&[][..]]);
            let kept: Vec<u8> = chunks.flat_map(|chunk| filter.filter(chunk)).collect();
            assert_eq!(
                kept.as_bstr(),
                "a\nbar\r\x1b[Ka Timing report saved to b\n  Tim",
                "{length}"
            );
        }
    }
}
