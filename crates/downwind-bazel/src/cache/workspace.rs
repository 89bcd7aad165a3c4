//! A workspace that is selected by what Bazel's cache holds.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use downwind_core::graph::{Target, TargetInfo, Unit};
use downwind_core::select::Probe;
use downwind_engine::backend::{
    EvidenceSource, Examination, Job, JobReport, ResultCache, Services, Workspace,
};
use downwind_engine::failure::Failure;
use downwind_engine::repository::Revision;
use downwind_engine::selected::Selected;
use downwind_schema::digest::Digest;
use downwind_schema::doctor::Diagnosis;
use downwind_schema::ids::Suite;

use super::probe::ProbeDepth;
use super::session::Session;
use crate::client::bazel::Bazel;
use crate::client::test_invocation::PLAIN_SUITE;

/// It needs no repository, and starts Bazel when the first question comes.
pub(crate) struct CacheWorkspace<'a> {
    bazel: Bazel,
    depth: ProbeDepth,
    services: &'a Services,
    session: OnceCell<Result<Session, Failure>>,
}

impl<'a> CacheWorkspace<'a> {
    pub(crate) fn new(bazel: Bazel, depth: ProbeDepth, services: &'a Services) -> Self {
        Self { bazel, depth, services, session: OnceCell::new() }
    }

    fn session(&self) -> Result<&Session, Failure> {
        self.session
            .get_or_init(|| Session::open(self.bazel.clone()))
            .as_ref()
            .map_err(Failure::clone)
    }
}

impl Workspace for CacheWorkspace<'_> {
    fn evidence(&self) -> EvidenceSource<'_> {
        EvidenceSource::Cache(self)
    }

    fn suites(&self, _: &Revision, _: &Unit, targets: &[&Target]) -> Result<Vec<Suite>, Failure> {
        let suite =
            |target: &&Target| Suite { target: target.id.clone(), name: PLAIN_SUITE.into() };
        Ok(targets.iter().map(suite).collect())
    }

    fn target_info(&self, selected: &Selected, target: &Target) -> TargetInfo {
        let known = selected.probe().and_then(|probe| probe.target_info.get(&*target.id));
        known.cloned().unwrap_or_default()
    }

    fn arguments(&self, _: &Revision, targets: &[&Target]) -> Result<Vec<Vec<String>>, Failure> {
        Ok(targets.iter().map(|target| vec![target.id.to_string()]).collect())
    }

    fn toolchain(&self, _: &Revision) -> Result<Digest, Failure> {
        Ok(Digest::of("toolchain", &self.session()?.preflight.version))
    }

    fn run(&self, job: &Job<'_>) -> Result<JobReport, Failure> {
        self.session()?.run(job)
    }

    fn diagnose(&self, examination: &Examination<'_>) -> Result<Diagnosis, Failure> {
        Ok(self.session()?.diagnose(examination))
    }
}

impl ResultCache for CacheWorkspace<'_> {
    fn probe(&self) -> Result<Probe, Failure> {
        self.session()?.probe(self.depth, &|line| self.services.progress(line))
    }

    fn key_options(&self) -> Result<Option<BTreeMap<String, Digest>>, Failure> {
        Ok(self.session()?.key_options())
    }

    fn is_filled(&self) -> Result<bool, Failure> {
        Ok(self.session()?.fills_cache())
    }
}
