//! The workspaces that config lists, and which of them a name means.

use downwind_schema::ids::IdPrefix;
use downwind_schema::path::RepoPath;
use toml::Spanned;

/// One entry of `workspaces`.
#[derive(Clone, Debug)]
pub struct ListedFolder {
    /// Where it is.
    pub folder: RepoPath,
    /// What stands before the ids of its targets.
    pub prefix: IdPrefix,
    /// As config has it.
    pub text: Spanned<String>,
}

/// Which of the listed workspaces a config has been narrowed to.
#[derive(Clone, Debug)]
pub struct Membership {
    /// Its place among them all. A folder has one workspace for each build system whose files it holds.
    pub position: usize,
    /// Its entry.
    pub listed: ListedFolder,
}

/// The prefix of the folder that a name means, and the name without it.
pub(crate) fn split_name<'n>(folders: &[ListedFolder], name: &'n str) -> (IdPrefix, &'n str) {
    let prefixes = folders.iter().map(|listed| &listed.prefix);
    let matching = prefixes.filter(|prefix| name.starts_with(&***prefix));
    let prefix = matching.max_by_key(|prefix| prefix.len()).cloned().unwrap_or_default();
    let rest = &name[prefix.len()..];
    (prefix, rest)
}
