//! The files that are read as part of a crate, and the places in them.

use std::sync::Arc;

use downwind_core::graph::{EdgeKind, NodeId, Site};
use downwind_schema::path::RepoPath;

use crate::inventory::{Crate, Role};
use crate::scan::{Facts, Language, Place, is_foreign};

/// A file to read as part of a crate.
pub(super) struct Visit {
    /// The folder that the compiler takes it to be in, with links followed.
    pub(super) folder: RepoPath,
    /// From that folder.
    pub(super) path: Vec<u8>,
    pub(super) role: Role,
    pub(super) language: Language,
    /// Its modules are beside it, rather than in a folder of its name.
    pub(super) owns_folder: bool,
    /// The code that brings it in.
    pub(super) site: Option<Site>,
}

/// A file that was read as part of a crate.
pub(super) struct Source {
    pub(super) path: RepoPath,
    /// What its relative paths start from. For a linked file this is the link's folder.
    pub(super) folder: RepoPath,
    pub(super) role: Role,
    pub(super) facts: Arc<Facts>,
}

/// The code that refers to an input.
#[derive(Clone)]
pub(super) struct Referrer<'a> {
    pub(super) krate: &'a Crate<'a>,
    pub(super) role: Role,
    pub(super) site: Site,
}

impl Visit {
    /// A file whose modules, if it has any, are beside it.
    pub(super) fn new(folder: RepoPath, path: Vec<u8>, role: Role, language: Language) -> Self {
        Self { folder, path, role, language, owns_folder: true, site: None }
    }
}

impl Source {
    pub(super) fn role_at(&self, place: Place) -> Role {
        if place.test_only { Role::Test } else { self.role }
    }

    pub(super) fn site(&self, place: Place) -> Site {
        Site { path: self.path.clone(), line: place.line }
    }

    pub(super) fn referrer<'a>(&self, krate: &'a Crate<'a>, place: Place) -> Referrer<'a> {
        Referrer { krate, role: self.role_at(place), site: self.site(place) }
    }

    /// Whether it is a script that merely lies in the crate's folder, and that no test or build
    /// script names. People run such scripts.
    pub(super) fn is_standalone_script(&self) -> bool {
        matches!(self.role, Role::Library | Role::Binary) && is_foreign(self.path.file_name())
    }
}

impl Referrer<'_> {
    pub(super) fn node(&self) -> NodeId {
        self.krate.node(self.role)
    }

    pub(super) fn is_shipped(&self) -> bool {
        self.krate.is_shipped(self.role)
    }

    pub(super) fn has_declared_inputs(&self) -> bool {
        self.krate.has_declared_inputs(self.role)
    }

    /// The edge to a path that the code names.
    pub(super) fn named_edge(&self) -> EdgeKind {
        EdgeKind::NamedPath(self.site.clone())
    }

    /// The edge to a folder that stands for an unknown path in it.
    pub(super) fn folder_edge(&self) -> EdgeKind {
        EdgeKind::Folder(self.site.clone())
    }
}
