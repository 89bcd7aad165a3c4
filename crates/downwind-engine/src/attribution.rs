//! Names the targets behind a failed job.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use downwind_core::{MOST_RERUNS, Rerun, Status, Suite, bisect};

use crate::{Attention, BuildSystem, Job, RunReport, Stop};

/// Who is to blame, and how many reruns it took to find out.
#[derive(Default)]
pub(crate) struct Blame {
    pub(crate) targets: BTreeSet<String>,
    pub(crate) reruns: usize,
}

impl Blame {
    /// Fails the unfinished suites of those to blame, and gives the others whose greens must go.
    pub(crate) fn apply(&self, job: &Job<'_>, report: &mut RunReport) -> BTreeSet<Suite> {
        // With nobody to blame, no earlier green of any suspect can be left standing.
        let is_unexplained = !report.succeeded
            && !shows_nothing(report)
            && (self.reruns > 0 || self.targets.is_empty());
        let suspects = if is_unexplained { doubtful(job, report) } else { Vec::new() };
        let (blamed, others): (Vec<&Suite>, _) =
            suspects.into_iter().partition(|suite| self.targets.contains(&*suite.target));
        for &suite in &blamed {
            report.results.entry(suite.clone()).or_insert_with(|| Status::Failed.into()).status =
                Status::Failed;
        }
        let blocked = job.suites.iter().filter(|suite| report.blocked.contains(&*suite.target));
        others.into_iter().filter(|_| blamed.is_empty()).chain(blocked).cloned().collect()
    }
}

/// The results of diagnostic reruns are dropped here, so that none can count as a pass.
pub(crate) fn attribute(
    system: &dyn BuildSystem,
    job: Job<'_>,
    timeout: Option<Duration>,
    report: &RunReport,
) -> Blame {
    let mut blame = Blame { targets: named(report), reruns: 0 };
    if report.succeeded || !blame.targets.is_empty() || shows_nothing(report) {
        return blame;
    }
    let suspects = suspects(&job, report);
    let rerun = |subset: &[Arc<str>]| {
        blame.reruns += 1;
        (job.progress)(&format!(
            "Looking for the cause: rerunning {} of {} targets",
            subset.len(),
            suspects.len()
        ));
        let suites = Vec::from_iter(
            job.suites.iter().filter(|suite| subset.contains(&suite.target)).cloned(),
        );
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        match system.run(&Job {
            suites: &suites,
            attention: Attention::Run,
            deadline,
            on_failure: &|_| {},
            quiet_stdout: true,
            ..job
        }) {
            Ok(report) if report.succeeded => Rerun::Passed,
            Ok(report) if !shows_nothing(&report) => {
                named(&report).pop_first().map_or(Rerun::Failed, |id| Rerun::Blames(id.into()))
            }
            _ => Rerun::Stop,
        }
    };
    let culprit = bisect(&suspects, MOST_RERUNS, rerun);
    blame.targets.extend(culprit.map(|id| id.to_string()));
    blame
}

/// The suites behind a failure that names none, if the job had such a failure.
pub(crate) fn unexplained<'j>(job: &Job<'j>, report: &RunReport) -> Vec<&'j Suite> {
    if report.succeeded || shows_nothing(report) || !named(report).is_empty() {
        return Vec::new();
    }
    doubtful(job, report)
}

/// Whether the job ended for a reason that says nothing about any target.
fn shows_nothing(report: &RunReport) -> bool {
    matches!(report.stop, Some(Stop::Interrupted | Stop::Refused))
}

/// The suites that did not finish; or all, if the job failed although each of them did.
fn doubtful<'j>(job: &Job<'j>, report: &RunReport) -> Vec<&'j Suite> {
    let is_unfinished = |suite: &&Suite| {
        report.results.get(suite).is_none_or(|result| result.status == Status::NotRun)
    };
    let unfinished = Vec::from_iter(job.suites.iter().filter(is_unfinished));
    if unfinished.is_empty() { job.suites.iter().collect() } else { unfinished }
}

fn named(report: &RunReport) -> BTreeSet<String> {
    let failed = report.results.iter().filter(|(_, result)| result.status == Status::Failed);
    failed.map(|(suite, _)| suite.target.to_string()).chain(report.broken.iter().cloned()).collect()
}

/// Dependencies come before their dependents, which would fail with them.
fn suspects(job: &Job<'_>, report: &RunReport) -> Vec<Arc<str>> {
    let mut ids = Vec::from_iter(BTreeSet::from_iter(
        doubtful(job, report).into_iter().map(|suite| suite.target.clone()),
    ));
    ids.sort_by_cached_key(|id| {
        job.snapshot.reachable(job.snapshot.target(id).map(|target| target.node)).len()
    });
    ids
}
