//! A server and outputs apart from the user's.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use downwind_engine::failure::Failure;
use downwind_engine::repository::{scratch_failure, scratch_root};
use downwind_os::{ScratchFolder, Stdout};

use super::bazel::Bazel;
use crate::syntax::rc;

/// Ends the server if downwind is killed before it can.
const SHORT_LIFE: &str = "--max_idle_secs=120";

/// Its server is stopped and its files are deleted when it is dropped.
pub(crate) struct OutputBase {
    /// The user's call, with this output base.
    pub(crate) bazel: Bazel,
    /// A canonical path.
    top: PathBuf,
    _folder: ScratchFolder,
}

impl OutputBase {
    /// No server starts until the first call.
    pub(crate) fn new(bazel: &Bazel) -> Result<Self, Failure> {
        let folder = ScratchFolder::new().map_err(scratch_failure)?;
        let top = folder.path().canonicalize().map_err(scratch_failure)?;
        let mut bazel = bazel.clone();
        let output_base = format!("--output_base={}", top.join("output").display());
        bazel.startup_options.extend([output_base, SHORT_LIFE.to_owned()]);
        Ok(Self { bazel, top, _folder: folder })
    }

    /// Moves the startup options from `first` on into the rc file of the workspace, which must be a copy.
    /// The name of the command then stays the first argument, where a wrapper may look for it.
    pub(crate) fn move_options_to_rc(&mut self, first: usize, workspace: &Path) -> io::Result<()> {
        let path = workspace.join(".bazelrc");
        let mut text = fs::read(&path).unwrap_or_default();
        for option in &self.bazel.startup_options[first..] {
            text.extend(format!("\n\nstartup {}", rc::quoted(option)).bytes());
        }
        // It may be a link, whose target is not the copy's to change.
        let _ = fs::remove_file(&path);
        fs::write(path, text)?;
        self.bazel.startup_options.truncate(first);
        Ok(())
    }

    /// Makes the call one for a copy of the checkout, and gives the empty folder for that.
    pub(crate) fn move_from(&mut self, checkout: &Path) -> Result<PathBuf, Failure> {
        let root = scratch_root(&self.top, checkout)?;
        self.bazel.folder =
            root.join(self.bazel.folder.strip_prefix(checkout).unwrap_or(Path::new("")));
        Ok(root)
    }
}

impl Drop for OutputBase {
    fn drop(&mut self) {
        let mut command = Command::new(&self.bazel.program);
        command.current_dir(&self.bazel.folder).args(&self.bazel.startup_options).arg("shutdown");
        // The client waits for the server's process to vanish, and only this way of running reaps it.
        let _ = downwind_os::stream(command.stdin(Stdio::null()), Stdout::ToStderr, None);
    }
}
