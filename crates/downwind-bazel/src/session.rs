//! A workspace whose options are known, and whose packages load.

use std::collections::BTreeMap;

use downwind_core::select::Probe;
use downwind_engine::backend::{Examination, Job, JobReport};
use downwind_engine::failure::Failure;
use downwind_schema::digest::Digest;
use downwind_schema::doctor::Diagnosis;

use crate::Bazel;
use crate::cache::Cache;
use crate::key_options::key_options;
use crate::lockfile::LockfileGuard;
use crate::probe::Depth;
use crate::run::{PLAIN_SUITE, TestCall};
use crate::survey::Survey;

/// A workspace whose options are known, and whose packages load.
pub struct Session {
    pub(crate) bazel: Bazel,
    pub(crate) survey: Survey,
}

impl Bazel {
    /// Loads the packages that the patterns name. It is an error if one does not load.
    pub fn open(mut self) -> Result<Session, Failure> {
        let _lockfile = LockfileGuard::new(&self.folder);
        Ok(Session { survey: Survey::take(&mut self, &[])?, bazel: self })
    }
}

impl Session {
    /// What the cache holds for each test. It is an error only if there is no cache, or the tests
    /// cannot be listed.
    pub fn probe(&self, depth: Depth, progress: &dyn Fn(&str)) -> Result<Probe, Failure> {
        self.bazel.probe(&self.survey, depth, progress)
    }

    /// Runs the tests of a job, each as a target with one suite.
    pub fn run(&self, job: &Job<'_>) -> Result<JobReport, Failure> {
        let Self { bazel, survey } = self;
        let mut report = JobReport { succeeded: true, ..JobReport::default() };
        TestCall { bazel, survey, suite: &PLAIN_SUITE.into(), builds_all: false }
            .run(job, &mut report)?;
        Ok(report)
    }

    /// A hash of each option that goes into the cache's keys. `None` if there is no cache.
    pub fn key_options(&self) -> Option<BTreeMap<String, Digest>> {
        Cache::of(&self.survey.options)?;
        Some(key_options(&self.survey.options, &self.survey.version))
    }

    /// Whether a pass is written to the cache.
    pub(crate) fn fills_cache(&self) -> bool {
        let options = &self.survey.options;
        let uploads = options.switch("remote_upload_local_results").unwrap_or(true);
        match Cache::of(options) {
            Some(Cache::Disk(_)) => true,
            Some(_) => uploads || options.value("remote_executor").is_some(),
            None => false,
        }
    }

    /// The set-up, and what the workspace status makes run again.
    pub(crate) fn diagnose(&self, examination: &Examination<'_>) -> Diagnosis {
        let Examination { has_experiment, progress, .. } = *examination;
        let mut diagnosis =
            crate::stamping::examine(&self.bazel, &self.survey, has_experiment, progress);
        diagnosis.add_fact("Bazel", &self.survey.version);
        let access =
            if self.fills_cache() { "passes are written to it" } else { "only read from here" };
        let cache = Cache::of(&self.survey.options).map(|cache| format!("{cache} ({access})"));
        diagnosis.add_fact("Cache", cache.unwrap_or_else(|| "none".to_owned()));
        diagnosis
    }
}
