//! Leaves marks for the checks that have just run.

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::records::{Mark, Record, State};
use downwind_core::{
    Dependents, Digest, Key, Learned, Lesson, Observed, Refusal, Snapshot, Status, Suite,
};

use crate::keys::{Keyed, Keyring, Subject};
use crate::precise::binary_unit;
use crate::recording::Recorder;
use crate::stamps::Stamps;
use crate::{Check, Group, RunReport, Tester};

/// The state of a run, once some checks of a unit have ended.
pub(crate) struct Settlement<'a> {
    pub(crate) tester: Tester<'a>,
    pub(crate) recorder: &'a Recorder<'a>,
    /// The model that the plan's keys were made from.
    pub(crate) snapshot: &'a Snapshot,
    /// The inputs that it has turned out to lack.
    pub(crate) lessons: &'a BTreeSet<Lesson>,
    pub(crate) stamps: &'a Stamps,
    pub(crate) group: &'a Group,
    /// Whether the unit's service was up when the unit began.
    pub(crate) was_ready: bool,
    pub(crate) report: &'a RunReport,
}

/// The model with what has been learned, and the keys that later runs will look for.
struct Amended {
    snapshot: Result<Snapshot, Refusal>,
    keys: BTreeMap<Subject, Keyed>,
}

impl Settlement<'_> {
    /// The `revoked` suites count as failed.
    pub(crate) fn settle(&self, is_meant: impl Fn(&Check) -> bool, revoked: &BTreeSet<Suite>) {
        let checks = Vec::from_iter(
            self.group.checks.iter().filter(|it| is_meant(it) && it.result.is_some()),
        );
        let amended = self.amended(&checks);
        let held = self.passes_that_count(&checks, amended.as_ref());
        let outcome = |&check: &&'_ Check| {
            let status =
                if revoked.contains(&check.suite) { Status::Failed } else { check.status() };
            State::after(status, held.contains(&check.suite))
        };
        let outcomes =
            Vec::from_iter(checks.iter().filter_map(|check| Some((*check, outcome(check)?))));

        let mut marks = Vec::new();
        for &(check, state) in &outcomes {
            let key = match &amended {
                Some(amended) => {
                    amended.keys.get(&check.subject).and_then(|key| key.as_deref().ok())
                }
                None => check.key(),
            };
            let key = key.filter(|_| state != State::Green || !self.has_used_unbuilt(check));
            marks.extend(self.source_marks(check, state, key));
        }
        let snapshot = amended.as_ref().map_or(Some(self.snapshot), |it| it.snapshot.as_ref().ok());
        marks.extend(snapshot.map(|it| self.marks_with_reads(it, &outcomes)).unwrap_or_default());
        self.recorder.append(marks.into_iter().map(Record::Mark).collect());
    }

    fn amended(&self, checks: &[&Check]) -> Option<Amended> {
        let (tester, head) = (self.tester, &self.tester.selected.head);
        let observer =
            tester.system.observer().filter(|_| !self.lessons.is_empty() && !checks.is_empty())?;
        let snapshot =
            observer.snapshot_with(head, self.lessons).map_err(|it| Refusal(it.cause.into()));
        let subjects =
            checks.iter().filter(|check| check.key().is_some()).map(|check| &check.subject);
        let keys = tester.keys(head, &snapshot, &self.group.unit, self.group.purpose(), subjects);
        Some(Amended { snapshot, keys })
    }

    /// Nobody knew that its target needs some program, so that may be from older sources.
    fn has_used_unbuilt(&self, check: &Check) -> bool {
        let mut own = self.lessons.iter().filter(|lesson| *lesson.package == *check.suite.target);
        own.any(|lesson| matches!(lesson.input, Learned::Program(_)))
    }

    fn source_marks(&self, check: &Check, state: State, key: Option<&Key>) -> Vec<Mark> {
        let (unit, suite) = (&self.group.unit, &check.suite);
        let mark = |key| self.recorder.mark(key, [&unit.name, &suite.target, &suite.name], state);
        let observed =
            self.report.observed.get(suite).filter(|it| matches!(it, Observed::Incomplete(_)));
        let own = key.map(|key| Mark {
            parts: key.abbreviated(),
            observed: observed.cloned(),
            ..mark(key.digest)
        });
        // A later plan may look only at one of these, and must see the failure there.
        let planned = self.tester.planned(unit, suite).and_then(|planned| planned.key);
        let mut others =
            BTreeSet::from_iter(check.key().map(|key| key.digest).into_iter().chain(planned));
        others.retain(|other| state == State::Red && key.is_none_or(|key| key.digest != *other));
        own.into_iter().chain(others.into_iter().map(mark)).collect()
    }

    /// The marks of binaries, and of the reads of widened targets. A failure revokes such greens
    /// also where nothing was watched.
    fn marks_with_reads(&self, snapshot: &Snapshot, outcomes: &[(&Check, State)]) -> Vec<Mark> {
        let (tester, group) = (self.tester, self.group);
        let is_relevant = |(check, state): &&(&Check, State)| {
            check.key().is_some()
                && (*state != State::Green || self.report.observed.contains_key(&check.suite))
        };
        let outcomes = Vec::from_iter(outcomes.iter().filter(is_relevant));
        let is_needed = !outcomes.is_empty() && tester.system.observer().is_some();
        let Some(keyring) = is_needed.then(|| tester.keyring(snapshot, &group.unit)).flatten()
        else {
            return Vec::new();
        };
        let mut marks = Vec::from_iter(
            outcomes.into_iter().flat_map(|&(check, state)| self.of_binary(&keyring, check, state)),
        );
        if !group.is_watched && !marks.is_empty() {
            let stored = tester.store.marks(marks.iter().map(|mark| mark.key).collect());
            let stored =
                BTreeSet::<(Digest, _)>::from_iter(stored.into_iter().map(|it| (it.key, it.suite)));
            marks.retain(|mark| stored.contains(&(mark.key, mark.suite.clone())));
        }
        marks
    }

    fn of_binary(&self, keyring: &Keyring<'_>, check: &Check, state: State) -> Vec<Mark> {
        let (unit, suite) = (&self.group.unit, &check.suite);
        let reads = match self.report.observed.get(suite) {
            _ if state != State::Green => None,
            Some(Observed::Reads(reads)) => Some(reads),
            _ => return Vec::new(),
        };
        let own = self.report.binaries.get(suite).and_then(|parts| keyring.binary(check, parts));
        let inspected =
            check.binary_key().filter(|key| reads.is_none() && own.as_ref() != Some(key));
        let mark = |key: &Key| Mark {
            parts: key.abbreviated(),
            observed: reads.cloned().map(Observed::Reads),
            ..self.recorder.mark(
                key.digest,
                [&binary_unit(unit, check), &suite.target, &suite.name],
                state,
            )
        };
        let narrow = self.recorder.reads_mark(keyring, unit, check, state, reads);
        let narrow = narrow.filter(|_| state != State::Green || !self.has_used_unbuilt(check));
        own.iter().chain(inspected).map(mark).chain(narrow).collect()
    }

    /// Those that passed and whose inputs held still. The user hears of the other passes.
    fn passes_that_count<'c>(
        &self,
        checks: &[&'c Check],
        amended: Option<&Amended>,
    ) -> BTreeSet<&'c Suite> {
        let may_be_green =
            |check: &&Check| check.key().is_some() && check.status() <= Status::Flaky;
        let mut passed = Vec::new();
        let mut unverified: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for check in checks.iter().copied().filter(may_be_green) {
            match self.report.unverified.get(&check.suite) {
                Some(reason) => {
                    unverified.entry(reason).or_default().insert(&check.suite.target);
                }
                None => passed.push(check),
            }
        }
        for (reason, targets) in unverified {
            let names = targets.into_iter().take(10).collect::<Vec<_>>().join(", ");
            (self.tester.progress)(&format!("warning: no green is recorded for {names}: {reason}"));
        }
        let held =
            if passed.is_empty() { BTreeSet::new() } else { self.held_still(&passed, amended) };
        if held.len() < passed.len() && downwind_process::interrupted().is_none() {
            let moved =
                passed.iter().filter(|it| !held.contains(&it.suite)).map(|it| &*it.suite.target);
            let service = if self.group.unit.ready.is_some() { " or the service" } else { "" };
            let names = Vec::from_iter(BTreeSet::from_iter(moved).into_iter().take(10)).join(", ");
            (self.tester.progress)(&format!(
                "warning: inputs{service} changed during the run, so no green is recorded for {names}"
            ));
        }
        held
    }

    /// Those of the checks whose inputs are still the same, and were not changed back meanwhile.
    fn held_still<'c>(
        &self,
        checks: &[&'c Check],
        amended: Option<&Amended>,
    ) -> BTreeSet<&'c Suite> {
        let (tester, group) = (self.tester, self.group);
        let is_ready = self.was_ready && tester.check_ready(&group.unit).is_ok();
        let Some(Ok(now)) = is_ready.then(|| tester.source.head(None)) else {
            return BTreeSet::new();
        };
        let subjects = checks.iter().map(|check| &check.subject);
        let keys = tester.keys(
            &now,
            &tester.complete_snapshot(&now),
            &group.unit,
            group.purpose(),
            subjects,
        );
        let written = self.stamps.written();
        // A file that now differs shows in the key, if its change means anything.
        let mut restored = written.clone();
        restored.retain(|path| now.tree.get(path) == self.snapshot.tree().get(path));
        let is_disturbed = Dependents::new(self.snapshot).of_files(&restored);
        // It does not show there if it is an input that has only just been learned.
        let amended = amended.and_then(|amended| amended.snapshot.as_ref().ok());
        let amended =
            amended.map(|snapshot| (snapshot, Dependents::new(snapshot).of_files(&written)));
        let held = |check: &&&Check| {
            let is_calm = |snapshot: &Snapshot, is_disturbed: &[bool]| {
                snapshot.find(&check.subject.1).is_some_and(|node| !is_disturbed[node])
            };
            let after = keys.get(&check.subject).and_then(|key| key.as_deref().ok());
            check.key().zip(after).is_some_and(|(before, after)| before.still_holds(after))
                && is_calm(self.snapshot, &is_disturbed)
                && amended
                    .as_ref()
                    .is_none_or(|(snapshot, is_disturbed)| is_calm(snapshot, is_disturbed))
        };
        checks.iter().filter(held).map(|check| &check.suite).collect()
    }
}
