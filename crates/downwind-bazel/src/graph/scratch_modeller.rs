//! Asks Bazel about a tree that is not checked out.

use std::path::PathBuf;

use downwind_core::repo::Tree;
use downwind_engine::failure::Failure;
use downwind_engine::repository::Revision;
use downwind_schema::path::RepoPath;

use crate::client::bazel::Bazel;
use crate::error::Error;
use crate::graph::scratch::{ScratchCopy, ScratchServer};
use crate::graph::setup::{GraphSetup, Variant};
use crate::model::graph::Model;
use crate::model::graph_query::query_model;
use crate::model::preconditions::Precondition;
use crate::model::{rc_files, wrapper};
use crate::query::layout::WorkTree;

/// Below this many vertices, a server ends before its optimising compiler has paid for itself.
const SHORT_ANALYSIS: usize = 20_000;

/// The model of the checkout, where a copy is to be its base.
#[derive(Clone, Copy)]
pub(super) struct HeadModel<'m> {
    pub(super) tree: &'m Tree,
    pub(super) model: &'m Model,
}

/// Makes its copy when that is first needed, and keeps it for the other configurations.
pub(super) struct ScratchModeller<'a> {
    setup: &'a GraphSetup<'a>,
    revision: &'a Revision,
    copy: Option<ScratchCopy>,
}

impl<'a> ScratchModeller<'a> {
    pub(super) fn new(setup: &'a GraphSetup<'a>, revision: &'a Revision) -> Self {
        Self { setup, revision, copy: None }
    }

    /// `None` if it is a base that has no targets at all.
    pub(super) fn model(
        &mut self,
        variant: &Variant,
        head: Option<HeadModel<'_>>,
    ) -> Result<Option<Model>, Failure> {
        let copy = match self.copy.take() {
            Some(copy) => copy,
            None => self.make_copy(head.map(|head| head.model))?,
        };
        let model = self.ask(&copy, variant, head);
        self.copy = Some(copy);
        match model {
            Err(Error::NoTargets(_)) if head.is_some() && variant.bazel.args.is_default => Ok(None),
            model => Ok(Some(Model { is_of_a_copy: true, server: None, ..model? })),
        }
    }

    fn ask(
        &self,
        copy: &ScratchCopy,
        variant: &Variant,
        head: Option<HeadModel<'_>>,
    ) -> Result<Model, Error> {
        let work_tree = self.setup.work_tree(&self.revision.tree, Some(copy));
        let ask = |flags: &[String], work_tree| {
            let bazel =
                Bazel { args: variant.bazel.args.with_flags(flags), ..copy.output.bazel.clone() };
            query_model(&bazel, work_tree, self.setup.scope())
        };
        let lender = head
            .filter(|head| self.has_same_repositories(*head))
            .and_then(|head| head.model.server.as_ref());
        if let Some(server) = lender {
            let overrides = server.overrides(self.setup.repository.root());
            let work_tree = WorkTree { lender: Some(&server.output_base), ..work_tree };
            match ask(&overrides, work_tree) {
                model if overrides.is_empty() => return model,
                // The rules of the lent repositories have not run, so what they read is not known.
                Ok(model) if model.evidence_lost.is_none() => {
                    return Ok(Model { reads: None, ..model });
                }
                Err(error @ Error::Process(_)) => return Err(error),
                Ok(_) | Err(_) => {}
            }
        }
        ask(&[], work_tree)
    }

    /// Whether the repository rules would give for this tree what they have given for the head.
    fn has_same_repositories(&self, HeadModel { tree, model }: HeadModel<'_>) -> bool {
        let own = &self.revision.tree;
        let is_same = |path: &RepoPath| tree.get(path) == own.get(path);
        // A wrapper can turn any file into a variable that a rule reads.
        !model.is_wrapped
            && model.server.as_ref().is_some_and(|server| server.has_same_repositories(tree, own))
            && model.explains(tree, own, &self.setup.settings.inert)
            && model.invalidator_files.iter().all(|(_, path)| is_same(path))
    }

    fn make_copy(&self, head: Option<&Model>) -> Result<ScratchCopy, Failure> {
        let GraphSetup { repository, bazel, .. } = self.setup;
        let has_default_output_base = |head: &Model| {
            head.server.as_ref().is_some_and(|server| server.has_default_output_base)
        };
        let server = ScratchServer {
            is_short_lived: head.is_some_and(|head| head.vertices.len() < SHORT_ANALYSIS),
            is_set_up_by_rc: bazel.startup_options.is_empty()
                && head.is_some_and(|head| head.is_wrapped && has_default_output_base(head)),
        };
        ScratchCopy::new(*repository, self.revision, bazel, &self.borrowed(head)?, server)
    }

    /// The ignored files of the checkout that the copy needs, such as a `user.bazelrc`.
    fn borrowed(&self, head: Option<&Model>) -> Result<Vec<RepoPath>, Failure> {
        let GraphSetup { repository, bazel, workspace, .. } = self.setup;
        let working = repository.head(None)?.tree;
        let rc_files = rc_files::find(bazel, &repository.on_disk(workspace), std::iter::empty());
        let rc_files = rc_files.iter().filter_map(|path: &PathBuf| repository.inside(path));
        let preconditions = head.iter().flat_map(|model| model.preconditions.iter());
        let read = preconditions.filter_map(|precondition| match precondition {
            Precondition::InCheckout(path) => Some(path.clone()),
            _ => None,
        });
        let of_wrapper = wrapper::named_files(bazel, self.setup.work_tree(&working, None));
        let is_ignored = |path: &RepoPath| {
            let has = |tree: &Tree| {
                tree.contains(path) || path.ancestors().any(|folder| tree.get(&folder).is_some())
            };
            !has(&self.revision.tree) && !has(&working)
        };
        Ok(rc_files.chain(read).chain(of_wrapper).filter(is_ignored).collect())
    }
}
