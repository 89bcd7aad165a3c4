//! The questions to one Bazel server about its cache, and the test runs that follow them.

use std::collections::BTreeMap;

use downwind_core::select::Probe;
use downwind_engine::backend::{Examination, Job, JobReport};
use downwind_engine::failure::Failure;
use downwind_schema::digest::Digest;
use downwind_schema::doctor::Diagnosis;

use super::probe::{self, ProbeDepth};
use crate::client::bazel::Bazel;
use crate::client::cache_address::CacheAddress;
use crate::client::key_options::key_options;
use crate::client::lockfile::LockfileGuard;
use crate::client::preflight::Preflight;
use crate::client::test_invocation::{PLAIN_SUITE, TestInvocation};
use crate::doctor;

/// A workspace whose options are known, and whose packages load.
pub struct Session {
    bazel: Bazel,
    pub(super) preflight: Preflight,
}

impl Session {
    /// Loads the packages that the patterns name. It is an error if one does not load.
    pub fn open(mut bazel: Bazel) -> Result<Self, Failure> {
        let _lockfile = LockfileGuard::new(&bazel.folder);
        let preflight = Preflight::run(&mut bazel, &[])?;
        Ok(Self { bazel, preflight })
    }

    /// What the cache holds for each test. It is an error only if there is no cache, or the tests
    /// cannot be listed.
    pub fn probe(&self, depth: ProbeDepth, progress: &dyn Fn(&str)) -> Result<Probe, Failure> {
        probe::probe(&self.bazel, &self.preflight, depth, progress)
    }

    /// Runs the tests of a job, each as a target with one suite.
    pub fn run(&self, job: &Job<'_>) -> Result<JobReport, Failure> {
        let Self { bazel, preflight } = self;
        let _lockfile = LockfileGuard::unless_module(&bazel.folder);
        let mut report = JobReport { succeeded: true, ..JobReport::default() };
        TestInvocation { bazel, preflight, suite: &PLAIN_SUITE.into(), builds_all: false }
            .run(job, &mut report)?;
        Ok(report)
    }

    /// A hash of each option that goes into the cache's keys. `None` if there is no cache.
    pub fn key_options(&self) -> Option<BTreeMap<String, Digest>> {
        CacheAddress::of(&self.preflight.options)?;
        Some(key_options(&self.preflight.options, &self.preflight.version))
    }

    /// Whether a pass is written to the cache.
    pub(crate) fn fills_cache(&self) -> bool {
        CacheAddress::is_written_under(&self.preflight.options)
    }

    /// The set-up, and what the workspace status makes run again.
    pub(crate) fn diagnose(&self, examination: &Examination<'_>) -> Diagnosis {
        doctor::diagnose(&self.bazel, &self.preflight, examination)
    }
}
