//! The gate's summary of what ran, what was skipped, and why.
//!
//! Every name from the repository is in a code span, where Markdown reads nothing.

use downwind_core::shard::GroupBy;
use downwind_core::shard::{GateVerdict, ShardVerdict};
use downwind_schema::abridge::abridged;
use downwind_schema::decisions::{Cause, Outcome, ProofKind};
use downwind_schema::ids::CheckKind;
use downwind_schema::ids::UnitName;
use downwind_schema::plan_file::{FinishedCheck, PlannedCheck, by_target};
use downwind_schema::results::Status;
use downwind_schema::results::TestResult;

use super::gate::{SEPARATION_REMEDY, groups, refusal, separation, status_text, tally};
use super::words::duration;
use super::words::word;

/// With these limits, a summary fits the megabyte that GitHub and Buildkite take.
const MOST_ITEMS: usize = 150;
const MOST_CHARACTERS: usize = 200;
const MOST_TESTS: usize = 3;
const MOST_LINES: usize = 3;

/// What comes before the summary of one of several plans.
pub(crate) fn plan_title(name: &str) -> String {
    format!("\n# {}\n\n", code(name))
}

pub(crate) fn without_plan(cause: &str) -> String {
    format!("## downwind: failed\n\nThere is no plan: {}\n", code(cause))
}

pub(crate) fn summary(verdict: &GateVerdict<'_>) -> String {
    let plan = verdict.plan;
    let ending = if verdict.passed() { "passed" } else { "failed" };
    let mut text = format!("## downwind: {ending}\n\n");
    text += &format!("Verdict: {}. ", tally(verdict));
    text += &match (&plan.base, plan.outcome) {
        (_, Outcome::Unknown) => {
            "The changes could not be followed, so everything was selected.\n".to_owned()
        }
        (Some(base), Outcome::Mapped) => {
            format!("Compared with {}.\n", code(&format!("{base:.10}")))
        }
        (Some(base), Outcome::Broadened) => {
            format!(
                "Compared with {}. A change counts for more targets than depend on it.\n",
                code(&format!("{base:.10}"))
            )
        }
        (None, _) => "No base commit was used.\n".to_owned(),
    };
    let groups = groups(verdict);
    if groups.len() > 1 {
        let item = |(name, passed)| {
            format!("{}: {}", code(name), if passed { "passed" } else { "**failed**" })
        };
        text += &section("Groups", groups.into_iter().map(item).collect());
    }
    text += &section("Shards", verdict.shards.iter().map(shard).collect());
    let separated = verdict
        .separated
        .iter()
        .map(|pair| format!("{}; {SEPARATION_REMEDY}", separation(pair, code)));
    text += &section("Not tested together", separated.collect());

    let finished: Vec<_> = verdict.checks().collect();
    let (ran, skipped): (Vec<_>, Vec<_>) =
        finished.iter().partition(|finished| finished.check.runs());
    let failed = ran.iter().filter(|finished| finished.status() == Some(Status::Failed));
    text += &section("Failed", failed.map(|finished| failure(finished)).collect());
    let ran = by_target(ran.into_iter(), |finished| &finished.check);
    let has_begun = |checks: &[&FinishedCheck]| {
        checks
            .iter()
            .any(|finished| finished.status().is_some_and(|status| status != Status::NotRun))
    };
    let (begun, owed): (Vec<_>, Vec<_>) = ran.iter().partition(|(_, checks)| has_begun(checks));
    text += &section(
        "Should have run, and left no result",
        owed.iter().map(|(id, _)| code(id)).collect(),
    );
    text += &section("Ran", begun.iter().map(|(id, checks)| run(id, checks)).collect());

    let (unchecked, skipped): (Vec<_>, Vec<_>) =
        skipped.into_iter().map(|finished| &finished.check).partition(|check| check.unchecked);
    let mut skipped: Vec<_> = by_target(skipped.into_iter(), |check| check).into_iter().collect();
    // A compile check that is not triggered says nothing about a target that ran.
    skipped.retain(|(id, checks)| {
        !ran.contains_key(id)
            || checks.iter().any(|check| *check.id.unit != *UnitName::COMPILE_CHECKS)
    });
    skipped.sort_by_key(|(_, checks)| PlannedCheck::proof_for_all(checks));
    let skip = |(id, checks): &(&str, Vec<&PlannedCheck>)| {
        let part = if ran.contains_key(id) { ", in part" } else { "" };
        format!("{}{part}: {}", code(id), proof(checks))
    };
    text += &section("Skipped", skipped.iter().map(skip).collect());
    let over_cap = |check: &&PlannedCheck| {
        format!(
            "{} of {}: left out by `max` under `[gates]`",
            code(&check.id.suite),
            code(&check.id.target)
        )
    };
    text + &section("Unchecked", unchecked.iter().map(over_cap).collect())
}

fn section(title: &str, items: Vec<String>) -> String {
    if items.is_empty() {
        return String::new();
    }
    let shown = abridged(&items, MOST_ITEMS, |count| format!("and {count} more"));
    let lines: String = shown.iter().map(|item| format!("- {item}\n")).collect();
    format!("\n### {title} ({})\n\n{lines}", items.len())
}

fn shard(outcome: &ShardVerdict<'_>) -> String {
    let detail = match (refusal(outcome), outcome.result.filter(|result| !result.checks.is_empty()))
    {
        (Some(cause), _) => format!(": {}", code(cause)),
        (None, Some(result)) => format!(", after {}", duration(result.ms)),
        (None, None) => String::new(),
    };
    let index = outcome.shard.index;
    let group = match &*outcome.shard.group {
        GroupBy::WHOLE => String::new(),
        group => format!(" ({})", code(group)),
    };
    format!("Shard {index}{group} {}{detail}", status_text(outcome))
}

fn failure(finished: &FinishedCheck) -> String {
    let id = &finished.check.id;
    let tests = finished.result.iter().flat_map(|result| &result.tests);
    let failed: Vec<_> = tests.filter(|test| test.status == Status::Failed).collect();
    let line = |test: &&TestResult| match test.output.as_deref().and_then(message) {
        Some(message) => format!("\n  - {}: {}", code(&test.name), code(&message)),
        None => format!("\n  - {}", code(&test.name)),
    };
    let lines =
        abridged(failed.iter().map(line), MOST_TESTS, |count| format!("\n  - and {count} more"));
    let remark = if id.is_build_of_tests() || id.kind() == CheckKind::Compile {
        ": it does not build"
    } else {
        ""
    };
    format!("{} ({}){remark}{}", code(&id.target), code(&id.suite), lines.concat())
}

/// The lines of a test's output that say why it failed: those of its panic, or else the last.
fn message(output: &str) -> Option<String> {
    let lines: Vec<&str> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let Some(start) = lines.iter().rposition(|line| line.contains(" panicked at ")) else {
        return lines.last().map(|&line| line.to_owned());
    };
    let is_message =
        |line: &&&str| !line.starts_with("note: ") && !line.starts_with("stack backtrace");
    let (_, place) = lines[start].split_once(" panicked at ")?;
    let rest = lines[start + 1..].iter().take_while(is_message).take(MOST_LINES);
    Some([&place].into_iter().chain(rest).copied().collect::<Vec<_>>().join(" "))
}

fn run(id: &str, checks: &[&FinishedCheck]) -> String {
    let status = checks.iter().map(|finished| finished.status().unwrap_or(Status::NotRun)).max();
    let cause = match checks.iter().filter_map(|finished| finished.check.cause).min() {
        Some(Cause::Red) => "; it had failed before",
        Some(Cause::Flaky) => "; it had needed a retry",
        Some(Cause::Expired) => "; its last pass was too old",
        Some(Cause::NoKey) => "; not all its inputs can be known",
        Some(Cause::SharedFile) => "; it shares a file or a port with another test",
        Some(Cause::Exempt) => "; it is never skipped on an earlier pass",
        Some(Cause::NoCache) => "; earlier passes were turned off",
        Some(Cause::Unknown) => "; earlier passes do not count on an unknown outcome",
        Some(Cause::Recheck) => "; it was one of this week's spot checks",
        Some(Cause::Shadow) => "; it would have been skipped, but for shadow mode",
        Some(Cause::NoGreen | Cause::NoHit) | None => "",
    };
    let reason = checks.iter().find_map(|finished| finished.check.reason.as_deref());
    let reason = reason.map(|reason| format!("; {}", code(reason))).unwrap_or_default();
    format!("{}: {}{reason}{cause}", code(id), word(status.unwrap_or(Status::NotRun)))
}

fn proof(checks: &[&PlannedCheck]) -> String {
    match PlannedCheck::proof_for_all(checks) {
        Some(ProofKind::Unchanged) => "unchanged since the base".to_owned(),
        Some(ProofKind::RemoteHit) => "Bazel's cache holds its pass".to_owned(),
        Some(ProofKind::Green) => {
            let green = checks.iter().filter(|check| check.proof == Some(ProofKind::Green));
            let latest = green.max_by_key(|check| &check.earlier_run);
            let run =
                code(latest.and_then(|check| check.earlier_run.as_deref()).unwrap_or("unknown"));
            match latest.and_then(|check| check.link.as_deref()).filter(|link| is_plain_link(link))
            {
                Some(link) => format!("passed with these inputs in [run {run}](<{link}>)"),
                None => format!("passed with these inputs in run {run}"),
            }
        }
        None => code("no proof"),
    }
}

/// Links come from the store, which others write, so a link must not be able to carry markup.
fn is_plain_link(link: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_graphic() && !"<>\\`".contains(character);
    let is_web = link.starts_with("https://") || link.starts_with("http://");
    is_web && link.len() <= 2 * MOST_CHARACTERS && link.chars().all(is_plain)
}

fn code(text: &str) -> String {
    let printable = |character: char| if character.is_control() { ' ' } else { character };
    let text: String = text.chars().take(MOST_CHARACTERS).map(printable).collect();
    match text.split(|character| character != '`').map(str::len).max().unwrap_or(0) {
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
