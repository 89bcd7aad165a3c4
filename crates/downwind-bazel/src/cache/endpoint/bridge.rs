//! Serves an HTTP or disk cache over gRPC. All three kinds name their entries alike. The bridge
//! cannot write.

use bazel_remote_apis::build::bazel::remote::execution::v2::action_cache_server::ActionCache;
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    ActionResult, GetActionResultRequest, UpdateActionResultRequest,
};
use bazel_remote_apis::google::bytestream::byte_stream_server::ByteStream;
use bazel_remote_apis::google::bytestream::{
    QueryWriteStatusRequest, QueryWriteStatusResponse, ReadRequest, ReadResponse, WriteRequest,
    WriteResponse,
};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::disk::DiskCache;
use super::entry::{ACTIONS, Chunks, EntryKey};
use super::http::HttpCache;

pub(super) enum Bridge {
    Disk(DiskCache),
    Http(HttpCache),
}

impl Bridge {
    async fn open(&self, key: &EntryKey<'_>) -> Result<Chunks, Status> {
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
        let bytes =
            self.open(&EntryKey::new(ACTIONS, function, &hash)?).await?.try_concat().await?;
        // An empty entry decodes as a success with no outputs.
        let result = match ActionResult::decode(&bytes[..]) {
            Ok(result) if !bytes.is_empty() => result,
            _ => return Err(Status::not_found("the entry is damaged")),
        };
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
        let chunks = self.open(&EntryKey::of_resource(&resource_name)?).await?;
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
