//! Reads the folder of a `--disk_cache`.

use std::io;
use std::path::{Path, PathBuf};

use bazel_remote_apis::build::bazel::remote::execution::v2::digest_function::Value as Function;
use bazel_remote_apis::build::bazel::remote::execution::v2::{ActionResult, Digest, Tree};
use futures_util::{StreamExt, TryStreamExt};
use prost::Message;
use tokio::io::AsyncReadExt;
use tonic::Status;

use super::entry::{BLOBS, Chunks, EntryKey};
use crate::error::Error;

const CHUNK: usize = 64 << 10;

pub(super) struct DiskCache(PathBuf);

impl DiskCache {
    /// A folder that does not exist yet is an empty cache.
    pub(super) fn open(folder: &Path) -> Result<Self, Error> {
        match std::fs::read_dir(folder) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(Error::Cache(format!("{}: {error}", folder.display())))
            }
            _ => Ok(Self(folder.to_owned())),
        }
    }

    pub(super) async fn open_entry(&self, key: &EntryKey<'_>) -> Result<Chunks, Status> {
        let file = tokio::fs::File::open(self.path(key)).await.map_err(status)?;
        let chunks = futures_util::stream::try_unfold(file, |mut file| async move {
            let mut chunk = Vec::with_capacity(CHUNK);
            let length = file.read_buf(&mut chunk).await.map_err(status)?;
            Ok((length > 0).then_some((chunk, file)))
        });
        Ok(chunks.boxed())
    }

    /// Bazel takes a result whose outputs have been collected for a miss, and so must the bridge.
    pub(super) async fn check_outputs(
        &self,
        result: &ActionResult,
        function: Function,
    ) -> Result<(), Status> {
        let files = result.output_files.iter().map(|file| &file.digest);
        let streams = [&result.stdout_digest, &result.stderr_digest];
        let mut blobs: Vec<Digest> = files.chain(streams).flatten().cloned().collect();
        for digest in result.output_directories.iter().flat_map(|directory| &directory.tree_digest)
        {
            let chunks = self.open_entry(&EntryKey::new(BLOBS, function, &digest.hash)?).await?;
            let tree = Tree::decode(&chunks.try_concat().await?[..])
                .map_err(|_| Status::not_found("a tree is damaged"))?;
            let files =
                tree.root.into_iter().chain(tree.children).flat_map(|directory| directory.files);
            blobs.extend(files.filter_map(|file| file.digest));
        }
        for blob in blobs.iter().filter(|blob| blob.size_bytes > 0) {
            let path = self.path(&EntryKey::new(BLOBS, function, &blob.hash)?);
            tokio::fs::metadata(path).await.map_err(status)?;
        }
        Ok(())
    }

    fn path(&self, key: &EntryKey<'_>) -> PathBuf {
        // The newer functions cannot be told by the length of a hash, and have a folder each.
        let root = if key.function >= Function::Sha256tree {
            self.0.join(key.function.as_str_name().to_lowercase())
        } else {
            self.0.clone()
        };
        root.join(key.half).join(&key.hash[..2]).join(key.hash)
    }
}

fn status(error: io::Error) -> Status {
    match error.kind() {
        io::ErrorKind::NotFound => Status::not_found("not in the disk cache"),
        _ => Status::failed_precondition(format!("the disk cache cannot be read: {error}")),
    }
}
