//! The variables that a unit's steps are started with.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use downwind_core::graph::Unit;
use downwind_schema::digest::{Digest, Encoder};

use crate::config::Config;
use crate::ports::Environment;

/// What a shell keeps for itself, and where scratch files go. None of it describes a test.
const SHELL_VARIABLES: &[&str] = &["OLDPWD", "PWD", "SHLVL", "_"];
const TEMPORARY_FOLDER: &str = "TMPDIR";
/// These steer downwind, and would reach a key through code that reads the whole environment.
const OWN_VARIABLES: &[&str] = &[
    "DOWNWIND_ATTEMPT",
    "DOWNWIND_CLOCK",
    "DOWNWIND_EVIDENCE",
    "DOWNWIND_LANE",
    "DOWNWIND_NO_CACHE",
    "DOWNWIND_RUN_ID",
    "DOWNWIND_RUN_URL",
    "DOWNWIND_SCOPE",
    "DOWNWIND_SERIES",
    "DOWNWIND_SHARD_ARGS",
    "DOWNWIND_STORE",
];

/// The same for the store's credentials, and for commit statuses.
const OWN_PREFIXES: &[&str] = &["DOWNWIND_AWS_", "DOWNWIND_FORGE", "DOWNWIND_STORE_"];

/// Those of the run, with the unit's own over them.
pub(crate) struct Variables {
    values: BTreeMap<String, OsString>,
    /// Of those that can be an input. The checkout's own path is left out of each, so that the same
    /// commit has the same key in any folder.
    pub(crate) digests: BTreeMap<String, Digest>,
}

impl Variables {
    pub(crate) fn new(
        environment: &Environment,
        config: &Config,
        unit: &Unit,
        checkout: &Path,
    ) -> Self {
        let inherited = environment
            .iter()
            .map(|(name, value)| (name.to_string_lossy().into_owned(), value.clone()));
        let of_unit = unit.env.iter().map(|(name, value)| (name.clone(), value.into()));
        let values: BTreeMap<String, OsString> = inherited.chain(of_unit).collect();
        let counts = |name: &str, value: &OsString| {
            let is_plumbing = OWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                || SHELL_VARIABLES.contains(&name)
                || OWN_VARIABLES.contains(&name)
                || name == TEMPORARY_FOLDER
// Only the jobs that build have it, and what it serves is what the compiler would make.
|| name == "RUSTC_WRAPPER" && Path::new(value).ends_with("sccache");
            config.declared_variables.matches(name) || !is_plumbing && config.counts_variable(name)
        };
        let digest = |(name, value): (&String, &OsString)| {
            let pieces = without_checkout(value.as_encoded_bytes(), checkout);
            (name.clone(), Encoder::new("variable").bytes(name).list(&pieces).finish())
        };
        let digests =
            values.iter().filter(|(name, value)| counts(name, value)).map(digest).collect();
        Self { values, digests }
    }

    /// The paths in a variable that holds a list of them.
    pub(super) fn paths(&self, name: &str) -> Vec<PathBuf> {
        let value = self.values.get(name).map(|value| value.as_encoded_bytes());
        let parts = value.into_iter().flat_map(|value| value.split_str(":"));
        parts.map(|path| downwind_os::path_of_bytes(path).to_owned()).collect()
    }

    pub(super) fn temporary_folders(&self) -> Vec<PathBuf> {
        self.paths(TEMPORARY_FOLDER)
    }

    /// Every absolute path that a variable which can be an input holds.
    pub(super) fn named_paths(&self) -> Vec<PathBuf> {
        let paths = self.digests.keys().flat_map(|name| self.paths(name));
        paths.filter(|path| path.is_absolute()).collect()
    }
}

/// The pieces of a text between its mentions of the checkout.
pub(super) fn without_checkout<'t>(text: &'t [u8], checkout: &Path) -> Vec<&'t [u8]> {
    let checkout = checkout.as_os_str().as_encoded_bytes();
    let is_of_name =
        |byte: &u8| byte.is_ascii_alphanumeric() || b"._-+@~".contains(byte) || !byte.is_ascii();
    let mut pieces = Vec::new();
    let mut start = 0;
    for at in text.find_iter(checkout) {
        let end = at + checkout.len();
        // Otherwise it is a folder beside the checkout.
        if !text.get(end).is_some_and(is_of_name) {
            pieces.push(&text[start..at]);
            start = end;
        }
    }
    pieces.push(&text[start..]);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_name_is_no_mention_of_the_checkout() {
        let pieces = without_checkout(b"/w/app/bin:/w/app.cache:/w/app", Path::new("/w/app"));
        assert_eq!(pieces, [&b""[..], b"/bin:/w/app.cache:", b""]);
    }
}
