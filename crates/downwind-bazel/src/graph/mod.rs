//! Bazel's target graph as snapshots that the core can compare.
//!
//! An `inquiry` turns Bazel's answers about one tree into a `model`, which the `archive` keeps. The
//! `finder` gets the models of a revision, and the `drafter` lays them over its tree.

mod archive;
mod assemble;
pub mod bazel_diff;
mod declared;
mod drafter;
mod effective;
mod finder;
#[doc(hidden)]
pub mod fuzzing;
mod inquiry;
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
mod watches;
mod wrapper;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use downwind_core::{
    Digest, Draft, Links, Parts, RepoPath, Snapshot, Suite, Target, Traits, Unit, Watch,
    changed_watches,
};
use downwind_engine::{
    BuildSystem, Failure, GuardedStore, Job, Purpose, Revision, RunReport, Snapshots, Source, both,
};
use foldhash::HashSet;
use jiff::Timestamp;

pub(crate) use inquiry::KEEP_STATE;
pub(crate) use query::Stream;
pub use settings::{Configuration, GraphSettings, Universe};

use crate::Bazel;
use crate::error::Error;
use archive::Archive;
use declared::{Declared, read_links};
use drafter::{Drafter, Named};
use finder::{Age, Models, Recent};
use inquiry::Scope;
use label::Label;
use watches::Watcher;

/// The suite of a test where no configuration is declared.
const PLAIN_SUITE: &str = "test";

/// What a [`Graph`] works with.
#[derive(Clone, Copy)]
pub struct Services<'a> {
    /// The repository that holds the workspace.
    pub source: &'a dyn Source,
    /// Where models are kept.
    pub store: &'a GuardedStore<'a>,
    /// The time.
    pub clock: &'a dyn Fn() -> Timestamp,
    /// Tells the user what is going on.
    pub progress: &'a dyn Fn(&str),
}

/// A Bazel workspace in a repository, selected by its target graph.
pub struct Graph<'a> {
    source: &'a dyn Source,
    archive: Archive<'a>,
    progress: &'a dyn Fn(&str),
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
    fn suite_name(&self) -> Arc<str> {
        self.name.clone().unwrap_or_else(|| PLAIN_SUITE.into())
    }
}

impl<'a> Graph<'a> {
    /// The workspace whose top is the folder `workspace`. The patterns in `bazel` are the universe.
    pub fn new(
        services: Services<'a>,
        bazel: Bazel,
        workspace: RepoPath,
        settings: GraphSettings,
    ) -> Result<Self, Failure> {
        if let Some(unit) = settings.units.iter().find(|unit| !unit.args.is_empty()) {
            return Err(Failure::usage(
                format!("the unit {} has `args` or `features`, which are for Cargo", unit.name),
                "declare the flags under `[bazel.configurations]`",
            ));
        }
        let declared =
            settings.configurations.iter().map(|Configuration { name, flags }| Variant {
                name: Some(name.clone()),
                bazel: Bazel { args: bazel.args.with_flags(flags), ..bazel.clone() },
            });
        let mut variants = Vec::from_iter(declared);
        if variants.is_empty() {
            variants.push(Variant { name: None, bazel: bazel.clone() });
        }
        let Services { source, store, clock, progress } = services;
        let (archive, recent) = (Archive { store, clock }, RefCell::default());
        Ok(Self { source, archive, progress, bazel, workspace, settings, variants, recent })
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

    fn declared(&self, revision: &Revision) -> Result<Declared, Failure> {
        Ok(Declared::new(self.source, read_links(self.source, &revision.tree)?, &self.settings))
    }

    /// A snapshot that lists the targets, for when there is nothing to compare it with.
    fn alone(&self, head: &Revision, models: &Models) -> Snapshot {
        // It proves nothing, so it can do without links that cannot be read.
        let links = read_links(self.source, &head.tree)
            .unwrap_or_else(|_| Links::new(head.tree.clone(), b"", BTreeMap::new()));
        let declared = Declared::new(self.source, links, &self.settings);
        self.drafter(head, &declared, None).snapshot(&self.named(models), Vec::new())
    }

    fn drafter<'d>(
        &'d self,
        revision: &'d Revision,
        declared: &'d Declared,
        changed: Option<&'d Changed<'d>>,
    ) -> Drafter<'d> {
        Drafter {
            tree: &revision.tree,
            workspace: &self.workspace,
            settings: &self.settings,
            declared,
            changed,
        }
    }

    fn watches(
        &self,
        revision: &Revision,
        declared: &Declared,
        models: &Models,
        changed: Option<&Changed<'_>>,
    ) -> Result<Vec<Watch>, Failure> {
        let (source, tree) = (Some(self.source), &*revision.tree);
        let mut watcher = Watcher { source, tree, declared, changed, watches: Vec::new() };
        models.iter().try_for_each(|model| watcher.add_files_of(model))?;
        watcher.add_own_files(&self.settings, &self.workspace)?;
        Ok(watcher.watches)
    }

    /// The snapshots of the head and the base.
    fn pair(
        &self,
        head: &Revision,
        of_head: &Models,
        base: &Revision,
    ) -> Result<(Snapshot, Snapshot), Failure> {
        check_certain(of_head)?;
        let changes = head.tree.changes_since(&base.tree);
        let paths = Changed::from_iter(changes.into_iter().map(|(path, _)| path));
        let changed = Some(&paths);
        let in_head = self.declared(head)?;
        let in_base = self.declared(base)?;
        let new = self.watches(head, &in_head, of_head, changed)?;
        let old = self.watches(base, &in_base, of_head, changed)?;
        let bare = |revision: &Revision, watches: &[Watch]| {
            let mut draft = Draft::default();
            draft.watches = watches.to_vec();
            draft.seal(Digest::default(), revision.tree.clone())
        };
        // Everything is selected then, so the base's own graph could add nothing.
        let of_base = match changed_watches(&bare(base, &old), &bare(head, &new)).is_empty() {
            true => self.base_models(base, head, of_head).map_err(|failure| Failure {
                cause: format!("the base cannot be modelled: {}", failure.cause),
                ..failure
            })?,
            false => of_head.clone(),
        };
        let head = self.drafter(head, &in_head, changed);
        let base = self.drafter(base, &in_base, changed);
        let reach = Vec::from_iter(
            of_head
                .iter()
                .zip(&of_base)
                .map(|(new, old)| Arc::ptr_eq(new, old).then(|| reach::of_changes(new, &paths))),
        );
        let [of_head, of_base] = [of_head, &of_base].map(|models| {
            let named = self.named(models).into_iter().zip(&reach);
            Vec::from_iter(named.map(|(named, reach)| Named { needed: reach.as_deref(), ..named }))
        });
        Ok(both(|| head.snapshot(&of_head, new), || base.snapshot(&of_base, old)))
    }
}

fn check_certain(models: &Models) -> Result<(), Failure> {
    models.iter().find_map(|model| model.doubt.clone()).map_or(Ok(()), Err)
}

impl BuildSystem for Graph<'_> {
    fn snapshot(&self, head: &Revision, base: Option<&Revision>) -> Result<Snapshots, Failure> {
        let models = self.models_to_compare(head, base)?;
        let alone = || self.alone(head, &models);
        Ok(match base.map(|base| self.pair(head, &models, base)) {
            Some(Ok((head, base))) => Snapshots { head, base: Ok(Some(base)) },
            Some(Err(failure)) => Snapshots { head: alone(), base: Err(failure) },
            None => Snapshots { head: alone(), base: Ok(None) },
        })
    }

    fn arguments(&self, _: &Revision, targets: &[&Target]) -> Result<Vec<Vec<String>>, Failure> {
        Ok(targets.iter().map(|target| vec![target.id.to_string()]).collect())
    }

    fn traits(&self, _: &Revision, _: &Snapshot, target: &Target) -> Traits {
        let folder = self.workspace.child(Label::parse(&target.id).package);
        let recent = self.recent.borrow();
        let models = recent.iter().flat_map(|recent| &recent.models);
        match models.into_iter().find_map(|model| model.root(&target.id)) {
            Some(root) => Traits {
                folder,
                kind: root.rule_kind.clone(),
                tags: root.tags.clone(),
                size: root.size.clone(),
            },
            None => Traits { folder, ..Traits::default() },
        }
    }

    fn suites(
        &self,
        head: &Revision,
        _: &Unit,
        targets: &[&Target],
    ) -> Result<Vec<Suite>, Failure> {
        let models = self.head_models(head, Age::Any(None))?;
        let names = Vec::from_iter(self.variants.iter().map(Variant::suite_name));
        let suites = targets.iter().flat_map(|target| {
            let having =
                names.iter().zip(&models).filter(|(_, model)| model.root(&target.id).is_some());
            having.map(|(name, _)| Suite { target: target.id.clone(), name: name.clone() })
        });
        Ok(suites.collect())
    }

    fn complete_snapshot(&self, head: &Revision) -> Result<Snapshot, Failure> {
        let models = self.head_models(head, Age::Fresh)?;
        check_certain(&models)?;
        let declared = self.declared(head)?;
        let watches = self.watches(head, &declared, &models, None)?;
        Ok(self.drafter(head, &declared, None).snapshot(&self.named(&models), watches))
    }

    fn conditions(&self, head: &Revision, _: Purpose<'_>) -> Result<Parts, Failure> {
        let models = self.head_models(head, Age::Any(None))?;
        if models.iter().any(|model| model.forbids_reuse) {
            return Err(
                Error::Unsupported("Bazel is told to reuse no test result".to_owned()).into()
            );
        }
        let version = String::from_iter(models.first().map(|model| &*model.version));
        let machine = [std::env::consts::OS, std::env::consts::ARCH].join(" ");
        let options = String::from_iter(models.iter().map(|model| model.identity.to_string()));
        let parts = [("toolchain", version), ("machine", machine), ("options", options)];
        Ok(parts.map(|(name, value)| (name.into(), Digest::of(name, value))).into())
    }

    /// Those that reach an action are inputs of the snapshot.
    fn reads_variable(&self, _: &str) -> bool {
        false
    }

    fn run(&self, job: &Job<'_>) -> Result<RunReport, Failure> {
        self.run_job(job)
    }
}
