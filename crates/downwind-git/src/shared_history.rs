//! Makes a scratch copy a repository that borrows the objects of the user's.
//!
//! A worktree would write to the user's repository, and a clone would copy or fetch what a copy
//! never needs.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use bstr::ByteSlice;
use downwind_core::repo::ObjectId;
use downwind_engine::repository::scratch_failure;

use crate::error::Result;
use crate::repository::{GitCommand, GitFolder, records};

/// `folder` has the files of `commit` already.
pub(crate) fn init(source: &GitFolder, folder: &Path, commit: Option<ObjectId>) -> Result<()> {
    let git = |arguments: &[&str]| GitCommand::new(folder, arguments);
    let format = source.git(&["rev-parse", "--show-object-format"]).stdout()?;
    let mut init = git(&["init", "--quiet", "--template="])
        .args([format!("--object-format={}", format.trim().as_bstr())]);
    init.command.env("GIT_DEFAULT_REF_FORMAT", "files");
    init.stdout()?;

    let refs = source.git(&["for-each-ref", "--format=%(objectname) %(refname)"]).stdout()?;
    let own = folder.join(".git");
    let write = || {
        let objects = source.common_dir.join("objects");
        fs::write(own.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        fs::write(own.join("packed-refs"), refs)?;
        match fs::copy(source.common_dir.join("shallow"), own.join("shallow")) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        commit.map_or(Ok(()), |commit| fs::write(own.join("HEAD"), format!("{commit}\n")))
    };
    write().map_err(scratch_failure)?;

    let remotes = source
        .git(&["config", "--null", "--get-regexp", r"^remote\..*\.url$"])
        .stdout_or_nothing()?;
    for (key, url) in records("config", &remotes, 0)?.filter_map(|entry| entry.split_once_str("\n"))
    {
        git(&["config", "--"]).args([key, url].map(downwind_os::path_of_bytes)).stdout()?;
    }
    if commit.is_some() {
        git(&["read-tree", "HEAD"]).stdout()?;
    }
    Ok(())
}
