//! `downwind report`.

use std::cell::RefCell;
use std::collections::HashMap;

use downwind_core::repo::ObjectId;
use downwind_engine::failure::Failure;
use downwind_engine::repository::Repository;
use downwind_report::{History, Place, Report, Window};
use downwind_schema::documents::Versioned;
use downwind_store::Address;

use super::store::{absence, address_and_setup};
use crate::args::{Global, ReportArgs, ReportFormat};
use crate::clock::{clock, parse_moment};
use crate::exit::Exit;
use crate::output::{print, print_json, say};
use crate::progress::Wait;

pub(crate) fn report(global: &Global, args: &ReportArgs) -> Result<Exit, Failure> {
    let now = clock()?();
    let moment = |text: Option<&str>| text.map(|text| parse_moment(text, now)).transpose();
    let window =
        Window { since: moment(args.since.as_deref())?, until: moment(args.until.as_deref())? };
    if window.since.zip(window.until).is_some_and(|(since, until)| since >= until) {
        return Err(Failure::usage("`--since` is not before `--until`", "swap them"));
    }
    let mut history = History::new(window);
    let (address, setup) = address_and_setup(global)?;
    let wait = Wait::new("Reading the store");
    // An empty report would pass `--check`.
    absence(global, &address).map_or(Ok(()), Err)?;
    match &address {
        Address::File(path) if !path.exists() => {
            say("note: no run is on record for this repository")
        }
        _ => address.open()?.each(&mut |record| {
            history.add(record);
            Ok(())
        })?,
    }
    let repository = setup.as_ref().and_then(|setup| setup.services.repository().ok());
    let known = RefCell::new(HashMap::new());
    let compare = |before: Place<'_>, after: Place<'_>| {
        let name = format!("{before:?} {after:?}");
        known
            .borrow_mut()
            .entry(name)
            .or_insert_with(|| differences(repository?, before, after))
            .clone()
    };
    let report = Report::of(&history, args.tolerance, &compare);
    drop(wait);
    match args.format {
        ReportFormat::Text => print(&report.page().text())?,
        ReportFormat::Json => print_json(&Versioned::new(&report))?,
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
fn differences(
    repository: &dyn Repository,
    before: Place<'_>,
    after: Place<'_>,
) -> Option<Vec<String>> {
    let tree_of = |place: Place<'_>| {
        let commit = ObjectId::from_hex(place.commit)?.to_string();
        let mut trees =
            [Some(&*commit), None].into_iter().take(1 + usize::from(place.tree.is_some()));
        trees.find_map(|name| {
            repository
                .head(name)
                .ok()
                .filter(|record| place.tree.is_none_or(|tree| tree == record.tree.digest()))
        })
    };
    let before = tree_of(before)?.tree;
    let after = tree_of(after)?.tree;
    Some(after.changes_since(&before).into_iter().map(|(path, _)| path.to_string()).collect())
}
