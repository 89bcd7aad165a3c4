//! What a Bazel server has read in order to load and analyse, from a dump of its own graph.
//!
//! No query gives this. `rbuildfiles` answers for one set of files at a time, and so cannot be
//! stored, and marker files leave out module extensions.

use std::path::{Path, PathBuf};

use super::lines::Lines;
use crate::client::bazel::Bazel;
use crate::client::exit;
use crate::client::invocation::Invocation;
use crate::error::Error;
use crate::text::repaired;

const VARIABLE_KINDS: [&str; 2] =
    ["ACTION_ENVIRONMENT_VARIABLE", "REPOSITORY_ENVIRONMENT_VARIABLE"];

/// These want a file for an action, or only see that it is there. Any other kind reads it.
const NO_READERS: [&str; 5] = ["ACTION_EXECUTION", "ARTIFACT", "FILE", "GLOB", "GLOBS"];

/// The rules that are built into Bazel are not on disk.
const BUILT_IN: &str = "/virtual_builtins_bzl";

#[derive(Default)]
pub(crate) struct ServerReads {
    /// Some are folders, and some do not exist.
    pub(crate) files: Vec<PathBuf>,
    pub(crate) variables: Vec<String>,
    /// The file whose dependents are being listed, until one of them is a reader.
    current: Option<PathBuf>,
}

impl ServerReads {
    /// `None` if this Bazel gives no such dump.
    pub(crate) fn ask(bazel: &Bazel) -> Result<Option<Self>, Error> {
        let filter = format!("--skykey_filter=^(FILE|{}):.*", VARIABLE_KINDS.join("|"));
        let words = ["dump".to_owned(), "--skyframe=rdeps".to_owned(), filter];
        let mut reads = Self::default();
        let mut lines = Lines::default();
        let reply = Invocation::new(bazel)?.read(&words, &mut |chunk| {
            lines.feed(chunk, |line| reads.add(&repaired(&String::from_utf8_lossy(line))));
        })?;
        Ok((reply.code() == Some(exit::SUCCESS) && lines.is_whole()).then_some(reads))
    }

    fn add(&mut self, line: &str) {
        let (kind, name) = line.split_once(':').unwrap_or((line, ""));
        if kind.starts_with(' ') {
            // An indented line names a dependent of the current file.
            if !NO_READERS.contains(&kind.trim()) {
                self.files.extend(self.current.take());
            }
        } else if kind == "FILE" {
            self.current = path_of(name).filter(|path| !path.starts_with(BUILT_IN));
        } else if VARIABLE_KINDS.contains(&kind) {
            self.current = None;
            self.variables.push(name.to_owned());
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
        let dump = "FILE:[/w]/[source]\n    ARTIFACT:x\n    GLOBS:y\n\n\
                    REPOSITORY_ENVIRONMENT_VARIABLE:CC\n    REPOSITORY_DIRECTORY:@@r\n\n\
                    FILE:[<absolute root>]/[/etc/lock]\n    ARTIFACT:x\n    A_NEW_KIND:z\n";
        let mut reads = ServerReads::default();
        dump.lines().for_each(|line| reads.add(line));
        assert_eq!((reads.files, reads.variables), (vec!["/etc/lock".into()], vec!["CC".into()]));
    }
}
