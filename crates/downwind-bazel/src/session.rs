//! The adapter as the engine sees it.

use std::collections::BTreeMap;

use downwind_core::{Digest, Probe};
use downwind_engine::{CachingSystem, Depth, Failure, TestJob, TestReport};

use crate::cache::Cache;
use crate::call::exit;
use crate::error::Error;
use crate::key_options::key_options;
use crate::lockfile::LockfileGuard;
use crate::run::Limits;
use crate::survey::Survey;
use crate::{Bazel, Stamping};

/// A workspace whose options are known, and whose packages load.
pub struct Session {
    bazel: Bazel,
    survey: Survey,
}

impl Bazel {
    /// Loads the packages that the patterns name. It is an error if one does not load.
    pub fn open(mut self) -> Result<Session, Failure> {
        let _lockfile = LockfileGuard::new(&self.folder);
        Ok(Session { survey: Survey::take(&mut self, &[])?, bazel: self })
    }
}

impl Session {
    /// Bazel's version, as it reports it.
    pub fn version(&self) -> &str {
        &self.survey.version
    }

    /// Examines the workspace status and what takes it. An experiment builds everything twice.
    pub fn stamping(&self, has_experiment: bool, progress: &dyn Fn(&str)) -> Stamping {
        crate::stamping::examine(&self.bazel, &self.survey, has_experiment, progress)
    }

    /// The address of the cache that a probe asks, without credentials.
    pub fn cache(&self) -> Result<String, Failure> {
        Ok(Cache::of(&self.survey.options).ok_or(Error::NoCache)?.to_string())
    }
}

impl CachingSystem for Session {
    fn probe(&self, depth: Depth, progress: &dyn Fn(&str)) -> Result<Probe, Failure> {
        self.bazel.probe(&self.survey, depth, progress)
    }

    fn run(&self, job: TestJob<'_>) -> Result<TestReport, Failure> {
        let (code, results) = self.bazel.test(
            self.survey.own_events_file.as_deref(),
            job,
            Limits::default(),
            &|_| {},
        )?;
        Ok(TestReport { succeeded: code == Some(exit::SUCCESS), results })
    }

    fn key_options(&self) -> BTreeMap<String, Digest> {
        key_options(&self.survey.options, &self.survey.version)
    }

    fn toolchain(&self) -> Digest {
        Digest::of("toolchain", &self.survey.version)
    }

    fn fills_cache(&self) -> bool {
        let options = &self.survey.options;
        let uploads = options.switch("remote_upload_local_results").unwrap_or(true);
        match Cache::of(options) {
            Some(Cache::Disk(_)) => true,
            Some(_) => uploads || options.value("remote_executor").is_some(),
            None => false,
        }
    }
}
