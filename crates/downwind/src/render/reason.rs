//! Reasons in a few words.

use downwind_core::graph::{Invalidator, UNOWNED_FILE};
use downwind_core::repo::{Difference, PathGlobs};
use downwind_core::select::{Change, ChangeTrace, Obstacle, ObstacleKind, Reason};
use downwind_schema::path::RepoPath;

/// One line on why the target `id` is affected.
pub(crate) fn brief(id: &str, reason: &Reason) -> String {
    match reason {
        Reason::InputChanged(trace) => route(id, trace),
        Reason::NewTarget => "new since the base".to_owned(),
        Reason::Invalidator(changed) => invalidator(changed) + ", which counts for every target",
        Reason::Unmodelled(unmodelled) => format!("never skipped, since {unmodelled}"),
        Reason::Uncached(cause) => obstacle(cause),
        Reason::Unknown(cause) => format!("the changes could not be followed: {cause}"),
        Reason::All(why) => format!("every target is a candidate: {why}"),
    }
}

fn route(id: &str, trace: &ChangeTrace) -> String {
    let via = match &trace.via(id)[..] {
        [] => String::new(),
        via @ ([_] | [_, _] | [_, _, _]) => format!(", via {}", via.join(" → ")),
        [first, .., last] => format!(", via {first} → … → {last}"),
    };
    let Some(guess) = trace.guess() else { return change(&trace.change) + &via };
    // The packages on the way would read as dependencies.
    match guess.site() {
        Some(site) => format!("{}, and {site} may use it", change(&trace.change)),
        None => format!("{}, and it may use that", change(&trace.change)),
    }
}

fn obstacle(Obstacle { kind, target, mnemonic, detail }: &Obstacle) -> String {
    let action = mnemonic
        .as_ref()
        .map_or_else(|| target.to_string(), |mnemonic| format!("{target} ({mnemonic})"));
    let text = match kind {
        ObstacleKind::Broken => format!("{action} does not build"),
        ObstacleKind::Uncacheable => format!("{action} is never served from the cache"),
        ObstacleKind::Miss => format!("cache miss in {action}"),
        ObstacleKind::Unusable => {
            format!("the cache entry for {action} is a failure, or has lost its outputs")
        }
        ObstacleKind::Unexplained => format!("Bazel reported no cached pass for {action}"),
    };
    text + &detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default()
}

pub(super) fn change(change: &Change) -> String {
    let verb = match change.difference {
        Difference::Added => "added",
        Difference::Modified => "changed",
        Difference::Removed => "removed",
    };
    match &change.detail {
        Some(detail) => format!("{detail} {verb} ({})", change.path),
        None => format!("{} {verb}", change.path),
    }
}

pub(super) fn invalidator(changed: &Invalidator) -> String {
    let detail = changed.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
    format!("{} changed (`{}`{detail})", changed.path, changed.rule.id)
}

/// The config that would narrow a broadened selection. `folder` is where the config is.
pub(super) fn hint(changed: &Invalidator, folder: &RepoPath) -> Option<String> {
    let pattern = serde_json::Value::from(PathGlobs::pattern_for(&changed.path, folder));
    (*changed.rule == UNOWNED_FILE).then(|| {
        format!("if no test needs it, put `inert = [{pattern}]` in downwind.toml; if one does, add it to that crate's `inputs`")
    })
}
