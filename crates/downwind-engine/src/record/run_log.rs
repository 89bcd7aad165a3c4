//! Writes the history of one run: its start, its checks and its end. All its workspaces share it.

use downwind_schema::ids::CheckId;
use downwind_schema::records::Mismatch;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use downwind_schema::decisions::Outcome;
use downwind_schema::digest::Digest;
use downwind_schema::plan_file::FinishedCheck;
use downwind_schema::records::{
    CheckRecord, Ending, Origin, Record, RunEnd, RunPart, RunStart, UnitRecord,
};

use crate::backend::EvidenceSource;
use crate::context::Context;
use crate::failure::Failure;
use crate::selected::Selected;

use downwind_core::shard::Times;
use downwind_schema::decisions::ProofKind;
use downwind_schema::records::SkippedTotal;
use std::cell::RefCell;

/// How many invalidators the start of a run names.
const MOST_INVALIDATORS: usize = 20;

/// A run whose start is on record.
pub(crate) struct RunLog<'a> {
    pub(crate) start: RunStart,
    /// That of the first workspace.
    context: &'a Context<'a>,
    pub(super) clock: RunClock,
    skipped: RefCell<Vec<(CheckId, ProofKind)>>,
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

impl<'a> RunLog<'a> {
    /// Records the start of a run that tests. This comes before any green is looked up, so that a
    /// store which cannot take a red gives no green either.
    pub(crate) fn start_run(
        context: &'a Context<'a>,
        selected: &Selected,
    ) -> Result<Self, Failure> {
        let mut start = run_start(context, selected);
        start.key_options = cache_key_options(context, selected)?;
        if let Some(assignment) = context.assignment() {
            assignment.verify_files(&start)?;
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
        Self { start, context, clock, skipped: RefCell::default() }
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
        self.append_end(ending, units, None);
    }

    /// The same for a plan that leaves its work to this many shards.
    pub(crate) fn end_plan(&self, units: Vec<UnitRecord>, shards: usize) {
        self.append_end(Ending::Passed, units, Some(shards));
    }

    fn append_end(&self, ending: Ending, units: Vec<UnitRecord>, shards: Option<usize>) {
        self.context.store().append(vec![Record::End(RunEnd {
            run: self.start.run.clone(),
            at: self.context.now(),
            origin: self.start.origin.clone(),
            ending,
            ms: self.clock.began.elapsed().as_millis() as u64,
            first_failure_ms: self.first_failure_ms(),
            units,
            skipped: self.skipped_totals(),
            shards,
        })]);
    }

    /// Records what was decided for some checks, beside what happened. Those that are skipped are only counted.
    pub(crate) fn checks(&self, checks: impl Iterator<Item = (FinishedCheck, Option<Mismatch>)>) {
        let mut logged = Vec::new();
        for (finished, mismatch) in checks {
            match finished.check.proof.filter(|_| finished.check.cause.is_none()) {
                Some(proof) => self.skipped.borrow_mut().push((finished.check.id, proof)),
                None => logged.push((finished, mismatch)),
            }
        }
        let record = |(FinishedCheck { check, result, .. }, mismatch)| {
            Record::Check(CheckRecord {
                run: self.start.run.clone(),
                at: self.start.at,
                unit: check.id.unit.to_string(),
                target: check.id.target.to_string(),
                suite: check.id.suite.to_string(),
                key: check.key,
                is_part: check.part.is_some(),
                mismatch,
                proof: check.proof,
                cause: check.cause,
                earlier_run: check.earlier_run,
                changed: check.changed,
                changed_in: check.changed_in,
                result: result
                    .map(|result| result.without_output().redacted(downwind_os::redact_output)),
            })
        };
        self.context.store().append(logged.into_iter().map(record).collect());
    }

    /// One record for each skipped check would make every run as large as the repository.
    fn skipped_totals(&self) -> BTreeMap<ProofKind, SkippedTotal> {
        let skipped = self.skipped.take();
        let mut totals: BTreeMap<ProofKind, SkippedTotal> = BTreeMap::new();
        if skipped.is_empty() {
            return totals;
        }
        let times = Times::new(self.context.store().timings().to_vec());
        for (id, proof) in skipped {
            // A skipped build saves nothing, since the plain tool may have found it compiled too.
            let ms = if id.is_build_of_tests() { Some(0) } else { times.of_check(&id) };
            let total = totals.entry(proof).or_default();
            total.checks += 1;
            total.unmeasured += u64::from(ms.is_none());
            total.ms += ms.unwrap_or(0);
        }
        totals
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
