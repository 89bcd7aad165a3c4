//! The gRPC server that Bazel talks to during a probe. It is an executor that refuses all work,
//! and a read-only bridge to a cache that Bazel would not use together with an executor.

mod bridge;
mod credentials;
mod disk;
mod entry;
mod executor;
mod http;

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use bazel_remote_apis::build::bazel::remote::execution::v2::action_cache_server::ActionCacheServer;
use bazel_remote_apis::build::bazel::remote::execution::v2::capabilities_server::CapabilitiesServer;
use bazel_remote_apis::build::bazel::remote::execution::v2::execution_server::ExecutionServer;
use bazel_remote_apis::google::bytestream::byte_stream_server::ByteStreamServer;
use downwind_os::ScratchFolder;
use tokio::net::UnixListener;
use tokio::runtime::Runtime;
use tonic::transport::server::{Server, TcpIncoming};

use crate::client::cache_address::CacheAddress;
use crate::client::preflight::Preflight;
use crate::error::Error;
use bridge::Bridge;
use executor::Executor;

/// Leaves room for the socket's own name within the system's limit of about 100 bytes.
const LONGEST_PARENT: usize = 70;

/// Serves until it is dropped.
pub(crate) struct Endpoint {
    _runtime: Runtime,
    pub(crate) address: Address,
}

/// Where an [`Endpoint`] listens.
pub(crate) enum Address {
    /// The executor alone, which has nothing to give away.
    Loopback(SocketAddr),
    /// The executor and the bridge. The bridge reads with the user's credentials, so only the user may reach it.
    Socket {
        path: PathBuf,
        /// A credential helper that gives none. The user's own may refuse a host that it does not know.
        helper: PathBuf,
        _folder: ScratchFolder,
    },
}

impl Endpoint {
    /// It is an error if a cache that needs the bridge cannot be read.
    pub(crate) fn start(cache: &CacheAddress, preflight: &Preflight) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
        let bridge = match cache {
            CacheAddress::Grpc(_) => None,
            CacheAddress::Disk(folder) => Some(Bridge::Disk(disk::DiskCache::open(folder)?)),
            CacheAddress::Http(url) => {
                let cache = http::HttpCache::new(url, preflight)?;
                runtime.block_on(cache.check())?;
                Some(Bridge::Http(cache))
            }
        };
        let address = runtime.block_on(async { serve(bridge) })?;
        Ok(Self { _runtime: runtime, address })
    }
}

/// Starts the server on the current runtime.
fn serve(bridge: Option<Bridge>) -> io::Result<Address> {
    let router = Server::builder()
        .add_service(CapabilitiesServer::new(Executor))
        .add_service(ExecutionServer::new(Executor));
    let Some(bridge) = bridge.map(Arc::new) else {
        let connections = TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let address = connections.local_addr()?;
        tokio::spawn(router.serve_with_incoming(connections.with_nodelay(Some(true))));
        return Ok(Address::Loopback(address));
    };
    let folder = ScratchFolder::new_in(&socket_parent())?;
    let path = folder.path().join("socket");
    let listener = UnixListener::bind(&path)?;
    let connections = futures_util::stream::poll_fn(move |context| {
        listener.poll_accept(context).map(|accepted| Some(accepted.map(|(stream, _)| stream)))
    });
    let router = router
        .add_service(ActionCacheServer::from_arc(bridge.clone()))
        .add_service(ByteStreamServer::from_arc(bridge));
    tokio::spawn(router.serve_with_incoming(connections));
    let helper = folder.path().join("no-credentials");
    let mut script = downwind_os::create_new(&helper, true)?;
    script.write_all(b"#!/bin/sh\ncat > /dev/null\necho '{}'\n")?;
    Ok(Address::Socket { path, helper, _folder: folder })
}

fn socket_parent() -> PathBuf {
    let folder = std::env::temp_dir();
    let fits = folder.is_absolute() && folder.as_os_str().len() <= LONGEST_PARENT;
    if fits { folder } else { PathBuf::from("/tmp") }
}
