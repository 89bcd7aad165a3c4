//! Selects for past commits, and can hold each selection against a run of everything.

use std::path::Path;
use std::sync::Arc;

use downwind_core::replay::{Backtest, FullRun, ReplayedCommit};
use downwind_core::repo::Tree;
use downwind_schema::decisions::InputEvidence;
use downwind_schema::path::RepoPath;

use crate::backend::{Backend, Isolation};
use crate::context::Context;
use crate::failure::{Failure, FailureKind};
use crate::repository::Repository;
use crate::request::{Against, Request, Usage};
use crate::select::{RecordedReads, select_by_scan, select_with};
use crate::selected::Selected;

/// More reasons tell better whether only a widening selects a target.
const REASONS: usize = 8;

/// Runs every test of past commits, apart from the user's checkout.
pub trait FullRunner {
    /// There are no results for a tree whose targets cannot be listed.
    fn run(&mut self, tree: Arc<Tree>) -> Result<FullRun, Failure>;
}

/// The last `most` first-parent commits up to `head` and the parent of the first, oldest first.
pub fn commits_to_replay(
    repository: &dyn Repository,
    head: &str,
    most: usize,
) -> Result<Vec<String>, Failure> {
    let commits = match repository.head(Some(head))?.commit {
        Some(tip) => repository.first_parents(tip, most + 1)?,
        None => Vec::new(),
    };
    if commits.len() < 2 {
        return Err(Failure::usage(
            format!("`{head}` has no parent here, so there is nothing to replay"),
            "it needs two commits; if this clone is shallow, run `git fetch --deepen=100`",
        ));
    }
    Ok(commits.iter().rev().map(ToString::to_string).collect())
}

/// Compares each of `commits` with the one before it. `on_commit` hears of each that is done. After a
/// signal, it gives those that were done by then.
pub fn replay(
    backend: &dyn Backend,
    context: &Context<'_>,
    commits: &[String],
    full_runner: Option<&mut dyn FullRunner>,
    on_commit: &dyn Fn(),
) -> Result<Vec<ReplayedCommit>, Failure> {
    let mut replayed = Vec::new();
    let ended = replay_each(backend, context, commits, full_runner, &mut |commit| {
        replayed.push(commit);
        on_commit();
    });
    match ended {
        Err(failure) if replayed.is_empty() || !context.services.signals.is_interrupted() => {
            Err(failure)
        }
        _ => Ok(replayed),
    }
}

fn replay_each(
    backend: &dyn Backend,
    context: &Context<'_>,
    commits: &[String],
    mut full_runner: Option<&mut dyn FullRunner>,
    on_commit: &mut dyn FnMut(ReplayedCommit),
) -> Result<(), Failure> {
    let repository = context.repository()?;
    let Some(first) = commits.first() else { return Ok(()) };
    let mut parent_tree = repository.head(Some(first))?.tree;
    let mut parent_run = match &mut full_runner {
        Some(runner) => runner.run(parent_tree.clone())?,
        None => FullRun::new(),
    };
    let reads = match context.evidence() {
        InputEvidence::Observed => RecordedReads::of_working_tree(context),
        InputEvidence::Scanned => RecordedReads::default(),
    };
    for [parent, commit] in commits.array_windows() {
        let is_last = Some(commit) == commits.last();
        let mut evidence = InputEvidence::Scanned;
        let (backtest, error, tree) = match select_commit(backend, context, parent, commit, &reads)
        {
            Ok(selected) => {
                evidence = selected.input_evidence();
                let Selected { selection, units, compile_checks, snapshot, head, .. } = selected;
                let others = [&units[..], &compile_checks[..]];
                let folder = &context.config.folder;
                let backtest = Backtest::of(
                    &selection,
                    others,
                    &snapshot,
                    &parent_tree,
                    folder,
                    context.times(),
                );
                (Some(backtest), selection.unknown_cause.map(|cause| cause.to_string()), head.tree)
            }
            // A pattern may match nothing in an early commit, but must in the last.
            Err(failure) if failure.kind == FailureKind::Usage && is_last => return Err(failure),
            Err(failure) => (None, Some(failure.cause), repository.head(Some(commit))?.tree),
        };
        let mut audited = None;
        if let Some(runner) = &mut full_runner {
            let own_run = runner.run(tree.clone())?;
            if let Some(backtest) = &backtest {
                audited = Some(backtest.audit(&parent_run, &own_run, || runner.run(tree.clone()))?);
            }
            parent_run = own_run;
        }
        // The signal may have cut this commit's selection or its tests short.
        if context.services.signals.is_interrupted() {
            break;
        }
        on_commit(ReplayedCommit { commit: commit.clone(), evidence, backtest, error, audited });
        parent_tree = tree;
    }
    Ok(())
}

/// The workspace is opened anew for each commit, so that what it caches does not grow with their number.
fn select_commit(
    backend: &dyn Backend,
    context: &Context<'_>,
    parent: &str,
    commit: &str,
    reads: &RecordedReads,
) -> Result<Selected, Failure> {
    let request = Request {
        against: Some(Against::Revision(parent.to_owned())),
        head: Some(commit.to_owned()),
        ..context.request.clone()
    };
    let context =
        Context::open(backend, context.location, &request, context.config, context.services)?;
    let selected = select_with(&context, REASONS, Some(reads));
    context.close();
    selected
}

/// Where and how the workspace's build system can test a copy of the checkout.
pub fn isolate(context: &Context<'_>, scratch: &Path) -> Result<Isolation, Failure> {
    context.graph_source()?.isolate(scratch, &context.request.tool)
}

/// The inputs of the working tree that git does not track. A copy of a commit must borrow them.
pub fn untracked_inputs(context: &Context<'_>) -> Vec<RepoPath> {
    let selected = select_by_scan(context);
    selected.map(|selected| selected.snapshot.unversioned().to_vec()).unwrap_or_default()
}

/// The request that runs every test of a past commit, once its files are in the isolated copy.
pub fn full_run_request(context: &Context<'_>, isolation: &Isolation, tree: &Tree) -> Request {
    Request {
        folder: isolation.root.join(&*isolation.start.to_text()),
        tool: isolation.tool.clone(),
        usage: Usage::Testing,
        // Nothing is skipped, so a watch would show nothing of use.
        evidence: Some(InputEvidence::Scanned),
        no_cache: true,
        quiet_stdout: true,
        // A new salt rebuilds the workspace's own code, whose build steps may read unknown files.
        salt: Some(tree.digest().to_string()),
        ..context.request.clone()
    }
}
