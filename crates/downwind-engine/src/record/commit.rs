//! Records whether a commit has passed as a whole, so that later runs can take it for their base.

use downwind_core::repo::ObjectId;
use downwind_schema::records::{Ending, ResultState, StoredResult};

use super::recorder::Recorder;
use crate::context::Context;
use crate::decide::Plan;
use crate::keys::{CommitKeys, key_graph};
use crate::selected::Selected;

/// The commit that is checked out, if the working tree is exactly that.
pub fn clean_commit(context: &Context<'_>, selected: &Selected) -> Option<ObjectId> {
    let head = &selected.head;
    if head.evidence_lost.is_some() {
        return None;
    }
    let commit = head.commit?;
    let committed = context.repository().ok()?.head(Some(&commit.to_string())).ok()?;
    (committed.tree == head.tree).then_some(commit)
}

/// The green that the commit is to get if the whole run passes. `None` if that would not show that
/// all of the commit passes.
pub(crate) fn pending_commit_result(
    context: &Context<'_>,
    recorder: &Recorder<'_>,
    selected: &Selected,
) -> Option<StoredResult> {
    let is_whole_ci_run = context.services.ci.is_known_system()
        && context.assignment().is_none()
        && selected.covers_whole_commit;
    if !is_whole_ci_run {
        return None;
    }
    let commit = clean_commit(context, selected)?;
    let keys = CommitKeys::new(context, &selected.head)?;
    // Only the graph for fingerprints has the variables that sources name.
    let graph = key_graph(context, selected).ok()?;
    let (key, parts) = keys.key(&commit, graph.variables());
    Some(StoredResult { parts, ..recorder.result(key, ResultState::Green) })
}

/// Records the commit as failed; or as passed, if every check counts for it and no file has changed.
pub(crate) fn record_commit_result(
    context: &Context<'_>,
    recorder: &Recorder<'_>,
    pending: StoredResult,
    selected: &Selected,
    plan: &Plan,
    ending: Ending,
) {
    let is_tree_unchanged = || {
        let now = context.repository().and_then(|repository| repository.head(None));
        now.is_ok_and(|now| now.tree == selected.head.tree)
    };
    match ending {
        Ending::Failed => {
            recorder.write(vec![StoredResult {
                state: ResultState::Red,
                at: context.now(),
                ..pending
            }]);
        }
        Ending::Passed
            if plan.checks().all(|check| check.finished().counts_for_commit())
                && is_tree_unchanged() =>
        {
            recorder.write(vec![pending]);
        }
        _ => {}
    }
}
