//! `downwind report`.

use std::cell::RefCell;
use std::collections::HashMap;

use downwind_core::ObjectId;
use downwind_engine::{Failure, Source};
use downwind_git::Git;
use downwind_report::{History, Place, Report, Window};
use downwind_store::Address;

use super::store::{absence, address_and_setup};
use crate::cli::{Global, ReportArgs, ReportFormat};
use crate::clock::{clock, parse_moment};
use crate::exit::Exit;
use crate::output::{print, print_json, say};
use crate::progress::Wait;
use crate::render::json;
use crate::setup::starting_folder;

pub(crate) fn report(global: &Global, args: &ReportArgs) -> Result<Exit, Failure> {
    let (here, now) = (starting_folder(global)?, clock()?());
    let [since, until] =
        [&args.since, &args.until].map(|it| it.as_ref().map(|it| parse_moment(it, now)));
    let window = Window { since: since.transpose()?, until: until.transpose()? };
    if window.since.zip(window.until).is_some_and(|(since, until)| since >= until) {
        return Err(Failure::usage("`--since` is not before `--until`", "swap them"));
    }
    let (mut history, (address, setup)) = (History::new(window), address_and_setup(global)?);
    let wait = Wait::new("Reading the store");
    // An empty report would pass `--check`.
    absence(global, &here, &address).map_or(Ok(()), Err)?;
    match &address {
        Address::File(path) if !path.exists() => {
            say("note: no run is on record for this repository")
        }
        _ => address.open()?.each(&mut |record| {
            history.add(record);
            Ok(())
        })?,
    }
    let git = setup.ok().and_then(|(git, _)| git);
    let known = RefCell::new(HashMap::new());
    let compare = |before: Place<'_>, after: Place<'_>| {
        let name = format!("{before:?} {after:?}");
        known
            .borrow_mut()
            .entry(name)
            .or_insert_with(|| differences(git.as_ref()?, before, after))
            .clone()
    };
    let report = Report::of(&history, args.tolerance, &compare);
    drop(wait);
    match args.format {
        ReportFormat::Text => print(&report.page().text())?,
        ReportFormat::Json => print_json(&json::versioned(&report))?,
        ReportFormat::Html => print(&report.page().html())?,
    }
    if args.check && report.is_empty() {
        say("warning: no run is in the window, so the check shows nothing");
    }
    let count = report.unexplained_false_skips();
    if args.check && count > 0 {
        say(format_args!("error: false skips that are no suspected flakes: {count}"));
        return Ok(Exit::FalseSkip);
    }
    Ok(Exit::Done)
}

/// A run with uncommitted changes can be compared only while the working tree still has them.
fn differences(git: &Git, before: Place<'_>, after: Place<'_>) -> Option<Vec<String>> {
    let tree_of = |place: Place<'_>| {
        let commit = ObjectId::from_hex(place.commit)?.to_string();
        let mut trees =
            [Some(&*commit), None].into_iter().take(1 + usize::from(place.tree.is_some()));
        trees.find_map(|name| {
            git.head(name).ok().filter(|it| place.tree.is_none_or(|tree| tree == it.tree.digest()))
        })
    };
    let (before, after) = (tree_of(before)?.tree, tree_of(after)?.tree);
    Some(after.changes_since(&before).into_iter().map(|(path, _)| path.to_string()).collect())
}
