//! Decides test binaries by what they are and what they read, and not by their sources.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::time::Instant;

use downwind_core::decide::{DecisionInput, EmptySuite, ReadsMatch};
use downwind_core::graph::{Dependents, Snapshot, Unit};
use downwind_schema::decisions::Cause;
use downwind_schema::ids::CheckKind;
use downwind_schema::learned::LearnedInput;
use downwind_schema::records::UnitRecord;
use downwind_schema::steps::{Input, InputKind, Look, StepId};

use crate::backend::{JobReport, Observer, Purpose, RunMode};
use crate::checks::Check;
use crate::context::Context;
use crate::decide::{
    Built, DecidedCheck, StoredResults, UnitOutcome, UnitPlan, planned_decision, trust_for,
};
use crate::execute::{JobSpec, deadline_of, with_job};
use crate::failure::Failure;
use crate::keys::{KeyFactory, complete_graph};
use crate::ports::Event;
use crate::record::record_learned_inputs;
use crate::repository::WriteDetector;
use crate::selected::{Selected, UnitSteps};

/// Builds the affected test binaries of a unit, and decides each at a key made from the binary.
pub(super) struct PreciseDecider<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) selected: &'a Selected,
    pub(super) observer: &'a dyn Observer,
    /// The graph that the plan's keys were made from.
    pub(super) graph: &'a Snapshot,
}

impl PreciseDecider<'_> {
    /// What the build shows the graph to lack is added to `new_inputs`.
    pub(super) fn decide(
        &self,
        plan: &mut UnitPlan,
        new_inputs: &mut BTreeSet<LearnedInput>,
    ) -> Result<(), Failure> {
        let unit = &*plan.unit;
        let steps = plan.steps.as_ref();
        let mut checks: Vec<&mut DecidedCheck> =
            plan.checks.iter_mut().filter(|check| is_open(check, steps)).collect();
        if !checks.iter().any(|check| self.is_binary(check)) {
            return Ok(());
        }
        let _lock =
            self.context.workspace.lock_outputs(&self.selected.head, Purpose::Tests(unit))?;
        self.context.emit(Event::BuildingBinaries);
        let start = Instant::now();
        let writes = WriteDetector::start(
            self.context.repository()?,
            complete_graph(self.context, self.selected),
        );
        let spec = JobSpec {
            unit,
            purpose: Purpose::Tests(unit),
            mode: RunMode::BuildOnly,
            suites: &checks.iter().map(|check| check.id().to_suite()).collect::<Vec<_>>(),
            first: &BTreeSet::new(),
            parts: &BTreeMap::new(),
            steps,
            deadline: deadline_of(unit),
            // What does not build now is built again when it runs, and fails then.
            on_failure: &|_| {},
        };
        let report = with_job(self.context, self.selected, &writes, spec, |job| {
            self.context.workspace.run(&job)
        })?;
        record_learned_inputs(self.context, &report.learned_inputs, new_inputs);

        self.identify((unit, steps), &mut checks, &report, &writes);
        checks
            .retain(|check| self.is_binary(check) && !matches!(check.built, Some(Built::Empty(_))));
        self.decide_binaries(unit, checks)?;
        self.skip_empty_suites(&mut plan.checks);

        let mut record = UnitRecord {
            name: unit.name.to_string(),
            ms: start.elapsed().as_millis() as u64,
            ..UnitRecord::default()
        };
        record.add_build(report.compiled, report.compiler_cache);
        plan.early_build = Some(UnitOutcome { record, built: report.built, steps: report.steps });
        Ok(())
    }

    fn is_binary(&self, check: &DecidedCheck) -> bool {
        self.observer.is_binary(&check.id().to_suite())
    }

    /// Notes in each check what the build has made of it.
    fn identify(
        &self,
        (unit, steps): (&Unit, Option<&UnitSteps>),
        checks: &mut [&mut DecidedCheck],
        report: &JobReport,
        writes: &WriteDetector,
    ) {
        let purpose = Some(Purpose::Tests(unit));
        let factory = KeyFactory::new(self.context, &self.selected.head, self.graph, unit, purpose);
        let is_disturbed = Dependents::new(self.graph).of_files(&writes.written());
        let built = |check: &Check| {
            let suite = check.id.to_suite();
            let node = self.graph.find(&check.key_subject()?.node)?;
            if is_disturbed[node] || report.unverified.contains_key(&suite) {
                return None;
            }
            match report.binaries.get(&suite) {
                Some(binary) => {
                    let step =
                        steps.and_then(|steps| steps.graph.get(&StepId::of_check(&check.id)));
                    let key = factory.as_ref().ok()?.binary_key(check, binary, step)?;
                    let inputs = step.into_iter().flat_map(|step| step.own.states().keys());
                    let is_file = |input: &&Input| {
                        matches!(input.kind(), Some(InputKind::Path(_, Look::Content, _)))
                    };
                    Some(Built::Binary {
                        key,
                        reads: ReadsMatch::NoPass,
                        files_read: inputs.filter(is_file).count(),
                    })
                }
                None => {
                    EmptySuite::shown_by(&check.id, report.results.get(&suite)?).map(Built::Empty)
                }
            }
        };
        for check in checks {
            check.built = Some(built(&check.check).unwrap_or(Built::Nothing));
        }
    }

    /// Decides each at the key of its binary alone.
    fn decide_binaries(&self, unit: &Unit, checks: Vec<&mut DecidedCheck>) -> Result<(), Failure> {
        let keys = checks.iter().filter_map(|check| check.binary_key()).map(|key| key.digest);
        let stored = StoredResults::fetch(self.context, keys.collect());
        let probe = self.observer.path_probe(&self.selected.head, unit)?;
        let trust = trust_for(self.context, self.selected);
        let now = self.context.now();
        for check in checks {
            let key = check.binary_key().or(check.key()).map(|key| key.digest);
            let input = DecisionInput {
                check: check.id(),
                verdict: &check.check.verdict,
                key,
                gap: None,
                stored: stored.at(check.binary_key().and(key)),
                is_exempt: false,
            };
            let (ruling, reads_match) = trust.decide_binary(input, &probe, now);
            check.decision = ruling.decision;
            check.earlier = ruling.earlier;
            if let Some(Built::Binary { reads, .. }) = &mut check.built {
                *reads = reads_match;
            }
        }
        Ok(())
    }

    /// A suite with no tests is skipped only along with all other suites of its target. If one of
    /// those runs, it runs too, and so gets a green of its own.
    fn skip_empty_suites(&self, checks: &mut [DecidedCheck]) {
        let trust = trust_for(self.context, self.selected);
        let has_proof = |check: &DecidedCheck| check.decision.proof_kind().is_some();
        let is_empty = |check: &DecidedCheck| matches!(check.built, Some(Built::Empty(_)));
        for of_target in checks.chunk_by_mut(|one, next| one.id().target == next.id().target) {
            let is_proven = of_target.iter().any(|check| check.same_reads().is_some())
                && of_target.iter().all(|check| is_empty(check) || has_proof(check));
            for check in of_target {
                if let Some(Built::Empty(evidence)) = &check.built
                    && is_proven
                    && !has_proof(check)
                {
                    check.decision = trust.decide_empty(evidence);
                    check.earlier = None;
                }
            }
        }
    }
}

/// Whether a build could change the decision about a check.
fn is_open(check: &DecidedCheck, steps: Option<&UnitSteps>) -> bool {
    // Where its reads could not be observed last time, building it would show nothing.
    let own_step = steps.and_then(|steps| steps.graph.get(&StepId::of_check(check.id())));
    let has_hole = if check.check.is_watched {
        own_step.is_some_and(|step| step.hole.is_some())
    } else {
        check.blind_spot().is_some()
    };
    let is_final = planned_decision(&check.check).is_some()
        || check.decision.has_stored_failure()
        || check.decision.cause() == Some(Cause::SharedFile)
        || has_hole;
    // A green at a watched check's key covers its reads, and one at a key of scanned sources does not.
    let lacks_proof = if check.check.is_watched {
        check.decision.proof_kind().is_none()
    } else {
        check.check.verdict.is_affected()
    };
    check.id().kind() == CheckKind::Test && lacks_proof && check.key().is_some() && !is_final
}
