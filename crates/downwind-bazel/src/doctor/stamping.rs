//! What the workspace status costs: which of its keys vary, and what they make run again.

use downwind_schema::doctor::{Diagnosis, Finding, Predicted};

use super::actions::{FileImpact, StatusImpact};
use super::experiment;
use super::status::WorkspaceStatus;
use crate::client::bazel::Bazel;
use crate::client::cache_address::CacheAddress;
use crate::client::lockfile::LockfileGuard;
use crate::client::preflight::Preflight;
use crate::label;

/// A config with one of these words in its name is taken to be meant for stamping.
const RELEASE_WORDS: [&str; 8] =
    ["release", "stamp", "stamped", "publish", "deploy", "prod", "production", "dist"];

pub(super) fn examine(
    bazel: &Bazel,
    preflight: &Preflight,
    has_experiment: bool,
    progress: &dyn Fn(&str),
) -> Diagnosis {
    let _lockfile = LockfileGuard::new(&bazel.folder);
    let options = &preflight.options;
    let mut notes = Vec::new();
    let status = WorkspaceStatus::take(preflight).unwrap_or_else(|error| {
        notes.push(format!("the status keys were not examined: {error}"));
        WorkspaceStatus::default()
    });
    progress("Following the status files through the action graph");
    let targets = expression(preflight);
    let mut ask = |more: &[&str]| {
        let impact = StatusImpact::ask(bazel, &targets, more);
        let impact = impact.unwrap_or_else(|error| StatusImpact {
            errors: Some(error.to_string()),
            ..StatusImpact::default()
        });
        notes.extend(
            impact.errors.iter().map(|errors| format!("not every action was seen: {errors}")),
        );
        impact
    };
    // The user's own options come last, so that the server keeps their analysis.
    let is_on = options.switch("stamp") == Some(true);
    let unstamped = is_on.then(|| ask(&["--nostamp"]));
    let impact = ask(&[]);
    notes.dedup();

    let mut findings = status.findings();
    findings.extend(stable_finding(&impact.stable, &status));
    findings.extend(volatile_finding(
        &impact.volatile,
        &status,
        CacheAddress::of(options).is_some(),
    ));
    let forced = unstamped.as_ref().unwrap_or(&impact).stamped();
    findings.extend(forced.iter().map(|target| {
        let fix = "set `stamp = -1`, or have its rule follow `--stamp`";
        Finding::new("forced-stamping", target, format!("{target} forces stamping"), fix)
            .with_evidence(["an action of it takes a status file under `--nostamp`".to_owned()])
    }));
    let is_release = |name: &str| {
        name.to_lowercase()
            .split(|character: char| !character.is_alphabetic())
            .any(|word| RELEASE_WORDS.contains(&word))
    };
    if is_on && !options.all("config").any(is_release) {
        let summary = "stamping is on outside a release config".to_owned();
        let fix =
            "move `--stamp` to a `build:release` line of .bazelrc, and use that only for releases";
        let count = impact.stamped().difference(&forced).count();
        let evidence =
            format!("`--stamp` applies with these arguments, and stamps {count} of the targets");
        findings.push(
            Finding::new("stamping-on", "--stamp", summary, fix)
                .with_evidence([evidence])
                .with_figure("targets", count),
        );
    }

    let mut experiment = None;
    if has_experiment {
        let mut predicted = Vec::new();
        if status.is_unsteady() {
            for (target, mnemonic) in impact.stable.consumers.union(&impact.stable.downstream) {
                predicted
                    .push(Predicted { target: target.to_string(), mnemonic: mnemonic.clone() });
            }
        }
        match experiment::run(bazel, predicted, progress) {
            Ok(outcome) => experiment = Some(outcome),
            Err(failure) => notes.push(format!("the experiment failed: {}", failure.cause)),
        }
    }
    Diagnosis { findings, notes, experiment, facts: Vec::new() }
}

/// The user's patterns as a query.
fn expression(preflight: &Preflight) -> String {
    let step = |pattern: &String| match pattern.strip_prefix('-') {
        Some(pattern) => format!(" - {}", label::set([&pattern.into()])),
        None => format!(" + {}", label::set([&pattern.as_str().into()])),
    };
    match &preflight.options.patterns[..] {
        [] => label::set(&preflight.candidates),
        patterns => "set()".to_owned() + &patterns.iter().map(step).collect::<String>(),
    }
}

fn with_impact(finding: Finding, impact: &FileImpact) -> Finding {
    let named = |(target, mnemonic): &(_, String)| format!("{target} ({mnemonic})");
    let consumers = impact.consumer_count;
    let downstream = impact.downstream_count;
    let tests = impact.tests.len();
    let lines = [
        (consumers, "actions that take it", Finding::some_of(impact.consumers.iter().map(named))),
        (downstream, "actions downstream", Finding::some_of(impact.downstream.iter().map(named))),
        (tests, "tests behind them", Finding::some_of(&impact.tests)),
    ];
    let line = |(count, what, names): (usize, &str, String)| match count {
        0 => format!("{what}, by aquery: none"),
        _ => format!("{what}, by aquery: {count}; {names}"),
    };
    finding
        .with_evidence(lines.map(line))
        .with_figure("actions", consumers)
        .with_figure("downstream_actions", downstream)
        .with_figure("tests", tests)
}

fn stable_finding(impact: &FileImpact, status: &WorkspaceStatus) -> Option<Finding> {
    if impact.consumers.is_empty() {
        return None;
    }
    let summary = "each new stable status reruns actions, and what is behind them".to_owned();
    let fix = "stamp only in a release config, and only in a last step that no test depends on";
    let unpinned = status.unpinned();
    let machines = (!unpinned.is_empty()).then(|| {
        format!(
            "the file holds {}, so other machines miss unless the status command sets those",
            unpinned.join(" and ")
        )
    });
    let finding = Finding::new("stable-status", "stable-status.txt", summary, fix);
    Some(with_impact(finding, impact).with_evidence(machines))
}

fn volatile_finding(
    impact: &FileImpact,
    status: &WorkspaceStatus,
    has_cache: bool,
) -> Option<Finding> {
    if impact.consumers.is_empty() {
        return None;
    }
    let changes = status.volatile_changes();
    let finding = if has_cache && !changes.is_empty() {
        let summary =
            "actions that take the volatile status miss the cache on every fresh runner".to_owned();
        let fix =
            "outside release builds, have the status command print fixed values for those keys";
        let evidence = format!(
            "a cache key covers the whole file, in which these change: {}",
            changes.join(", ")
        );
        Finding::new("volatile-misses", "volatile-status.txt", summary, fix)
            .with_evidence([evidence])
    } else {
        let summary = "actions take the volatile status, and keep its old values until something else changes".to_owned();
        let fix = "keep there only what may be stale; give any other key the prefix `STABLE_`";
        Finding::new("volatile-status", "volatile-status.txt", summary, fix)
    };
    Some(with_impact(finding, impact))
}
