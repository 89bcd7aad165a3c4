//! What is printed for people after a run.

use std::collections::BTreeMap;

use downwind_engine::decide::{CheckSummary, Plan};
use downwind_engine::pipeline::Tested;
use downwind_engine::selected::Evidence;
use downwind_schema::decisions::Cause;
use downwind_schema::documents::BuiltShare;
use downwind_schema::ids::CheckKind;
use downwind_schema::records::{Ending, UnitRecord};
use downwind_schema::results::Status;

use super::plan::duration;
use super::words::{breakdown, list, unit_name, word};

/// What became of the targets, the commands or the compile checks of a run.
#[derive(Default)]
struct Tally {
    total: usize,
    ran: BTreeMap<Status, Vec<String>>,
    /// How many were skipped on each kind of proof.
    skipped: BTreeMap<&'static str, usize>,
    /// How many ran although they had a proof, by its kind.
    overridden: BTreeMap<&'static str, usize>,
    /// Those among them that failed.
    disproved: Vec<String>,
    capped: Vec<String>,
}

impl Tally {
    /// Tests are counted by target, and all else check by check.
    fn of(plan: &Plan, kind: CheckKind) -> Self {
        let mut tally = Self::default();
        for (target, checks) in plan.by_target(kind) {
            if kind == CheckKind::Test {
                tally.add(target.to_owned(), CheckSummary::of(&checks));
                continue;
            }
            for check in checks {
                tally.add(format!("{target}/{}", check.id().suite), CheckSummary::of(&[check]));
            }
        }
        tally
    }

    fn add(&mut self, name: String, summary: CheckSummary) {
        self.total += 1;
        match summary {
            CheckSummary::Run { status, cause, would_skip } => {
                if let Some(proof) = would_skip {
                    let why = if cause == Cause::Recheck { "rechecked" } else { proof.name() };
                    *self.overridden.entry(why).or_default() += 1;
                    if status == Status::Failed {
                        self.disproved.push(name.clone());
                    }
                }
                self.ran.entry(status).or_default().push(name);
            }
            CheckSummary::Skip(proof) => *self.skipped.entry(proof.name()).or_default() += 1,
            CheckSummary::Capped => self.capped.push(name),
        }
    }

    /// Names those that did not simply pass.
    fn notable(&self, noun: &str) -> Vec<String> {
        let not_passed = self.ran.iter().filter(|(status, _)| **status != Status::Passed);
        let groups = not_passed.map(|(status, names)| (word(*status), names));
        groups
            .chain([("unchecked", &self.capped)])
            .filter(|(_, names)| !names.is_empty())
            .map(|(word, names)| format!("{word} {noun}: {}", list(names)))
            .collect()
    }

    fn overrides(&self, noun: &str) -> Option<String> {
        let count: usize = self.overridden.values().sum();
        let kinds = breakdown(self.overridden.iter().map(|(kind, count)| (*kind, *count)));
        (count > 0)
            .then(|| format!("{count} of {} {noun} ran in spite of a proof{kinds}", self.total))
    }

    fn counts(&self, noun: &str) -> String {
        let run: usize = self.ran.values().map(Vec::len).sum();
        let results =
            breakdown(self.ran.iter().map(|(status, names)| (word(*status), names.len())));
        let skipped: usize = self.skipped.values().sum();
        let proofs = breakdown(self.skipped.iter().map(|(kind, count)| (*kind, *count)));
        format!("{run} of {} {noun} run{results}, {skipped} skipped{proofs}", self.total)
    }
}

pub(crate) fn summary(tested: &Tested) -> String {
    let failed_units =
        tested.units.iter().filter(|unit| unit.failed && is_worth_showing(tested, unit));
    let mut lines: Vec<String> = failed_units.map(unit_failure).collect();
    let mut counts = Vec::new();
    let has_tasks = tested.plan.checks().any(|check| check.id().kind() == CheckKind::Task);
    let kinds = [
        (CheckKind::Test, "targets"),
        (CheckKind::Command, "commands"),
        (CheckKind::Compile, "gates"),
        (CheckKind::Task, "checks of tasks"),
    ];
    for (kind, noun) in kinds {
        let tally = Tally::of(&tested.plan, kind);
        lines.extend(tally.notable(noun));
        match tested.selected.evidence {
            Evidence::Graphs => lines.extend(tally.overrides(noun)),
            Evidence::Cache(_) if tally.disproved.is_empty() => {}
            Evidence::Cache(_) => {
                lines.push(format!(
                    "warning: the cache holds a pass for {}",
                    list(&tally.disproved)
                ));
            }
        }
        if tally.total > 0 || kind == CheckKind::Test && !has_tasks {
            counts.push(tally.counts(noun));
        }
    }

    let binaries: Vec<_> =
        tested.plan.checks().filter(|check| check.binary_key().is_some()).collect();
    if !binaries.is_empty() {
        let same = binaries.iter().filter(|check| check.same_reads().is_some()).count();
        counts.push(format!("{same} of {} test binaries unchanged", binaries.len()));
    }
    if let Some(BuiltShare { packages, total }) = tested.built {
        counts.push(format!(
            "built {packages} of {total} packages ({}%)",
            100 * packages / total.max(1)
        ));
    }
    if let Some(ms) = tested.first_failure_ms {
        counts.push(format!("first failure after {}", duration(ms)));
    }
    let verdict = match tested.ending {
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

fn unit_failure(unit: &UnitRecord) -> String {
    let how = if unit.timed_out { "timed out" } else { "failed" };
    let blame = match &unit.blamed[..] {
        [] => "unattributed".to_owned(),
        blamed => format!("blamed on {}", list(blamed)),
    };
    let reruns = match unit.reruns {
        0 => String::new(),
        count => format!(" after {count} diagnostic reruns"),
    };
    format!("The {} {how}, {blame}{reruns}", unit_name(&unit.name))
}
