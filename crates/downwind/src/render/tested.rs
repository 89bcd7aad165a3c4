//! What is printed for people after a run.

use std::collections::BTreeMap;
use std::collections::BTreeSet;

use downwind_engine::decide::DecidedCheck;
use downwind_engine::decide::{CheckSummary, Plan};
use downwind_engine::pipeline::Tested;
use downwind_report::counted;
use downwind_schema::abridge::abridged_list;
use downwind_schema::documents::BuiltShare;
use downwind_schema::ids::CheckKind;
use downwind_schema::ids::UnitName;
use downwind_schema::records::{Ending, UnitRecord};
use downwind_schema::results::Status;

use super::words::duration;
use super::words::{breakdown, list, unit_name, word};
use super::words::{cut, noun};

/// How many failures get a line, and how many tests each names.
const MOST_FAILURES: usize = 20;
const MOST_TESTS: usize = 3;

/// What became of the checks of one kind.
#[derive(Default)]
struct Tally {
    total: usize,
    ran: BTreeMap<Status, Vec<String>>,
    skipped: usize,
    /// A line for each that failed.
    failures: Vec<String>,
    /// Those among them that could have been skipped.
    disproved: Vec<String>,
    capped: Vec<String>,
}

impl Tally {
    /// Tests are counted by target, and all else check by check.
    fn of(plan: &Plan, kind: CheckKind) -> Self {
        let mut tally = Self::default();
        for (target, checks) in plan.by_target(kind) {
            if kind == CheckKind::Test {
                tally.add(target.to_owned(), &checks);
                continue;
            }
            for check in checks {
                tally.add(format!("{target} ({})", check.id().suite), &[check]);
            }
        }
        tally
    }

    fn add(&mut self, name: String, checks: &[&DecidedCheck]) {
        self.total += 1;
        match CheckSummary::of(checks) {
            CheckSummary::Run { status, would_skip, .. } => {
                if status == Status::Failed {
                    let tests = checks.iter().flat_map(|check| check.failed_tests());
                    let tests = abridged_list(
                        tests.map(|test| {
                            downwind_os::redact_output(test).escape_debug().to_string()
                        }),
                        MOST_TESTS,
                    );
                    self.failures.push(if tests.is_empty() {
                        format!("Failed: {name}")
                    } else {
                        format!("Failed: {name}, in {tests}")
                    });
                    self.disproved.extend(would_skip.map(|_| name.clone()));
                }
                self.ran.entry(status).or_default().push(name);
            }
            CheckSummary::Skip(_) => self.skipped += 1,
            CheckSummary::Capped => self.capped.push(name),
        }
    }

    /// Names those that did not simply pass.
    fn notable(&self) -> Vec<String> {
        let with = |status| self.ran.get(&status).map_or(&[][..], Vec::as_slice);
        let groups = [
            ("Passed only after a retry", with(Status::Flaky)),
            ("Did not finish", with(Status::NotRun)),
            ("Not built, because of `max` under `[gates]`", &self.capped),
            ("warning: an earlier pass would have hidden the failure of", &self.disproved),
        ];
        let groups = groups.into_iter().filter(|(_, names)| !names.is_empty());
        let mut lines = cut(&self.failures, MOST_FAILURES);
        lines.extend(groups.map(|(title, names)| format!("{title}: {}", list(names))));
        lines
    }

    fn counts(&self, noun: &str, verb: &str) -> String {
        let run: usize = self.ran.values().map(Vec::len).sum();
        let not_passed = self.ran.iter().filter(|(status, _)| **status != Status::Passed);
        let results = breakdown(not_passed.map(|(status, names)| (word(*status), names.len())));
        let skipped =
            if self.skipped > 0 { format!(", {} skipped", self.skipped) } else { String::new() };
        format!("{run} of {} {noun} {verb}{results}{skipped}", self.total)
    }
}

pub(crate) fn summary(tested: &Tested) -> String {
    let plan = &tested.plan;
    let failed_units =
        tested.units.iter().filter(|unit| unit.failed && is_worth_showing(tested, unit));
    let mut lines: Vec<String> = failed_units.filter_map(|unit| unit_failure(plan, unit)).collect();
    let mut counts = Vec::new();
    let has_tasks = plan.checks().any(|check| check.id().kind() == CheckKind::Task);
    let is_build = |check: &DecidedCheck| {
        check.id().is_build_of_tests() || check.id().kind() == CheckKind::Compile
    };
    let only_builds = plan.checks().next().is_some() && plan.checks().all(is_build);
    for kind in [CheckKind::Test, CheckKind::Command, CheckKind::Compile, CheckKind::Task] {
        let tally = Tally::of(plan, kind);
        lines.extend(tally.notable());
        let is_shown = match kind {
            CheckKind::Test => tally.total > 0 || !has_tasks,
            CheckKind::Compile => !tally.ran.is_empty(),
            CheckKind::Command | CheckKind::Task => tally.total > 0,
        };
        if is_shown {
            counts.push(tally.counts(
                noun(kind),
                if only_builds && kind == CheckKind::Test { "built" } else { "run" },
            ));
        }
    }
    let binaries: Vec<_> = plan.checks().filter(|check| check.binary_key().is_some()).collect();
    if !binaries.is_empty() {
        let same = binaries.iter().filter(|check| check.same_reads().is_some()).count();
        counts.push(format!("{same} of {} test binaries unchanged", binaries.len()));
    }
    if let Some(BuiltShare { packages, total }) =
        tested.built.filter(|built| built.packages < built.total)
    {
        counts.push(format!("needed {packages} of {total} packages"));
    }
    if let Some(ms) = tested.first_failure_ms {
        counts.push(format!("first failure after {}", duration(ms)));
    }
    let verdict = match tested.ending {
        Ending::Passed if only_builds => "Built, and no test has run",
        Ending::Passed => "Passed",
        Ending::Failed | Ending::Cancelled => "FAILED",
        Ending::Superseded => "Superseded",
    };
    lines.push(format!("{verdict}: {}", counts.join("; ")));
    lines.join("\n")
}

/// With a cache as the evidence, a unit says more than its targets only if it timed out or was bisected.
pub(super) fn is_worth_showing(tested: &Tested, unit: &UnitRecord) -> bool {
    tested.selected.probe().is_none() || unit.timed_out || unit.reruns > 0
}

/// Nothing for a unit that the user has not named, unless it tells more than the failed targets do.
fn unit_failure(plan: &Plan, unit: &UnitRecord) -> Option<String> {
    let how = if unit.timed_out { "timed out" } else { "failed" };
    let subject = if [UnitName::CATCH_ALL, UnitName::COMPILE_CHECKS].contains(&&*unit.name) {
        let failed = plan
            .checks()
            .filter(|check| check.status() == Status::Failed && *check.id().unit == *unit.name);
        let failed: BTreeSet<&str> = failed.map(|check| &*check.check.full_id.target).collect();
        if !unit.timed_out
            && !failed.is_empty()
            && failed == unit.blamed.iter().map(String::as_str).collect()
        {
            return None;
        }
        "run".to_owned()
    } else {
        unit_name(&unit.name)
    };
    let cause = match &unit.blamed[..] {
        [] => ", and no single target could be shown to be the cause".to_owned(),
        [own] if own.strip_prefix("unit:") == Some(&unit.name) || *own == unit.name => {
            String::new()
        }
        blamed => format!(" because of {}", list(blamed)),
    };
    let reruns = match unit.reruns {
        0 => String::new(),
        count => format!(" ({} to find the cause)", counted(count as u64, "rerun")),
    };
    Some(format!("The {subject} {how}{cause}{reruns}"))
}
