//! Serves an HTTP or disk cache over gRPC. All three key their entries alike. It cannot write.

use bazel_remote_apis::build::bazel::remote::execution::v2::{
    ActionResult, GetActionResultRequest, UpdateActionResultRequest,
    action_cache_server::ActionCache, digest_function,
};
use bazel_remote_apis::google::bytestream::{
    QueryWriteStatusRequest, QueryWriteStatusResponse, ReadRequest, ReadResponse, WriteRequest,
    WriteResponse, byte_stream_server::ByteStream,
};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::disk::DiskCache;
use super::http::HttpCache;

/// The content of an entry, piece by piece.
pub(super) type Chunks = BoxStream<'static, Result<Vec<u8>, Status>>;

/// The two halves of a cache, by the names of their folders.
pub(super) const ACTIONS: &str = "ac";
pub(super) const BLOBS: &str = "cas";

/// The name of an entry, checked so that it is safe in a path or a URL.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Key<'a> {
    pub(super) half: &'static str,
    pub(super) function: digest_function::Value,
    pub(super) hash: &'a str,
}

impl<'a> Key<'a> {
    pub(super) fn new(
        half: &'static str,
        function: digest_function::Value,
        hash: &'a str,
    ) -> Result<Self, Status> {
        match hash.len() > 2 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            true => Ok(Self { half, function, hash }),
            false => Err(Status::invalid_argument("the hash is not hexadecimal")),
        }
    }

    /// Reads `[INSTANCE/]blobs/[FUNCTION/]HASH/SIZE`.
    fn of_resource(name: &'a str) -> Result<Self, Status> {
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

pub(super) enum Bridge {
    Disk(DiskCache),
    Http(HttpCache),
}

impl Bridge {
    async fn open(&self, key: &Key<'_>) -> Result<Chunks, Status> {
        match self {
            Self::Disk(cache) => cache.open_entry(key).await,
            Self::Http(cache) => cache.open_entry(key).await,
        }
    }
}

fn read_only<T>() -> Result<T, Status> {
    Err(Status::permission_denied("downwind's probe writes nothing"))
}

#[tonic::async_trait]
impl ActionCache for Bridge {
    async fn get_action_result(
        &self,
        request: Request<GetActionResultRequest>,
    ) -> Result<Response<ActionResult>, Status> {
        let request = request.into_inner();
        let function = request.digest_function();
        let hash = request.action_digest.unwrap_or_default().hash;
        let bytes = self.open(&Key::new(ACTIONS, function, &hash)?).await?.try_concat().await?;
        // An empty entry decodes as a success with no outputs.
        let result = ActionResult::decode(&bytes[..]).ok().filter(|_| !bytes.is_empty());
        let result = result.ok_or_else(|| Status::not_found("the entry is damaged"))?;
        if let Self::Disk(cache) = self {
            cache.check_outputs(&result, function).await?;
        }
        Ok(Response::new(result))
    }

    async fn update_action_result(
        &self,
        _: Request<UpdateActionResultRequest>,
    ) -> Result<Response<ActionResult>, Status> {
        read_only()
    }
}

#[tonic::async_trait]
impl ByteStream for Bridge {
    type ReadStream = BoxStream<'static, Result<ReadResponse, Status>>;

    async fn read(
        &self,
        request: Request<ReadRequest>,
    ) -> Result<Response<Self::ReadStream>, Status> {
        let ReadRequest { resource_name, read_offset, read_limit } = request.into_inner();
        let range = usize::try_from(read_offset).ok().zip(usize::try_from(read_limit).ok());
        let (mut skip, limit) = range.ok_or_else(|| Status::out_of_range("a negative range"))?;
        let mut left = if limit == 0 { usize::MAX } else { limit };
        let chunks = self.open(&Key::of_resource(&resource_name)?).await?;
        let replies = chunks.map_ok(move |mut data| {
            skip -= data.drain(..skip.min(data.len())).len();
            data.truncate(left);
            left -= data.len();
            ReadResponse { data }
        });
        Ok(Response::new(replies.boxed()))
    }

    async fn write(
        &self,
        _: Request<Streaming<WriteRequest>>,
    ) -> Result<Response<WriteResponse>, Status> {
        read_only()
    }

    async fn query_write_status(
        &self,
        _: Request<QueryWriteStatusRequest>,
    ) -> Result<Response<QueryWriteStatusResponse>, Status> {
        read_only()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resource_names_give_a_key_or_an_error() {
        let key = |name| Key::of_resource(name).map(|key| (key.function, key.hash)).ok();
        assert_eq!(key("a/b/blobs/abcd/4"), Some((digest_function::Value::Unknown, "abcd")));
        assert_eq!(key("blobs/blake3/abcd/4"), Some((digest_function::Value::Blake3, "abcd")));
        for bad in ["", "blobs/../4", "blobs/x/abcd/4", "compressed-blobs/zstd/abcd/4", "blobs/é/1"]
        {
            assert_eq!(key(bad), None, "{bad}");
        }
    }
}
