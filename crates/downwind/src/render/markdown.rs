//! The gate's summary of what ran, what was skipped, and why.
//!
//! Every name from the repository is in a code span, where Markdown reads nothing.

use downwind_core::shard::{GateVerdict, ShardVerdict};
use downwind_schema::decisions::{Cause, Outcome, ProofKind};
use downwind_schema::ids::UnitName;
use downwind_schema::plan_file::{FinishedCheck, PlannedCheck, by_target};
use downwind_schema::results::Status;

use super::gate::{groups, refusal, standing, tally};
use super::plan::duration;
use super::words::word;

/// With these limits, a summary fits the megabyte that GitHub and Buildkite take.
const MOST_ITEMS: usize = 200;
const MOST_CHARACTERS: usize = 200;
const MOST_TESTS: usize = 3;

pub(crate) fn without_plan(cause: &str) -> String {
    format!("## downwind: failed\n\nThere is no plan: {}\n", code(cause))
}

pub(crate) fn summary(judgement: &GateVerdict<'_>) -> String {
    let plan = judgement.plan;
    let verdict = if judgement.passed() { "passed" } else { "failed" };
    let mut text = format!("## downwind: {verdict}\n\n");
    text += &format!("Verdict: {}. ", tally(judgement));
    text += &match (&plan.base, plan.outcome) {
        (_, Outcome::Unknown) => {
            "The changes could not be followed, so everything was selected.\n".to_owned()
        }
        (Some(base), Outcome::Mapped) => {
            format!("Compared with {}.\n", code(&format!("{base:.10}")))
        }
        (Some(base), Outcome::Broadened) => {
            format!("Compared with {}, and broadened.\n", code(&format!("{base:.10}")))
        }
        (None, _) => "No base commit was used.\n".to_owned(),
    };
    let groups = groups(judgement);
    if groups.len() > 1 {
        let item = |(name, passed)| {
            format!("{}: {}", code(name), if passed { "passed" } else { "**failed**" })
        };
        text += &section("Groups", groups.into_iter().map(item).collect());
    }
    text += &section("Shards", judgement.shards.iter().map(shard).collect());

    let finished: Vec<_> = judgement.checks().collect();
    let (ran, skipped): (Vec<_>, Vec<_>) = finished.iter().partition(|it| it.check.runs());
    let failed = ran.iter().filter(|it| it.status() == Some(Status::Failed));
    text += &section("Failed", failed.map(|it| failure(it)).collect());
    let ran = by_target(ran.into_iter(), |it| &it.check);
    text += &section("Ran", ran.iter().map(|(id, checks)| run(id, checks)).collect());

    let (unchecked, skipped): (Vec<_>, Vec<_>) =
        skipped.into_iter().map(|it| &it.check).partition(|it| it.unchecked);
    let mut skipped: Vec<_> = by_target(skipped.into_iter(), |it| it).into_iter().collect();
    // A gate that is not triggered says nothing about a target that ran.
    skipped.retain(|(id, checks)| {
        !ran.contains_key(id) || checks.iter().any(|it| *it.id.unit != *UnitName::COMPILE_CHECKS)
    });
    skipped.sort_by_key(|(_, checks)| PlannedCheck::proof_for_all(checks));
    let skip = |(id, checks): &(&str, Vec<&PlannedCheck>)| {
        let part = if ran.contains_key(id) { ", in part" } else { "" };
        format!("{}{part}: {}", code(id), proof(checks))
    };
    text += &section("Skipped", skipped.iter().map(skip).collect());
    let gate = |it: &&PlannedCheck| {
        format!("{} of {}: over the cap on gates", code(&it.id.suite), code(&it.id.target))
    };
    text + &section("Unchecked", unchecked.iter().map(gate).collect())
}

fn section(title: &str, items: Vec<String>) -> String {
    if items.is_empty() {
        return String::new();
    }
    let more = (items.len() > MOST_ITEMS).then(|| format!("and {} more", items.len() - MOST_ITEMS));
    let lines = items.iter().take(MOST_ITEMS).chain(&more).map(|item| format!("- {item}\n"));
    format!("\n### {title} ({})\n\n{}", items.len(), lines.into_iter().collect::<String>())
}

fn shard(judged: &ShardVerdict<'_>) -> String {
    let detail = match (refusal(judged), judged.result.filter(|it| !it.checks.is_empty())) {
        (Some(cause), _) => format!(": {}", code(cause)),
        (None, Some(result)) => format!(", after {}", duration(result.ms)),
        (None, None) => String::new(),
    };
    let index = judged.shard.index;
    let group = code(&judged.shard.group);
    format!("Shard {index} ({group}) {}{detail}", standing(judged))
}

fn failure(finished: &FinishedCheck) -> String {
    let id = &finished.check.id;
    let tests = finished.result.iter().flat_map(|it| &it.tests);
    let failed: Vec<_> = tests.filter(|test| test.status == Status::Failed).collect();
    let names = failed.iter().take(MOST_TESTS).map(|test| format!(" {}", code(&test.name)));
    let more = if failed.len() > MOST_TESTS { " …" } else { "" };
    format!(
        "{} ({}){}{more}",
        code(&id.target),
        code(&id.suite),
        names.into_iter().collect::<String>()
    )
}

fn run(id: &str, checks: &[&FinishedCheck]) -> String {
    let status = checks.iter().map(|it| it.status().unwrap_or(Status::NotRun)).max();
    let cause = match checks.iter().filter_map(|it| it.check.cause).min() {
        Some(Cause::Red) => "; it had failed before",
        Some(Cause::Flaky) => "; it had needed a retry",
        Some(Cause::Expired) => "; its green had expired",
        Some(Cause::NoKey) => "; it has no fingerprint",
        Some(Cause::Exempt) => "; it never skips on a green",
        Some(Cause::NoCache) => "; earlier passes were turned off",
        Some(Cause::Unknown) => "; earlier passes do not count on an unknown outcome",
        Some(Cause::Recheck) => "; it was one of this week's rechecks",
        Some(Cause::Shadow) => "; it would have been skipped, but for shadow mode",
        Some(Cause::NoGreen | Cause::NoHit) | None => "",
    };
    let reason = checks.iter().find_map(|it| it.check.reason.as_deref());
    let reason = reason.map(|reason| format!("; {}", code(reason))).unwrap_or_default();
    format!("{}: {}{reason}{cause}", code(id), word(status.unwrap_or(Status::NotRun)))
}

fn proof(checks: &[&PlannedCheck]) -> String {
    match PlannedCheck::proof_for_all(checks) {
        Some(ProofKind::Unchanged) => "unchanged since the base".to_owned(),
        Some(ProofKind::RemoteHit) => "remote-hit, since Bazel's cache holds its pass".to_owned(),
        Some(ProofKind::Green) => {
            let green = checks.iter().filter(|it| it.proof == Some(ProofKind::Green));
            let latest = green.max_by_key(|it| &it.earlier_run);
            let run = code(latest.and_then(|it| it.earlier_run.as_deref()).unwrap_or("unknown"));
            match latest.and_then(|it| it.link.as_deref()).filter(|link| is_plain_link(link)) {
                Some(link) => format!("green, having passed in [run {run}](<{link}>)"),
                None => format!("green, having passed in run {run}"),
            }
        }
        None => code("no proof"),
    }
}

/// Links come from the store.
fn is_plain_link(link: &str) -> bool {
    let is_plain = |it: char| it.is_ascii_graphic() && !"<>\\`".contains(it);
    let is_web = link.starts_with("https://") || link.starts_with("http://");
    is_web && link.len() <= 2 * MOST_CHARACTERS && link.chars().all(is_plain)
}

fn code(text: &str) -> String {
    let printable = |it: char| if it.is_control() { ' ' } else { it };
    let text: String = text.chars().take(MOST_CHARACTERS).map(printable).collect();
    match text.split(|it| it != '`').map(str::len).max().unwrap_or(0) {
        0 if !text.is_empty() => format!("`{text}`"),
        longest => format!("{fence} {text} {fence}", fence = "`".repeat(longest + 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_can_end_its_code_span() {
        assert_eq!(code("<b>*a*</b>\n# b"), "`<b>*a*</b> # b`");
        assert_eq!(code("a`` [x](y) `"), "``` a`` [x](y) ` ```");
    }

    #[test]
    fn only_a_web_address_becomes_a_link() {
        assert!(is_plain_link("https://ci.test/runs/1?a=(b)"));
        for link in ["javascript:alert(1)", "https://ci.test/>) [x](y", "https://ci.test/\n# a"] {
            assert!(!is_plain_link(link), "{link}");
        }
    }
}
