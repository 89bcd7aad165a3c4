//! Running git in one repository, the same way whatever the user's settings.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use downwind_core::repo::ObjectId;
use downwind_schema::path::RepoPath;

use crate::error::{self, Result};

/// Variables that would point git at another repository, or change what it reads there. Hooks set
/// some of them, with values that hold for one folder only.
const CLEARED: [&str; 14] = [
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

const ENVIRONMENT: [(&str, &str); 8] = [
    ("LC_ALL", "C"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    // An id must always stand for the same content.
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    // Output is captured, so nobody would see a request for credentials.
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("SSH_ASKPASS", "false"),
    // Whole buffers, rather than one write for each record.
    ("GIT_FLUSH", "0"),
];

/// Overrides of settings that let git overlook an edit.
const SETTINGS: [&str; 3] = ["core.fsmonitor=", "core.trustCtime=true", "core.checkStat=default"];

/// The top-level repository, a submodule or a nested repository.
#[derive(Clone, Debug)]
pub(crate) struct GitFolder {
    /// The canonical path of its checkout.
    pub root: PathBuf,
    /// The canonical path of the git folder that its worktrees share.
    pub common_dir: PathBuf,
    /// Where its checkout is in the top-level one.
    pub prefix: RepoPath,
    /// Treats the index as empty.
    pub ignores_index: bool,
}

impl GitFolder {
    pub fn git(&self, arguments: &[&str]) -> GitCommand {
        let mut call = GitCommand::new(&self.root, arguments);
        if self.ignores_index {
            call.command.env("GIT_INDEX_FILE", self.common_dir.join("downwind-no-such-index"));
        }
        call
    }

    /// The top-level path of a path that this repository's git printed.
    pub fn qualify(&self, local: &[u8]) -> RepoPath {
        self.prefix.child(local)
    }

    /// The inverse of [`Self::qualify`].
    pub fn local<'a>(&self, path: &'a RepoPath) -> &'a [u8] {
        path.relative_to(&self.prefix).unwrap_or(path.as_bytes())
    }

    pub fn on_disk(&self, path: &RepoPath) -> PathBuf {
        self.root.join(downwind_os::path_of_bytes(self.local(path)))
    }
}

/// One git command, being put together.
pub(crate) struct GitCommand {
    pub command: Command,
    pub input: Vec<u8>,
    subcommand: String,
}

impl GitCommand {
    pub fn new(folder: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new("git");
        command.arg("-C").arg(folder).envs(ENVIRONMENT);
        for name in CLEARED {
            command.env_remove(name);
        }
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        command.args(arguments);
        let subcommand = arguments.first().copied().unwrap_or_default().to_owned();
        Self { command, input: Vec::new(), subcommand }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Adds one line of standard input for each item.
    pub fn lines(mut self, lines: impl IntoIterator<Item = impl ToString>) -> Self {
        for line in lines {
            self.input.extend(line.to_string().bytes().chain([b'\n']));
        }
        self
    }

    /// Stops a partial clone from fetching each missing object by itself. On meeting one, git 2.47
    /// then reports it as missing, and git 2.39 dies.
    pub fn without_lazy_fetch(mut self) -> Self {
        self.command.env("GIT_NO_LAZY_FETCH", "1");
        self
    }

    /// The outcome, whatever the exit status.
    pub fn output(&mut self) -> Result<Output> {
        downwind_os::capture(&mut self.command, &self.input).map_err(error::not_run)
    }

    /// Standard output, if the command succeeds.
    pub fn stdout(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if !output.status.success() {
            return Err(error::failed(&self.subcommand, &output));
        }
        Ok(output.stdout)
    }

    /// Standard output, for a command that says "none" with exit status 1 and no error.
    pub fn stdout_or_nothing(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        let complained =
            output.stderr.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"error"));
        match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(1) if !complained => Ok(Vec::new()),
            _ => Err(error::failed(&self.subcommand, &output)),
        }
    }

    /// Standard output as one object id on each line.
    pub fn ids(self) -> Result<Vec<ObjectId>> {
        let subcommand = self.subcommand.clone();
        parse_ids(&subcommand, &self.stdout()?)
    }
}

/// Splits output into records that each end with `terminator`. A cut-off one is an error.
pub(crate) fn records<'a>(
    subcommand: &str,
    output: &'a [u8],
    terminator: u8,
) -> Result<impl Iterator<Item = &'a [u8]> + use<'a>> {
    let mut rest = output;
    if output.last().is_some_and(|&last| last != terminator) {
        let tail = output.rsplit(|&byte| byte == terminator).next().unwrap_or(output);
        return Err(error::unparsed(subcommand, tail));
    }
    Ok(std::iter::from_fn(move || {
        let (record, after) = rest.split_at(bstr::ByteSlice::find_byte(rest, terminator)?);
        rest = &after[1..];
        Some(record)
    }))
}

pub(crate) fn parse_ids(subcommand: &str, output: &[u8]) -> Result<Vec<ObjectId>> {
    let parse = |line| ObjectId::from_hex(line).ok_or_else(|| error::unparsed(subcommand, line));
    records(subcommand, output, b'\n')?.map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cut_off_output_is_an_error() {
        assert_eq!(
            records("x", b"a\0\0b\0", 0).unwrap().collect::<Vec<_>>(),
            [&b"a"[..], b"", b"b"]
        );
        assert_eq!(records("x", b"", 0).unwrap().count(), 0);
        assert!(records("x", b"a\0b", 0).is_err());
    }
}
