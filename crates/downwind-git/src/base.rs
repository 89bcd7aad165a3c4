//! Finding the commit to compare with.

use downwind_core::repo::ObjectId;
use downwind_engine::failure::Failure;

use crate::error::{self, Result};
use crate::names::{self, NamedCommit};
use crate::repository::{GitFolder, parse_ids};
use crate::shallow::Deepener;

/// An id that is not a recent ancestor was probably pushed over, and no depth would bring it.
const STEPS_FOR_AN_ID: usize = 2;

/// The merge base of `head` and `name` or the default branch, and whether history was fetched.
pub(crate) fn find(
    repository: &GitFolder,
    name: Option<&str>,
    head: ObjectId,
) -> Result<(NamedCommit, bool)> {
    let mut deepener = Deepener::new(repository);
    let tip = match name {
        Some(name) => resolve(repository, name, head, &mut deepener)?,
        None => names::default_branch(repository)?,
    };
    let commit = merge_base(repository, &tip, head, &mut deepener)?;
    Ok((NamedCommit { name: tip.name, commit }, deepener.steps_taken() > 0))
}

/// The commit that `name` stands for, and whether history was fetched.
pub(crate) fn find_exact(
    repository: &GitFolder,
    name: &str,
    head: ObjectId,
) -> Result<(NamedCommit, bool)> {
    let mut deepener = Deepener::new(repository);
    let commit = resolve(repository, name, head, &mut deepener)?;
    Ok((commit, deepener.steps_taken() > 0))
}

fn resolve(
    repository: &GitFolder,
    name: &str,
    head: ObjectId,
    deepener: &mut Deepener<'_>,
) -> Result<NamedCommit> {
    let id = ObjectId::from_hex(name);
    if id.is_some_and(|id| id.as_bytes().iter().all(|&byte| byte == 0)) {
        return Err(error::unavailable(
            "the base is the all-zero id, which CI gives for a new branch or after a force push",
            "compare with the default branch instead, by leaving out `--base`",
        ));
    }
    // In `main~2` the stem is `main`. It alone decides between the local and the remote name, or
    // a short local history would quietly turn `HEAD~2` into `origin/HEAD~2`.
    let stem = name.split(['~', '^']).next().unwrap_or(name);
    let remote_name = format!("origin/{name}");
    let remote_stem = format!("origin/{stem}");
    let found = names::resolve(repository, [name, stem, &remote_name, &remote_stem])?;
    let (name, mut commit, descendant) = match found {
        [None, None, commit, Some(stem)] => (remote_name.as_str(), commit, Some(stem)),
        [commit, stem, ..] => (name, commit, stem.or(id.map(|_| head))),
    };
    loop {
        if let Some(commit) = commit {
            return Ok(NamedCommit { name: name.to_owned(), commit });
        }
        let boundary = match descendant {
            Some(tip) if id.is_none() || deepener.steps_taken() < STEPS_FOR_AN_ID => {
                deepener.boundary(&[tip], &[])?
            }
            _ => Vec::new(),
        };
        if boundary.is_empty() {
            return Err(not_in_clone(name));
        }
        deepener.deepen(name, &boundary)?;
        [commit] = names::resolve(repository, [name])?;
    }
}

fn not_in_clone(name: &str) -> Failure {
    error::unavailable(
        format!("the base {name:?} names no commit in this clone"),
        "check the name, or fetch it: `git fetch origin BRANCH:refs/remotes/origin/BRANCH`, or \
         `git fetch origin ID`",
    )
}

fn merge_base(
    repository: &GitFolder,
    tip: &NamedCommit,
    head: ObjectId,
    deepener: &mut Deepener<'_>,
) -> Result<ObjectId> {
    if tip.commit == head {
        return Ok(head);
    }
    let tips = [tip.commit, head];
    loop {
        let call = repository.git(&["merge-base", "--all"]).args(tips.map(|id| id.to_string()));
        let bases = parse_ids("merge-base", &call.stdout_or_nothing()?)?;
        // A shallow history can hide a later common ancestor, but only behind a cut that is not
        // itself behind the bases found. And none is later than a tip.
        let boundary = match bases.first() {
            Some(base) if tips.contains(base) => Vec::new(),
            _ => deepener.boundary(&tips, &bases)?,
        };
        if boundary.is_empty() {
            return bases.first().copied().ok_or_else(|| {
                error::unavailable(
                    format!("{} and the head have no history in common", tip.name),
                    "name a base that the head descends from with `--base REV`",
                )
            });
        }
        deepener.deepen(&tip.name, &boundary)?;
    }
}
