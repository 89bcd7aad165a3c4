//! Lists the head, and finds the base.

use downwind_core::repo::ObjectId;

use crate::backend::EvidenceSource;
use crate::context::Context;
use crate::failure::{Failure, FailureKind};
use crate::keys::CommitKeys;
use crate::repository::{Base, Repository, Revision};
use crate::request::{Against, Usage};

/// How far back to look for a commit that passed.
const MOST_COMMITS: usize = 100;

/// The revisions that a request is about.
pub(super) struct Revisions {
    pub(super) head: Revision,
    /// An error here is lost evidence.
    pub(super) base: Result<Option<Base>, Failure>,
}

/// Tests run in the working tree, so that is what must be selected for. A named head is accepted
/// if it is the commit that is checked out.
pub(crate) fn check_head_is_checked_out(context: &Context<'_>) -> Result<(), Failure> {
    let Some(name) = &context.request.head else { return Ok(()) };
    let no_repository = |_| Failure::usage("`--head` needs a git repository", "leave it out");
    let repository = context.repository().map_err(no_repository)?;
    if repository.head(Some(name))?.commit == repository.checked_out() {
        return Ok(());
    }
    let fix = match context.workspace.evidence() {
        EvidenceSource::Cache(_) => "check it out first",
        EvidenceSource::Graphs(_) if context.request.usage == Usage::Listing => {
            "check it out first, or leave out `--mode precise`"
        }
        EvidenceSource::Graphs(_) => {
            "check it out first, or use `downwind affected --head` to see its selection"
        }
    };
    Err(Failure::usage(
        format!("tests run in the working tree, and `{name}` is not checked out"),
        fix,
    ))
}

/// What the head is compared with. A shard has no base, since its plan has made the comparison.
pub(super) fn against(context: &Context<'_>) -> Against {
    if context.assignment().is_some() {
        return Against::Withheld("the plan gives it to this shard");
    }
    context.request.against.clone().unwrap_or_else(|| context.services.ci.against())
}

#[tracing::instrument(level = "info", name = "list revisions", skip_all)]
pub(super) fn revisions(context: &Context<'_>, against: &Against) -> Result<Revisions, Failure> {
    let repository = context.repository()?;
    let mut head_name = context.request.head.as_deref();
    if context.request.needs_working_tree() {
        check_head_is_checked_out(context)?;
        head_name = None;
    }
    let (head, base) = downwind_os::join(
        || repository.head(head_name),
        || find_base(repository, against, head_name),
    );
    let base = match base {
        Err(failure) if failure.kind == FailureKind::Usage => return Err(failure),
        base => base,
    };
    let head = head?;
    if let Some(lost) = &head.evidence_lost {
        return Ok(Revisions { base: Err(lost.clone()), head });
    }
    let base = match against {
        Against::Passed(_) => passed_base(context, &head, base),
        _ => base,
    };
    Ok(Revisions { head, base })
}

fn find_base(
    repository: &dyn Repository,
    against: &Against,
    head: Option<&str>,
) -> Result<Option<Base>, Failure> {
    match against {
        Against::DefaultBranch | Against::Target(None) | Against::Passed(None) => {
            repository.base(None, head).map(Some)
        }
        Against::Revision(name) => repository.base(Some(name), head).map(Some),
        Against::Exactly(name) => repository.exact_base(name).map(Some),
        // A checkout can hold an old local branch of the same name, or a tag `origin/NAME`.
        Against::Target(Some(name)) | Against::Passed(Some(name)) => {
            match repository.base(Some(&format!("refs/remotes/origin/{name}")), head) {
                Ok(remote) => Ok(Some(Base { name: format!("origin/{name}"), ..remote })),
                Err(_) => repository.base(Some(name), head).map(Some),
            }
        }
        Against::Nothing | Against::Withheld(_) => Ok(None),
    }
}

/// The newest commit at or behind `tip` that has passed. `tip` itself is no base until it has.
fn passed_base(
    context: &Context<'_>,
    head: &Revision,
    tip: Result<Option<Base>, Failure>,
) -> Result<Option<Base>, Failure> {
    let found = tip.as_ref().ok().and_then(Option::as_ref);
    // After a force push the tip is gone, and the head's own history is all there is.
    let start = found.map_or(head.commit, |tip| tip.revision.commit);
    let Some(passed) = start.and_then(|start| last_passed_commit(context, head, start)) else {
        return tip.map(|_| None);
    };
    if found.is_some_and(|tip| tip.revision.commit == Some(passed)) {
        return tip;
    }
    Ok(Some(Base {
        name: "the last commit that passed".to_owned(),
        revision: context.repository()?.head(Some(&passed.to_string()))?,
        deepened: found.is_some_and(|tip| tip.deepened),
    }))
}

/// The newest commit, from `start` back, that passed when tested as this run tests.
fn last_passed_commit(context: &Context<'_>, head: &Revision, start: ObjectId) -> Option<ObjectId> {
    let keys = CommitKeys::new(context, head)?;
    let mut commits = context.repository().ok()?.first_parents(start, MOST_COMMITS).ok()?;
    // Against itself nothing is affected, and the builds that a push is there for would not run.
    commits.retain(|&commit| Some(commit) != head.commit);
    keys.first_passed(context, commits)
}
