//! Gets the models of a revision in the cheapest sound way: from memory, from the store, from the
//! server of the checkout, or from a scratch copy.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use downwind_core::repo::Tree;
use downwind_engine::backend::Services;
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Checkout, Revision};
use downwind_schema::digest::Digest;

use super::setup::{GraphSetup, Variant};
use crate::client::bazel::Bazel;
use crate::client::lockfile::LOCKFILE;
use crate::client::lockfile::LockfileGuard;
use crate::client::lockfile::MODULE;
use crate::error::Error;
use crate::graph::scratch_modeller::HeadModel;
use crate::graph::scratch_modeller::ScratchModeller;
use crate::graph::stored_models::StoredModels;
use crate::model::graph::{Model, plain_edits};
use crate::model::graph_query::query_model;
use crate::workspace_root::WORKSPACE_FILES;

/// One for each [`Variant`].
pub(super) type Models = Vec<Arc<Model>>;

/// The models that this process last used for a head.
#[derive(Clone)]
struct Recent {
    tree: Arc<Tree>,
    models: Models,
}

/// A revision, with what can model it if the store cannot.
struct TreeToModel<'a> {
    revision: &'a Revision,
    digest: Digest,
    scratch: ScratchModeller<'a>,
}

impl<'a> TreeToModel<'a> {
    fn new(setup: &'a GraphSetup<'a>, revision: &'a Revision) -> Self {
        Self {
            revision,
            digest: revision.tree.digest(),
            scratch: ScratchModeller::new(setup, revision),
        }
    }
}

/// Which options the base has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BaseOptions {
    AsHead,
    /// Those that its own rc files give, which are not the head's.
    Own,
}

/// Where the models of a head may come from.
#[derive(Clone, Copy)]
pub(super) enum Freshness<'a> {
    /// Also from the store, where the model of this base may serve the head too.
    Any(Option<&'a Revision>),
    /// Only from Bazel. A repository rule can look at the machine in ways that no precondition shows.
    Fresh,
}

/// Finds the models of heads and bases.
pub(super) struct ModelFinder<'a> {
    setup: Rc<GraphSetup<'a>>,
    services: &'a Services,
    store: StoredModels<'a>,
    recent: RefCell<Option<Recent>>,
}

impl<'a> ModelFinder<'a> {
    pub(super) fn new(setup: Rc<GraphSetup<'a>>, services: &'a Services) -> Self {
        Self {
            store: StoredModels::new(setup.clone(), services),
            setup,
            services,
            recent: RefCell::default(),
        }
    }

    /// The models that were last used for a head. There are none before the first.
    pub(super) fn recent_models(&self) -> Models {
        self.recent.borrow().as_ref().map(|recent| recent.models.clone()).unwrap_or_default()
    }

    /// It is an error only if the targets cannot be listed.
    pub(super) fn head_models(
        &self,
        head: &Revision,
        freshness: Freshness<'_>,
    ) -> Result<Models, Failure> {
        let recent = self.recent.borrow().clone();
        let mut wanted = TreeToModel::new(&self.setup, head);
        let mut models = Vec::new();
        for (position, variant) in self.setup.variants.iter().enumerate() {
            let remembered = recent.as_ref().and_then(|Recent { tree, models }| {
                let model = &models[position];
                let is_usable = matches!(freshness, Freshness::Any(_))
                    || model.is_fresh && model.preconditions.hold(self.setup.machine())
                    || model.evidence_lost.is_some();
                (is_usable && self.serves(model, tree, &head.tree)).then(|| model.clone())
            });
            let stored = || match freshness {
                // A sparse checkout has fewer targets than its tree.
                Freshness::Any(base) if head.checkout != Checkout::Sparse => {
                    self.stored(variant, &wanted, base).map(Arc::new)
                }
                _ => None,
            };
            models.push(match remembered.or_else(stored) {
                Some(model) => model,
                None => Arc::new(self.ask_for_head(variant, &mut wanted)?),
            });
        }
        self.recent.replace(Some(Recent { tree: head.tree.clone(), models: models.clone() }));
        Ok(models)
    }

    /// A stored model may be from a server that had not noticed a change to a file which a
    /// repository rule read without telling Bazel. Where the base differs in such a file, Bazel is asked again.
    pub(super) fn models_to_compare(
        &self,
        head: &Revision,
        base: Option<&Revision>,
    ) -> Result<Models, Failure> {
        let models = self.head_models(head, Freshness::Any(base))?;
        let is_trusted = |model: &Arc<Model>| {
            let explains = |base: &Revision| {
                model.explains(&head.tree, &base.tree, &self.setup.settings.inert)
            };
            model.is_fresh || base.is_none_or(explains)
        };
        if head.checkout == Checkout::Absent || models.iter().all(is_trusted) {
            Ok(models)
        } else {
            self.head_models(head, Freshness::Fresh)
        }
    }

    /// Models of the base that can be compared with those of the head.
    pub(super) fn base_models(
        &self,
        base: &Revision,
        head: &Revision,
        of_head: &Models,
        options: BaseOptions,
    ) -> Result<Models, Failure> {
        let mut wanted = None;
        let mut models = Vec::new();
        for (variant, model) in self.setup.variants.iter().zip(of_head) {
            let is_served = self.serves(model, &head.tree, &base.tree);
            if is_served && !model.is_fresh {
                models.push(model.clone());
                continue;
            }
            let wanted = wanted.get_or_insert_with(|| TreeToModel::new(&self.setup, base));
            if is_served {
                self.store.point_to(&variant.bazel, &wanted.digest, model);
                models.push(model.clone());
                continue;
            }
            let of_base =
                self.base_model(variant, wanted, HeadModel { tree: &head.tree, model }, options)?;
            if let Some(evidence_lost) = of_base.evidence_lost {
                return Err(evidence_lost);
            }
            let is_wrapped = of_base.is_wrapped || model.is_wrapped;
            if options == BaseOptions::AsHead && of_base.options != model.options && is_wrapped {
                return Err(Error::OtherOptions.into());
            }
            models.push(Arc::new(of_base));
        }
        Ok(models)
    }

    fn base_model(
        &self,
        variant: &Variant,
        base: &mut TreeToModel<'_>,
        head: HeadModel<'_>,
        options: BaseOptions,
    ) -> Result<Model, Failure> {
        let has_workspace = |tree: &Tree| {
            WORKSPACE_FILES.iter().any(|name| tree.contains(&self.setup.workspace.child(name)))
        };
        if has_workspace(head.tree) && !has_workspace(&base.revision.tree) {
            return Ok(head.model.emptied());
        }
        // A test that the model lacks counts as new, so one of another universe is sound too.
        let whole = variant.with_every_target();
        let find = |bazel: &Bazel| match options {
            BaseOptions::AsHead => self.store.by_options(bazel, &base.digest, head.model),
            BaseOptions::Own => self
                .by_call(bazel, &base.digest, Checkout::Absent)
                .filter(|model| !model.is_wrapped),
        };
        if let Some(model) = find(&variant.bazel).or_else(|| find(&whole.bazel)) {
            return Ok(model);
        }
        let model = match self.ask_in_scratch(variant, base, Some(head)) {
            // The patterns may name a package or a target that is new.
            Err(_) if whole.bazel.args != variant.bazel.args => {
                self.ask_in_scratch(&whole, base, Some(head))
            }
            model => model,
        };
        Ok(model?.unwrap_or_else(|| head.model.emptied()))
    }

    fn serves(&self, model: &Model, own: &Tree, other: &Tree) -> bool {
        model.serves(own, other, &self.setup.settings.inert)
    }

    /// The model of a scratch copy lacks ignored files, and so cannot stand for a checkout.
    fn by_call(&self, bazel: &Bazel, tree: &Digest, checkout: Checkout) -> Option<Model> {
        let of_checkout = self.store.by_call(bazel, tree, false);
        match checkout {
            Checkout::Absent => of_checkout.or_else(|| self.store.by_call(bazel, tree, true)),
            // What a wrapper reads outside the tree is in no precondition.
            _ => of_checkout.filter(|model| !model.is_wrapped),
        }
    }

    /// A model of the head that can be used without starting Bazel.
    fn stored(
        &self,
        variant: &Variant,
        head: &TreeToModel<'_>,
        base: Option<&Revision>,
    ) -> Option<Model> {
        let Revision { tree, checkout, .. } = head.revision;
        self.by_call(&variant.bazel, &head.digest, *checkout).or_else(|| {
            let base = base.filter(|base| plain_edits(&base.tree, tree).is_some())?;
            let model = self.by_call(&variant.bazel, &base.tree.digest(), *checkout)?;
            if !self.serves(&model, &base.tree, tree) {
                return None;
            }
            self.store.point_to(&variant.bazel, &head.digest, &model);
            Some(model)
        })
    }

    fn ask_for_head(
        &self,
        variant: &Variant,
        wanted: &mut TreeToModel<'_>,
    ) -> Result<Model, Failure> {
        let head = wanted.revision;
        let working = match head.checkout {
            Checkout::Absent => self.setup.repository.head(None).ok(),
            _ => Some(head.clone()),
        };
        let is_head = |working: &Revision| {
            working.tree == head.tree
                && (working.checkout == Checkout::Full || working.checkout == head.checkout)
        };
        let Some(working) = working.filter(is_head) else {
            return Ok(self.ask_in_scratch(variant, wanted, None)?.unwrap_or_default());
        };
        self.services.progress(&format!("Asking Bazel for the graph{}", variant.suffix()));
        let lockfile = LockfileGuard::new(&self.setup.bazel.folder);
        let mut model = query_model(
            &variant.bazel,
            self.setup.work_tree(&head.tree, None),
            self.setup.scope(),
        )?;
        drop(lockfile);
        let restored = [MODULE, LOCKFILE].map(|name| self.setup.workspace.child(name));
        model.preconditions.renew(&restored, self.setup.machine());
        let is_intact =
            |now: Revision| now.tree == head.tree || self.serves(&model, &head.tree, &now.tree);
        if model.evidence_lost.is_none() && !self.setup.repository.head(None).is_ok_and(is_intact) {
            model.evidence_lost = Some(Error::Edited.into());
        }
        model.is_fresh = true;
        if working.checkout == Checkout::Full && working.evidence_lost.is_none() {
            self.store.keep(&variant.bazel, &wanted.digest, &mut model);
        }
        Ok(model)
    }

    /// `None` for a base that has no targets.
    fn ask_in_scratch(
        &self,
        variant: &Variant,
        wanted: &mut TreeToModel<'_>,
        head: Option<HeadModel<'_>>,
    ) -> Result<Option<Model>, Failure> {
        let side = if head.is_some() { "base" } else { "head" };
        self.services.progress(&format!(
            "Asking Bazel for the graph of the {side}{}, in a scratch copy",
            variant.suffix()
        ));
        let mut model = wanted.scratch.model(variant, head)?;
        if let Some(model) = &mut model {
            self.store.keep(&variant.bazel, &wanted.digest, model);
        }
        Ok(model)
    }
}
