//! Writes a run's records.

use std::time::Instant;

use downwind_core::plan_file::FinishedCheck;
use downwind_core::records::{
    CheckRecord, Ending, Mark, Origin, Record, RunEnd, RunStart, State, UnitRecord,
};
use downwind_core::{Digest, Outcome};
use downwind_process::redact_output;
use jiff::Timestamp;

use crate::{GuardedStore, Options, Revision, Tester};

const MOST_INVALIDATORS: usize = 20;

pub(crate) struct Recorder<'a> {
    pub(crate) start: RunStart,
    pub(crate) store: &'a GuardedStore<'a>,
    clock: &'a dyn Fn() -> Timestamp,
    began: Instant,
}

impl Options {
    /// The start of a run. That of a shard tells of its plan's comparison, since it makes none.
    pub(crate) fn start(
        &self,
        head: Option<&Revision>,
        outcome: Outcome,
        at: Timestamp,
    ) -> RunStart {
        let plan = self.assignment.as_ref().map(|assignment| assignment.plan());
        RunStart {
            run: uuid::Uuid::now_v7().to_string(),
            at,
            origin: Origin {
                commit: head.and_then(|head| Some(head.commit?.to_string())),
                tree: head.map(|head| head.tree.digest()).unwrap_or_default(),
                ..self.origin.clone()
            },
            base: plan.and_then(|plan| plan.base.clone()),
            outcome: plan.map_or(outcome, |plan| plan.outcome),
            invalidators: Vec::new(),
            shadow: self.trust.shadow,
            no_cache: self.trust.no_cache,
            key_options: None,
            part: self.assignment.as_ref().map(|assignment| assignment.part()),
        }
    }
}

impl Tester<'_> {
    pub(crate) fn start(&self) -> RunStart {
        let selected = self.selected;
        let start =
            self.options.start(Some(&selected.head), selected.selection.outcome, (self.clock)());
        let base =
            selected.base.as_ref().and_then(|(_, commit)| Some(commit.as_ref()?.to_string()));
        let invalidators = (selected.selection.invalidators.iter().take(MOST_INVALIDATORS))
            .map(|watch| (watch.rule.id.to_owned(), watch.path.to_text().into_owned()));
        RunStart { base: base.or(start.base), invalidators: invalidators.collect(), ..start }
    }
}

impl<'a> Recorder<'a> {
    /// Comes before any look-up, so that a store which cannot take a red gives no green either.
    pub(crate) fn new(
        start: RunStart,
        store: &'a GuardedStore<'a>,
        clock: &'a dyn Fn() -> Timestamp,
    ) -> Self {
        store.append(vec![Record::Start(start.clone())]);
        Self { start, store, clock, began: Instant::now() }
    }

    /// A mark that this run leaves. It has no parts yet.
    pub(crate) fn mark(&self, key: Digest, [unit, target, suite]: [&str; 3], state: State) -> Mark {
        let RunStart { run, at, origin, .. } = &self.start;
        Mark {
            key,
            suite: suite.to_owned(),
            scope: origin.scope.clone(),
            target: target.to_owned(),
            unit: unit.to_owned(),
            state,
            at: if state == State::Green { *at } else { (self.clock)() },
            run: run.clone(),
            commit: origin.commit.clone(),
            link: origin.link.clone(),
            parts: Default::default(),
            observed: None,
        }
    }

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
                result: result.map(|result| result.without_output().redacted(redact_output)),
            })
        };
        self.append(checks.map(record).collect());
    }

    pub(crate) fn end(&self, ending: Ending, units: Vec<UnitRecord>) {
        let (run, origin) = (self.start.run.clone(), self.start.origin.clone());
        let (at, ms) = ((self.clock)(), self.began.elapsed().as_millis() as u64);
        self.append(vec![Record::End(RunEnd { run, at, origin, ending, ms, units })]);
    }

    pub(crate) fn append(&self, records: Vec<Record>) {
        if !records.is_empty() {
            self.store.append(records);
        }
    }
}

/// How a run ends, given whether all that it ran succeeded.
pub(crate) fn ending(succeeded: bool) -> Ending {
    match downwind_process::interrupted() {
        Some(_) => Ending::Cancelled,
        None if downwind_process::is_withdrawn() => Ending::Superseded,
        None if succeeded => Ending::Passed,
        None => Ending::Failed,
    }
}
