//! From revision names to commits.

use bstr::ByteSlice;
use downwind_core::repo::ObjectId;

use crate::config;
use crate::error::{self, Result};
use crate::repository::{GitFolder, records};

/// In order of preference, where no remote says which branch is its default.
const USUAL_DEFAULTS: [&str; 4] = [
    "refs/remotes/origin/main",
    "refs/remotes/origin/master",
    "refs/heads/main",
    "refs/heads/master",
];

/// A commit, and the name to show for it.
pub(crate) struct NamedCommit {
    pub name: String,
    pub commit: ObjectId,
}

/// The commit that each name stands for. They go in as data, so none can act as an option.
pub(crate) fn resolve<const N: usize>(
    repository: &GitFolder,
    names: [&str; N],
) -> Result<[Option<ObjectId>; N]> {
    let query = |name: &str| match name {
        // No name holds one, and git would read the parts around it as names. An empty line is
        // reported as missing.
        _ if name.contains(char::is_control) => String::new(),
        // A suffix would become part of the text to search for.
        _ if name.starts_with(":/") => name.to_owned(),
        _ => format!("{name}^{{commit}}"),
    };
    let call = repository.git(&["cat-file", "--batch-check=%(objectname)"]);
    let output = call.lines(names.map(query)).without_lazy_fetch().output()?;
    // git dies on some names, such as `@{upstream}` where there is none.
    if !output.status.success() {
        let name = names.first().copied().unwrap_or_default();
        return Err(error::unavailable(
            format!("{name:?} names no commit in this clone: {}", error::message(&output)),
            "check the name, and fetch the commit if it is elsewhere",
        ));
    }
    let commits: Vec<_> =
        records("cat-file", &output.stdout, b'\n')?.map(ObjectId::from_hex).collect();
    commits.try_into().map_err(|_| error::unparsed("cat-file", &output.stdout))
}

/// The commit that `--head` names.
pub(crate) fn head(repository: &GitFolder, name: &str) -> Result<ObjectId> {
    let fix = "`--head` must name a commit that is in this clone";
    match resolve(repository, [name]) {
        Ok([Some(commit)]) => Ok(commit),
        Ok([None]) => Err(error::usage(format!("the head {name:?} names no commit"), fix)),
        Err(error) => Err(error::usage(error.cause, fix)),
    }
}

/// The remote's default branch, or else one with a usual name.
pub(crate) fn default_branch(repository: &GitFolder) -> Result<NamedCommit> {
    let format = "--format=%(objectname) %(refname) %(symref)";
    let call = repository.git(&["for-each-ref", format, "refs/remotes/*/HEAD"]);
    let output = call.args(USUAL_DEFAULTS).stdout()?;
    let refs = records("for-each-ref", &output, b'\n')?
        .map(|line| parse_ref(line).ok_or_else(|| error::unparsed("for-each-ref", line)))
        .collect::<Result<Vec<_>>>()?;
    let find = |wanted: &str| refs.iter().position(|(name, _)| name == wanted);

    let mut chosen = find("refs/remotes/origin/HEAD");
    if chosen.is_none()
        && refs.iter().any(|(name, _)| name.ends_with("/HEAD"))
        && let [only] = &config::remotes(repository)?[..]
    {
        chosen = find(&format!("refs/remotes/{only}/HEAD"));
    }
    let chosen = chosen.or_else(|| USUAL_DEFAULTS.into_iter().find_map(find));
    chosen.and_then(|at| refs.into_iter().nth(at)).map(|(_, named)| named).ok_or_else(|| {
        error::unavailable(
            "there is no default branch to compare with: no origin/HEAD, main or master",
            "name a base with `--base REV`, or fetch the default branch, as in \
             `git fetch origin main:refs/remotes/origin/main`",
        )
    })
}

/// Parses `ID REF TARGET`, where the target is empty unless the ref is symbolic.
pub(crate) fn parse_ref(line: &[u8]) -> Option<(String, NamedCommit)> {
    let line = line.to_str_lossy();
    let (id, rest) = line.split_once(' ')?;
    let (name, target) = rest.split_once(' ')?;
    let shown = if target.is_empty() { name } else { target };
    let shown = shown.splitn(3, '/').nth(2).unwrap_or(shown);
    Some((name.to_owned(), NamedCommit { name: shown.to_owned(), commit: ObjectId::from_hex(id)? }))
}
