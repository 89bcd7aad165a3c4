//! A build system before it has a workspace: how it is found, configured and opened.

use downwind_schema::path::RepoPath;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use downwind_core::graph::Rule;
use schemars::{Schema, SchemaGenerator};

use super::services::Services;
use super::workspace::Workspace;
use crate::config::Config;
use crate::failure::Failure;
use crate::repository::Repository;
use crate::request::Request;

/// One build system.
pub trait Backend {
    /// As `--build-system` takes it, and as plans record it.
    fn name(&self) -> &'static str;

    /// The classes of file that widen its selections.
    fn rules(&self) -> &'static [&'static Rule];

    /// Whether a folder holds a file that marks one of its workspaces.
    fn recognises(&self, folder: &Path) -> bool;

    /// Whether an id or a pattern can be one of its own, in a folder that has another build system too.
    fn can_name(&self, _name: &str) -> bool {
        true
    }

    /// The top folder of each of its workspaces in the repository.
    fn top_folders(&self, _repository: &dyn Repository) -> Result<Vec<RepoPath>, Failure> {
        Ok(Vec::new())
    }

    /// What a CI job must install for the workspaces in these folders, and in which versions.
    fn tools(&self, _folders: &[PathBuf]) -> Result<Vec<Tool>, Failure> {
        Ok(Vec::new())
    }

    /// Whether its tool caches test results, so that `--via cache` means this build system.
    fn has_result_cache(&self) -> bool {
        false
    }

    /// The variable by which its launcher chooses a version of the tools.
    fn toolchain_variable(&self) -> Option<&'static str> {
        None
    }

    /// The top-level keys of the config file that are its own.
    fn config_keys(&self) -> &'static [&'static str] {
        &[]
    }

    /// The JSON Schema of an object with those keys.
    fn config_schema(&self, _generator: &mut SchemaGenerator) -> Option<Schema> {
        None
    }

    /// Checks those keys. This is asked whichever build system is in use.
    fn check_config(&self, _config: &Config) -> Result<(), Failure> {
        Ok(())
    }

    /// Finds the workspace that the request was started in, and refuses flags that it cannot honour.
    fn locate(
        &self,
        request: &Request,
        repository: Result<&dyn Repository, &Failure>,
    ) -> Result<Location, Failure>;

    /// Opens that workspace. The build tool should be started only once there is a question for it.
    fn open<'a>(
        &self,
        location: &Location,
        request: &Request,
        config: &Config,
        services: &'a Services,
    ) -> Result<Box<dyn Workspace + 'a>, Failure>;

    /// Does the work of a helper if the build system has started this process as one, and gives its
    /// exit code.
    fn run_as_helper(&self) -> Option<ExitCode> {
        None
    }
}

/// A program that CI jobs need.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tool {
    /// As its installer knows it.
    pub name: &'static str,
    /// The one on this machine. `None` if a file of the repository pins it.
    pub version: Option<String>,
}

/// Where a workspace is.
#[derive(Clone, Debug, Default)]
pub struct Location {
    /// Its top folder, from which config is looked for.
    pub root: PathBuf,
    /// The folder of the package that the command was started in.
    pub start: PathBuf,
    /// Where the build tool writes. Untracked files there are no changes.
    pub outputs: Vec<PathBuf>,
    /// The names of files that the build tool writes in any folder, such as a lockfile.
    pub generated_names: Vec<String>,
}

/// The build system that a request is for: the named one, else one that can answer it from a cache,
/// else that of the nearest workspace. Where a folder has several, and where none is found, the
/// earlier in the list is chosen. `None` if the name is unknown.
pub fn choose_backend<'a>(
    backends: &[&'a dyn Backend],
    named: Option<&str>,
    request: &Request,
) -> Option<&'a dyn Backend> {
    let first = |is_meant: &dyn Fn(&dyn Backend) -> bool| {
        backends.iter().copied().find(|backend| is_meant(*backend))
    };
    if let Some(name) = named {
        return first(&|backend| backend.name() == name);
    }
    if (request.via_cache || request.fresh)
        && let Some(backend) = first(&|backend| backend.has_result_cache())
    {
        return Some(backend);
    }
    for folder in request.folder.ancestors() {
        if let Some(backend) = first(&|backend| backend.recognises(folder)) {
            return Some(backend);
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    backends.first().copied()
}
