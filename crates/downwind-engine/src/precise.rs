//! Decides test binaries by what they are and what they read, and not by their sources.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use downwind_core::records::{Mark, UnitRecord};
use downwind_core::{
    Case, Dependents, Key, Lesson, Reads, Recalled, Snapshot, Status, Unit, Verdict,
};

use crate::jobs::Order;
use crate::stamps::Stamps;
use crate::{Attention, Check, Failure, Group, Kind, Observer, Plan, Purpose, RunReport, Tester};

/// What building a check has shown.
pub enum Inspected {
    /// It is this binary.
    Binary {
        /// Its fingerprint, which leaves out its reads.
        key: Key,
        /// What earlier runs show about it.
        recalled: Recalled,
    },
    /// It holds no tests.
    Testless,
    /// It did not build, or its sources were written meanwhile.
    Nothing,
}

/// What it took to build a unit's checks.
pub(crate) struct Inspection {
    pub(crate) record: UnitRecord,
    pub(crate) built: Option<(usize, usize)>,
}

impl Check {
    /// What its binary read in the pass that stands for it.
    pub fn same_reads(&self) -> Option<&Reads> {
        let is_binary = matches!(self.inspected, Some(Inspected::Binary { .. }));
        self.decision.mark().filter(|_| is_binary && self.decision.proof().is_some())?.reads()
    }

    /// The fingerprint of its binary, if that was built to decide.
    pub fn binary_key(&self) -> Option<&Key> {
        match self.inspected.as_ref()? {
            Inspected::Binary { key, .. } => Some(key),
            Inspected::Testless | Inspected::Nothing => None,
        }
    }
}

impl Plan {
    /// The targets of which nothing would run, but for rechecks and shadow mode.
    pub fn proven_targets(&self) -> BTreeMap<Arc<str>, Verdict> {
        let proven = |checks: Vec<(&Unit, &Check)>| {
            let proofs = checks.iter().map(|(_, check)| check.decision.standing_proof());
            let proof = Option::<Vec<_>>::from_iter(proofs)?.pop()?;
            checks.iter().any(|(_, check)| check.is_affected).then_some(())?;
            Some((checks.first()?.1.suite.target.clone(), Verdict::Unaffected(proof.clone())))
        };
        self.by_target(Kind::Tests).into_values().filter_map(proven).collect()
    }
}

/// Stands where the mark of a binary names its unit, so that `why` finds the last of its own kind.
pub fn binary_unit(unit: &Unit, check: &Check) -> String {
    format!("{} {}", unit.name, check.suite.name)
}

impl Tester<'_> {
    /// Finds out which units can be watched and, in precise mode, decides their binaries anew.
    pub(crate) fn refine(&self, plan: &mut Plan) -> Result<(), Failure> {
        let options = self.options;
        let Some(observer) = self.system.observer().filter(|_| options.precise || options.hermetic)
        else {
            return Ok(());
        };
        let mut obstacles = BTreeSet::new();
        for group in &mut plan.groups {
            let has_work = group
                .checks
                .iter()
                .any(|it| it.kind == Kind::Tests && (it.is_affected || it.runs()));
            if !has_work || group.unit.is_exempt() && !options.hermetic {
                continue;
            }
            match observer.obstacle(&self.selected.head, &group.unit)? {
                Some(obstacle) if options.hermetic => {
                    let cause = format!("`--hermetic` cannot see what tests read here: {obstacle}");
                    return Err(Failure::usage(
                        cause,
                        "run it on another machine, or leave it out",
                    ));
                }
                Some(obstacle) => drop(obstacles.insert(obstacle)),
                None => group.is_watched = true,
            }
            let can_skip = options.precise && group.is_watched && !group.unit.is_exempt();
            if let Some(Ok(snapshot)) = plan.complete.as_ref().filter(|_| can_skip) {
                self.inspect(observer, snapshot, group, &mut plan.lessons)?;
            }
        }
        for obstacle in obstacles {
            (self.progress)(&format!(
                "note: tests keep their source keys, since their reads cannot be seen: {obstacle}"
            ));
        }
        Ok(())
    }

    fn inspect(
        &self,
        observer: &dyn Observer,
        snapshot: &Snapshot,
        group: &mut Group,
        lessons: &mut BTreeSet<Lesson>,
    ) -> Result<(), Failure> {
        let unit = &*group.unit;
        let is_open = |check: &&mut Check| {
            let is_planned = self.planned(unit, &check.suite).is_some_and(|it| it.proof.is_some());
            let is_decided = check.decision.is_settled() || check.decision.blind_spot().is_some();
            check.kind == Kind::Tests
                && check.is_affected
                && check.key().is_some()
                && !is_planned
                && !is_decided
        };
        let mut checks = Vec::from_iter(group.checks.iter_mut().filter(is_open));
        if !checks.iter().any(|check| observer.is_binary(&check.suite)) {
            return Ok(());
        }
        (self.progress)("Building the test binaries, to see which of them have changed");
        let (start, stamps) = (Instant::now(), Stamps::take(self.source, snapshot));
        let order = Order {
            unit,
            purpose: Purpose::Tests(unit),
            attention: Attention::Inspect,
            suites: &Vec::from_iter(checks.iter().map(|check| check.suite.clone())),
            deadline: unit.timeout.and_then(|timeout| start.checked_add(timeout)),
        };
        let mut report = self.with_job(snapshot, &stamps, order, |job| self.system.run(&job))?;
        self.learn(report.lessons.difference(lessons));
        lessons.append(&mut report.lessons);

        let is_disturbed = Dependents::new(snapshot).of_files(&stamps.written());
        self.identify(snapshot, unit, &mut checks, &report, &is_disturbed);
        checks.retain(|check| {
            observer.is_binary(&check.suite)
                && !matches!(check.inspected, Some(Inspected::Testless))
        });
        self.decide_binaries(observer, unit, checks)?;
        self.spare_testless(group);

        let RunReport { compiled, sccache, built, .. } = report;
        let (name, ms) = (group.unit.name.to_string(), start.elapsed().as_millis() as u64);
        let record = UnitRecord { name, ms, compiled, sccache, ..UnitRecord::default() };
        group.inspection = Some(Inspection { record, built });
        Ok(())
    }

    fn identify(
        &self,
        snapshot: &Snapshot,
        unit: &Unit,
        checks: &mut [&mut Check],
        report: &RunReport,
        is_disturbed: &[bool],
    ) {
        let keyring = self.keyring(snapshot, unit);
        for check in checks {
            let is_still = snapshot.find(&check.subject.1).is_some_and(|node| !is_disturbed[node]);
            let key = || keyring.as_ref()?.binary(check, report.binaries.get(&check.suite)?);
            check.inspected = Some(match key() {
                _ if !is_still => Inspected::Nothing,
                Some(key) => Inspected::Binary { key, recalled: Recalled::Nothing },
                None if report
                    .results
                    .get(&check.suite)
                    .is_some_and(|it| it.status == Status::Passed) =>
                {
                    Inspected::Testless
                }
                None => Inspected::Nothing,
            });
        }
    }

    /// A green at the source key has no say here, since it does not cover the reads.
    fn decide_binaries(
        &self,
        observer: &dyn Observer,
        unit: &Unit,
        checks: Vec<&mut Check>,
    ) -> Result<(), Failure> {
        let keys = checks.iter().filter_map(|check| Some(check.binary_key()?.digest));
        let mut marks: BTreeMap<_, Vec<Mark>> = BTreeMap::new();
        for mark in self.store.marks(keys.collect()) {
            marks.entry(mark.key).or_default().push(mark);
        }
        let (look, now) = (observer.look(&self.selected.head, unit)?, (self.clock)());
        let trust = self.trust();
        for check in checks {
            let key = check.binary_key().or(check.key()).map(|key| key.digest);
            let case = Case {
                target: &check.suite.target,
                suite: &check.suite.name,
                verdict: &Verdict::Affected(Vec::new()),
                key,
                marks: key.and_then(|key| marks.get(&key)).map_or(&[], Vec::as_slice),
                is_exempt: false,
            };
            let (decision, found) = trust.decide_binary(case, &look, now);
            check.decision = decision;
            if let Some(Inspected::Binary { recalled, .. }) = &mut check.inspected {
                *recalled = found;
            }
        }
        Ok(())
    }

    /// A suite with no tests goes along with its target's others, so that it gets its own green
    /// when they do.
    fn spare_testless(&self, group: &mut Group) {
        let trust = self.trust();
        let is_testless = |check: &Check| matches!(check.inspected, Some(Inspected::Testless));
        for checks in group.checks.chunk_by_mut(|a, b| a.suite.target == b.suite.target) {
            let is_spared = checks.iter().any(|check| check.same_reads().is_some())
                && checks
                    .iter()
                    .all(|check| is_testless(check) || check.decision.proof().is_some());
            for check in checks
                .iter_mut()
                .filter(|it| is_spared && is_testless(it) && it.decision.proof().is_none())
            {
                check.decision = trust.decide_built();
            }
        }
    }
}
