//! Carries out a plan.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::time::Instant;

use downwind_core::records::{Ending, UnitRecord};
use downwind_core::{Lesson, Snapshot, Status};

use crate::attribution::{attribute, unexplained};
use crate::early_reds::EarlyReds;
use crate::jobs::Order;
use crate::precise::Inspection;
use crate::recording::{Recorder, ending};
use crate::settling::Settlement;
use crate::stamps::Stamps;
use crate::{Attention, Check, Failure, Group, Job, Kind, Plan, RunReport, Stop, Tester};

/// How many packages were built, and how many a full run builds.
type Share = (usize, usize);

/// A plan with its results.
pub struct Tested {
    /// The id under which it was recorded.
    pub run: String,
    /// The decisions and results.
    pub plan: Plan,
    /// Each unit in which something was built or run.
    pub units: Vec<UnitRecord>,
    /// It is `Passed` only if everything that was to run succeeded.
    pub ending: Ending,
    /// How many packages were built for tests, and how many a full run builds.
    pub built: Option<(usize, usize)>,
}

/// The state of a run.
struct Execution<'a> {
    tester: Tester<'a>,
    recorder: &'a Recorder<'a>,
    snapshot: &'a Snapshot,
    /// Taken before the first thing runs.
    stamps: OnceCell<Stamps>,
    /// The inputs that the snapshot has turned out to lack.
    lessons: BTreeSet<Lesson>,
    /// Whether the service of the unit that is running was up when that began.
    was_ready: bool,
    units: Vec<UnitRecord>,
    built: Option<Share>,
}

impl Tester<'_> {
    /// Plans, runs whatever has no proof, and records it all.
    pub fn test(&self) -> Result<Tested, Failure> {
        let start = self.start();
        if let Some(assignment) = &self.options.assignment {
            assignment.verify(&start, self.toolchain()?)?;
        }
        let recorder = Recorder::new(start, self.store, self.clock);
        let mut plan = self.plan().inspect_err(|_| recorder.end(ending(false), Vec::new()))?;
        let commit_mark = self.commit_mark(&recorder, &mut plan);
        self.announce(&plan);
        self.carry_reads(&plan, &recorder);
        let snapshot = plan.complete.iter().flatten().next().unwrap_or(&self.selected.snapshot);
        let mut execution = Execution {
            tester: *self,
            recorder: &recorder,
            snapshot,
            stamps: OnceCell::new(),
            lessons: plan.lessons.clone(),
            was_ready: false,
            units: Vec::new(),
            built: None,
        };
        let mut ran = Ok(());
        for group in &mut plan.groups {
            let has_work = group.inspection.is_some() || group.checks.iter().any(Check::runs);
            if ending(ran.is_ok()) == Ending::Passed && has_work {
                ran = execution.run(group);
            }
            recorder.checks(group.finished());
        }
        let Execution { units, built, .. } = execution;
        let ending = ending(ran.is_ok() && units.iter().all(|unit| !unit.failed));
        if let Some(mark) =
            commit_mark.filter(|_| matches!(ending, Ending::Passed | Ending::Failed))
        {
            self.settle_commit(mark, &plan, ending == Ending::Passed);
        }
        recorder.end(ending, units.clone());
        if ending != Ending::Superseded {
            ran?;
        }
        Ok(Tested { run: recorder.start.run, plan, units, ending, built })
    }

    fn announce(&self, plan: &Plan) {
        let checks =
            plan.groups.iter().flat_map(|group| &group.checks).filter(|check| check.runs());
        for refusal in BTreeSet::from_iter(checks.filter_map(|check| Some(&check.refusal()?.0))) {
            (self.progress)(&format!(
                "note: some targets have no fingerprint, and leave no green: {refusal}"
            ));
        }
        let has_other_key = |unit, check: &Check| {
            let planned = self.planned(unit, &check.suite).and_then(|planned| planned.key);
            planned.zip(check.key()).is_some_and(|(planned, own)| planned != own.digest)
        };
        if plan.groups.iter().any(|it| it.checks.iter().any(|check| has_other_key(&it.unit, check)))
        {
            (self.progress)(
                "note: fingerprints here differ from the plan's, so later plans will find neither these greens nor that the commit passed; give both jobs the same runner, image and variables",
            );
        }
    }
}

impl Execution<'_> {
    fn run(&mut self, group: &mut Group) -> Result<(), Failure> {
        let Inspection { mut record, built } = group.inspection.take().unwrap_or_else(|| {
            let record = UnitRecord { name: group.unit.name.to_string(), ..UnitRecord::default() };
            Inspection { record, built: None }
        });
        self.count_built(built);
        if !group.checks.iter().any(Check::runs) {
            self.units.push(record);
            return Ok(());
        }
        // The plan asked before anything had run.
        self.was_ready =
            self.stamps.get().is_none() || self.tester.check_ready(&group.unit).is_ok();
        self.stamps();
        let start = Instant::now();
        let deadline = group.unit.timeout.and_then(|timeout| start.checked_add(timeout));
        let reds = EarlyReds::prepare(self.tester, self.recorder, group);
        let (mut stop, built_to_run) = self.run_suites(group, deadline, &reds, &mut record)?;
        self.count_built(built_to_run.filter(|_| built.is_none()));
        // Diagnosing a failure must not use up the time of the commands.
        let deadline = deadline
            .map(|deadline| deadline + start.elapsed())
            .filter(|_| record.reruns > 0)
            .or(deadline);
        if matches!(stop, None | Some(Stop::Refused)) {
            stop = self.tester.run_commands(group, deadline, &reds);
            self.settlement(group, &RunReport::default())
                .settle(|check| check.kind == Kind::Command, &BTreeSet::new());
        }
        let failed = group.checks.iter().filter(|check| check.status() == Status::Failed);
        record.blamed.extend(
            failed
                .filter(|check| check.kind == Kind::Command)
                .map(|check| check.suite.target.to_string())
                .take(1),
        );
        record.timed_out = stop == Some(Stop::TimedOut);
        record.failed |= !record.blamed.is_empty() || record.timed_out;
        record.ms += start.elapsed().as_millis() as u64;
        self.units.push(record);
        Ok(())
    }

    fn stamps(&self) -> &Stamps {
        self.stamps.get_or_init(|| Stamps::take(self.tester.source, self.snapshot))
    }

    fn count_built(&mut self, built: Option<Share>) {
        if let Some((built, total)) = built {
            let (earlier, earlier_total) = self.built.unwrap_or_default();
            self.built = Some((earlier + built, earlier_total + total));
        }
    }

    fn run_suites(
        &mut self,
        group: &mut Group,
        deadline: Option<Instant>,
        reds: &EarlyReds<'_>,
        record: &mut UnitRecord,
    ) -> Result<(Option<Stop>, Option<Share>), Failure> {
        let is_suite = |check: &Check| check.runs() && check.kind != Kind::Command;
        let suites = Vec::from_iter(
            group.checks.iter().filter(|check| is_suite(check)).map(|check| check.suite.clone()),
        );
        let Some(purpose) = group.purpose().filter(|_| !suites.is_empty()) else {
            return Ok((None, None));
        };
        let (tester, unit) = (self.tester, &*group.unit);
        if !self.snapshot.units().is_empty() && group.checks[0].kind == Kind::Tests {
            (tester.progress)(&format!("Testing the unit {}", unit.name));
        }
        let attention = if group.is_watched { Attention::Watch } else { Attention::Run };
        let order = Order { unit, purpose, attention, suites: &suites, deadline };
        let mut provisional_reds = None;
        let (mut report, revoked) =
            tester.with_job(self.snapshot, self.stamps(), order, |job| {
                let job = Job { on_failure: &|suite| reds.report(suite), ..job };
                let mut report = tester.system.run(&job)?;
                provisional_reds = reds.keep_provisionally(&unexplained(&job, &report));
                if report.stop == Some(Stop::TimedOut) {
                    (tester.progress)(&format!(
                        "error: the unit {} reached its time limit",
                        unit.name
                    ));
                }
                let blame = attribute(tester.system, job, unit.timeout, &report);
                let revoked = blame.apply(&job, &mut report);
                tester.review_reads(&mut report);
                // Checking the passes takes a while, and the failures need not wait for that.
                let failed =
                    report.results.iter().filter(|(_, result)| result.status == Status::Failed);
                let failed: Vec<_> = failed.map(|(suite, _)| suite).chain(&revoked).collect();
                // The suspects that are cleared must leave the outbox before it is delivered.
                if let Some(suspects) = provisional_reds.take() {
                    provisional_reds = reds.keep_provisionally(&failed);
                    suspects.remove();
                }
                reds.report_all(failed.into_iter());
                let strayed = report.strays.keys().filter(|_| tester.options.hermetic);
                let blamed =
                    blame.targets.into_iter().chain(strayed.map(|suite| suite.target.to_string()));
                (record.blamed, record.reruns) =
                    (Vec::from_iter(BTreeSet::from_iter(blamed)), blame.reruns);
                Ok::<_, Failure>((report, revoked))
            })?;
        for check in group.checks.iter_mut().filter(|check| is_suite(check)) {
            check.result =
                Some(report.results.remove(&check.suite).unwrap_or_else(|| Status::NotRun.into()));
        }
        tester.learn(report.lessons.difference(&self.lessons));
        self.lessons.append(&mut report.lessons);
        self.settlement(group, &report).settle(is_suite, &revoked);
        if let Some(batch) = provisional_reds {
            batch.remove();
        }

        record.failed = !report.succeeded;
        record.add_build(report.compiled, report.sccache);
        Ok((report.stop, report.built))
    }

    fn settlement<'s>(&'s self, group: &'s Group, report: &'s RunReport) -> Settlement<'s> {
        let Self { tester, recorder, snapshot, was_ready, .. } = *self;
        let (lessons, stamps) = (&self.lessons, self.stamps());
        Settlement { tester, recorder, snapshot, lessons, stamps, group, was_ready, report }
    }
}
