//! Blob ids for what is on disk, from git and without writing objects.

use std::fs;
use std::path::Path;

use downwind_core::repo::ObjectId;
use downwind_schema::path::RepoPath;

use crate::error::{self, Result};
use crate::repository::GitFolder;

/// The ids that a commit would give these files, clean filters included.
pub(crate) fn files<'a>(
    repository: &GitFolder,
    paths: impl Iterator<Item = &'a RepoPath>,
) -> Result<Vec<ObjectId>> {
    let lines = paths.map(|path| quote(repository.local(path))).collect();
    hash_object(repository, &[], lines)
}

/// The ids of these link targets.
pub(crate) fn link_targets<'a>(
    repository: &GitFolder,
    targets: impl ExactSizeIterator<Item = &'a Path>,
) -> Result<Vec<ObjectId>> {
    if targets.len() == 0 {
        return Ok(Vec::new());
    }
    // `hash-object` follows links, and takes only one blob on its input. Files save a process each.
    let no_scratch = |error| {
        error::unavailable(
            format!("cannot write a temporary file: {error}"),
            "set TMPDIR to a writable folder",
        )
    };
    let scratch = downwind_os::ScratchFolder::new().map_err(no_scratch)?;
    let mut lines = Vec::new();
    for (number, target) in targets.enumerate() {
        let file = scratch.path().join(number.to_string());
        fs::write(&file, target.as_os_str().as_encoded_bytes()).map_err(no_scratch)?;
        lines.push(quote(file.as_os_str().as_encoded_bytes()));
    }
    hash_object(repository, &["--no-filters"], lines)
}

fn hash_object(
    repository: &GitFolder,
    options: &[&str],
    quoted_paths: Vec<String>,
) -> Result<Vec<ObjectId>> {
    if quoted_paths.is_empty() {
        return Ok(Vec::new());
    }
    let call = repository.git(&["hash-object", "--stdin-paths"]).args(options);
    let ids = call.lines(&quoted_paths).ids()?;
    if ids.len() != quoted_paths.len() {
        let counts = format!("{} ids for {} files", ids.len(), quoted_paths.len());
        return Err(error::unparsed("hash-object", counts.as_bytes()));
    }
    Ok(ids)
}

/// Quotes a path as C does, since `--stdin-paths` has no `-z`.
fn quote(path: &[u8]) -> String {
    let mut quoted = String::from('"');
    for &byte in path {
        if byte.is_ascii_graphic() && !b"\"\\".contains(&byte) {
            quoted.push(char::from(byte));
        } else {
            quoted.push_str(&format!("\\{byte:03o}"));
        }
    }
    quoted + "\""
}
