//! Reads a stream of length-delimited protos, within the limits on their size and number.

use downwind_core::repo::limits::{self, Excess};
use prost::Message;

/// Splits chunks of output into messages that each follow their length.
#[derive(Default)]
pub(crate) struct Stream {
    pending: Vec<u8>,
    is_damaged: bool,
    count: u64,
    excess: Option<Excess>,
}

impl Stream {
    /// Hands each message that `chunk` completes to `visit`, which says whether it can use it.
    pub(crate) fn feed<M: Message + Default>(
        &mut self,
        chunk: &[u8],
        mut visit: impl FnMut(M) -> bool,
    ) {
        if self.is_damaged {
            return;
        }
        self.pending.extend_from_slice(chunk);
        let mut rest = &self.pending[..];
        loop {
            let mut body = rest;
            let length = prost::decode_length_delimiter(&mut body).ok();
            let admitted = limits::MESSAGE.admit(length.unwrap_or_default() as u64);
            self.excess = admitted.and(limits::TARGETS.admit(self.count)).err();
            if self.excess.is_some() {
                self.is_damaged = true;
                break;
            }
            let Some((message, after)) = length.and_then(|length| body.split_at_checked(length))
            else {
                break;
            };
            let message = prost::bytes::Bytes::copy_from_slice(message);
            self.is_damaged |= !M::decode(message).is_ok_and(&mut visit);
            rest = after;
            self.count += 1;
        }
        self.pending.drain(..self.pending.len() - rest.len());
    }

    /// The limit that a message, or their number, has passed.
    pub(crate) fn excess(&self) -> Option<Excess> {
        self.excess
    }

    /// Whether all that was fed was whole messages.
    pub(crate) fn is_whole(&self) -> bool {
        !self.is_damaged && self.pending.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::query::wire::Configuration;

    #[test]
    fn a_stream_is_whole_only_between_messages_however_it_is_chunked() {
        let one = Configuration { checksum: "c".repeat(200) }.encode_length_delimited_to_vec();
        let mut stream = Stream::default();
        let mut seen = 0;
        for (position, byte) in one.repeat(2).into_iter().enumerate() {
            stream.feed(&[byte], |message: Configuration| {
                seen += 1;
                message.checksum.len() == 200
            });
            assert_eq!(stream.is_whole(), (position + 1) % one.len() == 0);
        }
        assert_eq!(seen, 2);
        stream.feed(&[1, 0xff], |_: Configuration| true);
        assert!(!stream.is_whole());
    }

    #[test]
    fn a_stream_past_a_limit_is_not_kept() {
        let mut long = Stream::default();
        let endless = [0xff, 0xff, 0xff, 0xff, 0x7f];
        long.feed(&endless, |_: Configuration| true);
        long.feed(&[0; 1000], |_: Configuration| true);
        assert!(long.excess().is_some() && long.pending.len() == endless.len());

        let mut many = Stream { count: limits::TARGETS.most - 1, ..Stream::default() };
        many.feed(&[0], |_: Configuration| true);
        assert!(many.is_whole());
        many.feed(&[0], |_: Configuration| true);
        assert!(many.excess().is_some() && !many.is_whole());
    }
}
