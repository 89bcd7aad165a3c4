//! What discovery hands to the graph.

use downwind_core::graph::{EdgeKind, NodeId, Site};
use downwind_core::repo::FileId;
use downwind_schema::path::RepoPath;

use crate::scan::Program;

/// One input of one node.
pub(crate) struct Finding {
    pub(crate) method: Method,
    pub(crate) reader: NodeId,
    pub(crate) input: Input,
}

/// The rule or heuristic behind a finding.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    /// The compiler reads it, as a target's root or a module, or Cargo passes its path on.
    CompiledSource,
    /// It is in the crate's folder.
    Ownership,
    /// A source is too large to scan.
    UnscannedSource,
    /// A source names a variable of the environment.
    Variable,
    /// A source spells out or computes the path.
    PathRef,
    /// A string of one word is the name of something in the crate's folder.
    Word,
    /// The same, in a folder above the crate.
    WordAbove,
    /// A source starts a program of the workspace.
    ProgramStart,
    /// A source or a fixture has Cargo build a package.
    BuiltPackage,
    /// A library's relative path, as seen from a crate that calls the library.
    CallerRelativePath,
    /// It is beside a file that a source names.
    SiblingFile,
    /// Code goes up from a folder that the scan could not follow.
    ParentTraversal,
    /// A string is the name of a file that git ignores.
    IgnoredName,
    /// A dependency loads `.env` by itself.
    Dotenv,
}

#[derive(Debug)]
pub(crate) enum Input {
    /// Files that the crate owns.
    Owned(Vec<FileId>),
    /// The submodules that are at or around a crate's folder.
    Submodules(RepoPath),
    /// All at or below a path, and the symbolic links on the way. The reader accounts for these
    /// files, so a change to one selects its readers and not everything.
    Named {
        path: RepoPath,
        links: Vec<FileId>,
        edge: EdgeKind,
    },
    /// The same, where the code may as well mean something else. It accounts for no file.
    Guessed {
        path: RepoPath,
        links: Vec<FileId>,
        edge: EdgeKind,
    },
    /// The library node of another crate.
    Library(NodeId, Site),
    Program(Program, Site),
    Variable(Box<str>),
    /// A path that is on disk and not in git.
    Unversioned(RepoPath),
    /// An ignored file. A test may have written it, so it counts only if it is there before the run.
    Ignored(RepoPath),
    /// Any file at all, since the source at this site is too large to scan.
    Unscanned(Site),
    /// Something that the graph cannot hold, with the reason.
    Unmodelled(String),
}

impl Input {
    pub(super) fn guessed(path: RepoPath, edge: EdgeKind) -> Self {
        Self::Guessed { path, links: Vec::new(), edge }
    }
}

/// Findings in the order that they were made. Of two edges between the same nodes, `why` shows the first.
#[derive(Default)]
pub(crate) struct Findings(Vec<Finding>);

impl Findings {
    pub(super) fn add(&mut self, method: Method, reader: NodeId, input: Input) {
        self.0.push(Finding { method, reader, input });
    }
}

impl IntoIterator for Findings {
    type Item = Finding;
    type IntoIter = std::vec::IntoIter<Finding>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
