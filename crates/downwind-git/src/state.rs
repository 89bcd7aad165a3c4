//! The parts of git's own state that a step can depend on, and their values now.
//!
//! The files in `.git` differ from clone to clone, so each part is taken by its meaning.

use std::fs;
use std::path::PathBuf;

use bstr::ByteSlice;
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::steps::Input;

use crate::error::{self, Result};
use crate::repository::GitFolder;

pub(crate) const BRANCH: &str = "branch";
/// Also starts the name of each single ref, and of each folder of refs.
pub(crate) const REFS: &str = "refs";
/// The settings of the repository, less those that only describe this clone.
pub(crate) const SETTINGS: &str = "settings";
/// Starts the path of a file in the git folder that counts by its bytes.
pub(crate) const FILE: &str = ".git/";

/// The starts of the keys that differ from clone to clone, or hold a job's credentials.
const OF_THE_CLONE: [&str; 14] = [
    "branch.",
    "core.logallrefupdates",
    "core.repositoryformatversion",
    "credential.",
    "extensions.",
    "fetch.",
    "gc.",
    "http.",
    "includeif.",
    "lfs.",
    "maintenance.",
    "remote.",
    "url.",
    "user.",
];

/// The git folder of this checkout, and then the one that all worktrees share.
pub(crate) fn folders(repository: &GitFolder) -> Vec<PathBuf> {
    let link = fs::read(repository.root.join(".git")).unwrap_or_default();
    let linked = link.strip_prefix(b"gitdir:").map(|path| downwind_os::path_of_bytes(path.trim()));
    let own = linked.and_then(|path| repository.root.join(path).canonicalize().ok());
    own.into_iter().chain([repository.common_dir.clone()]).collect()
}

/// The value of the part with this name.
pub(crate) fn value(repository: &GitFolder, name: &[u8]) -> Result<Digest> {
    let git = |arguments| repository.git(arguments);
    let text = if name == Input::COMMIT.as_bytes() {
        git(&["rev-parse", "--verify", "--quiet", "HEAD"]).stdout_or_nothing()?
    } else if name == BRANCH.as_bytes() {
        git(&["symbolic-ref", "--quiet", "HEAD"]).stdout_or_nothing()?
    } else if name == Input::INDEX.as_bytes() {
        git(&["ls-files", "--stage", "-t", "-z"]).stdout()?
    } else if name == SETTINGS.as_bytes() {
        let all = git(&["config", "--local", "--list", "-z"]).stdout()?;
        let is_shared =
            |entry: &&[u8]| !OF_THE_CLONE.iter().any(|start| entry.starts_with_str(start));
        bstr::join(b"\0", all.split_str("\0").filter(is_shared))
    } else if let Some(path) = name.strip_prefix(FILE.as_bytes()) {
        return Ok(file_value(repository, path));
    } else if name.starts_with(REFS.as_bytes()) {
        let refs = git(&["for-each-ref", "--format=%(refname) %(objectname) %(symref)"]);
        refs.args([downwind_os::path_of_bytes(name)]).stdout()?
    } else {
        return Err(error::unparsed("state", name));
    };
    Ok(Digest::of("git state", text))
}

fn file_value(repository: &GitFolder, path: &[u8]) -> Digest {
    let mut encoder = Encoder::new("git file");
    for folder in folders(repository) {
        let place = folder.join(downwind_os::path_of_bytes(path));
        if let Ok(content) = fs::read(&place) {
            encoder.bytes(content);
        } else if let Ok(entries) = fs::read_dir(&place) {
            let mut names: Vec<_> =
                entries.flatten().map(|entry| entry.file_name().into_encoded_bytes()).collect();
            names.sort();
            encoder.list(&names);
        }
    }
    encoder.finish()
}
