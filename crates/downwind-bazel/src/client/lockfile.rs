//! Undoing Bazel's updates to `MODULE.bazel.lock`, since selection leaves the checkout as it was.
//!
//! Another `--lockfile_mode` would keep Bazel from writing, but would also change what it resolves
//! and make the user's next build resolve again.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::syntax::starlark;
use crate::workspace_root::workspace_of;

/// The name of the file that makes a workspace a module.
pub(crate) const MODULE: &str = "MODULE.bazel";
/// The name of the lockfile.
pub(crate) const LOCKFILE: &str = "MODULE.bazel.lock";

/// Puts the lockfile back when it is dropped.
pub(crate) struct LockfileGuard {
    workspace: PathBuf,
    module: Option<Vec<u8>>,
    content: Option<Vec<u8>>,
    modified: Option<SystemTime>,
}

impl LockfileGuard {
    /// None if there is no workspace, or its lockfile cannot be read.
    pub(crate) fn new(folder: &Path) -> Option<Self> {
        let workspace = workspace_of(folder)?.to_owned();
        let path = workspace.join(LOCKFILE);
        let content = match path.symlink_metadata() {
            Ok(_) => Some(fs::read(&path).ok()?),
            Err(_) => None,
        };
        let modified = fs::metadata(&path).and_then(|metadata| metadata.modified()).ok();
        Some(Self { module: fs::read(workspace.join(MODULE)).ok(), workspace, content, modified })
    }

    /// For a call that may update a lockfile as the user's own would. It only keeps Bazel 7 from turning
    /// a workspace that has no module into one.
    pub(crate) fn unless_module(folder: &Path) -> Option<Self> {
        let has_module = workspace_of(folder)?.join(MODULE).exists();
        if has_module { None } else { Self::new(folder) }
    }

    fn restore(&self) -> std::io::Result<()> {
        let module = self.workspace.join(MODULE);
        let is_stub = |text: Vec<u8>| !text.is_empty() && starlark::meaning(&text).is_none();
        // Bazel 7 writes a module that holds only a comment where there is none.
        if self.module.is_none() && fs::read(&module).is_ok_and(is_stub) {
            fs::remove_file(&module)?;
        }
        let path = self.workspace.join(LOCKFILE);
        // If the module changed too, the user is at work, and the new lockfile may be theirs.
        let is_edited = fs::read(module).ok() != self.module;
        if is_edited || fs::read(&path).ok() == self.content {
            return Ok(());
        }
        let Some(content) = &self.content else { return fs::remove_file(path) };
        fs::write(&path, content)?;
        let file = fs::File::options().write(true).open(path)?;
        self.modified.map_or(Ok(()), |time| file.set_modified(time))
    }
}

impl Drop for LockfileGuard {
    fn drop(&mut self) {
        // What stays is a lockfile that the user's next build would have written too.
        let _ = self.restore();
    }
}
