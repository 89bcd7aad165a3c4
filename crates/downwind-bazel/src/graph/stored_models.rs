//! Finds the model of a tree in the store, and keeps one there.

use std::rc::Rc;

use downwind_engine::backend::Services;
use downwind_schema::digest::{Digest, Encoder};

use crate::client::bazel::Bazel;
use crate::graph::setup::GraphSetup;
use crate::model::cache::{ModelCache, pointer_key};
use crate::model::graph::Model;
use crate::model::scope::ModelScope;

/// A look-up may give a model that covers more targets or branches than the run needs.
pub(super) struct StoredModels<'a> {
    setup: Rc<GraphSetup<'a>>,
    cache: ModelCache<'a>,
}

impl<'a> StoredModels<'a> {
    pub(super) fn new(setup: Rc<GraphSetup<'a>>, services: &'a Services) -> Self {
        Self { setup, cache: ModelCache { store: &services.store, clock: &services.clock } }
    }

    /// By the arguments that the user gave, which are known without starting Bazel. It has the
    /// roots of this run's universe.
    pub(super) fn by_call(
        &self,
        bazel: &Bazel,
        tree: &Digest,
        is_of_a_copy: bool,
    ) -> Option<Model> {
        let wanted = self.setup.scope();
        wanted.and_wider().find_map(|scope| {
            let key = self.key_by_call(scope, bazel, tree, is_of_a_copy);
            let model =
                self.cache.find(&key, |preconditions| preconditions.hold(self.setup.machine()))?;
            model.narrowed_to(wanted.universe)
        })
    }

    /// By the options that Bazel has made of those arguments for `other`. It may have more roots.
    pub(super) fn by_options(&self, bazel: &Bazel, tree: &Digest, other: &Model) -> Option<Model> {
        let find =
            |scope| self.cache.find(&self.key_by_options(scope, bazel, tree, other), |_| true);
        self.setup.scope().and_wider().find_map(find)
    }

    /// Does nothing for a model that proves nothing.
    pub(super) fn keep(&self, bazel: &Bazel, tree: &Digest, model: &mut Model) {
        if model.evidence_lost.is_none() {
            self.cache.put(model);
            self.point_to(bazel, tree, model);
        }
    }

    /// Notes that a stored model serves this tree too.
    pub(super) fn point_to(&self, bazel: &Bazel, tree: &Digest, model: &Model) {
        self.cache.put_pointer(&self.key_by_options(model.scope, bazel, tree, model), model);
        // Without Bazel, only preconditions that are known in full can show that a model still holds.
        if !model.has_floating_version && model.reads.is_some() {
            self.cache.put_pointer(
                &self.key_by_call(model.scope, bazel, tree, model.is_of_a_copy),
                model,
            );
        }
    }

    fn key_by_call(
        &self,
        scope: ModelScope,
        bazel: &Bazel,
        tree: &Digest,
        is_of_a_copy: bool,
    ) -> Digest {
        let mut key = self.common_key("bazel call", scope, bazel, tree);
        key.number(is_of_a_copy.into());
        // Where the server keeps its files differs from job to job, and changes no answer.
        let matters = |option: &&String| !option.starts_with("--output_") || !option.contains('=');
        key.list(&bazel.startup_options.iter().filter(matters).collect::<Vec<_>>());
        key.list(&bazel.args.flags).bytes(self.start_folder()).finish()
    }

    fn key_by_options(
        &self,
        scope: ModelScope,
        bazel: &Bazel,
        tree: &Digest,
        model: &Model,
    ) -> Digest {
        let mut key = self.common_key("bazel options", scope, bazel, tree);
        // A flag that the user gave at the base must not pass for one that the wrapper adds now.
        if model.is_wrapped {
            key.list(&bazel.args.flags);
        }
        key.digest(&model.options.digest()).finish()
    }

    fn common_key(&self, kind: &str, scope: ModelScope, bazel: &Bazel, tree: &Digest) -> Encoder {
        let patterns = &bazel.args.patterns;
        let is_relative = |pattern: &String| !pattern.contains("//");
        let mut key = pointer_key(kind, tree);
        key.bytes(self.setup.workspace.as_bytes()).list(patterns);
        key.list(patterns.iter().any(is_relative).then(|| self.start_folder()).as_slice());
        key.bytes(scope.universe.flag()).number(scope.has_all_branches.into());
        key
    }

    /// Where in the checkout Bazel is started.
    fn start_folder(&self) -> &[u8] {
        let folder = &self.setup.bazel.folder;
        folder
            .strip_prefix(self.setup.repository.root())
            .unwrap_or(folder)
            .as_os_str()
            .as_encoded_bytes()
    }
}
