//! Gets the models of a revision in the cheapest sound way: from memory, from the store, from the
//! server of the checkout, or from a scratch copy.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use downwind_core::repo::Tree;
use downwind_engine::backend::Services;
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Checkout, Revision};
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;

use super::model_keys::{key_by_call, key_by_identity};
use super::scratch::ScratchCopy;
use super::setup::{GraphSetup, Variant};
use crate::client::bazel::Bazel;
use crate::client::lockfile::LockfileGuard;
use crate::error::Error;
use crate::model::cache::ModelCache;
use crate::model::graph::{Model, plain_edits};
use crate::model::graph_query::query_model;
use crate::model::preconditions::{Machine, Precondition};
use crate::model::rc_files;

/// One for each [`Variant`].
pub(super) type Models = Vec<Arc<Model>>;

/// The models that this process last used for a head.
#[derive(Clone)]
struct Recent {
    tree: Arc<Tree>,
    models: Models,
}

/// A tree, with its scratch copy once that is needed.
struct TreeToModel<'a> {
    tree: &'a Tree,
    digest: Digest,
    scratch: Option<ScratchCopy>,
}

impl<'a> TreeToModel<'a> {
    fn new(revision: &'a Revision) -> Self {
        Self { tree: &revision.tree, digest: revision.tree.digest(), scratch: None }
    }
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
    model_cache: ModelCache<'a>,
    recent: RefCell<Option<Recent>>,
}

impl<'a> ModelFinder<'a> {
    pub(super) fn new(setup: Rc<GraphSetup<'a>>, services: &'a Services) -> Self {
        let model_cache = ModelCache { store: &services.store, clock: &services.clock };
        Self { setup, services, model_cache, recent: RefCell::default() }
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
        let mut wanted = TreeToModel::new(head);
        let mut models = Vec::new();
        for (position, variant) in self.setup.variants.iter().enumerate() {
            let remembered = recent.as_ref().and_then(|Recent { tree, models }| {
                let model = &models[position];
                let is_usable = matches!(freshness, Freshness::Any(_))
                    || model.is_fresh && model.preconditions.hold(self.machine())
                    || model.evidence_lost.is_some();
                (is_usable && self.serves(model, tree, &head.tree)).then(|| model.clone())
            });
            let stored = || match freshness {
                // A sparse checkout has fewer targets than its tree.
                Freshness::Any(base) if head.checkout != Checkout::Sparse => {
                    self.stored(variant, &wanted, head.checkout, base).map(Arc::new)
                }
                _ => None,
            };
            models.push(match remembered.or_else(stored) {
                Some(model) => model,
                None => Arc::new(self.ask_for_head(variant, head, &mut wanted)?),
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
    ) -> Result<Models, Failure> {
        let mut wanted = None;
        let mut models = Vec::new();
        for (variant, of_head) in self.setup.variants.iter().zip(of_head) {
            let is_served = self.serves(of_head, &head.tree, &base.tree);
            if is_served && !of_head.is_fresh {
                models.push(of_head.clone());
                continue;
            }
            let wanted = wanted.get_or_insert_with(|| TreeToModel::new(base));
            if is_served {
                self.put_pointers(variant, wanted, of_head);
                models.push(of_head.clone());
                continue;
            }
            // A test that the model lacks counts as new, so one of another universe is sound too.
            let whole = variant.with_every_target();
            let find = |bazel: &Bazel| {
                let key = key_by_identity(&self.setup, bazel, &wanted.digest, of_head);
                self.model_cache.find(&key, |_| true)
            };
            let model = match find(&variant.bazel).or_else(|| find(&whole.bazel)) {
                Some(model) => model,
                None => match self.ask_in_scratch(variant, wanted, Some(of_head)) {
                    // The patterns may name a package or a target that is new.
                    Err(_) if whole.bazel.args != variant.bazel.args => {
                        self.ask_in_scratch(&whole, wanted, Some(of_head))
                    }
                    model => model,
                }?,
            };
            if let Some(evidence_lost) = model.evidence_lost {
                return Err(evidence_lost);
            }
            if model.identity != of_head.identity && (model.is_wrapped || of_head.is_wrapped) {
                return Err(Error::OtherOptions.into());
            }
            models.push(Arc::new(model));
        }
        Ok(models)
    }

    fn serves(&self, model: &Model, own: &Tree, other: &Tree) -> bool {
        model.serves(own, other, &self.setup.settings.inert)
    }

    fn machine(&self) -> Machine<'_> {
        Machine { checkout: self.setup.repository.root(), program: &self.setup.bazel.program }
    }

    /// A model that can be used without starting Bazel. The model of a scratch copy lacks ignored
    /// files, and so cannot stand for a checkout.
    fn stored(
        &self,
        variant: &Variant,
        head: &TreeToModel<'_>,
        checkout: Checkout,
        base: Option<&Revision>,
    ) -> Option<Model> {
        let find = |tree: &Digest| {
            let by_call = |is_of_a_copy| {
                let key = key_by_call(&self.setup, &variant.bazel, tree, is_of_a_copy);
                self.model_cache.find(&key, |preconditions| preconditions.hold(self.machine()))
            };
            match checkout {
                Checkout::Absent => by_call(false).or_else(|| by_call(true)),
                // What a wrapper reads outside the tree is in no precondition.
                _ => by_call(false).filter(|model| !model.is_wrapped),
            }
        };
        find(&head.digest).or_else(|| {
            let base = base.filter(|base| plain_edits(&base.tree, head.tree).is_some())?;
            let model = find(&base.tree.digest())?;
            if !self.serves(&model, &base.tree, head.tree) {
                return None;
            }
            self.put_pointers(variant, head, &model);
            Some(model)
        })
    }

    fn ask_for_head(
        &self,
        variant: &Variant,
        head: &Revision,
        wanted: &mut TreeToModel<'_>,
    ) -> Result<Model, Failure> {
        let working = match head.checkout {
            Checkout::Absent => self.setup.repository.head(None).ok(),
            _ => Some(head.clone()),
        };
        let is_head = |working: &Revision| {
            working.tree == head.tree
                && (working.checkout == Checkout::Full || working.checkout == head.checkout)
        };
        let Some(working) = working.filter(is_head) else {
            return self.ask_in_scratch(variant, wanted, None);
        };
        self.services.progress(&format!("Asking Bazel for the graph{}", variant.suffix()));
        let lockfile = LockfileGuard::new(&self.setup.bazel.folder);
        let mut model = query_model(
            &variant.bazel,
            self.setup.work_tree(wanted.tree, None),
            self.setup.scope(),
        )?;
        drop(lockfile);
        let is_intact = |now: Revision| self.serves(&model, wanted.tree, &now.tree);
        if model.evidence_lost.is_none() && !self.setup.repository.head(None).is_ok_and(is_intact) {
            model.evidence_lost = Some(Error::Edited.into());
        }
        model.is_fresh = true;
        if working.checkout == Checkout::Full && working.evidence_lost.is_none() {
            self.keep(variant, wanted, &mut model);
        }
        Ok(model)
    }

    fn ask_in_scratch(
        &self,
        variant: &Variant,
        wanted: &mut TreeToModel<'_>,
        of_head: Option<&Model>,
    ) -> Result<Model, Failure> {
        let side = if of_head.is_some() { "base" } else { "head" };
        self.services.progress(&format!(
            "Asking Bazel for the graph of the {side}{}, in a scratch copy",
            variant.suffix()
        ));
        let scratch = match wanted.scratch.take() {
            Some(scratch) => scratch,
            None => ScratchCopy::new(
                self.setup.repository,
                wanted.tree,
                &self.setup.bazel,
                &self.borrowed(wanted.tree, of_head)?,
            )?,
        };
        let bazel = Bazel { args: variant.bazel.args.clone(), ..scratch.output.bazel.clone() };
        let model = query_model(
            &bazel,
            self.setup.work_tree(wanted.tree, Some(&scratch)),
            self.setup.scope(),
        );
        wanted.scratch = Some(scratch);
        let mut model = Model { is_of_a_copy: true, ..model? };
        self.keep(variant, wanted, &mut model);
        Ok(model)
    }

    /// The ignored files of the checkout that a copy of `tree` needs, such as a `user.bazelrc`.
    fn borrowed(&self, tree: &Tree, of_head: Option<&Model>) -> Result<Vec<RepoPath>, Failure> {
        let root = self.setup.repository.root();
        let working = self.setup.repository.head(None)?.tree;
        let rc_files = rc_files::find(
            &self.setup.bazel,
            &self.setup.repository.on_disk(&self.setup.workspace),
            std::iter::empty(),
        );
        let inside = |path: &PathBuf| {
            RepoPath::root().join(path.strip_prefix(root).ok()?.as_os_str().as_encoded_bytes())
        };
        let preconditions = of_head.iter().flat_map(|model| model.preconditions.iter());
        let read = preconditions.filter_map(|precondition| match precondition {
            Precondition::InCheckout(path) => Some(path.clone()),
            _ => None,
        });
        let is_ignored = |path: &RepoPath| {
            let has = |tree: &Tree| {
                tree.contains(path) || path.ancestors().any(|folder| tree.get(&folder).is_some())
            };
            !has(tree) && !has(&working)
        };
        Ok(rc_files.iter().filter_map(inside).chain(read).filter(is_ignored).collect())
    }

    fn keep(&self, variant: &Variant, wanted: &TreeToModel<'_>, model: &mut Model) {
        if model.evidence_lost.is_none() {
            self.model_cache.put(model);
            self.put_pointers(variant, wanted, model);
        }
    }

    fn put_pointers(&self, variant: &Variant, wanted: &TreeToModel<'_>, model: &Model) {
        let bazel = &variant.bazel;
        let tree = &wanted.digest;
        self.model_cache.put_pointer(&key_by_identity(&self.setup, bazel, tree, model), model);
        if !model.has_floating_version {
            self.model_cache
                .put_pointer(&key_by_call(&self.setup, bazel, tree, model.is_of_a_copy), model);
        }
    }
}
