//! Runs a job, with one `bazel test` for each configuration.

use downwind_engine::backend::{Job, JobReport};
use downwind_schema::ids::Suite;

use super::Graph;
use super::place::Place;
use super::settings::Universe;
use crate::Bazel;
use crate::error::Error;
use crate::run::{TestCall, stop_for};
use crate::survey::Survey;

impl Graph<'_> {
    pub(super) fn run_job(&self, job: &Job<'_>) -> Result<JobReport, Error> {
        let mut report = JobReport { succeeded: true, ..JobReport::default() };
        for position in 0..self.variants.len() {
            if let Err(error) = self.run_variant(position, job, &mut report) {
                report.stop = Some(stop_for(error)?);
                report.succeeded = false;
            }
            if report.stop.is_some() {
                break;
            }
        }
        Ok(report)
    }

    fn run_variant(
        &self,
        position: usize,
        job: &Job<'_>,
        report: &mut JobReport,
    ) -> Result<(), Error> {
        let variant = &self.variants[position];
        let name = variant.suite_name();
        let suites: Vec<&Suite> = job.suites.iter().filter(|suite| suite.name == name).collect();
        if suites.is_empty() {
            return Ok(());
        }
        if let Some(name) = &variant.name {
            (job.progress)(&format!("Testing the configuration {name}"));
        }
        let builds_all = self.settings.universe == Universe::All;
        let mut bazel: Bazel = variant.bazel.clone();
        if builds_all {
            bazel.args = bazel.args.with_flags(&[Universe::All.flag().to_owned()]);
        }
        let survey = Survey::take(&mut bazel, &[])?;
        if self.has_other_options(position, &survey, job)? {
            let reason = "the wrapper of Bazel now gives it other options or variables";
            report
                .unverified
                .extend(suites.into_iter().map(|suite| (suite.clone(), reason.to_owned())));
        }
        TestCall { bazel: &bazel, survey: &survey, suite: &name, builds_all }.run(job, report)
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
