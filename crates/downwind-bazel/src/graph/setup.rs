//! The workspace, and the user's call in each configuration.

use std::sync::Arc;

use downwind_core::repo::{PathGlobs, Tree};
use downwind_engine::repository::Repository;
use downwind_engine::repository::Revision;
use downwind_schema::ids::SuiteName;
use downwind_schema::path::RepoPath;

use super::scratch::ScratchCopy;
use crate::client::bazel::Bazel;
use crate::client::test_invocation::PLAIN_SUITE;
use crate::graph::snapshot_assembler::NamedModel;
use crate::graph::snapshot_assembler::SnapshotAssembler;
use crate::model::graph::Model;
use crate::model::preconditions::Machine;
use crate::model::scope::{ModelScope, Universe};
use crate::query::layout::WorkTree;

/// The user's config and arguments, apart from those that go to Bazel.
#[derive(Clone, Debug, Default)]
pub(crate) struct GraphSettings {
    /// Which of the targets that the patterns name are candidates.
    pub(crate) universe: Universe,
    /// Whether the answer may be used on other platforms. Unless configurations are declared, every
    /// branch of every `select` then counts.
    pub(crate) is_for_any_platform: bool,
    pub(crate) configurations: Vec<Configuration>,
    /// Files that no repository rule reads without Bazel's knowledge.
    pub(crate) inert: PathGlobs,
}

/// One way in which the workspace is built.
#[derive(Clone, Debug)]
pub(crate) struct Configuration {
    /// Unique among configurations.
    pub(crate) name: Arc<str>,
    /// The flags that choose it.
    pub(crate) flags: Vec<String>,
}

/// The user's call in one configuration, which has a name if it is declared.
pub(super) struct Variant {
    pub(super) name: Option<Arc<str>>,
    pub(super) bazel: Bazel,
}

impl Variant {
    pub(super) fn suite_name(&self) -> SuiteName {
        self.name.as_deref().unwrap_or(PLAIN_SUITE).into()
    }

    pub(super) fn with_every_target(&self) -> Self {
        let bazel = Bazel { args: self.bazel.args.with_default_patterns(), ..self.bazel.clone() };
        Self { name: self.name.clone(), bazel }
    }

    pub(super) fn suffix(&self) -> String {
        self.name.as_ref().map(|name| format!(" for {name}")).unwrap_or_default()
    }
}

/// What stays the same for a whole run.
pub(crate) struct GraphSetup<'a> {
    pub(super) repository: &'a dyn Repository,
    pub(super) bazel: Bazel,
    /// The top folder of the Bazel workspace.
    pub(super) workspace: RepoPath,
    pub(super) settings: GraphSettings,
    /// There is at least one.
    pub(super) variants: Vec<Variant>,
}

impl<'a> GraphSetup<'a> {
    /// The patterns in `bazel` are the universe.
    pub(crate) fn new(
        repository: &'a dyn Repository,
        bazel: Bazel,
        workspace: RepoPath,
        settings: GraphSettings,
    ) -> Self {
        let declared =
            settings.configurations.iter().map(|Configuration { name, flags }| Variant {
                name: Some(name.clone()),
                bazel: Bazel { args: bazel.args.with_flags(flags), ..bazel.clone() },
            });
        let mut variants: Vec<Variant> = declared.collect();
        if variants.is_empty() {
            variants.push(Variant { name: None, bazel: bazel.clone() });
        }
        Self { repository, bazel, workspace, settings, variants }
    }

    pub(super) fn scope(&self) -> ModelScope {
        let has_all_branches =
            self.settings.is_for_any_platform && self.settings.configurations.is_empty();
        ModelScope { universe: self.settings.universe, has_all_branches }
    }

    pub(super) fn machine(&self) -> Machine<'_> {
        Machine { checkout: self.repository.root(), program: &self.bazel.program }
    }

    /// One model for each variant, with its name.
    pub(super) fn named<'m>(&'m self, models: &'m [Arc<Model>]) -> Vec<NamedModel<'m>> {
        let named = |(variant, model): (&'m Variant, &'m Arc<Model>)| NamedModel {
            name: variant.name.as_ref(),
            model,
            needed: None,
        };
        self.variants.iter().zip(models).map(named).collect()
    }

    /// For a revision that is compared with no other.
    pub(super) fn assembler<'s>(&'s self, revision: &'s Revision) -> SnapshotAssembler<'s> {
        SnapshotAssembler {
            tree: &revision.tree,
            workspace: &self.workspace,
            changed: None,
            changed_rc: None,
            has_all_branches: self.scope().has_all_branches,
        }
    }

    /// Where `tree` is on disk: in the scratch copy if there is one, or else in the checkout.
    pub(super) fn work_tree<'s>(
        &'s self,
        tree: &'s Tree,
        scratch: Option<&'s ScratchCopy>,
    ) -> WorkTree<'s> {
        let checkout = self.repository.root();
        let (root, beside) = match scratch {
            Some(scratch) => (scratch.root.as_path(), Some(checkout)),
            None => (checkout, None),
        };
        WorkTree {
            root,
            tree,
            workspace: &self.workspace,
            beside,
            lender: None,
            hashes_untracked: false,
        }
    }
}
