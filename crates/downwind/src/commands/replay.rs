//! `downwind replay`.

use downwind_engine::failure::Failure;
use downwind_engine::replay::{FullRunner, commits_to_replay};
use downwind_engine::request::{Against, Request};
use downwind_report::counted;
use downwind_report::replay::Replay;
use downwind_schema::documents::Versioned;

use super::full_runner::ScratchRunner;
use crate::args::{Format, Global, ReplayArgs};
use crate::exit::Exit;
use crate::output::{print, print_json, say};
use crate::progress::Progress;
use crate::setup::Setup;

pub(crate) fn replay(global: &Global, args: &ReplayArgs) -> Result<Exit, Failure> {
    let request = Request {
        is_for_history: true,
        evidence: args.evidence.map(Into::into),
        against: Some(Against::Nothing),
        ..global.request(&args.patterns, &args.args)?
    };
    let setup = Setup::of_nearest(global, request)?;
    let replayed = setup.with_workspaces(|workspaces| {
        let context = &workspaces.first;
        let commits = commits_to_replay(context.repository()?, &args.head, args.commits as usize)?;
        let count = commits.len() - 1;
        if count < args.commits as usize {
            say(format_args!(
                "note: the history here allows for {count} of the {} commits",
                args.commits
            ));
        }
        let mut runner =
            if args.verify { Some(ScratchRunner::new(global, context)?) } else { None };
        let runner = runner.as_mut().map(|runner| runner as &mut dyn FullRunner);
        // The tests' output would break up a bar.
        let progress = Progress::new("Replayed", count, !args.verify);
        downwind_engine::replay::replay(
            setup.found.first.backend,
            context,
            &commits,
            runner,
            &|| progress.advance(),
        )
    })?;

    if downwind_os::interrupted().is_some() {
        say(format_args!(
            "note: the replay was interrupted after {}",
            counted(replayed.len() as u64, "commit")
        ));
    }
    let replay = Replay::of(replayed, &|text| toml::Value::from(text).to_string());
    match args.format {
        Format::Text => print(&replay.page().text())?,
        Format::Json => print_json(&Versioned::new(&replay))?,
    }
    if replay.has_misses() {
        return Ok(Exit::FalseSkip);
    }
    if replay.shows_nothing() {
        say("error: nothing could be replayed or verified");
        return Ok(Exit::Unknown);
    }
    Ok(Exit::Done)
}
