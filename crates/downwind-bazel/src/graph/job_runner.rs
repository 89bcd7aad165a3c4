//! Runs a job, with one `bazel test` for each configuration.

use downwind_engine::backend::{Job, JobReport};
use downwind_schema::ids::Suite;

use super::finder::ModelFinder;
use super::setup::GraphSetup;
use crate::client::bazel::Bazel;
use crate::client::lockfile::LockfileGuard;
use crate::client::preflight::Preflight;
use crate::client::test_invocation::{TestInvocation, stop_for};
use crate::error::Error;
use crate::model::scope::Universe;
use crate::query::layout::DiskLayout;

pub(super) struct JobRunner<'a> {
    pub(super) setup: &'a GraphSetup<'a>,
    pub(super) finder: &'a ModelFinder<'a>,
}

impl JobRunner<'_> {
    pub(super) fn run(&self, job: &Job<'_>) -> Result<JobReport, Error> {
        let _lockfile = LockfileGuard::unless_module(&self.setup.bazel.folder);
        let mut report = JobReport { succeeded: true, ..JobReport::default() };
        for position in 0..self.setup.variants.len() {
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
        let variant = &self.setup.variants[position];
        let name = variant.suite_name();
        let suites: Vec<&Suite> = job.suites.iter().filter(|suite| suite.name == name).collect();
        if suites.is_empty() {
            return Ok(());
        }
        if let Some(name) = &variant.name {
            (job.progress)(&format!("Testing the configuration {name}"));
        }
        let builds_all = self.setup.settings.universe == Universe::All;
        let mut bazel: Bazel = variant.bazel.clone();
        if builds_all {
            bazel.args = bazel.args.with_flags(&[Universe::All.flag().to_owned()]);
        }
        let preflight = Preflight::run(&mut bazel, &[])?;
        if self.has_other_options(position, &preflight, job)? {
            let reason = "the wrapper of Bazel now gives it other options or variables";
            report
                .unverified
                .extend(suites.into_iter().map(|suite| (suite.clone(), reason.to_owned())));
        }
        TestInvocation { bazel: &bazel, preflight: &preflight, suite: &name, builds_all }
            .run(job, report)
    }

    /// Whether a wrapper has changed the options since the keys were made. No tree shows that.
    fn has_other_options(
        &self,
        position: usize,
        preflight: &Preflight,
        job: &Job<'_>,
    ) -> Result<bool, Error> {
        let models = self.finder.recent_models();
        let Some(model) = models.get(position).filter(|model| model.is_wrapped) else {
            return Ok(false);
        };
        let layout =
            DiskLayout::new(self.setup.work_tree(&job.head.tree, None), &preflight.options)?;
        Ok(model.options_under(preflight, &layout) != model.options)
    }
}
