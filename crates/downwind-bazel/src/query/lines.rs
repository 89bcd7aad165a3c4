//! Splits chunks of output into lines.

use bstr::ByteSlice;

#[derive(Default)]
pub(super) struct Lines {
    pending: Vec<u8>,
}

impl Lines {
    /// Hands each line that `chunk` completes to `visit`, without its ending.
    pub(crate) fn feed(&mut self, chunk: &[u8], visit: impl FnMut(&[u8])) {
        self.pending.extend_from_slice(chunk);
        let end = self.pending.rfind_byte(b'\n').map_or(0, |last| last + 1);
        self.pending[..end].lines().for_each(visit);
        self.pending.drain(..end);
    }

    /// Whether all that was fed was whole lines.
    pub(crate) fn is_whole(&self) -> bool {
        self.pending.is_empty()
    }
}
