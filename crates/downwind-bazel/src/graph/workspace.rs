//! A workspace that is selected by comparing Bazel's target graphs.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use downwind_core::graph::{SnapshotBuilder, Target, TargetInfo, Unit};
use downwind_engine::backend::{
    EvidenceSource, Examination, GraphRequest, GraphSource, Graphs, Isolation, Job, JobReport,
    KeyEnvironment, Modelling, Purpose, Services, Workspace,
};
use downwind_engine::failure::Failure;
use downwind_engine::repository::Revision;
use downwind_engine::request::ToolCall;
use downwind_engine::selected::Selected;
use downwind_schema::digest::Digest;
use downwind_schema::doctor::Diagnosis;
use downwind_schema::ids::{Suite, SuiteName};
use downwind_schema::learned::LearnedInput;

use super::finder::{Freshness, ModelFinder, Models};
use super::job_runner::JobRunner;
use super::setup::{GraphSetup, Variant};
use super::snapshot_assembler::SnapshotAssembler;
use crate::cache::session::Session;
use crate::client::output_base::OutputBase;
use crate::error::Error;
use crate::graph::comparison::Comparison;
use crate::graph::invalidators;
use crate::label::Label;

/// A Bazel workspace in a repository, selected by its target graph.
pub(crate) struct GraphWorkspace<'a> {
    setup: Rc<GraphSetup<'a>>,
    finder: ModelFinder<'a>,
}

impl<'a> GraphWorkspace<'a> {
    pub(crate) fn new(setup: GraphSetup<'a>, services: &'a Services) -> Self {
        let setup = Rc::new(setup);
        Self { finder: ModelFinder::new(setup.clone(), services), setup }
    }
}

fn check_evidence(models: &Models) -> Result<(), Failure> {
    models.iter().find_map(|model| model.evidence_lost.clone()).map_or(Ok(()), Err)
}

impl Workspace for GraphWorkspace<'_> {
    fn evidence(&self) -> EvidenceSource<'_> {
        EvidenceSource::Graphs(self)
    }

    fn suites(
        &self,
        head: &Revision,
        _: &Unit,
        targets: &[&Target],
    ) -> Result<Vec<Suite>, Failure> {
        let models = self.finder.head_models(head, Freshness::Any(None))?;
        let names: Vec<SuiteName> = self.setup.variants.iter().map(Variant::suite_name).collect();
        let suites = targets.iter().flat_map(|target| {
            let having =
                names.iter().zip(&models).filter(|(_, model)| model.root(&target.id).is_some());
            having.map(|(name, _)| Suite { target: target.id.clone(), name: name.clone() })
        });
        Ok(suites.collect())
    }

    fn target_info(&self, _: &Selected, target: &Target) -> TargetInfo {
        let folder = self.setup.workspace.child(Label::parse(&target.id).package);
        let models = self.finder.recent_models();
        match models.iter().find_map(|model| model.root(&target.id)) {
            Some(root) => TargetInfo {
                folder,
                kind: root.rule_kind.clone(),
                tags: root.tags.clone(),
                size: root.size.clone(),
            },
            None => TargetInfo { folder, ..TargetInfo::default() },
        }
    }

    fn arguments(&self, _: &Revision, targets: &[&Target]) -> Result<Vec<Vec<String>>, Failure> {
        Ok(targets.iter().map(|target| vec![target.id.to_string()]).collect())
    }

    fn toolchain(&self, head: &Revision) -> Result<Digest, Failure> {
        let models = self.finder.head_models(head, Freshness::Any(None))?;
        Ok(Digest::of("toolchain", models.first().map_or("", |model| &model.version)))
    }

    fn run(&self, job: &Job<'_>) -> Result<JobReport, Failure> {
        Ok(JobRunner { setup: &self.setup, finder: &self.finder }.run(job)?)
    }

    fn diagnose(&self, examination: &Examination<'_>) -> Result<Diagnosis, Failure> {
        Ok(Session::open(self.setup.bazel.clone())?.diagnose(examination))
    }
}

impl GraphSource for GraphWorkspace<'_> {
    fn graphs(&self, request: GraphRequest<'_>) -> Result<Graphs, Failure> {
        let GraphRequest { head, base, is_everything_affected, .. } = request;
        let models = self.finder.models_to_compare(head, base)?;
        let alone = || self.setup.assembler(head).graph(&self.setup.named(&models), Vec::new());
        let compare = |base| {
            check_evidence(&models)?;
            Comparison { setup: &self.setup, head, of_head: &models, base }
                .graphs(&self.finder, is_everything_affected)
        };
        Ok(match base.map(compare) {
            Some(Ok((head, base))) => Graphs { head, base: Ok(Some(base)) },
            Some(Err(failure)) => Graphs { head: alone(), base: Err(failure) },
            None => Graphs { head: alone(), base: Ok(None) },
        })
    }

    fn key_graph(
        &self,
        head: &Revision,
        _: &BTreeSet<LearnedInput>,
        _: Modelling,
    ) -> Result<SnapshotBuilder, Failure> {
        let models = self.finder.head_models(head, Freshness::Fresh)?;
        check_evidence(&models)?;
        let invalidators =
            invalidators::of_files(self.setup.repository, &head.tree, &models, None)?.invalidators;
        // A test runs in the configuration at hand, whatever the command lists.
        let assembler = SnapshotAssembler { has_all_branches: false, ..self.setup.assembler(head) };
        Ok(assembler.graph(&self.setup.named(&models), invalidators))
    }

    fn key_environment(&self, head: &Revision, _: Purpose<'_>) -> Result<KeyEnvironment, Failure> {
        let models = self.finder.head_models(head, Freshness::Any(None))?;
        if models.iter().any(|model| model.forbids_reuse) {
            return Err(
                Error::Unsupported("Bazel is told to reuse no test result".to_owned()).into()
            );
        }
        let machine = [std::env::consts::OS, std::env::consts::ARCH].join(" ");
        let options: String =
            models.iter().map(|model| model.options.digest().to_string()).collect();
        let parts = [("machine", machine), ("options", options)];
        Ok(KeyEnvironment {
            toolchain: self.toolchain(head)?,
            parts: parts.map(|(name, value)| (name.into(), Digest::of(name, value))).into(),
        })
    }

    /// The variables that reach an action are inputs in the graph, so no other needs to be in a key.
    fn reads_variable(&self, _: &str, _: Modelling) -> bool {
        false
    }

    fn applies_patterns(&self) -> bool {
        true
    }

    fn isolate(&self, _: &Path, tool: &ToolCall) -> Result<Isolation, Failure> {
        let mut server = OutputBase::new(&self.setup.bazel)?;
        let mut tool = tool.clone();
        let added = &server.bazel.startup_options[self.setup.bazel.startup_options.len()..];
        tool.startup_args.extend_from_slice(added);
        Ok(Isolation {
            root: server.move_from(self.setup.repository.root())?,
            start: self.setup.repository.inside(&self.setup.bazel.folder).unwrap_or_default(),
            output: self.setup.workspace.child("bazel-out"),
            tool,
            resources: Some(Box::new(server)),
        })
    }
}
