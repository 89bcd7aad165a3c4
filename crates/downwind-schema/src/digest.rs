//! BLAKE3 digests over an unambiguous encoding.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A BLAKE3 hash.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
pub struct Digest(#[schemars(with = "String")] pub [u8; 32]);

impl Digest {
    /// The digest of one value in a domain.
    pub fn of(domain: &str, value: impl AsRef<[u8]>) -> Self {
        Encoder::new(domain).bytes(value).finish()
    }

    /// The digest of content that may not fit in memory.
    pub fn of_stream(content: impl std::io::Read) -> std::io::Result<Self> {
        Ok(Self(*blake3::Hasher::new().update_reader(content)?.finalize().as_bytes()))
    }
}

/// Hexadecimal; a precision abbreviates it, as in `{:.10}`.
impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&const_hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:.16}")
    }
}

/// Hexadecimal in text formats.
impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return Deserialize::deserialize(deserializer).map(Self);
        }
        const_hex::decode_to_array(String::deserialize(deserializer)?)
            .map(Self)
            .map_err(serde::de::Error::custom)
    }
}

/// Builds a [`Digest`]. The domain comes first and every value carries its length, so different
/// sequences of values never share an encoding.
pub struct Encoder {
    // BLAKE3 is several times as fast on one long input as on many short ones.
    buffer: Vec<u8>,
}

impl Encoder {
    /// Starts a digest of the kind that `domain` names.
    pub fn new(domain: &str) -> Self {
        let mut encoder = Self { buffer: Vec::with_capacity(512) };
        encoder.bytes("downwind").bytes(domain);
        encoder
    }

    /// Adds a number, such as the length of the list that follows.
    pub fn number(&mut self, number: u64) -> &mut Self {
        self.buffer.extend_from_slice(&number.to_le_bytes());
        self
    }

    /// Adds a string of bytes.
    pub fn bytes(&mut self, value: impl AsRef<[u8]>) -> &mut Self {
        let value = value.as_ref();
        self.number(value.len() as u64).buffer.extend_from_slice(value);
        self
    }

    /// Adds a list of byte strings.
    pub fn list<T: AsRef<[u8]>>(&mut self, values: &[T]) -> &mut Self {
        self.number(values.len() as u64);
        values.iter().fold(self, |encoder, value| encoder.bytes(value))
    }

    /// Adds another digest.
    pub fn digest(&mut self, digest: &Digest) -> &mut Self {
        self.buffer.extend_from_slice(&digest.0);
        self
    }

    /// The digest of all that was added.
    pub fn finish(&self) -> Digest {
        Digest(*blake3::hash(&self.buffer).as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boundaries_and_domains_matter() {
        let pair = |domain, a, b| Encoder::new(domain).bytes(a).bytes(b).finish();
        assert_ne!(pair("d", "ab", "c"), pair("d", "a", "bc"));
        assert_ne!(pair("d", "a", "b"), pair("e", "a", "b"));
    }

    #[test]
    fn a_stream_counts_by_its_content() {
        assert_ne!(Digest::of_stream(&b"a"[..]).unwrap(), Digest::of_stream(&b"b"[..]).unwrap());
    }

    #[test]
    fn a_stored_digest_is_read_back_from_text_and_from_bytes() {
        let digest = Digest::of("d", "a");
        let text = serde_json::json!(digest);
        let bytes = postcard::to_stdvec(&digest).unwrap();
        assert_eq!(text, digest.to_string());
        assert_eq!(Digest::deserialize(text).unwrap(), digest);
        assert_eq!(postcard::from_bytes(&bytes), Ok(digest));
    }
}
