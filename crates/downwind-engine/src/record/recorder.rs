//! Writes the records of one run.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use downwind_core::key::ResultKey;
use downwind_core::step::StepRow;
use downwind_schema::decisions::Outcome;
use downwind_schema::digest::Digest;
use downwind_schema::ids::UnitName;
use downwind_schema::plan_file::FinishedCheck;
use downwind_schema::records::{
    CheckRecord, Ending, Origin, Record, ResultState, RunEnd, RunPart, RunStart, StoredResult,
    UnitRecord,
};

use crate::backend::EvidenceSource;
use crate::context::Context;
use crate::failure::Failure;
use crate::selected::Selected;

/// How many invalidators the start of a run names.
const MOST_INVALIDATORS: usize = 20;

/// A run whose start is on record.
pub(crate) struct Recorder<'a> {
    pub(crate) start: RunStart,
    context: &'a Context<'a>,
    pub(super) clock: RunClock,
}

/// Times a run, and its first failure.
pub(super) struct RunClock {
    began: Instant,
    first_failure: OnceLock<Duration>,
}

impl RunClock {
    pub(super) fn note_failure(&self) {
        self.first_failure.get_or_init(|| self.began.elapsed());
    }
}

impl<'a> Recorder<'a> {
    /// Records the start of a run that tests. This comes before any green is looked up, so that a
    /// store which cannot take a red gives no green either.
    pub(crate) fn start_run(
        context: &'a Context<'a>,
        selected: &Selected,
    ) -> Result<Self, Failure> {
        let mut start = run_start(context, selected);
        start.key_options = cache_key_options(context, selected)?;
        if let Some(assignment) = context.assignment() {
            assignment.verify(&start, context.workspace.toolchain(&selected.head)?)?;
            // A shard makes no comparison, so its start tells of its plan's.
            start.base.clone_from(&assignment.plan().base);
            start.outcome = assignment.plan().outcome;
            start.part = Some(assignment.part());
        }
        Ok(Self::begin(context, start))
    }

    /// The same for a run that only plans.
    pub(crate) fn start_plan(context: &'a Context<'a>, selected: &Selected) -> Self {
        Self::begin(context, RunStart { part: Some(RunPart::Plan), ..run_start(context, selected) })
    }

    fn begin(context: &'a Context<'a>, start: RunStart) -> Self {
        context.store().append(vec![Record::Start(start.clone())]);
        let clock = RunClock { began: Instant::now(), first_failure: OnceLock::new() };
        Self { start, context, clock }
    }

    /// Records the end of the run if a stage has failed, and passes the stage's result on.
    pub(crate) fn end_on_error<T>(&self, stage: Result<T, Failure>) -> Result<T, Failure> {
        stage.inspect_err(|_| self.end(self.ending(false), Vec::new()))
    }

    /// How the run ends, given whether all that it has run succeeded.
    pub(crate) fn ending(&self, succeeded: bool) -> Ending {
        let signals = &self.context.services.signals;
        if signals.is_interrupted() {
            Ending::Cancelled
        } else if signals.is_cancelled() {
            Ending::Superseded
        } else if succeeded {
            Ending::Passed
        } else {
            Ending::Failed
        }
    }

    /// How long after the run's start its first failure was known.
    pub(crate) fn first_failure_ms(&self) -> Option<u64> {
        self.clock.first_failure.get().map(|time| time.as_millis() as u64)
    }

    pub(crate) fn end(&self, ending: Ending, units: Vec<UnitRecord>) {
        self.context.store().append(vec![Record::End(RunEnd {
            run: self.start.run.clone(),
            at: self.context.now(),
            origin: self.start.origin.clone(),
            ending,
            ms: self.clock.began.elapsed().as_millis() as u64,
            first_failure_ms: self.first_failure_ms(),
            units,
        })]);
    }

    /// Records what was decided for some checks, beside what happened.
    pub(crate) fn checks(&self, checks: impl Iterator<Item = FinishedCheck>) {
        let record = |FinishedCheck { check, result }| {
            Record::Check(CheckRecord {
                run: self.start.run.clone(),
                at: self.start.at,
                unit: check.id.unit.to_string(),
                target: check.id.target.to_string(),
                suite: check.id.suite.to_string(),
                key: check.key,
                proof: check.proof,
                cause: check.cause,
                earlier_run: check.earlier_run,
                changed: check.changed,
                changed_in: check.changed_in,
                result: result
                    .map(|result| result.without_output().redacted(downwind_os::redact_output)),
            })
        };
        self.context.store().append(checks.map(record).collect());
    }

    /// A result that this run leaves. It has no parts yet.
    pub(super) fn result(&self, key: ResultKey<'_>, state: ResultState) -> StoredResult {
        let RunStart { run, at, origin, .. } = &self.start;
        StoredResult {
            key: key.digest(),
            suite: key.suite(),
            scope: origin.scope.clone(),
            target: key.target(),
            unit: key.unit(),
            state,
            at: if state == ResultState::Green { *at } else { self.context.now() },
            run: run.clone(),
            commit: origin.commit.clone(),
            link: origin.link.clone(),
            parts: BTreeMap::new(),
            observed: None,
            step: None,
        }
    }

    /// Stores what some steps of a unit use. A store takes only results, so each row is a green
    /// that no check looks for.
    pub(super) fn write_steps(&self, unit: &UnitName, scope: &str, rows: Vec<StepRow>) {
        let at = self.context.now();
        let result = |StepRow { key, slot, step }| StoredResult {
            key,
            suite: slot,
            scope: scope.to_owned(),
            target: StoredResult::STEPS_TARGET.to_owned(),
            unit: unit.to_string(),
            state: ResultState::Green,
            at,
            run: self.start.run.clone(),
            commit: None,
            link: None,
            parts: BTreeMap::new(),
            observed: None,
            step: Some(Box::new(step)),
        };
        self.write(rows.into_iter().map(result).collect());
    }

    pub(super) fn write(&self, results: Vec<StoredResult>) {
        self.context.store().append(results.into_iter().map(Record::Result).collect());
    }
}

fn run_start(context: &Context<'_>, selected: &Selected) -> RunStart {
    let options = context.options();
    let head = &selected.head;
    let invalidators = selected.selection.invalidators.iter().take(MOST_INVALIDATORS);
    RunStart {
        run: uuid::Uuid::now_v7().to_string(),
        at: context.now(),
        origin: Origin {
            commit: head.commit.map(|commit| commit.to_string()),
            tree: if selected.knows_files() { head.tree.digest() } else { Digest::default() },
            ..options.origin.clone()
        },
        base: selected.base.as_ref().and_then(|base| base.commit).map(|commit| commit.to_string()),
        outcome: selected.selection.outcome,
        invalidators: invalidators
            .map(|changed| (changed.rule.id.to_owned(), changed.path.to_text().into_owned()))
            .collect(),
        shadow: options.trust.shadow,
        no_cache: options.trust.no_cache,
        key_options: None,
        part: None,
    }
}

/// The options of a run that fills the build tool's cache, which `doctor` compares others with.
fn cache_key_options(
    context: &Context<'_>,
    selected: &Selected,
) -> Result<Option<BTreeMap<String, Digest>>, Failure> {
    let EvidenceSource::Cache(cache) = context.workspace.evidence() else { return Ok(None) };
    // A run that reads no cached result writes none either.
    let fills_cache = selected.selection.outcome != Outcome::Unknown
        && !context.options().trust.forces_execution()
        && cache.is_filled()?;
    if fills_cache { cache.key_options() } else { Ok(None) }
}
