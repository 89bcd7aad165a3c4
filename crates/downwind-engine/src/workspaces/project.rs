//! What a CI pipeline must know about a repository.

use std::path::PathBuf;

use bstr::ByteSlice;
use downwind_core::repo::Mode;
use downwind_schema::path::RepoPath;

use super::finder::{Finder, FoundWorkspace};
use crate::backend::{Backend, Tool};
use crate::failure::Failure;
use crate::repository::{Repository, read_file};
use crate::request::Request;

/// A workspace below a folder with one of these names is data, or someone else's.
const NOT_OWN: [&str; 10] = [
    "fixture",
    "fixtures",
    "templates",
    "test",
    "test_data",
    "testdata",
    "tests",
    "third-party",
    "third_party",
    "vendor",
];

/// The part of a repository that one config covers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Project {
    /// The folder of the config.
    pub folder: RepoPath,
    /// The one in that folder comes first.
    pub workspaces: Vec<ProjectWorkspace>,
    /// The build system that the user has named.
    pub named_build_system: Option<String>,
    /// What its jobs must install.
    pub tools: Vec<Tool>,
    /// Whether a checkout needs submodules.
    pub has_submodules: bool,
    /// Whether it needs the files in Git LFS.
    pub has_lfs: bool,
}

/// One workspace of a [`Project`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProjectWorkspace {
    /// Its top folder.
    pub folder: RepoPath,
    /// The name of its build system.
    pub build_system: &'static str,
}

impl Project {
    /// The workspace that a request was started in, and the others below it. Where config lists
    /// workspaces already, it has those.
    pub fn survey(finder: &Finder<'_>, request: Request) -> Result<Self, Failure> {
        let repository = finder.repository.map_err(Failure::clone)?;
        let here = repository.inside(&request.folder).unwrap_or_default();
        let found = finder.find(request);
        let first = found.as_ref().ok().map(|found| &found.first);
        let named = first.and_then(|first| first.config.build_system.as_ref());
        let named = finder.named.or(named.map(|name| name.get_ref().as_str()));

        let mut project = Self { named_build_system: named.map(str::to_owned), ..Self::default() };
        project.folder = match first {
            Some(FoundWorkspace { config, .. }) if config.file.is_some() => config.folder.clone(),
            // The workspace may be the only one below the folder, and not hold it.
            Some(FoundWorkspace { config, .. }) if here.is_within(&config.folder) => {
                config.folder.clone()
            }
            _ => here,
        };
        let listed = first.map_or(&[][..], |first| &first.config.workspaces);
        let is_meant = |backend: &&&dyn Backend| named.is_none_or(|name| backend.name() == name);
        for backend in finder.backends.iter().filter(is_meant) {
            let mut folders: Vec<RepoPath> =
                listed.iter().map(|listed| listed.folder.clone()).collect();
            if folders.is_empty() {
                folders = backend.top_folders(repository)?;
                folders.retain(|folder| project.owns(folder));
                folders.push(project.folder.clone());
                folders.sort();
                folders.dedup();
            }
            folders.retain(|folder| backend.recognises(&repository.on_disk(folder)));
            let on_disk: Vec<PathBuf> =
                folders.iter().map(|folder| repository.on_disk(folder)).collect();
            project.tools.extend(backend.tools(&on_disk)?);
            let build_system = backend.name();
            project.workspaces.extend(
                folders.into_iter().map(|folder| ProjectWorkspace { folder, build_system }),
            );
        }
        project.workspaces.sort_by_key(|workspace| workspace.folder != project.folder);
        // A config that is there must be readable, and there must be something to test.
        if project.workspaces.is_empty() {
            found?;
            return Err(Failure::usage("there is no workspace here", "start in the folder of one"));
        }
        project.with_needs_of_checkout(repository)
    }

    fn owns(&self, folder: &RepoPath) -> bool {
        let is_foreign = |name: &[u8]| NOT_OWN.iter().any(|foreign| name == foreign.as_bytes());
        folder.relative_to(&self.folder).is_some_and(|path| !path.split_str("/").any(is_foreign))
    }

    fn with_needs_of_checkout(mut self, repository: &dyn Repository) -> Result<Self, Failure> {
        let tree = repository.head(None)?.tree;
        let entries = tree.entries().iter();
        self.has_submodules = entries
            .clone()
            .any(|entry| entry.mode == Mode::Submodule || entry.path.as_bytes() == b".gitmodules");
        for entry in entries.filter(|entry| entry.path.file_name() == b".gitattributes") {
            self.has_lfs |= read_file(repository, entry)?.contains_str("filter=lfs");
        }
        Ok(self)
    }
}
