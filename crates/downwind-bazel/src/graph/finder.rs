//! Gets the models of a revision in the cheapest sound way: from memory, from the store, from the
//! server of the checkout, or from a scratch copy.

use std::sync::Arc;

use downwind_core::repo::Tree;
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Checkout, Revision};
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;

use super::archive::ticket_key;
use super::model::{Model, plain_edits};
use super::place::Site;
use super::premises::{Machine, Premise};
use super::scratch::Scratch;
use super::{Graph, Variant, inquiry, rc_files};
use crate::Bazel;
use crate::error::Error;
use crate::lockfile::LockfileGuard;

/// One for each [`Variant`].
pub(super) type Models = Vec<Arc<Model>>;

/// The models that this process last used for a head.
#[derive(Clone)]
pub(super) struct Recent {
    tree: Arc<Tree>,
    pub(super) models: Models,
}

/// A tree, with its scratch copy once that is needed.
struct Subject<'a> {
    tree: &'a Tree,
    digest: Digest,
    scratch: Option<Scratch>,
}

impl<'a> Subject<'a> {
    fn new(revision: &'a Revision) -> Self {
        Self { tree: &revision.tree, digest: revision.tree.digest(), scratch: None }
    }
}

/// Where the models of a head may come from.
#[derive(Clone, Copy)]
pub(super) enum Age<'a> {
    /// Also from the store, where they may be those of this base.
    Any(Option<&'a Revision>),
    /// Only from Bazel. A repository rule can look at the machine in ways that no premise shows.
    Fresh,
}

impl Graph<'_> {
    /// It is an error only if the targets cannot be listed.
    pub(super) fn head_models(&self, head: &Revision, age: Age<'_>) -> Result<Models, Failure> {
        let recent = self.recent.borrow().clone();
        let mut subject = Subject::new(head);
        let mut models = Vec::new();
        for (position, variant) in self.variants.iter().enumerate() {
            let remembered = recent.as_ref().and_then(|Recent { tree, models }| {
                let model = &models[position];
                let is_usable = matches!(age, Age::Any(_))
                    || model.is_fresh && model.premises.hold(self.machine())
                    || model.evidence_lost.is_some();
                (is_usable && self.serves(model, tree, &head.tree)).then(|| model.clone())
            });
            let stored = || match age {
                // A sparse checkout has fewer targets than its tree.
                Age::Any(base) if head.checkout != Checkout::Sparse => {
                    self.stored(variant, &subject, head.checkout, base).map(Arc::new)
                }
                _ => None,
            };
            models.push(match remembered.or_else(stored) {
                Some(model) => model,
                None => Arc::new(self.ask_for_head(variant, head, &mut subject)?),
            });
        }
        self.recent.replace(Some(Recent { tree: head.tree.clone(), models: models.clone() }));
        Ok(models)
    }

    /// A stored model may be from a server that had not noticed a change to a file which it read
    /// without watching it. Where the base differs in such a file, only this Bazel is believed.
    pub(super) fn models_to_compare(
        &self,
        head: &Revision,
        base: Option<&Revision>,
    ) -> Result<Models, Failure> {
        let models = self.head_models(head, Age::Any(base))?;
        let is_believed = |model: &Arc<Model>| {
            let explains =
                |base: &Revision| model.explains(&head.tree, &base.tree, &self.settings.inert);
            model.is_fresh || base.is_none_or(explains)
        };
        match head.checkout == Checkout::Absent || models.iter().all(is_believed) {
            true => Ok(models),
            false => self.head_models(head, Age::Fresh),
        }
    }

    /// Models of the base that can be compared with those of the head.
    pub(super) fn base_models(
        &self,
        base: &Revision,
        head: &Revision,
        of_head: &Models,
    ) -> Result<Models, Failure> {
        let mut subject = None;
        let mut models = Vec::new();
        for (variant, of_head) in self.variants.iter().zip(of_head) {
            let is_served = self.serves(of_head, &head.tree, &base.tree);
            if is_served && !of_head.is_fresh {
                models.push(of_head.clone());
                continue;
            }
            let subject = subject.get_or_insert_with(|| Subject::new(base));
            if is_served {
                self.put_tickets(variant, subject, of_head);
                models.push(of_head.clone());
                continue;
            }
            // A test that the model lacks counts as new, so one of another universe is sound too.
            let whole = variant.with_every_target();
            let find = |bazel: &Bazel| {
                let key = self.key_by_identity(bazel, &subject.digest, of_head);
                self.archive.find(&key, |_| true)
            };
            let model = match find(&variant.bazel).or_else(|| find(&whole.bazel)) {
                Some(model) => model,
                None => match self.ask_in_scratch(variant, subject, Some(of_head)) {
                    // The patterns may name a package or a target that is new.
                    Err(_) if whole.bazel.args != variant.bazel.args => {
                        self.ask_in_scratch(&whole, subject, Some(of_head))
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
        model.serves(own, other, &self.settings.inert)
    }

    fn machine(&self) -> Machine<'_> {
        Machine { checkout: self.source.root(), program: &self.bazel.program }
    }

    /// A model that can be used without a word to Bazel. That of a copy cannot stand for a checkout.
    fn stored(
        &self,
        variant: &Variant,
        head: &Subject<'_>,
        checkout: Checkout,
        base: Option<&Revision>,
    ) -> Option<Model> {
        let find = |tree: &Digest| {
            let by_call = |is_of_a_copy| {
                let key = self.key_by_call(&variant.bazel, tree, is_of_a_copy);
                self.archive.find(&key, |premises| premises.hold(self.machine()))
            };
            match checkout {
                Checkout::Absent => by_call(false).or_else(|| by_call(true)),
                // What a wrapper reads outside the tree is in no premise.
                _ => by_call(false).filter(|model| !model.is_wrapped),
            }
        };
        find(&head.digest).or_else(|| {
            let base = base.filter(|base| plain_edits(&base.tree, head.tree).is_some())?;
            let model = find(&base.tree.digest())?;
            self.serves(&model, &base.tree, head.tree).then(|| {
                self.put_tickets(variant, head, &model);
                model
            })
        })
    }

    fn ask_for_head(
        &self,
        variant: &Variant,
        head: &Revision,
        subject: &mut Subject<'_>,
    ) -> Result<Model, Failure> {
        let working = match head.checkout {
            Checkout::Absent => self.source.head(None).ok(),
            _ => Some(head.clone()),
        };
        let is_head = |it: &Revision| {
            it.tree == head.tree && (it.checkout == Checkout::Full || it.checkout == head.checkout)
        };
        let Some(working) = working.filter(is_head) else {
            return self.ask_in_scratch(variant, subject, None);
        };
        self.services.progress(&format!("Asking Bazel for the graph{}", variant.suffix()));
        let lockfile = LockfileGuard::new(&self.bazel.folder);
        let mut model =
            inquiry::model(&variant.bazel, self.site(subject.tree, None), self.scope())?;
        drop(lockfile);
        let is_intact = |now: Revision| self.serves(&model, subject.tree, &now.tree);
        if model.evidence_lost.is_none() && !self.source.head(None).is_ok_and(is_intact) {
            model.evidence_lost = Some(Error::Edited.into());
        }
        model.is_fresh = true;
        if working.checkout == Checkout::Full && working.evidence_lost.is_none() {
            self.keep(variant, subject, &mut model);
        }
        Ok(model)
    }

    fn ask_in_scratch(
        &self,
        variant: &Variant,
        subject: &mut Subject<'_>,
        of_head: Option<&Model>,
    ) -> Result<Model, Failure> {
        let side = if of_head.is_some() { "base" } else { "head" };
        self.services.progress(&format!(
            "Asking Bazel for the graph of the {side}{}, in a scratch copy",
            variant.suffix()
        ));
        let scratch = match subject.scratch.take() {
            Some(scratch) => scratch,
            None => Scratch::new(
                self.source,
                subject.tree,
                &self.bazel,
                &self.borrowed(subject.tree, of_head)?,
            )?,
        };
        let bazel = Bazel { args: variant.bazel.args.clone(), ..scratch.output.bazel.clone() };
        let model = inquiry::model(&bazel, self.site(subject.tree, Some(&scratch)), self.scope());
        subject.scratch = Some(scratch);
        let mut model = Model { is_of_a_copy: true, ..model? };
        self.keep(variant, subject, &mut model);
        Ok(model)
    }

    /// The ignored files of the checkout that a copy of `tree` needs, such as a `user.bazelrc`.
    fn borrowed(&self, tree: &Tree, of_head: Option<&Model>) -> Result<Vec<RepoPath>, Failure> {
        let root = self.source.root();
        let working = self.source.head(None)?.tree;
        let rc_files =
            rc_files::find(&self.bazel, &self.source.on_disk(&self.workspace), std::iter::empty());
        let inside = |path: &std::path::PathBuf| {
            RepoPath::root().join(path.strip_prefix(root).ok()?.as_os_str().as_encoded_bytes())
        };
        let premises = of_head.iter().flat_map(|model| model.premises.iter());
        let read = premises.filter_map(|premise| match premise {
            Premise::InCheckout(path) => Some(path.clone()),
            _ => None,
        });
        let is_ignored = |path: &RepoPath| {
            let has = |tree: &Tree| {
                tree.contains(path) || path.ancestors().any(|it| tree.get(&it).is_some())
            };
            !has(tree) && !has(&working)
        };
        Ok(rc_files.iter().filter_map(inside).chain(read).filter(is_ignored).collect())
    }

    pub(super) fn site<'s>(&'s self, tree: &'s Tree, scratch: Option<&'s Scratch>) -> Site<'s> {
        let checkout = self.source.root();
        let (root, beside) = scratch.map_or((checkout, None), |it| (&it.root, Some(checkout)));
        Site { root, tree, workspace: &self.workspace, beside, hashes_untracked: false }
    }

    fn keep(&self, variant: &Variant, subject: &Subject<'_>, model: &mut Model) {
        if model.evidence_lost.is_none() {
            self.archive.put(model);
            self.put_tickets(variant, subject, model);
        }
    }

    fn put_tickets(&self, variant: &Variant, subject: &Subject<'_>, model: &Model) {
        let bazel = &variant.bazel;
        let tree = &subject.digest;
        self.archive.put_ticket(&self.key_by_identity(bazel, tree, model), model);
        if !model.is_floating {
            self.archive.put_ticket(&self.key_by_call(bazel, tree, model.is_of_a_copy), model);
        }
    }

    fn key_by_call(&self, bazel: &Bazel, tree: &Digest, is_of_a_copy: bool) -> Digest {
        let mut key = self.key("bazel call", bazel, tree);
        key.number(is_of_a_copy.into());
        // Where the server keeps its files differs from job to job, and changes no answer.
        let matters = |option: &&String| !option.starts_with("--output_") || !option.contains('=');
        key.list(&bazel.startup_options.iter().filter(matters).collect::<Vec<_>>());
        key.list(&bazel.args.flags).bytes(self.folder()).finish()
    }

    fn key_by_identity(&self, bazel: &Bazel, tree: &Digest, model: &Model) -> Digest {
        let mut key = self.key("bazel identity", bazel, tree);
        // A flag that the user gave at the base must not pass for one that the wrapper adds now.
        if model.is_wrapped {
            key.list(&bazel.args.flags);
        }
        key.digest(&model.identity).finish()
    }

    fn key(&self, kind: &str, bazel: &Bazel, tree: &Digest) -> Encoder {
        let scope = self.scope();
        let patterns = &bazel.args.patterns;
        let is_relative = |pattern: &String| !pattern.contains("//");
        let mut key = ticket_key(kind, tree);
        key.bytes(self.workspace.as_bytes()).list(patterns);
        key.list(patterns.iter().any(is_relative).then(|| self.folder()).as_slice());
        key.bytes(scope.universe.flag()).number(scope.has_all_branches.into());
        key
    }

    /// Where in the checkout Bazel is started.
    fn folder(&self) -> &[u8] {
        let folder = &self.bazel.folder;
        folder.strip_prefix(self.source.root()).unwrap_or(folder).as_os_str().as_encoded_bytes()
    }
}

impl Variant {
    fn with_every_target(&self) -> Self {
        let bazel = Bazel { args: self.bazel.args.with_default_patterns(), ..self.bazel.clone() };
        Self { name: self.name.clone(), bazel }
    }

    fn suffix(&self) -> String {
        self.name.as_ref().map(|name| format!(" for {name}")).unwrap_or_default()
    }
}
