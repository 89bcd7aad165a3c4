//! Says what each traced test binary is, and what it has used of the build's output.

use std::collections::BTreeMap;
use std::path::Path;

use downwind_engine::backend::JobReport;
use downwind_schema::ids::Suite;
use downwind_schema::reads::{Observed, PathState, Reads};
use downwind_schema::results::Status;
use downwind_schema::steps::StepId;
use downwind_trace::{Seen, Stamp, Trace, Traces};
use foldhash::{HashMap, HashSet};

use super::identity;
use super::learning::InputLearner;
use crate::outputs::built::Built;
use crate::run::call::build_call::BuildCall;
use crate::run::call::roles;

/// This comes after the suites' steps are in the report.
pub(crate) fn report(
    call: &BuildCall<'_>,
    built: &Built<'_>,
    suites: &[&Suite],
    traces: &Traces,
    report: &mut JobReport,
) {
    let traced = suites
        .iter()
        .filter_map(|&suite| Some((suite, traces.steps.get(&roles::of_suite(suite))?)));
    let traced: Vec<(&Suite, &Trace)> =
        traced.filter(|(suite, _)| report.results.contains_key(suite)).collect();
    // A failure must revoke an earlier pass of the same binary, whatever that costs.
    let is_cheaper_to_run = |suite: &&Suite| {
        let result = &report.results[suite];
        result.status == Status::Passed
            && !identity::pays(&built.executables[suite], || Some(result.ms))
    };
    let cheaper_to_run: HashSet<&Suite> =
        traced.iter().map(|(suite, _)| *suite).filter(is_cheaper_to_run).collect();
    let identified = traced.iter().filter(|(suite, _)| !cheaper_to_run.contains(suite));
    let started = identified.filter_map(|&(suite, trace)| {
        match trace.seen.get(&built.executables[suite].canonicalize().ok()?)? {
            Seen::File { stamp, .. } => Some((suite, *stamp)),
            Seen::Whole(_) => None,
        }
    });
    report.binaries.extend(identity::of_binaries(call, built, started.collect()));

    let is_unoptimised = built.optimised.is_empty() && !built.has_optimising_flags;
    let mut collector = ReadsCollector { call, is_unoptimised, known: HashMap::default() };
    let learner = InputLearner::new(call);
    for (suite, trace) in traced {
        let hole = report
            .steps
            .get(&StepId::of_run(&suite.target, &suite.name))
            .and_then(|step| step.hole.as_ref());
        let observed = match hole {
            Some(hole) => Some(Observed::Incomplete(hole.cause.clone())),
            None if cheaper_to_run.contains(suite) => None,
            None if !report.binaries.contains_key(suite) => Some(Observed::Incomplete(
                "its binary was not seen to start, or was replaced".to_owned(),
            )),
            None => {
                let reads = collector.reads(trace, &call.places().real(&built.executables[suite]));
                Some(reads.map_or_else(Observed::Incomplete, Observed::Reads))
            }
        };
        report.observed.extend(observed.map(|observed| (suite.clone(), observed)));
        let (learned_inputs, undeclared_reads) = learner.of_run(&suite.target, trace, traces);
        // `doctor --fix` declares what `--hermetic` has objected to.
        if !call.watches_build() || call.settings.is_hermetic {
            report.learned_inputs.extend(learned_inputs);
        }
        if !undeclared_reads.is_empty() {
            report.undeclared_reads.insert(suite.clone(), undeclared_reads);
        }
    }
}

struct ReadsCollector<'a> {
    call: &'a BuildCall<'a>,
    is_unoptimised: bool,
    /// Many suites read the same files.
    known: HashMap<(Stamp, bool), Option<PathState>>,
}

impl ReadsCollector<'_> {
    /// The `binary` itself is in the key, and counts here only if it is opened, as for a backtrace.
    fn reads(&mut self, trace: &Trace, binary: &Path) -> Result<Reads, String> {
        let places = self.call.places();
        let mut reads = BTreeMap::new();
        for (path, seen) in &trace.seen {
            let Some((prefix, inside)) = places.name(path).filter(|(prefix, _)| !prefix.is_empty())
            else {
                continue;
            };
            let name =
                inside.to_str().ok_or_else(|| format!("{} is not UTF-8", inside.display()))?;
            let found = match *seen {
                Seen::Whole(found) => Some(found),
                Seen::File { is_opened: false, .. } if path == binary => continue,
                Seen::File { stamp, is_opened } => {
                    let is_library = path.extension().is_some_and(|extension| extension == "so");
                    self.content(path, stamp, !is_opened || is_library)
                }
            };
            let found =
                found.ok_or_else(|| format!("{} changed after it was read", path.display()))?;
            reads.insert(format!("{prefix}{name}"), found);
        }
        Ok(Reads(reads))
    }

    fn content(&mut self, path: &Path, stamp: Stamp, may_be_program: bool) -> Option<PathState> {
        let program = || identity::program(self.call.memo, path, stamp, self.is_unoptimised);
        let file = || downwind_trace::found_at(path, &PathState::File(Default::default())).ok();
        let found = *self
            .known
            .entry((stamp, may_be_program))
            .or_insert_with(|| if may_be_program { program().or_else(file) } else { file() });
        if Stamp::at(path) == Some(stamp) { found } else { None }
    }
}
