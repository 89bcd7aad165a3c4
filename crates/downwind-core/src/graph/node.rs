//! The nodes of the input graph, and the reasons for the edges between them.

use std::fmt;
use std::sync::Arc;

use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;

use super::rule::Rule;
use crate::repo::FileId;

/// The position of a node in its [`Snapshot`](crate::graph::Snapshot).
pub type NodeId = usize;

/// A set of inputs that others can depend on.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// Names the same node in every revision.
    pub key: Arc<str>,
    /// The package or label that users know it by. Plain sets of files have none.
    pub label: Option<Arc<str>>,
    /// The file that defines it, blamed when an edge to it comes or goes.
    pub origin: RepoPath,
    /// Files whose whole content is an input.
    pub files: Vec<FileId>,
    /// Inputs that are compared by meaning.
    pub facts: Vec<Fact>,
    /// The nodes that it depends on. Cycles are allowed.
    pub edges: Vec<Edge>,
    /// Something that it depends on and that could not be modelled. Nothing that reaches it is
    /// ever skipped.
    pub unmodelled: Option<String>,
}

/// An input that is part of a file, or derived from several.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fact {
    /// What it is, in words; unique in its node.
    pub name: Arc<str>,
    /// The file that states it.
    pub path: RepoPath,
    /// Its value.
    pub digest: Digest,
}

/// A dependency of one node on another.
#[derive(Clone, Debug)]
pub struct Edge {
    /// The node depended on.
    pub to: NodeId,
    /// Why. This is no part of a digest.
    pub kind: EdgeKind,
}

/// Why an [`Edge`] exists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EdgeKind {
    /// Both are parts of one package.
    Part,
    /// An ordinary dependency.
    Dependency,
    /// A dependency of the tests alone.
    DevDependency,
    /// A dependency of the build script.
    BuildDependency,
    /// It leads from a target to that target as it is built in the named configuration.
    Configuration(Arc<str>),
    /// It leads to what a target would depend on in other configurations than the one in use.
    OtherBranch,
    /// Nothing shows that the dependency is absent.
    Assumed(&'static str),
    /// Code starts a program.
    Starts(Site),
    /// Code or a symbolic link names a path.
    NamedPath(Site),
    /// Code reaches into a folder, by a path that cannot be resolved further.
    Folder(Site),
    /// A watched build or run has used something that the other package built.
    Used,
    /// The user's config says so.
    Declared,
    /// An earlier build or run has shown it.
    Learned {
        /// If not, only the store knows.
        is_in_config: bool,
    },
    /// An invalidator counts only for the targets with such an edge.
    Invalidator(&'static Rule),
}

impl EdgeKind {
    /// Whether the dependency may not be there at all.
    pub fn is_guess(&self) -> bool {
        matches!(self, Self::Assumed(_) | Self::Folder(_) | Self::Starts(_))
    }

    /// The code that it comes from.
    pub fn site(&self) -> Option<&Site> {
        match self {
            Self::Starts(site) | Self::NamedPath(site) | Self::Folder(site) => Some(site),
            _ => None,
        }
    }
}

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The file.
    pub path: RepoPath,
    /// Counted from 1; 0 stands for the file as a whole.
    pub line: u32,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.path),
            line => write!(f, "{}:{line}", self.path),
        }
    }
}
