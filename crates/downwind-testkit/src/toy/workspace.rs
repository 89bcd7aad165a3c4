//! Answers the engine's questions about a toy workspace.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use downwind_core::graph::{SnapshotBuilder, Target, TargetInfo, UNOWNED_FILE, Unit};
use downwind_engine::backend::{
    EvidenceSource, Examination, GraphRequest, GraphSource, Graphs, Isolation, Job, JobReport,
    KeyEnvironment, Location, Modelling, Purpose, Workspace,
};
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Repository, Revision, scratch_failure};
use downwind_engine::request::ToolCall;
use downwind_engine::selected::Selected;
use downwind_schema::digest::Digest;
use downwind_schema::doctor::{Diagnosis, Finding};
use downwind_schema::ids::Suite;
use downwind_schema::learned::LearnedInput;
use downwind_schema::path::RepoPath;
use downwind_schema::results::Status;

use super::graph::graph_of;

/// One folder with a `toy.toml`.
pub struct ToyWorkspace<'a> {
    repository: &'a dyn Repository,
    folder: RepoPath,
}

impl<'a> ToyWorkspace<'a> {
    /// Reads nothing yet.
    pub fn new(repository: &'a dyn Repository, location: &Location) -> Self {
        Self { repository, folder: repository.inside(&location.root).unwrap_or_default() }
    }

    /// Whether all of a suite's inputs can be read, and none holds the word that fails it.
    fn passes(&self, job: &Job<'_>, suite: &Suite) -> bool {
        let failing_word = match job.purpose {
            Purpose::Tests(_) | Purpose::Task(_) => "FAIL",
            Purpose::CompileChecks => "BROKEN",
        };
        let snapshot = job.snapshot;
        let nodes = snapshot.reachable(snapshot.target(&suite.target).map(|target| target.node));
        let files = nodes.into_iter().flat_map(|node| &snapshot.nodes()[node].files);
        files.map(|&file| &snapshot.tree()[file]).filter(|entry| entry.is_file()).all(|entry| {
            let content = fs::read(self.repository.on_disk(&entry.path));
            content.is_ok_and(|content| !String::from_utf8_lossy(&content).contains(failing_word))
        })
    }
}

impl Workspace for ToyWorkspace<'_> {
    fn evidence(&self) -> EvidenceSource<'_> {
        EvidenceSource::Graphs(self)
    }

    fn suites(&self, _: &Revision, _: &Unit, targets: &[&Target]) -> Result<Vec<Suite>, Failure> {
        let suite = |target: &&Target| Suite { target: target.id.clone(), name: "test".into() };
        Ok(targets.iter().map(suite).collect())
    }

    fn target_info(&self, _: &Selected, _: &Target) -> TargetInfo {
        TargetInfo { folder: self.folder.clone(), kind: "toy".into(), ..TargetInfo::default() }
    }

    fn arguments(&self, _: &Revision, targets: &[&Target]) -> Result<Vec<Vec<String>>, Failure> {
        Ok(targets.iter().map(|target| vec![target.id.to_string()]).collect())
    }

    fn toolchain(&self, _: &Revision) -> Result<Digest, Failure> {
        Ok(Digest::of("toy version", env!("CARGO_PKG_VERSION")))
    }

    /// These tests take no time. A build system that starts processes ends them at `job.deadline`.
    fn run(&self, job: &Job<'_>) -> Result<JobReport, Failure> {
        let mut report = JobReport { succeeded: true, ..JobReport::default() };
        for suite in job.suites {
            let status = if self.passes(job, suite) { Status::Passed } else { Status::Failed };
            if status == Status::Failed {
                (job.on_failure)(suite);
                report.succeeded = false;
            }
            report.results.insert(suite.clone(), status.into());
        }
        Ok(report)
    }

    fn diagnose(&self, examination: &Examination<'_>) -> Result<Diagnosis, Failure> {
        let mut diagnosis = Diagnosis::default();
        let Some(Selected { snapshot, .. }) = examination.selected else { return Ok(diagnosis) };
        diagnosis.add_fact("targets", snapshot.targets().len().to_string());
        for invalidator in snapshot.invalidators() {
            if *invalidator.rule == UNOWNED_FILE {
                let path = invalidator.path.to_string();
                let summary = format!("a change to {path} selects every target");
                let fix = "add it to the `files` of a target, or to `inert` in downwind.toml";
                diagnosis.findings.push(Finding::new(UNOWNED_FILE.id, &path, summary, fix));
            }
        }
        Ok(diagnosis)
    }
}

impl GraphSource for ToyWorkspace<'_> {
    fn graphs(&self, request: GraphRequest<'_>) -> Result<Graphs, Failure> {
        let graph = |revision| graph_of(self.repository, revision, &self.folder);
        Ok(Graphs { head: graph(request.head)?, base: request.base.map(graph).transpose() })
    }

    fn key_graph(
        &self,
        head: &Revision,
        _: &BTreeSet<LearnedInput>,
        _: Modelling,
    ) -> Result<SnapshotBuilder, Failure> {
        graph_of(self.repository, head, &self.folder)
    }

    fn key_environment(&self, head: &Revision, _: Purpose<'_>) -> Result<KeyEnvironment, Failure> {
        Ok(KeyEnvironment { toolchain: self.toolchain(head)?, ..KeyEnvironment::default() })
    }

    fn reads_variable(&self, _: &str, _: Modelling) -> bool {
        false
    }

    fn isolate(&self, scratch: &Path, tool: &ToolCall) -> Result<Isolation, Failure> {
        let root = scratch.join("checkout");
        fs::create_dir(&root).map_err(scratch_failure)?;
        let start = self.folder.clone();
        let output = start.child("toy-output");
        Ok(Isolation { root, start, output, tool: tool.clone(), resources: None })
    }
}
