//! Runs every test of past commits for `replay --verify`, in a scratch copy with a store of its own.

use std::sync::Arc;

use downwind_core::replay::{FullRun, roll_up};
use downwind_core::repo::Tree;
use downwind_engine::backend::Isolation;
use downwind_engine::context::Context;
use downwind_engine::decide::DecidedCheck;
use downwind_engine::failure::Failure;
use downwind_engine::pipeline;
use downwind_engine::replay::{FullRunner, isolate, untracked_inputs};
use downwind_engine::repository::scratch_failure;
use downwind_engine::request::{Request, Usage};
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

    fn test(&self, salt: String) -> Result<FullRun, Failure> {
        let request = Request {
            folder: self.isolation.root.join(&*self.isolation.start.to_text()),
            tool: self.isolation.tool.clone(),
            usage: Usage::Testing,
            no_cache: true,
            quiet_stdout: true,
            // A new salt rebuilds the workspace's crates, whose scripts and macros may read what nobody knows of.
            salt: Some(salt),
            ..self.context.request.clone()
        };
        let mut setup = Setup::new(&self.global, request)?;
        setup.services.cache_folder.clone_from(&self.context.services.cache_folder);
        let run = setup.with_context(pipeline::test)?;
        Ok(roll_up(run.plan.checks().map(DecidedCheck::finished)))
    }
}

impl FullRunner for ScratchRunner<'_> {
    fn run(&mut self, tree: Arc<Tree>) -> Result<FullRun, Failure> {
        let lacking = self.untracked.iter().filter(|path| !tree.contains(path));
        let borrowed: Vec<RepoPath> = lacking.chain(&self.context.config.file).cloned().collect();
        let salt = tree.digest().to_string();
        self.copy.show(self.context.repository()?, tree, &borrowed)?;
        match self.test(salt) {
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
