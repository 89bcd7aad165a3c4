//! Makes the graphs of a head and its base, so that the core can compare them.

use std::sync::Arc;

use downwind_core::graph::{Invalidator, SnapshotBuilder};
use downwind_core::select::changed_invalidators;
use downwind_engine::failure::Failure;
use downwind_engine::repository::Revision;
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use crate::graph::finder::{BaseOptions, ModelFinder, Models};
use crate::graph::invalidators::{self, STARTUP_OPTIONS};
use crate::graph::reach;
use crate::graph::setup::GraphSetup;
use crate::graph::snapshot_assembler::{NamedModel, SnapshotAssembler};
use crate::rules::BAZELRC;

pub(super) struct Comparison<'c> {
    pub(super) setup: &'c GraphSetup<'c>,
    pub(super) head: &'c Revision,
    pub(super) of_head: &'c Models,
    pub(super) base: &'c Revision,
}

impl Comparison<'_> {
    /// The graphs of the head and the base.
    pub(super) fn graphs(
        &self,
        finder: &ModelFinder<'_>,
        is_everything_affected: bool,
    ) -> Result<(SnapshotBuilder, SnapshotBuilder), Failure> {
        let Self { setup, head, of_head, base } = *self;
        let paths: HashSet<&RepoPath> =
            head.tree.changes_since(&base.tree).into_iter().map(|(path, _)| path).collect();
        let mut in_head =
            invalidators::of_files(setup.repository, &head.tree, of_head, Some(&paths))?;
        let in_base = invalidators::of_files(setup.repository, &base.tree, of_head, Some(&paths))?;
        let mut rc_files = in_head.rc_files.keys().chain(in_base.rc_files.keys());
        let changed_rc =
            rc_files.find(|path| in_head.rc_files.get(*path) != in_base.rc_files.get(*path));

        let of_base = if is_everything_affected
            || self.is_broadened(&in_head.invalidators, &in_base.invalidators)
        {
            // The base's own graph could add nothing.
            of_head.clone()
        } else if let Some(rc_file) = changed_rc {
            self.under_own_options(finder).unwrap_or_else(|detail| {
                in_head.invalidators.push(invalidators::global(
                    &BAZELRC,
                    rc_file.clone(),
                    Some(detail),
                    Digest::default(),
                ));
                of_head.clone()
            })
        } else {
            let unmodelled = |failure: Failure| Failure {
                cause: format!("the base cannot be modelled: {}", failure.cause),
                ..failure
            };
            finder.base_models(base, head, of_head, BaseOptions::AsHead).map_err(unmodelled)?
        };

        // Where both sides have one model, only what a changed file can reach need be laid out.
        let reach: Vec<_> = of_head
            .iter()
            .zip(&of_base)
            .map(|(new, old)| Arc::ptr_eq(new, old).then(|| reach::of_changes(new, &paths)))
            .collect();
        let [of_head, of_base] = [of_head, &of_base].map(|models| {
            let named = setup.named(models).into_iter().zip(&reach);
            named
                .map(|(named, reach)| NamedModel { needed: reach.as_deref(), ..named })
                .collect::<Vec<_>>()
        });
        let [head, base] = [head, base].map(|revision| SnapshotAssembler {
            changed: Some(&paths),
            changed_rc,
            ..setup.assembler(revision)
        });
        let (head, mut base) = downwind_os::join(
            || head.graph(&of_head, in_head.invalidators),
            || base.graph(&of_base, in_base.invalidators),
        );
        if changed_rc.is_some() {
            // The graphs show all that the options differ in.
            base.identity = head.identity;
        }
        Ok((head, base))
    }

    fn is_broadened(&self, in_head: &[Invalidator], in_base: &[Invalidator]) -> bool {
        let bare = |revision: &Revision, invalidators: &[Invalidator]| {
            let mut graph = SnapshotBuilder::default();
            graph.invalidators = invalidators.to_vec();
            graph.build(revision.tree.clone())
        };
        !changed_invalidators(&bare(self.base, in_base), &bare(self.head, in_head)).is_empty()
    }

    /// The models of a base whose rc files differ. The error names what no comparison of graphs can show.
    fn under_own_options(&self, finder: &ModelFinder<'_>) -> Result<Models, String> {
        let of_base = finder.base_models(self.base, self.head, self.of_head, BaseOptions::Own);
        let of_base = of_base.map_err(|_| "the base does not load with these arguments")?;
        if let Some(option) = self
            .of_head
            .iter()
            .zip(&of_base)
            .find_map(|(new, old)| new.options.unfollowed_difference(&old.options))
        {
            return Err(option.to_owned());
        }
        // An import that comes or goes can bring startup options from a file that has not changed.
        let startup = |revision: &Revision, models: &Models| {
            let found =
                invalidators::of_files(self.setup.repository, &revision.tree, models, None).ok()?;
            let of_rc =
                found.invalidators.iter().filter(|invalidator| *invalidator.rule == BAZELRC);
            Some(of_rc.map(|invalidator| invalidator.digest).collect::<Vec<_>>())
        };
        match startup(self.head, self.of_head).zip(startup(self.base, &of_base)) {
            Some((new, old)) if new == old => Ok(of_base),
            _ => Err(STARTUP_OPTIONS.to_owned()),
        }
    }
}
