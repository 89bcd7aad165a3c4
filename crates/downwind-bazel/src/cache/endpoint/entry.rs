//! The name and the content of one entry of an HTTP or disk cache.

use bazel_remote_apis::build::bazel::remote::execution::v2::digest_function;
use futures_util::stream::BoxStream;
use tonic::Status;

/// The content of an entry, piece by piece.
pub(super) type Chunks = BoxStream<'static, Result<Vec<u8>, Status>>;

/// The two halves of a cache, by the names of their folders.
pub(super) const ACTIONS: &str = "ac";
pub(super) const BLOBS: &str = "cas";

/// The name of an entry, checked so that it is safe in a path or a URL.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct EntryKey<'a> {
    pub(super) half: &'static str,
    pub(super) function: digest_function::Value,
    pub(super) hash: &'a str,
}

impl<'a> EntryKey<'a> {
    pub(super) fn new(
        half: &'static str,
        function: digest_function::Value,
        hash: &'a str,
    ) -> Result<Self, Status> {
        if hash.len() > 2 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Ok(Self { half, function, hash })
        } else {
            Err(Status::invalid_argument("the hash is not hexadecimal"))
        }
    }

    /// Reads `[INSTANCE/]blobs/[FUNCTION/]HASH/SIZE`.
    pub(super) fn of_resource(name: &'a str) -> Result<Self, Status> {
        let function = |name: &str| digest_function::Value::from_str_name(&name.to_uppercase());
        match name.split('/').collect::<Vec<_>>()[..] {
            [.., "blobs", hash, _] => Self::new(BLOBS, digest_function::Value::Unknown, hash),
            [.., "blobs", name, hash, _] if let Some(function) = function(name) => {
                Self::new(BLOBS, function, hash)
            }
            _ => Err(Status::invalid_argument("only uncompressed blobs can be read")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resource_names_give_a_key_or_an_error() {
        let key = |name| EntryKey::of_resource(name).map(|key| (key.function, key.hash)).ok();
        assert_eq!(key("a/b/blobs/abcd/4"), Some((digest_function::Value::Unknown, "abcd")));
        assert_eq!(key("blobs/blake3/abcd/4"), Some((digest_function::Value::Blake3, "abcd")));
        for bad in ["", "blobs/../4", "blobs/x/abcd/4", "compressed-blobs/zstd/abcd/4", "blobs/é/1"]
        {
            assert_eq!(key(bad), None, "{bad}");
        }
    }
}
