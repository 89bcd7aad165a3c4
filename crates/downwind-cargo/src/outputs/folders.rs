//! Where Cargo puts what it builds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::args::CargoArgs;
use crate::error::Error;
use crate::tool;

#[derive(Clone)]
pub(crate) struct Folders {
    pub(crate) target: PathBuf,
    /// For test binaries and all else that is not the end of a build.
    pub(crate) build: PathBuf,
}

/// The two fields of `cargo metadata` that are needed. Before 1.91 there is no build folder.
#[derive(Deserialize)]
struct Metadata {
    target_directory: PathBuf,
    build_directory: Option<PathBuf>,
}

impl Folders {
    /// How records name a path: from the target folder, so that the folder can be moved.
    pub(crate) fn key<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(&self.target).unwrap_or(path)
    }

    /// Only Cargo knows all the spellings: templates, included files and `--config`.
    pub(crate) fn ask(
        workspace: &Path,
        args: &CargoArgs,
        env: &BTreeMap<String, String>,
    ) -> Result<Self, Error> {
        let mut command = tool::cargo(workspace, "metadata");
        command.args(["--no-deps", "--format-version=1"]).args(&args.global).envs(env);
        // This subcommand has no `--target-dir`. Like the flag, the variable overrides all config.
        if let Some(folder) = &args.target_dir {
            command.env("CARGO_TARGET_DIR", folder);
        }
        let metadata: Metadata =
            serde_json::from_slice(&tool::answer(&mut command, "metadata")?)
                .map_err(|error| Error::Output { command: "metadata", cause: error.to_string() })?;
        let build = metadata.build_directory.unwrap_or_else(|| metadata.target_directory.clone());
        Ok(Self { target: metadata.target_directory, build })
    }

    /// Each folder once, and one that lies inside the other first.
    pub(crate) fn all(&self) -> Vec<&Path> {
        if self.target == self.build {
            vec![&self.target]
        } else if self.target.starts_with(&self.build) {
            vec![&self.target, &self.build]
        } else {
            vec![&self.build, &self.target]
        }
    }

    /// The place in the build folder that matches one in the target folder.
    pub(crate) fn in_build_folder(&self, path: &Path) -> Option<PathBuf> {
        Some(self.build.join(path.strip_prefix(&self.target).ok()?))
    }
}
