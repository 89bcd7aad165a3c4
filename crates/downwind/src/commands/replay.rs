//! `downwind replay`.

use downwind_core::backtest::Backtest;
use downwind_engine::{Against, Failure, FailureKind, Request, Source};
use downwind_report::replay::{Commit, Replay};

use crate::cli::{Format, Global, ReplayArgs, SelectionArgs, TrustArgs};
use crate::exit::Exit;
use crate::output::{print, print_json, say};
use crate::progress::Progress;
use crate::project::Project;
use crate::render::json;
use crate::verifier::Verifier;

/// More reasons tell better whether only a widening selects a target.
const REASONS: usize = 8;

pub(crate) fn replay(global: &Global, args: &ReplayArgs) -> Result<Exit, Failure> {
    let selection = SelectionArgs { args: args.args.clone(), ..SelectionArgs::default() };
    let project = Project::open(global, &args.patterns, &selection)?.for_history();
    let git = &project.git;
    let tip = git.head(Some(&args.head))?.commit;
    let commits = tip.map(|tip| git.first_parents(tip, args.commits as usize + 1)).transpose()?;
    let commits = Vec::from_iter(commits.iter().flatten().rev().map(ToString::to_string));
    let (first, count) = match &commits[..] {
        [first, _, ..] => (first, commits.len() - 1),
        _ => {
            let cause =
                format!("`{}` has no parent here, so there is nothing to replay", args.head);
            return Err(Failure::usage(
                cause,
                "it needs two commits; if this clone is shallow, run `git fetch --deepen=100`",
            ));
        }
    };
    if count < args.commits as usize {
        say(format_args!(
            "note: the history here allows for {count} of the {} commits",
            args.commits
        ));
    }
    let mut parent_tree = git.head(Some(first))?.tree;
    let mut verifier = args.verify.then(|| Verifier::new(global, &project, args)).transpose()?;
    let mut parent_results = verifier.as_mut().map(|it| it.run(parent_tree.clone())).transpose()?;
    // The tests' output would break up a bar.
    let (progress, mut replayed) = (Progress::new("Replayed", count, !args.verify), Vec::new());
    for [parent, commit] in commits.array_windows() {
        let (against, head) = (Against::Revision(parent.clone()), Some(commit.clone()));
        let request =
            Request { patterns: args.patterns.clone(), against, head, max_reasons: REASONS };
        let selected = project.select(&request, &TrustArgs::default(), |_, it| {
            let backtest = Backtest::of(
                &it.selection,
                [&it.units, &it.gates],
                &it.snapshot,
                &parent_tree,
                &project.setup.config.folder,
            );
            Ok((backtest, it.selection.unknown_cause.clone(), it.head.tree.clone()))
        });
        let (backtest, error, tree) = match selected {
            Ok((backtest, cause, tree)) => (Some(backtest), cause.map(|it| it.to_string()), tree),
            Err(failure) if downwind_process::interrupted().is_some() => return Err(failure),
            // A pattern may match nothing in an early commit, but must in the last.
            Err(failure) if failure.kind == FailureKind::Usage && replayed.len() + 1 == count => {
                return Err(failure);
            }
            Err(failure) => (None, Some(failure.cause), git.head(Some(commit))?.tree),
        };
        let mut audited = None;
        if let Some((verifier, before)) = verifier.as_mut().zip(parent_results.as_mut()) {
            let results = verifier.run(tree.clone())?;
            let audit = |it: &Backtest| it.audit(before, &results, || verifier.run(tree.clone()));
            audited = backtest.as_ref().map(audit).transpose()?;
            *before = results;
        }
        replayed.push(Commit { commit: commit.clone(), backtest, error, audited });
        parent_tree = tree;
        progress.advance();
    }
    drop(progress);
    let replay = Replay::of(replayed, &|text| toml::Value::from(text).to_string());
    match args.format {
        Format::Text => print(&replay.page().text())?,
        Format::Json => print_json(&json::versioned(&replay))?,
    }
    Ok(match replay.has_misses() {
        true => Exit::FalseSkip,
        false if replay.shows_nothing() => {
            say("error: nothing could be replayed or verified");
            Exit::Unknown
        }
        false => Exit::Done,
    })
}
