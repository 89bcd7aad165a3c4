//! Runs every test of past commits for `replay --verify`, in a scratch copy with a store of its own.

use std::sync::Arc;

use downwind_core::replay::{FullRun, roll_up};
use downwind_core::repo::Tree;
use downwind_engine::backend::Isolation;
use downwind_engine::context::Context;
use downwind_engine::decide::DecidedCheck;
use downwind_engine::failure::Failure;
use downwind_engine::pipeline;
use downwind_engine::replay::{FullRunner, full_run_request, isolate, untracked_inputs};
use downwind_engine::repository::scratch_failure;
use downwind_engine::request::Request;
use downwind_git::ScratchRepo;
use downwind_os::ScratchFolder;
use downwind_schema::path::RepoPath;

use crate::args::Global;
use crate::output::say;
use crate::setup::Setup;

pub(super) struct ScratchRunner<'a> {
    /// The user's own checkout.
    context: &'a Context<'a>,
    global: Global,
    copy: ScratchRepo,
    /// Files that a commit may lack, and that the checkout then lends.
    untracked: Vec<RepoPath>,
    isolation: Isolation,
    _folder: ScratchFolder,
}

impl<'a> ScratchRunner<'a> {
    pub(super) fn new(global: &Global, context: &'a Context<'a>) -> Result<Self, Failure> {
        let folder = ScratchFolder::new().map_err(scratch_failure)?;
        let top = folder.path().canonicalize().map_err(scratch_failure)?;
        let isolation = isolate(context, &top)?;
        // Today's config stands in for that of each commit.
        let config = match &context.config.file {
            Some(file) => isolation.root.join(&*file.to_text()),
            None => context.config.path.clone(),
        };
        let global = Global {
            store: Some(top.join("store").into()),
            config: if context.config.path.exists() { Some(config) } else { None },
            build_system: Some(context.backend.to_owned()),
            ..global.clone()
        };
        Ok(Self {
            context,
            global,
            copy: ScratchRepo::new(&isolation.root, isolation.output.clone())?,
            untracked: untracked_inputs(context),
            isolation,
            _folder: folder,
        })
    }

    fn test(&self, request: Request) -> Result<FullRun, Failure> {
        let mut setup = Setup::new(&self.global, request)?;
        setup.services.cache_folder.clone_from(&self.context.services.cache_folder);
        setup.found.keep_nearest(&setup.request.folder);
        let run = setup.with_workspaces(pipeline::test)?;
        // The selection that this is held against has the workspace's own ids.
        let with_own_id = |check: &DecidedCheck| {
            let mut finished = check.finished();
            finished.check.id = check.id().clone();
            finished
        };
        Ok(roll_up(run.plan.checks().map(with_own_id)))
    }
}

impl FullRunner for ScratchRunner<'_> {
    fn run(&mut self, tree: Arc<Tree>) -> Result<FullRun, Failure> {
        let lacking = self.untracked.iter().filter(|path| !tree.contains(path));
        let borrowed: Vec<RepoPath> = lacking.chain(&self.context.config.file).cloned().collect();
        let mut request = full_run_request(self.context, &self.isolation, &tree);
        let prefix = self.context.config.prefix();
        for name in request.patterns.iter_mut().chain(&mut request.excluded) {
            *name = prefix.qualify(name);
        }
        self.copy.show(self.context.repository()?, tree, &borrowed)?;
        match self.test(request) {
            Err(failure) if downwind_os::interrupted().is_none() => {
                say(format_args!(
                    "warning: the tests of this commit did not run: {}",
                    failure.cause
                ));
                Ok(FullRun::new())
            }
            ran => ran,
        }
    }
}
