//! Runs a job, with one `bazel test` for each configuration.

use downwind_core::Suite;
use downwind_engine::{Failure, Job, Purpose, RunReport, Stop, TestJob};
use downwind_process::Error::{Interrupted, TimedOut, Withdrawn};

use super::Graph;
use super::place::Place;
use super::settings::Universe;
use crate::Bazel;
use crate::call::exit;
use crate::error::Error;
use crate::run::Limits;
use crate::survey::Survey;

impl Graph<'_> {
    pub(super) fn run_job(&self, job: &Job<'_>) -> Result<RunReport, Failure> {
        let mut report = RunReport { succeeded: true, ..RunReport::default() };
        for position in 0..self.variants.len() {
            let stop = match self.run_variant(position, job, &mut report) {
                Err(Error::Process(TimedOut { .. })) => Some(Stop::TimedOut),
                Err(Error::Process(Interrupted { .. } | Withdrawn)) => Some(Stop::Interrupted),
                stop => stop?,
            };
            if stop.is_some() {
                return Ok(RunReport { succeeded: false, stop, ..report });
            }
        }
        Ok(report)
    }

    fn run_variant(
        &self,
        position: usize,
        job: &Job<'_>,
        report: &mut RunReport,
    ) -> Result<Option<Stop>, Error> {
        let variant = &self.variants[position];
        let name = variant.suite_name();
        let suites = job.suites.iter().filter(|suite| suite.name == name);
        let labels = Vec::from_iter(suites.map(|suite| suite.target.clone()));
        if labels.is_empty() {
            return Ok(None);
        }
        if let Some(name) = &variant.name {
            (job.progress)(&format!("Testing the configuration {name}"));
        }
        let builds_all = self.settings.universe == Universe::All;
        let more = Vec::from_iter(builds_all.then(|| Universe::All.flag().to_owned()));
        let mut bazel =
            Bazel { args: variant.bazel.args.with_flags(&more), ..variant.bazel.clone() };
        let survey = Survey::take(&mut bazel, &[])?;
        if self.has_other_options(position, &survey, job)? {
            let reason = "the wrapper of Bazel now gives it other options or variables";
            let suites = job.suites.iter().filter(|suite| suite.name == name);
            report.unverified.extend(suites.map(|suite| (suite.clone(), reason.to_owned())));
        }
        let env = match job.purpose {
            Purpose::Tests(unit) => Some(&unit.env),
            Purpose::Gates => None,
        };
        let tests = TestJob {
            labels: &labels,
            execute_all: self.settings.executes_all,
            quiet_stdout: job.quiet_stdout,
        };
        let record = job.on_failure;
        let on_failure = |label: &str| {
            if let Some(target) = labels.iter().find(|target| ***target == *label) {
                record(&Suite { target: target.clone(), name: name.clone() });
            }
        };
        let limits = Limits { env, deadline: job.deadline };
        let (code, results) =
            bazel.test(survey.own_events_file.as_deref(), tests, limits, &on_failure)?;
        let suites = results
            .into_iter()
            .map(|(target, result)| (Suite { target, name: name.clone() }, result));
        report.results.extend(suites);
        match code {
            Some(exit::SUCCESS) => {}
            Some(exit::NO_TESTS) if builds_all => {}
            Some(exit::BUILD_FAILED | exit::TESTS_FAILED) => report.succeeded = false,
            Some(exit::INTERRUPTED) => return Ok(Some(Stop::Interrupted)),
            // The rest are about Bazel or its surroundings, and say nothing of any target.
            _ => return Ok(Some(Stop::Refused)),
        }
        Ok(None)
    }

    /// Whether a wrapper has changed the options since the keys were made. No tree shows that.
    fn has_other_options(
        &self,
        position: usize,
        survey: &Survey,
        job: &Job<'_>,
    ) -> Result<bool, Error> {
        let Some(model) =
            self.recent.borrow().as_ref().map(|recent| recent.models[position].clone())
        else {
            return Ok(false);
        };
        if !model.is_wrapped {
            return Ok(false);
        }
        let place = Place::new(self.site(&job.head.tree, None), &survey.options)?;
        Ok(model.identity_under(survey, &place) != model.identity)
    }
}
