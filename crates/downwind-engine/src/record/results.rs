//! Stores the results of the checks that have just run.

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::key::{Key, NoKeyReason, ResultKey};
use downwind_schema::digest::Digest;
use downwind_schema::ids::CheckId;
use downwind_schema::learned::{LearnedInput, LearnedKind};
use downwind_schema::reads::Observed;
use downwind_schema::records::{ResultState, StoredResult};
use downwind_schema::results::Status;
use downwind_schema::steps::StepId;

use super::recorder::Recorder;
use super::verify::{FinishedJob, VerifiedPass, verify_passes};
use crate::context::Context;
use crate::decide::DecidedCheck;
use crate::graphs::load_key_graph;
use crate::keys::{KeyFactory, key_graph, no_key, source_keys};
use crate::storage::Lookup;

/// How many names a stored failure has.
const MOST_FAILED_TESTS: usize = 10;

/// What a check leaves at its keys.
enum CheckOutcome<'a> {
    Pass(VerifiedPass<'a>),
    Failure(&'a DecidedCheck),
}

impl<'a> CheckOutcome<'a> {
    fn check(&self) -> &'a DecidedCheck {
        match self {
            Self::Pass(pass) => pass.check(),
            Self::Failure(check) => check,
        }
    }

    fn state(&self) -> ResultState {
        match self {
            Self::Pass(pass) if pass.check().status() == Status::Passed => ResultState::Green,
            Self::Pass(_) => ResultState::Flaky,
            Self::Failure(_) => ResultState::Red,
        }
    }
}

/// Stores a red for each failure, and a green for each pass that can be verified. It gives the greens
/// of parts of suites instead of storing them.
#[tracing::instrument(level = "info", name = "record", skip_all)]
pub(crate) fn record_results(
    context: &Context<'_>,
    recorder: &Recorder<'_>,
    job: FinishedJob<'_>,
) -> BTreeMap<CheckId, StoredResult> {
    let mut greens_of_parts = BTreeMap::new();
    if job.checks.iter().all(|check| check.check.key_subject().is_none()) {
        return greens_of_parts;
    }
    // Later runs will have the learned inputs in their graph, and so look at other keys.
    let amended = (!job.new_inputs.is_empty()).then(|| {
        let all_inputs = job.selected.learned_inputs.union(job.new_inputs).cloned().collect();
        load_key_graph(context, &job.selected.head, &all_inputs, context.key_modelling())
            .map_err(no_key)
    });
    let graph = match &amended {
        Some(graph) => graph.as_ref().map_err(NoKeyReason::clone),
        None => key_graph(context, job.selected),
    };
    let make_factory = || {
        KeyFactory::new(
            context,
            &job.selected.head,
            graph.clone()?,
            &job.unit.unit,
            job.unit.purpose(),
        )
    };
    let factory = std::cell::LazyCell::new(make_factory);
    let amended_keys = amended.is_some().then(|| {
        let keyed = job.checks.iter().filter(|check| check.key().is_some());
        source_keys(&factory, keyed.map(|check| &check.check))
    });

    let has_failed = |check: &DecidedCheck| {
        check.status() == Status::Failed || job.revoked.contains(&check.id().to_suite())
    };
    let passes =
        verify_passes(context, job, amended.as_ref().and_then(|graph| graph.as_ref().ok()));
    let mut passes: BTreeMap<&CheckId, VerifiedPass<'_>> =
        passes.into_iter().map(|pass| (pass.check().id(), pass)).collect();

    let writer = ResultWriter { recorder, job };
    let mut results = Vec::new();
    let mut of_binaries = Vec::new();
    for &check in job.checks {
        let outcome = match passes.remove(check.id()) {
            _ if has_failed(check) => CheckOutcome::Failure(check),
            Some(pass) => CheckOutcome::Pass(pass),
            None => continue,
        };
        let key = match (&amended_keys, check.check.key_subject()) {
            (Some(keys), Some(subject)) => keys.get(subject).and_then(|key| key.as_deref().ok()),
            _ => check.key(),
        };
        let mut at_source_keys = writer.at_source_keys(&outcome, key);
        if check.check.part().is_some() && outcome.state() == ResultState::Green {
            greens_of_parts.extend(at_source_keys.pop().map(|green| (check.id().clone(), green)));
            continue;
        }
        results.extend(at_source_keys);
        if context.observer().is_some()
            && writer.concerns_reads(&outcome)
            && let Ok(factory) = &*factory
        {
            of_binaries.extend(writer.at_binary_keys(&outcome, factory));
        }
    }
    if !job.unit.is_traced {
        keep_only_revocations(context, &mut of_binaries);
    }
    results.extend(of_binaries);
    recorder.write(results);
    greens_of_parts
}

/// Where nothing was traced, a failure is stored at the key of its binary only to revoke
/// the pass of an earlier, traced run.
fn keep_only_revocations(context: &Context<'_>, failures: &mut Vec<StoredResult>) {
    if failures.is_empty() {
        return;
    }
    let keys = failures.iter().map(|failure| failure.key).collect();
    // If the store cannot say which passes it has, it is given every failure.
    if let Lookup::Found(stored) = context.store().results(keys, None) {
        let taken: BTreeSet<(Digest, &str)> =
            stored.iter().map(|result| (result.key, &*result.suite)).collect();
        failures.retain(|failure| taken.contains(&(failure.key, &*failure.suite)));
    }
}

struct ResultWriter<'a> {
    recorder: &'a Recorder<'a>,
    job: FinishedJob<'a>,
}

impl ResultWriter<'_> {
    /// The result at `key`, and any but a green also at every other key that a later run may look at.
    fn at_source_keys(&self, outcome: &CheckOutcome<'_>, key: Option<&Key>) -> Vec<StoredResult> {
        let check = outcome.check();
        let state = outcome.state();
        let failed_tests =
            check.failed_tests().take(MOST_FAILED_TESTS).map(downwind_os::redact_output);
        let failed_tests: Vec<String> = failed_tests.collect();
        let result = |digest| StoredResult {
            failed_tests: failed_tests.clone(),
            ..self.recorder.result(ResultKey::Source(check.id(), digest), state)
        };
        let mut results = Vec::new();
        if let Some(key) = key
            && !self.may_have_run_stale_program(outcome)
        {
            let observed = match self.observed(check) {
                Some(incomplete @ Observed::Incomplete(_)) if !check.check.is_watched => {
                    Some(incomplete.clone())
                }
                _ => None,
            };
            results.push(StoredResult { parts: key.abbreviated(), observed, ..result(key.digest) });
        }
        if state != ResultState::Green {
            let mut others = check.source_digests();
            others.retain(|other| key.is_none_or(|key| key.digest != *other));
            results.extend(others.into_iter().map(result));
        }
        results
    }

    /// A green is kept with its reads if it was traced. Anything else revokes such a green.
    fn concerns_reads(&self, outcome: &CheckOutcome<'_>) -> bool {
        let check = outcome.check();
        let has_reads = matches!(self.observed(check), Some(Observed::Reads(_)));
        check.key().is_some() && (outcome.state() != ResultState::Green || has_reads)
    }

    /// The results at the keys of the check's binary.
    fn at_binary_keys(
        &self,
        outcome: &CheckOutcome<'_>,
        factory: &KeyFactory<'_>,
    ) -> Vec<StoredResult> {
        let check = outcome.check();
        let state = outcome.state();
        let reads = match self.observed(check) {
            Some(Observed::Reads(reads)) if state == ResultState::Green => Some(reads),
            _ => None,
        };
        let binary = self.job.report.binaries.get(&check.id().to_suite());
        let id = StepId::of_check(check.id());
        let step = self.job.unit.steps.as_ref().and_then(|steps| steps.graph.get(&id));
        let is_seen =
            self.job.report.steps.contains_key(&id) && step.is_some_and(|step| step.hole.is_none());
        if reads.is_some() && !is_seen {
            return Vec::new();
        }
        let ran = binary.and_then(|binary| factory.binary_key(&check.check, binary, step));
        let mut keys: Vec<&Key> = ran.iter().collect();
        // A failure also counts for the binary that was built to decide, should that be another.
        if reads.is_none() {
            keys.extend(check.binary_key().filter(|&built| ran.as_ref() != Some(built)));
        }
        let at_binary_key = |key: &Key| StoredResult {
            parts: key.abbreviated(),
            observed: reads.cloned().map(Observed::Reads),
            ..self.recorder.result(ResultKey::Binary(check.id(), key.digest), state)
        };
        keys.into_iter().map(at_binary_key).collect()
    }

    fn observed(&self, check: &DecidedCheck) -> Option<&Observed> {
        self.job.report.observed.get(&check.id().to_suite())
    }

    /// Whether this is a green of tests that have only now been seen to start another package's
    /// program. That program was not built for them, so they may have run one from older sources.
    fn may_have_run_stale_program(&self, outcome: &CheckOutcome<'_>) -> bool {
        let target = &outcome.check().id().target;
        let is_new_program = |learned: &LearnedInput| {
            *learned.package == **target && matches!(learned.input, LearnedKind::Program(_))
        };
        outcome.state() == ResultState::Green && self.job.new_inputs.iter().any(is_new_program)
    }
}
