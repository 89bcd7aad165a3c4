//! Bazel's target graph as snapshots that the core can compare.
//!
//! An `inquiry` turns Bazel's answers about one tree into a `model`, which the `archive` keeps. The
//! `finder` gets the models of a revision, and the `drafter` lays them over its tree.

mod archive;
mod assemble;
pub mod bazel_diff;
mod drafter;
mod effective;
mod finder;
#[doc(hidden)]
pub mod fuzzing;
mod inquiry;
mod invalidators;
pub(crate) mod label;
mod lines;
mod model;
mod names;
mod place;
mod premises;
mod query;
mod rc_files;
mod reach;
mod reads;
mod running;
mod scratch;
mod settings;
mod sources;
mod surroundings;
mod syntax;
mod toolchains;
mod wrapper;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use downwind_core::graph::{Invalidator, SnapshotBuilder, Target, TargetInfo, Unit};
use downwind_core::select::changed_invalidators;
use downwind_engine::backend::{
    EvidenceSource, Examination, GraphRequest, GraphSource, Graphs, Isolation, Job, JobReport,
    KeyEnvironment, Purpose, Services, Workspace,
};
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Repository, Revision, read_links};
use downwind_engine::request::ToolCall;
use downwind_engine::selected::Selected;
use downwind_schema::digest::Digest;
use downwind_schema::doctor::Diagnosis;
use downwind_schema::ids::{Suite, SuiteName};
use downwind_schema::learned::LearnedInput;
use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use crate::Bazel;
use crate::error::Error;
use crate::output_base::OutputBase;
use crate::run::PLAIN_SUITE;
use archive::Archive;
use drafter::{Drafter, Named};
use finder::{Age, Models, Recent};
use inquiry::Scope;
use invalidators::InvalidatorFinder;
use label::Label;

pub(crate) use inquiry::KEEP_STATE;
pub(crate) use query::Stream;
pub(crate) use settings::{Configuration, GraphSettings, Universe};

/// A Bazel workspace in a repository, selected by its target graph.
pub(crate) struct Graph<'a> {
    source: &'a dyn Repository,
    services: &'a Services,
    archive: Archive<'a>,
    bazel: Bazel,
    workspace: RepoPath,
    settings: GraphSettings,
    /// There is at least one.
    variants: Vec<Variant>,
    recent: RefCell<Option<Recent>>,
}

/// The user's call in one configuration, which has a name if it is declared.
struct Variant {
    name: Option<Arc<str>>,
    bazel: Bazel,
}

type Changed<'a> = HashSet<&'a RepoPath>;

impl Variant {
    fn suite_name(&self) -> SuiteName {
        self.name.as_deref().unwrap_or(PLAIN_SUITE).into()
    }
}

impl<'a> Graph<'a> {
    /// The workspace whose top is the folder `workspace`. The patterns in `bazel` are the universe.
    pub(crate) fn new(
        services: &'a Services,
        bazel: Bazel,
        workspace: RepoPath,
        settings: GraphSettings,
    ) -> Result<Self, Failure> {
        let declared =
            settings.configurations.iter().map(|Configuration { name, flags }| Variant {
                name: Some(name.clone()),
                bazel: Bazel { args: bazel.args.with_flags(flags), ..bazel.clone() },
            });
        let mut variants: Vec<Variant> = declared.collect();
        if variants.is_empty() {
            variants.push(Variant { name: None, bazel: bazel.clone() });
        }
        Ok(Self {
            source: services.repository()?,
            services,
            archive: Archive { store: &services.store, clock: &services.clock },
            bazel,
            workspace,
            settings,
            variants,
            recent: RefCell::default(),
        })
    }

    fn scope(&self) -> Scope {
        let has_all_branches = self.settings.configurations.is_empty();
        Scope { universe: self.settings.universe, has_all_branches }
    }

    fn named<'m>(&'m self, models: &'m Models) -> Vec<Named<'m>> {
        self.variants
            .iter()
            .zip(models)
            .map(|(variant, model)| Named { name: variant.name.as_ref(), model, needed: None })
            .collect()
    }

    fn drafter<'d>(
        &'d self,
        revision: &'d Revision,
        changed: Option<&'d Changed<'d>>,
    ) -> Drafter<'d> {
        Drafter { tree: &revision.tree, workspace: &self.workspace, changed }
    }

    fn invalidators(
        &self,
        revision: &Revision,
        models: &Models,
        changed: Option<&Changed<'_>>,
    ) -> Result<Vec<Invalidator>, Failure> {
        let mut finder = InvalidatorFinder {
            source: Some(self.source),
            tree: &revision.tree,
            links: &read_links(self.source, &revision.tree)?,
            changed,
            invalidators: Vec::new(),
        };
        models.iter().try_for_each(|model| finder.add_files_of(model))?;
        finder.add_git_attributes()?;
        Ok(finder.invalidators)
    }

    /// The graphs of the head and the base.
    fn pair(
        &self,
        head: &Revision,
        of_head: &Models,
        base: &Revision,
        is_everything_affected: bool,
    ) -> Result<(SnapshotBuilder, SnapshotBuilder), Failure> {
        check_certain(of_head)?;
        let changes = head.tree.changes_since(&base.tree);
        let paths: Changed<'_> = changes.into_iter().map(|(path, _)| path).collect();
        let changed = Some(&paths);
        let in_head = self.invalidators(head, of_head, changed)?;
        let in_base = self.invalidators(base, of_head, changed)?;
        let bare = |revision: &Revision, invalidators: &[Invalidator]| {
            let mut graph = SnapshotBuilder::default();
            graph.invalidators = invalidators.to_vec();
            graph.build(revision.tree.clone())
        };
        let is_broadened =
            !changed_invalidators(&bare(base, &in_base), &bare(head, &in_head)).is_empty();
        // If everything is selected anyway, the base's own graph could add nothing.
        let of_base = if is_everything_affected || is_broadened {
            of_head.clone()
        } else {
            self.base_models(base, head, of_head).map_err(|failure| Failure {
                cause: format!("the base cannot be modelled: {}", failure.cause),
                ..failure
            })?
        };
        // Where both sides have one model, only what a changed file can reach need be laid out.
        let reach: Vec<_> = of_head
            .iter()
            .zip(&of_base)
            .map(|(new, old)| Arc::ptr_eq(new, old).then(|| reach::of_changes(new, &paths)))
            .collect();
        let [of_head, of_base] = [of_head, &of_base].map(|models| {
            let named = self.named(models).into_iter().zip(&reach);
            named
                .map(|(named, reach)| Named { needed: reach.as_deref(), ..named })
                .collect::<Vec<_>>()
        });
        let head = self.drafter(head, changed);
        let base = self.drafter(base, changed);
        Ok(downwind_os::join(|| head.graph(&of_head, in_head), || base.graph(&of_base, in_base)))
    }
}

fn check_certain(models: &Models) -> Result<(), Failure> {
    models.iter().find_map(|model| model.evidence_lost.clone()).map_or(Ok(()), Err)
}

impl Workspace for Graph<'_> {
    fn evidence(&self) -> EvidenceSource<'_> {
        EvidenceSource::Graphs(self)
    }

    fn suites(
        &self,
        head: &Revision,
        _: &Unit,
        targets: &[&Target],
    ) -> Result<Vec<Suite>, Failure> {
        let models = self.head_models(head, Age::Any(None))?;
        let names: Vec<SuiteName> = self.variants.iter().map(Variant::suite_name).collect();
        let suites = targets.iter().flat_map(|target| {
            let having =
                names.iter().zip(&models).filter(|(_, model)| model.root(&target.id).is_some());
            having.map(|(name, _)| Suite { target: target.id.clone(), name: name.clone() })
        });
        Ok(suites.collect())
    }

    fn target_info(&self, _: &Selected, target: &Target) -> TargetInfo {
        let folder = self.workspace.child(Label::parse(&target.id).package);
        let recent = self.recent.borrow();
        let mut models = recent.iter().flat_map(|recent| &recent.models);
        match models.find_map(|model| model.root(&target.id)) {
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
        let models = self.head_models(head, Age::Any(None))?;
        Ok(Digest::of("toolchain", models.first().map_or("", |model| &model.version)))
    }

    fn run(&self, job: &Job<'_>) -> Result<JobReport, Failure> {
        Ok(self.run_job(job)?)
    }

    fn diagnose(&self, examination: &Examination<'_>) -> Result<Diagnosis, Failure> {
        Ok(self.bazel.clone().open()?.diagnose(examination))
    }
}

impl GraphSource for Graph<'_> {
    fn graphs(&self, request: GraphRequest<'_>) -> Result<Graphs, Failure> {
        let GraphRequest { head, base, is_everything_affected, .. } = request;
        let models = self.models_to_compare(head, base)?;
        let alone = || self.drafter(head, None).graph(&self.named(&models), Vec::new());
        Ok(match base.map(|base| self.pair(head, &models, base, is_everything_affected)) {
            Some(Ok((head, base))) => Graphs { head, base: Ok(Some(base)) },
            Some(Err(failure)) => Graphs { head: alone(), base: Err(failure) },
            None => Graphs { head: alone(), base: Ok(None) },
        })
    }

    fn key_graph(
        &self,
        head: &Revision,
        _: &BTreeSet<LearnedInput>,
    ) -> Result<SnapshotBuilder, Failure> {
        let models = self.head_models(head, Age::Fresh)?;
        check_certain(&models)?;
        let invalidators = self.invalidators(head, &models, None)?;
        Ok(self.drafter(head, None).graph(&self.named(&models), invalidators))
    }

    fn key_environment(&self, head: &Revision, _: Purpose<'_>) -> Result<KeyEnvironment, Failure> {
        let models = self.head_models(head, Age::Any(None))?;
        if models.iter().any(|model| model.forbids_reuse) {
            return Err(
                Error::Unsupported("Bazel is told to reuse no test result".to_owned()).into()
            );
        }
        let machine = [std::env::consts::OS, std::env::consts::ARCH].join(" ");
        let options: String = models.iter().map(|model| model.identity.to_string()).collect();
        let parts = [("machine", machine), ("options", options)];
        Ok(KeyEnvironment {
            toolchain: self.toolchain(head)?,
            parts: parts.map(|(name, value)| (name.into(), Digest::of(name, value))).into(),
        })
    }

    /// Those that reach an action are inputs in the graph.
    fn reads_variable(&self, _: &str) -> bool {
        false
    }

    fn applies_patterns(&self) -> bool {
        true
    }

    fn isolate(&self, _: &Path, tool: &ToolCall) -> Result<Isolation, Failure> {
        let mut server = OutputBase::new(&self.bazel)?;
        let mut tool = tool.clone();
        let added = &server.bazel.startup_options[self.bazel.startup_options.len()..];
        tool.startup_args.extend_from_slice(added);
        Ok(Isolation {
            root: server.move_from(self.source.root())?,
            start: self.source.inside(&self.bazel.folder).unwrap_or_default(),
            output: self.workspace.child("bazel-out"),
            tool,
            resources: Some(Box::new(server)),
        })
    }
}
