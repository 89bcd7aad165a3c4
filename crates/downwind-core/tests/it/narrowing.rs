//! When recorded reads may stand for the folder that a test roams in.

use downwind_core::graph::{EdgeKind, Snapshot, SnapshotBuilder};
use downwind_core::select::{Baseline, Selection, select};
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;
use downwind_schema::reads::PathState;

use crate::samples::{reads, roams, snapshot};

const NAMES: [&str; 4] = ["data/file", "helper", "other", "test"];
const DATA: usize = 0;
const HELPER: usize = 1;
const OTHER: usize = 2;
const TEST: usize = 3;
const FILE: PathState = PathState::File(Digest([0; 32]));

/// `test` uses `helper` by `link`, and that roams in the data.
fn graph(edited: &[&str], link: &EdgeKind, more: fn(&mut SnapshotBuilder)) -> Snapshot {
    snapshot(&NAMES, edited, |builder| {
        builder.link(TEST, HELPER, link.clone());
        builder.link(HELPER, DATA, roams());
        more(builder);
    })
}

fn compared(base: &Snapshot, head: &Snapshot) -> Selection {
    select(head, Baseline::Snapshot(base), &head.targets().iter().collect::<Vec<_>>(), 1)
}

/// Whether `test` narrows, which its key must agree with.
fn narrows(edited: &[&str], link: EdgeKind, more: fn(&mut SnapshotBuilder)) -> bool {
    let base = graph(&[], &link, more);
    let head = graph(edited, &link, more);
    let narrows = compared(&base, &head).narrowable.includes(TEST);
    let [before, after] = [base, head].map(|snapshot| {
        let inputs =
            downwind_core::key::Inputs::new(&snapshot, &[].into(), |_| Ok(Digest::default()));
        inputs.narrow_key("test", TEST, &[].into())
    });
    assert_eq!(narrows, before.is_some() && before == after, "{edited:?} {link:?}");
    narrows
}

#[test]
fn only_a_change_behind_a_path_that_tests_compute_is_narrowed() {
    assert!(narrows(&["data/file", "other"], EdgeKind::Dependency, |_| {}));
    assert!(!narrows(&["data/file", "helper"], EdgeKind::Dependency, |_| {}));
    assert!(!narrows(&["data/file", "test"], EdgeKind::Dependency, |_| {}));
    assert!(!narrows(&["data/file"], EdgeKind::Dependency, |builder| builder.link(
        TEST,
        DATA,
        EdgeKind::Declared
    )));
    assert!(!narrows(&["data/file"], EdgeKind::Dependency, |builder| builder.link(
        HELPER,
        DATA,
        EdgeKind::Declared
    )));
    assert!(!narrows(&["data/file"], EdgeKind::Dependency, |builder| builder[HELPER].unmodelled =
        Some("gap".into())));
}

#[test]
fn what_roams_nowhere_has_no_narrow_key() {
    let snapshot = graph(&[], &EdgeKind::Dependency, |_| {});
    let inputs = downwind_core::key::Inputs::new(&snapshot, &[].into(), |_| Ok(Digest::default()));
    assert_eq!(inputs.narrow_key("other", OTHER, &[].into()), None);
}

#[test]
fn code_that_the_build_can_call_is_not_narrowed() {
    assert!(!narrows(&["data/file"], EdgeKind::BuildDependency, |_| {}));
    assert!(!narrows(&["data/file"], EdgeKind::Assumed(""), |_| {}));
    assert!(!narrows(&["data/file"], EdgeKind::Dependency, |builder| builder[HELPER]
        .runs_in_build = true));
    assert!(!narrows(&["data/file"], EdgeKind::Dependency, |builder| builder[TEST]
        .runs_in_build = true));
    assert!(!narrows(&["data/file"], EdgeKind::Dependency, |builder| builder.link(
        TEST,
        HELPER,
        EdgeKind::BuildDependency
    )));
    assert!(!narrows(&["data/file"], EdgeKind::Dependency, |builder| {
        builder.link(TEST, OTHER, EdgeKind::BuildDependency);
        builder.link(OTHER, HELPER, EdgeKind::Dependency);
    }));
}

#[test]
fn a_narrowed_target_is_skipped_only_if_no_suite_read_a_change() {
    let base = graph(&[], &EdgeKind::Dependency, |_| {});
    let is_skipped = |head: &Snapshot, node: usize, read: (&str, PathState)| {
        let suites = [&reads(&[]), &reads(&[read])];
        compared(&base, head).narrowable.verdict(&head.targets()[node], &suites).is_some()
    };
    let edited = graph(&["data/file"], &EdgeKind::Dependency, |_| {});
    assert!(is_skipped(&edited, TEST, ("other", FILE)));
    assert!(!is_skipped(&edited, DATA, ("other", FILE)));
    assert!(!is_skipped(&edited, TEST, ("data/file", FILE)));
    let listing = ("data", PathState::Listing(Digest::default()));
    assert!(is_skipped(&edited, TEST, listing));

    let renamed = snapshot(&["data/new", "helper", "other", "test"], &[], |builder| {
        builder[DATA].key = "data/file".into();
        builder.link(TEST, HELPER, EdgeKind::Dependency);
        builder.link(HELPER, DATA, roams());
    });
    assert!(is_skipped(&renamed, TEST, ("data", PathState::Folder)));
    assert!(!is_skipped(&renamed, TEST, listing));
    assert!(!is_skipped(&renamed, TEST, ("data/new", PathState::Absent)));
    assert!(!is_skipped(&renamed, TEST, ("data/new", PathState::Folder)));
}

#[test]
fn reads_are_the_same_only_if_each_is_found_again() {
    let own = reads(&[("/debug/tool", FILE), ("a", PathState::Absent), ("b", FILE)]);
    assert_eq!(own.first_change(&|_, found| Some(*found)), None);
    assert_eq!(own.first_change(&|_, _| Some(FILE)), Some("a"));
    assert_eq!(own.first_change(&|path, found| (path != "b").then_some(*found)), Some("b"));
    assert_eq!(own.in_repository(), reads(&[("a", PathState::Absent), ("b", FILE)]));
    assert!(own.are_touched_by(&RepoPath::new("a/new"), true) && own.file_count() == 2);
}
