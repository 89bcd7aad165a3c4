//! The gate's verdict, in words.

use std::collections::BTreeMap;

use downwind_core::shard::{GateVerdict, ShardStatus, ShardVerdict};
use downwind_schema::results::Status;

use super::words::list;

pub(crate) fn verdict(judgement: &GateVerdict<'_>) -> String {
    let is_notable = |judged: &&ShardVerdict<'_>| {
        judged.standing != ShardStatus::Passed || judged.has_failed_once()
    };
    let mut lines: Vec<_> = judgement
        .shards
        .iter()
        .filter(is_notable)
        .map(|it| {
            let refusal = refusal(it).map(|cause| format!(": {}", cause.escape_debug()));
            let failed = failed_targets(it);
            let failed = (!failed.is_empty()).then(|| format!(": {}", list(&failed)));
            format!(
                "Shard {} {}{}",
                it.shard.index,
                standing(it),
                refusal.or(failed).unwrap_or_default()
            )
        })
        .collect();
    if let Some(group) = judgement.group.filter(|_| judgement.shards.is_empty()) {
        lines.push(format!(
            "note: the plan has nothing to run in the group {}",
            group.escape_debug()
        ));
    }
    let groups = groups(judgement);
    if groups.len() > 1 {
        let line = |(name, passed): (&str, bool)| {
            format!(
                "The group {} {}",
                name.escape_debug(),
                if passed { "passed" } else { "failed" }
            )
        };
        lines.extend(groups.into_iter().map(line));
    }
    let verdict = if judgement.passed() { "Passed" } else { "FAILED" };
    lines.push(format!("{verdict}: {}", tally(judgement)));
    lines.join("\n")
}

pub(super) fn tally(judgement: &GateVerdict<'_>) -> String {
    let passed = judgement.shards.iter().filter(|it| it.standing == ShardStatus::Passed).count();
    match (judgement.flaw, judgement.shards.len()) {
        (Some(flaw), _) => flaw.to_owned(),
        (None, 0) => "there was nothing to run".to_owned(),
        (None, all) => format!("{passed} of {all} shards passed"),
    }
}

/// Whether each group passed.
pub(super) fn groups<'a>(judgement: &GateVerdict<'a>) -> BTreeMap<&'a str, bool> {
    let mut groups = BTreeMap::new();
    for judged in &judgement.shards {
        *groups.entry(&*judged.shard.group).or_insert(true) &=
            judged.standing == ShardStatus::Passed;
    }
    groups
}

/// Completes "Shard N …".
pub(super) fn standing(judged: &ShardVerdict<'_>) -> &'static str {
    match judged.standing {
        ShardStatus::Passed if judged.has_failed_once() => "passed, after an attempt that failed",
        ShardStatus::Passed => "passed",
        ShardStatus::Failed if judged.has_passed_once() => {
            "failed in one attempt, and no pass of what failed is known to have come later"
        }
        ShardStatus::Failed => "failed",
        ShardStatus::Cancelled if refusal(judged).is_some() => "could not run",
        ShardStatus::Cancelled => "was cancelled",
        ShardStatus::Superseded => "was superseded by a newer run",
        ShardStatus::Incomplete => "has no pass for some of its checks",
        ShardStatus::Stale => "has only a stale result, of another plan",
        ShardStatus::Missing => "is missing: it left no result",
    }
}

pub(super) fn refusal<'a>(judged: &ShardVerdict<'a>) -> Option<&'a str> {
    judged.result?.refusal.as_deref()
}

fn failed_targets(judged: &ShardVerdict<'_>) -> Vec<String> {
    let checks = judged.result.iter().flat_map(|result| &result.checks);
    let failed = checks.filter(|it| it.status() == Some(Status::Failed));
    let mut names: Vec<_> =
        failed.map(|it| it.check.id.target.escape_debug().to_string()).collect();
    names.dedup();
    names
}
