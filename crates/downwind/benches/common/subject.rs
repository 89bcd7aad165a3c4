//! A scratch checkout with one source-only edit, ready to be measured.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use downwind_testkit::{Run, synthetic_workspace};
use serde_json::Value;
use tempfile::TempDir;

use crate::timing::Measurement;

/// Git rereads a file that is about as new as the index, which a real checkout seldom has.
const WAIT_BEFORE_INDEXING: Duration = Duration::from_millis(2500);

pub struct Subject {
    pub name: String,
    workspace: PathBuf,
    scratch: TempDir,
}

impl Subject {
    /// Only reads `path`.
    pub fn clone_of(path: &Path) -> Self {
        Self::new(path.file_name().unwrap_or_default().to_string_lossy().into(), path)
    }

    pub fn generated(size: usize) -> Self {
        let repo = synthetic_workspace(size, 1).build();
        Self::new(format!("{size} generated crates"), repo.folder())
    }

    fn new(name: String, original: &Path) -> Self {
        let scratch = TempDir::new().unwrap();
        let clone = scratch.path().join("clone");
        let top = git(original, &["rev-parse", "--show-toplevel"]);
        git(original, &["clone", "--no-hardlinks", &top, clone.to_str().unwrap()]);
        let workspace = clone.join(git(original, &["rev-parse", "--show-prefix"]));
        if original.join("Cargo.lock").exists() && !workspace.join("Cargo.lock").exists() {
            fs::copy(original.join("Cargo.lock"), workspace.join("Cargo.lock")).unwrap();
        }

        let subject = Self { name, workspace, scratch };
        let source = subject.typical_source();
        eprintln!("{}: editing {}", subject.name, source.display());
        fs::write(&source, fs::read_to_string(&source).unwrap() + "\nconst _: () = ();\n").unwrap();
        thread::sleep(WAIT_BEFORE_INDEXING);
        git(&subject.workspace, &["update-index", "-q", "--refresh"]);
        subject
    }

    /// A command in the workspace. It keeps the user's environment, for their toolchain and
    /// downloads.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.workspace).env_remove("DOWNWIND_STORE");
        command
    }

    /// The unit of every ratio.
    pub fn cargo_metadata(&self) -> Measurement<'_> {
        Measurement {
            name: "`cargo metadata --no-deps`".into(),
            prepare: Box::new(|| {
                let mut cargo = self.command("cargo");
                cargo.args(["metadata", "--no-deps", "--format-version", "1"]);
                cargo
            }),
            check: |stdout| {
                let metadata: Value = serde_json::from_slice(stdout).unwrap();
                format!("{} crates", metadata["packages"].as_array().unwrap().len())
            },
        }
    }

    /// A path outside the checkout that is deleted with it.
    pub fn scratch_path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The root source of the middle package, by path: arbitrary, but the same every time.
    pub fn typical_source(&self) -> PathBuf {
        let mut cargo = self.command("cargo");
        let run = Run::of(cargo.args(["metadata", "--no-deps", "--format-version", "1"]));
        let metadata: Value = run.assert_success().json();
        let packages = metadata["packages"].as_array().unwrap();
        // Cargo lists a package's library first, if it has one.
        let mut sources: Vec<_> = packages
            .iter()
            .filter_map(|package| package["targets"][0]["src_path"].as_str())
            .collect();
        sources.sort_unstable();
        sources[sources.len() / 2].into()
    }
}

fn git(folder: &Path, args: &[&str]) -> String {
    let run = Run::of(Command::new("git").current_dir(folder).args(args));
    run.assert_success().stdout.trim().into()
}
