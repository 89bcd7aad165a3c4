//! Why checks have run, by the records, and what that has cost.

use std::collections::{BTreeMap, BTreeSet};

use downwind_schema::decisions::Cause;
use downwind_schema::doctor::{Diagnosis, Finding};
use downwind_schema::records::{CheckRecord, Mismatch};
use downwind_schema::steps::{Hole, Input, InputKind};

/// A file that runs fewer targets than this on average is no cause worth naming.
const FEWEST_TARGETS_OF_FILE: usize = 3;
const MOST_FILES: usize = 3;
pub(super) const NO_EARLIER_PASS: &str = "no-earlier-pass";
/// The first run with any new toolchain or arguments has no pass to go by, so that is no fault until it repeats.
const FEWEST_RUNS_WITHOUT_PASS: usize = 3;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum RunCause {
    Hole(Hole),
    Input(Input),
    /// A changed file, and whether it counts for every target.
    File(String, bool),
    Other(Cause),
}

#[derive(Default)]
struct Cost {
    ms: u64,
    /// The targets of each run.
    runs: BTreeMap<String, BTreeSet<String>>,
}

/// The checks that have run, by their cause.
#[derive(Default)]
pub(super) struct RunCauses(BTreeMap<RunCause, Cost>);

impl RunCauses {
    pub(super) fn add(&mut self, check: CheckRecord) {
        let Some((cause, result)) = check.cause.zip(check.result) else { return };
        let cause = match (cause, check.mismatch, check.changed) {
            (Cause::NoKey, Some(Mismatch::Hole(hole)), _)
            | (Cause::NoGreen, Some(Mismatch::Hole(hole)), None) => RunCause::Hole(hole),
            (Cause::NoGreen, Some(Mismatch::Input(input)), _) => RunCause::Input(input),
            (Cause::NoGreen, _, Some(file)) => RunCause::File(file, check.changed_in.is_none()),
            (cause, ..) => RunCause::Other(cause),
        };
        let cost = self.0.entry(cause).or_default();
        cost.ms = cost.ms.saturating_add(result.ms);
        cost.runs.entry(check.run).or_default().insert(check.target);
    }

    /// Adds a finding for each cause that the user can remove. `counts` says whether a variable is still an input.
    pub(super) fn report(
        &self,
        days: i64,
        counts: &dyn Fn(&str) -> bool,
        diagnosis: &mut Diagnosis,
    ) {
        let runs: BTreeSet<&String> = self.0.values().flat_map(|cost| cost.runs.keys()).collect();
        if runs.is_empty() {
            return;
        }
        let total = self.0.values().map(|cost| cost.ms).fold(0, u64::saturating_add);
        diagnosis.add_fact(
            "History",
            format!(
                "runs that tested something in the last {days} days: {}; their checks took {}",
                runs.len(),
                seconds(total)
            ),
        );
        let mut causes: Vec<_> = self.0.iter().collect();
        causes.sort_by_key(|(_, cost)| std::cmp::Reverse(cost.ms));
        let mut files = 0;
        for (cause, cost) in causes {
            let Some(finding) = finding(cause, cost, counts) else { continue };
            files += usize::from(matches!(cause, RunCause::File(..)));
            if files > MOST_FILES && matches!(cause, RunCause::File(..)) {
                continue;
            }
            let targets = cost.targets();
            let evidence = [
                format!(
                    "it cost {}, or {}% of that time, in {} of the runs",
                    seconds(cost.ms),
                    cost.ms.saturating_mul(100) / total.max(1),
                    cost.runs.len()
                ),
                format!("it ran {}", Finding::some_of(&targets)),
            ];
            let finding = finding.with_evidence(evidence).with_figure("ms", cost.ms as usize);
            diagnosis.findings.push(
                finding.with_figure("runs", cost.runs.len()).with_figure("targets", targets.len()),
            );
        }
    }
}

impl Cost {
    fn targets(&self) -> BTreeSet<String> {
        self.runs.values().flatten().cloned().collect()
    }
}

fn seconds(ms: u64) -> String {
    format!("{:.1} s", ms as f64 / 1e3)
}

fn finding(cause: &RunCause, cost: &Cost, counts: &dyn Fn(&str) -> bool) -> Option<Finding> {
    let runs = cost.runs.len();
    let mean_targets = cost.runs.values().map(BTreeSet::len).sum::<usize>() / runs;
    Some(match cause {
        RunCause::Hole(Hole { cause, remedy, .. }) => {
            let subject = Finding::some_of(cost.targets());
            Finding::new(
                "unwatched",
                &subject,
                format!("no pass of {subject} counts, since {cause}"),
                remedy,
            )
        }
        RunCause::Input(input) if runs > 1 => of_input(input, counts)?,
        RunCause::File(file, true) => {
            let fix = "change it less often, or together with other work; `downwind why TARGET` names the rule that applies";
            Finding::new("wide-change", file, format!("a change to {file} runs every target"), fix)
        }
        RunCause::File(file, false) if mean_targets >= FEWEST_TARGETS_OF_FILE => {
            let fix = "try `--mode precise`, which skips the tests whose binaries stay the same, or move what changes often to a crate that fewer depend on";
            Finding::new(
                "wide-change",
                file,
                format!("a change to {file} runs {mean_targets} targets on average"),
                fix,
            )
        }
        RunCause::Other(Cause::Shadow) => {
            let fix = "once `downwind report` shows no false skip, remove `shadow = true` from downwind.toml";
            Finding::new(
                "shadow-mode",
                "shadow",
                "shadow mode runs what would be skipped".to_owned(),
                fix,
            )
        }
        RunCause::Other(Cause::Expired) => {
            let fix = "let passes last longer, with `ttl = \"30d\"` under `[trust]`";
            Finding::new(
                "expired-passes",
                "ttl",
                "passes expire before their targets change".to_owned(),
                fix,
            )
        }
        RunCause::Other(Cause::Unknown) => {
            let fix = "do as the warning at the start of such a run says; most often the clone lacks the base";
            Finding::new(
                "unknown-outcome",
                "base",
                "some changes could not be followed, so no pass counted".to_owned(),
                fix,
            )
        }
        RunCause::Other(Cause::NoGreen) if runs >= FEWEST_RUNS_WITHOUT_PASS => {
            let fix = "give every job the same store, toolchain and arguments; `downwind why TARGET` in such a job names what differs";
            Finding::new(
                NO_EARLIER_PASS,
                "store",
                "targets ran that no change reached, since no pass of them was found".to_owned(),
                fix,
            )
        }
        RunCause::Input(_) | RunCause::File(..) | RunCause::Other(_) => return None,
    })
}

fn of_input(input: &Input, counts: &dyn Fn(&str) -> bool) -> Option<Finding> {
    let fix = match input.kind()? {
        InputKind::Variable(name) => {
            let name = String::from_utf8_lossy(&name);
            return counts(&name).then(|| Finding::varying_variable(&name));
        }
        InputKind::VariableNames => {
            "a test or a build script lists the environment; put the variables that come and go into `ignore_env` under `[trust]`"
        }
        InputKind::Repository(_) => {
            "have the code that asks git take the answer from a variable, and set that to a fixed value outside release builds"
        }
        _ => {
            "make it the same in every job, as by pinning the runner's image; `downwind why TARGET` lists all that differs"
        }
    };
    let summary = format!("{input} keeps changing, so earlier passes do not count");
    Some(Finding::new("varying-input", &input.to_string(), summary, fix))
}
