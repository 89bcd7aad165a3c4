//! Finding the repository that holds a folder.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use downwind_core::repo::ObjectId;
use downwind_schema::path::RepoPath;

use crate::error::{self, Result};
use crate::repository::{GitCommand, GitFolder};

/// The repository that holds `start`, and the commit that is checked out there.
pub(crate) fn discover(start: &Path, prefix: RepoPath) -> Result<(GitFolder, Option<ObjectId>)> {
    let output = GitCommand::new(start, &["rev-parse", "--path-format=absolute"])
        .args(["--show-toplevel", "--git-common-dir", "--verify", "--quiet", "HEAD"])
        .output()?;
    let unparsed = || error::unparsed("rev-parse", &output.stdout);
    let text = output.stdout.strip_suffix(b"\n").unwrap_or_default();
    let (paths, head) = match output.status.code() {
        Some(0) => {
            let (paths, head) = text.rsplit_once_str("\n").ok_or_else(unparsed)?;
            (paths, Some(ObjectId::from_hex(head).ok_or_else(unparsed)?))
        }
        // HEAD names no commit yet.
        Some(1) => (text, None),
        // The message is translated, but the setting that it names is not.
        _ if output.stderr.contains_str("safe.directory") => {
            return Err(error::usage(
                format!(
                    "git does not trust the checkout at {}, since another user owns it",
                    start.display()
                ),
                "in a container job, run `git config --global --add safe.directory \"$PWD\"` after the checkout",
            ));
        }
        _ => {
            return Err(error::usage(
                format!("no git checkout at {}: {}", start.display(), error::message(&output)),
                "run downwind inside a git checkout, or name one with `-C DIR`",
            ));
        }
    };
    let (root, common_dir) = split_folders(paths).ok_or_else(unparsed)?;
    Ok((GitFolder { root, common_dir, prefix, ignores_index: false }, head))
}

/// Splits two absolute folder paths. `rev-parse` has no `-z`, and a name may hold a newline.
fn split_folders(paths: &[u8]) -> Option<(PathBuf, PathBuf)> {
    let canonical = |path| fs::canonicalize(downwind_os::path_of_bytes(path)).ok();
    paths.find_iter("\n/").find_map(|at| canonical(&paths[..at]).zip(canonical(&paths[at + 1..])))
}
