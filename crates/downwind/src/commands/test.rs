//! `downwind test`.

use std::sync::Arc;

use downwind_core::plan_file::FinishedCheck;
use downwind_core::records::Ending;
use downwind_engine::{Against, Assignment, Failure, Options, for_working_tree};
use downwind_git::Git;

use super::{FEW_REASONS, is_refused};
use crate::bazel_project::is_by_cache;
use crate::cli::{Format, Global, TestArgs};
use crate::exit::Exit;
use crate::output::{json_line, print, say};
use crate::project::Project;
use crate::render::{json, summary};
use crate::setup::Setup;
use crate::statuses;

/// A whole run, or one shard of a plan.
#[derive(Clone, Copy)]
pub(super) struct TestRun<'a> {
    pub(super) global: &'a Global,
    pub(super) args: &'a TestArgs,
    pub(super) assignment: Option<&'a Arc<Assignment>>,
}

/// What came of a [`TestRun`].
pub(super) struct Finished {
    pub(super) ending: Ending,
    /// Its JSON, if that is wanted.
    pub(super) document: String,
    /// Its checks, if it is a shard.
    pub(super) checks: Vec<FinishedCheck>,
}

pub(crate) fn test(global: &Global, args: &TestArgs) -> Result<Exit, Failure> {
    if let Some((plan, index)) = args.shard.plan.as_ref().zip(args.shard.shard) {
        return super::shard::test(global, args, plan, index);
    }
    downwind_process::hide_arguments(&args.selection.args);
    let Some(finished) = TestRun { global, args, assignment: None }.run()? else {
        return Ok(Exit::Unknown);
    };
    print(&finished.document)?;
    Ok(finished.ending.into())
}

impl TestRun<'_> {
    /// `None` if `--strict` stops it.
    pub(super) fn run(self) -> Result<Option<Finished>, Failure> {
        let Self { global, args, assignment } = self;
        if is_by_cache(global, &args.selection)? {
            args.trust.refuse_hermetic()?;
            return super::by_cache::test(self);
        }
        let project = Project::open(global, &args.patterns, &args.selection)?;
        let (setup, folder) = (&project.setup, &project.setup.config.folder);
        let options = self.options(setup, Some(&project.git))?;
        let _watcher = setup.watch(Some(&project.git), &options)?;
        let request = setup.request(&args.patterns, &args.selection, FEW_REASONS);
        let mut request = for_working_tree(&project.git, request)?;
        if assignment.is_some() {
            request.against = Against::Withheld("the plan gives it to this shard");
        }
        project.select(&request, &args.trust, |system, selected| {
            if assignment.is_none() {
                say(summary::selection(selected, folder));
            }
            if is_refused(&args.selection, selected) {
                return Ok(None);
            }
            project.with_tester(system, selected, &options, |tester| {
                let tested = tester.test()?;
                say(summary::tested(&tested));
                if assignment.is_none() {
                    statuses::post(tester, tested.plan.checks().map(|it| it.check));
                }
                let document = || json_line(&json::tested(selected, &tested, folder));
                self.finish(tested.ending, document, tested.plan.checks())
            })
        })
    }

    pub(super) fn options(self, setup: &Setup, git: Option<&Git>) -> Result<Options, Failure> {
        let options = Options {
            quiet_stdout: self.args.format == Format::Json,
            ..setup.options(git, &self.args.patterns, &self.args.trust)
        };
        let Some(assignment) = self.assignment else { return Ok(options) };
        assignment.verify_config(setup.config.digest)?;
        Ok(options.for_shard(assignment.clone()))
    }

    pub(super) fn finish(
        self,
        ending: Ending,
        document: impl FnOnce() -> Result<String, Failure>,
        checks: impl Iterator<Item = FinishedCheck>,
    ) -> Result<Option<Finished>, Failure> {
        let is_shard = self.assignment.is_some();
        let is_wanted = is_shard || self.args.format == Format::Json;
        Ok(Some(Finished {
            ending,
            document: is_wanted.then(document).transpose()?.unwrap_or_default(),
            checks: if is_shard { checks.collect() } else { Vec::new() },
        }))
    }
}
