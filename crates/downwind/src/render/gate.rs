//! The gate's verdict, in words.

use std::collections::BTreeMap;

use downwind_core::shard::{GateVerdict, SeparatedChecks, ShardStatus, ShardVerdict};
use downwind_schema::ids::CheckId;
use downwind_schema::results::Status;

use super::words::{MOST_TARGETS, cut, list};

pub(super) const SEPARATION_REMEDY: &str =
    "run the whole pipeline again, whose plan then has them together, or give each its own";

pub(crate) fn verdict(verdict: &GateVerdict<'_>) -> String {
    let is_notable = |outcome: &&ShardVerdict<'_>| {
        outcome.status != ShardStatus::Passed || outcome.has_failed_once()
    };
    let mut lines: Vec<_> = verdict.shards.iter().filter(is_notable).map(shard_line).collect();
    if let Some(group) = verdict.group
        && verdict.shards.is_empty()
    {
        lines.push(format!(
            "note: the plan has nothing to run in the group {}",
            group.escape_debug()
        ));
    }
    let separated = verdict.separated.iter().map(|pair| {
        let level = if verdict.fails_for(pair) { "error" } else { "warning" };
        format!("{level}: {}", separation(pair, |name| name.escape_debug().to_string()))
    });
    lines.extend(cut(separated, MOST_TARGETS));
    if !verdict.separated.is_empty() {
        lines.push(format!(" hint: {SEPARATION_REMEDY}"));
    }
    let groups = groups(verdict);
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
    let word = if verdict.passed() { "Passed" } else { "FAILED" };
    lines.push(format!("{word}: {}", tally(verdict)));
    lines.join("\n")
}

/// The last line, where there are several plans.
pub(crate) fn of_plans(passed: usize, all: usize) -> String {
    let word = if passed == all { "Passed" } else { "FAILED" };
    format!("{word}: {passed} of {all} plans passed")
}

fn shard_line(outcome: &ShardVerdict<'_>) -> String {
    let failed = failed_targets(outcome);
    let detail = match refusal(outcome) {
        Some(cause) => format!(": {}", cause.escape_debug()),
        None if failed.is_empty() => String::new(),
        None => format!(": {}", list(&failed)),
    };
    format!("Shard {} {}{detail}", outcome.shard.index, status_text(outcome))
}

pub(super) fn tally(verdict: &GateVerdict<'_>) -> String {
    let passed = verdict.shards.iter().filter(|shard| shard.status == ShardStatus::Passed).count();
    match (verdict.flaw, verdict.shards.len()) {
        (Some(flaw), _) => flaw.to_owned(),
        (None, 0) => "there was nothing to run".to_owned(),
        (None, all) if passed == all && !verdict.passed() => {
            "tests that meet have only passed apart".to_owned()
        }
        (None, all) => format!("{passed} of {all} shards passed"),
    }
}

/// `quote` makes a name from the repository safe to show.
pub(super) fn separation(pair: &SeparatedChecks<'_>, quote: fn(&str) -> String) -> String {
    let name = |id: &CheckId| quote(&format!("{} ({})", id.target, id.suite));
    let checks = if pair.writer == pair.reader {
        format!("the parts of {}", name(pair.writer))
    } else {
        format!("{} and {}", name(pair.writer), name(pair.reader))
    };
    format!("{checks} meet at {}, and have run in different shards", quote(pair.place))
}

/// Whether each group passed.
pub(super) fn groups<'a>(verdict: &GateVerdict<'a>) -> BTreeMap<&'a str, bool> {
    let mut groups = BTreeMap::new();
    for outcome in &verdict.shards {
        *groups.entry(&*outcome.shard.group).or_insert(true) &=
            outcome.status == ShardStatus::Passed;
    }
    groups
}

/// Completes "Shard N …".
pub(super) fn status_text(outcome: &ShardVerdict<'_>) -> &'static str {
    match outcome.status {
        ShardStatus::Passed if outcome.has_failed_once() => "passed, after an attempt that failed",
        ShardStatus::Passed => "passed",
        ShardStatus::Failed if outcome.has_passed_once() => {
            "failed in one attempt, and no pass of what failed is known to have come later"
        }
        ShardStatus::Failed => "failed",
        ShardStatus::Cancelled if refusal(outcome).is_some() => "could not run",
        ShardStatus::Cancelled => "was cancelled",
        ShardStatus::Superseded => "was superseded by a newer run",
        ShardStatus::Incomplete => "has no pass for some of its checks",
        ShardStatus::Stale => "has only a stale result, of another plan",
        ShardStatus::Missing => "is missing: it left no result",
    }
}

pub(super) fn refusal<'a>(outcome: &ShardVerdict<'a>) -> Option<&'a str> {
    outcome.result?.refusal.as_deref()
}

fn failed_targets(outcome: &ShardVerdict<'_>) -> Vec<String> {
    let checks = outcome.result.iter().flat_map(|result| &result.checks);
    let failed = checks.filter(|finished| finished.status() == Some(Status::Failed));
    let mut names: Vec<_> =
        failed.map(|finished| finished.check.id.target.escape_debug().to_string()).collect();
    names.dedup();
    names
}
