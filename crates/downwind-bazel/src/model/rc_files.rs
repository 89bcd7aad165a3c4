//! The rc files that Bazel reads, and those that it would read if they existed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::client::bazel::Bazel;
use crate::syntax::rc;

const SYSTEM_RC: &str = "/etc/bazel.bazelrc";
const NAME: &str = ".bazelrc";

/// `known` has those that Bazel has named. A launcher can add some that nothing else shows.
pub(crate) fn find(
    bazel: &Bazel,
    workspace: &Path,
    known: impl Iterator<Item = PathBuf>,
) -> BTreeSet<PathBuf> {
    let named = bazel.startup_options.iter().filter_map(|option| option.strip_prefix("--bazelrc="));
    let usual = [SYSTEM_RC.into(), workspace.join(NAME)];
    let at_home = env::home_dir().map(|home| home.join(NAME));
    let mut pending: Vec<_> =
        known.chain(named.map(PathBuf::from)).chain(usual).chain(at_home).collect();
    let mut found = BTreeSet::new();
    let mut opened = BTreeSet::new();
    while let Some(path) = pending.pop().map(|path| bazel.folder.join(path)) {
        // By its real path, so that a loop of imports ends.
        let real =
            path.canonicalize().ok().filter(|real| real.is_file() && opened.insert(real.clone()));
        let text = real.and_then(|real| fs::read(real).ok()).unwrap_or_default();
        pending.extend(rc::imports(&text).iter().map(|import| {
            import.strip_prefix("%workspace%/").map_or(import.into(), |rest| workspace.join(rest))
        }));
        found.insert(path);
    }
    found
}
