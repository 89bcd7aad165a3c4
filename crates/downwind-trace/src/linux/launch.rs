//! A call that starts a program.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use super::seccomp::Syscall;
use crate::scope::Launch;

/// Reads the caller's memory only for what is asked.
pub(super) struct Execution<'a> {
    call: &'a Syscall,
    program: &'a Path,
    arguments: OnceCell<Vec<OsString>>,
    variables: OnceCell<Vec<Vec<u8>>>,
}

impl<'a> Execution<'a> {
    pub(super) fn new(call: &'a Syscall, program: &'a Path) -> Self {
        Self { call, program, arguments: OnceCell::new(), variables: OnceCell::new() }
    }

    /// A list that cannot be read fails the call too.
    fn list(&self, position: usize) -> Vec<Vec<u8>> {
        // `execveat` takes a folder first.
        let position = position + usize::from(self.call.number == Some(libc::SYS_execveat));
        self.call.texts(self.call.arguments[position]).unwrap_or_default()
    }
}

impl Launch for Execution<'_> {
    fn program(&self) -> &Path {
        self.program
    }

    fn arguments(&self) -> &[OsString] {
        self.arguments.get_or_init(|| self.list(1).into_iter().map(OsString::from_vec).collect())
    }

    fn variables(&self) -> &[Vec<u8>] {
        self.variables.get_or_init(|| self.list(2))
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        let entries = self.variables();
        let mut values = entries.iter().filter_map(|entry| entry.strip_prefix(name.as_bytes()));
        values
            .find_map(|rest| rest.strip_prefix(b"="))
            .map(|value| OsString::from_vec(value.to_vec()))
    }
}
