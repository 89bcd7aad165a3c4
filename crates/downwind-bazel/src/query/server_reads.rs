//! What a Bazel server has read in order to load and analyse, from a dump of its own graph.
//!
//! No query gives this. `rbuildfiles` answers for one set of files at a time, and so cannot be
//! stored, and marker files leave out module extensions.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::client::bazel::Bazel;
use crate::client::exit;
use crate::client::invocation::Invocation;
use crate::client::version;
use crate::error::Error;
use crate::query::layout::DiskLayout;
use crate::query::lines::Lines;
use crate::text::repaired;

/// The kinds of node for variables have had several names, all with `ENV` in them.
const FILTER: &str = "--skykey_filter=^(FILE|DIRECTORY_LISTING|[A-Z_]*ENV[A-Z_]*):.*";
/// These want a path for an action, or only see what is there. Any other kind reads it.
const NO_READERS: [&str; 5] = ["ACTION_EXECUTION:", "ARTIFACT:", "FILE:", "GLOB:", "GLOBS:"];
/// These only find and load packages. Any other reader may be on the way to a repository.
const PACKAGE_READERS: [&str; 6] = [
    "BZL_LOAD:KeyForBuild",
    "COLLECT_PACKAGES_UNDER_DIRECTORY:",
    "PACKAGE:",
    "PACKAGE_LOOKUP:",
    "PREPARE_DEPS_OF_TARGETS_UNDER_DIRECTORY:",
    "RECURSIVE_PKG:",
];
/// The rules that are built into Bazel are not on disk.
const BUILT_IN: &str = "/virtual_builtins_bzl";
/// The newest major release whose dumps the tests read.
const NEWEST_CHECKED: u32 = 9;

#[derive(Default)]
pub(crate) struct ServerReads {
    paths: Vec<PathUse>,
    pub(crate) variables: BTreeSet<String>,
    /// Whether the lines that come next name the dependents of the last path.
    is_in_path: bool,
    /// Whether a line was not as expected, so that the format may have changed.
    is_strange: bool,
}

struct PathUse {
    path: PathBuf,
    /// Whether it is about the names in a folder.
    is_listing: bool,
    reader: Reader,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reader {
    None,
    Packages,
    Repositories,
}

impl ServerReads {
    /// `None` if this Bazel gives no such dump, or one that cannot be relied on.
    pub(crate) fn ask(
        bazel: &Bazel,
        version: &str,
        layout: &DiskLayout<'_>,
    ) -> Result<Option<Self>, Error> {
        let words = ["dump", "--skyframe=rdeps", FILTER].map(str::to_owned);
        let mut reads = Self::default();
        let mut lines = Lines::default();
        let reply = Invocation::new(bazel)?
            .read(&words, &mut |chunk| lines.feed(chunk, |line| reads.add(line)))?;
        let is_whole = reply.code() == Some(exit::SUCCESS) && lines.is_whole();
        Ok((is_whole && reads.is_plausible(version) && reads.agrees_with_markers(layout))
            .then_some(reads))
    }

    pub(crate) fn of_dump(dump: &[u8]) -> Self {
        let mut reads = Self::default();
        dump.lines().for_each(|line| reads.add(line));
        reads
    }

    /// The paths whose content was used. Some are folders, and some do not exist.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        let read = self.paths.iter().filter(|used| !used.is_listing && used.reader != Reader::None);
        read.map(|used| &*used.path)
    }

    /// The paths that a repository may rest on, each with whether that is by the names in it.
    pub(crate) fn inputs_of_repositories(&self) -> impl Iterator<Item = (&Path, bool)> {
        let inputs = self.paths.iter().filter(|used| used.reader == Reader::Repositories);
        inputs.map(|used| (&*used.path, used.is_listing))
    }

    /// The repositories that the server has read from, and so has brought up to date.
    pub(crate) fn repositories(&self, layout: &DiskLayout<'_>) -> BTreeSet<&str> {
        self.files().filter_map(|path| layout.repository_of(path)).collect()
    }

    /// A release whose format has not been checked may give variables a name that the filter misses.
    fn is_plausible(&self, version: &str) -> bool {
        let is_checked = version::major(version).is_some_and(|major| major <= NEWEST_CHECKED);
        !self.is_strange && (is_checked || !self.variables.is_empty())
    }

    /// A repository's marker file lists the variables and files of its rule. A dump that lacks one is
    /// in a new format, and may lack those of module extensions too.
    fn agrees_with_markers(&self, layout: &DiskLayout<'_>) -> bool {
        let workspace = layout.work_tree.on_disk(layout.work_tree.workspace);
        let files: BTreeSet<&Path> = self.files().collect();
        let is_known = |line: &str| {
            let input = line.split(' ').next().unwrap_or_default();
            let variable = input.strip_prefix("ENV:");
            // A backslash escapes a character of the name.
            let file = input.strip_prefix("FILE:@@//").filter(|path| !path.contains('\\'));
            variable.is_none_or(|name| self.variables.contains(name))
                && file.is_none_or(|path| files.contains(&*workspace.join(path)))
        };
        self.repositories(layout).iter().all(|name| {
            let marker =
                fs::read(layout.repository(&format!("@{name}.marker"))).unwrap_or_default();
            repaired(&marker.to_str_lossy()).lines().all(is_known)
        })
    }

    fn add(&mut self, line: &[u8]) {
        let line = line.to_str_lossy();
        if line.starts_with(' ') {
            return self.add_dependent(line.trim_start());
        } else if line.is_empty() {
            // Blank lines also stand between the dependents of one node.
            return;
        }
        self.is_in_path = false;
        let line = repaired(&line);
        let Some((kind, name)) = line.split_once(':') else { return };
        if kind == "FILE" || kind == "DIRECTORY_LISTING" {
            let Some(path) = path_of(name) else { return self.is_strange = true };
            if !path.starts_with(BUILT_IN) {
                self.paths.push(PathUse { path, is_listing: kind != "FILE", reader: Reader::None });
                self.is_in_path = true;
            }
        } else if kind.contains("ENV") && !kind.starts_with("CLIENT_") {
            self.is_strange |= name.is_empty() || name.contains([' ', '=', '[', '{', '<']);
            self.variables.insert(name.to_owned());
        }
    }

    fn add_dependent(&mut self, node: &str) {
        let Some(used) = self.paths.last_mut().filter(|_| self.is_in_path) else { return };
        let is_among = |starts: &[&str]| starts.iter().any(|start| node.starts_with(start));
        if is_among(&PACKAGE_READERS) {
            used.reader = used.reader.max(Reader::Packages);
        } else if !is_among(&NO_READERS) {
            used.reader = Reader::Repositories;
        }
    }
}

/// From `[root]/[path]`.
fn path_of(name: &str) -> Option<PathBuf> {
    let (root, path) = name.strip_prefix('[')?.strip_suffix(']')?.split_once("]/[")?;
    Some(Path::new(root).join(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_unless_each_dependent_is_known_not_to_read() {
        let reads = ServerReads::of_dump(
            b"FILE:[/w]/[source]\n    ARTIFACT:x\n    GLOBS:y\n\n\
            FILE:[/w]/[BUILD]\n    PACKAGE:\n\n\
            REPOSITORY_ENVIRONMENT_VARIABLE:CC\n    REPOSITORY_DIRECTORY:@@r\n\n\
            FILE:[<absolute root>]/[/etc/lock]\n    ARTIFACT:x\n\n    A_NEW_KIND:z\n",
        );
        assert_eq!(reads.files().collect::<Vec<_>>(), ["/w/BUILD", "/etc/lock"].map(Path::new));
        assert_eq!(
            reads.inputs_of_repositories().collect::<Vec<_>>(),
            [(Path::new("/etc/lock"), false)]
        );
        assert!(!reads.is_strange && reads.variables.iter().eq(["CC"]));
    }

    #[test]
    fn a_renamed_kind_keeps_its_variable_and_a_new_shape_is_noticed() {
        assert!(ServerReads::of_dump(b"REPO_ENV:CC\n").variables.contains("CC"));
        for line in ["REPO_ENV:Key{name=CC}\n", "FILE:/w/BUILD\n"] {
            assert!(ServerReads::of_dump(line.as_bytes()).is_strange, "{line}");
        }
        let without_variables = ServerReads::of_dump(b"FILE:[/w]/[BUILD]\n");
        assert!(
            without_variables.is_plausible("9.1.0") && !without_variables.is_plausible("10.0.0")
        );
    }
}
