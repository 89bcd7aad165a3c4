//! What changes a key, and what leaves a target without one.

use std::collections::BTreeMap;

use downwind_core::graph::{
    Boundary, DOWNWIND_CONFIG, Dependents, EdgeKind, External, Fact, Invalidator, Rule,
    SnapshotBuilder, UNOWNED_FILE,
};
use downwind_core::key::{Inputs, Key, NoKeyReason, Parts};
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;

use crate::samples::snapshot;

const NAMES: [&str; 3] = ["app", "lib", "other"];
const APP: usize = 0;
const LIB: usize = 1;
const OTHER: usize = 2;

/// The source key and the binary key of `app`, where everything outside git has this `value`.
fn keys(value: u8, more: &dyn Fn(&mut SnapshotBuilder, Digest)) -> (Result<Key, NoKeyReason>, Key) {
    let value = Digest([value; 32]);
    let snapshot = snapshot(&NAMES, &[], |builder| {
        builder.link(APP, LIB, EdgeKind::Dependency);
        more(builder, value);
    });
    let variables = BTreeMap::from([("APP_MODE".to_owned(), value)]);
    let inputs = Inputs::new(&snapshot, &variables, |_| Ok(value));
    let none = &Parts::new();
    (inputs.key("app", APP, none), inputs.binary_key("app", APP, none, none))
}

/// Which of those two keys cover what `more` adds.
fn covered(more: impl Fn(&mut SnapshotBuilder, Digest)) -> [bool; 2] {
    let before = keys(0, &more);
    let after = keys(1, &more);
    [before.0.unwrap().digest != after.0.unwrap().digest, before.1.digest != after.1.digest]
}

fn invalidator(rule: &'static Rule, digest: Digest, boundary: Boundary) -> Invalidator {
    Invalidator { rule, path: RepoPath::new("watched"), detail: None, digest, boundary }
}

#[test]
fn a_key_covers_the_variables_of_all_that_it_reaches() {
    let variable = |node, pattern: &'static str| {
        covered(|builder, _| builder.externals.push((node, External::Variable(pattern.into()))))
    };
    for pattern in ["APP_MODE", "APP_*", "*_MODE", "*"] {
        assert_eq!([variable(Some(LIB), pattern), variable(None, pattern)], [[true; 2]; 2]);
        assert_eq!(variable(Some(OTHER), pattern), [false; 2]);
    }
    assert_eq!(variable(None, "APP"), [false; 2]);
}

#[test]
fn a_variable_is_known_only_to_those_who_read_it() {
    let snapshot = snapshot(&NAMES, &[], |builder| {
        builder.externals.push((Some(LIB), External::Variable("LIB_*".into())));
        builder.externals.push((None, External::Variable("ALL".into())));
        builder.externals.push((None, External::File(RepoPath::new("FILE"))));
    });
    let is_read_by = |node| {
        ["LIB_X", "ALL", "FILE"].map(|name| snapshot.is_variable_of(name, &|reader| reader == node))
    };
    assert_eq!([is_read_by(LIB), is_read_by(OTHER)], [[true, true, false], [false, true, false]]);
    assert_eq!(snapshot.variables().collect::<Vec<_>>(), ["LIB_*", "ALL"]);
}

#[test]
fn a_binary_key_leaves_to_its_reads_only_what_a_trace_would_show() {
    for external in [External::File, External::Ignored] {
        let file = |builder: &mut SnapshotBuilder, node| {
            builder.externals.push((node, external(RepoPath::new(".env"))))
        };
        assert_eq!(covered(|builder, _| file(builder, Some(LIB))), [true, false]);
        assert_eq!(covered(|builder, _| file(builder, None)), [true, true]);
        let declared = |builder: &mut SnapshotBuilder, _| {
            builder.link(LIB, OTHER, EdgeKind::Declared);
            file(builder, Some(OTHER));
        };
        assert_eq!(covered(declared), [true, true]);
    }
    let input = |link: EdgeKind| {
        covered(|builder, digest| {
            builder[OTHER].facts.push(Fact { name: "".into(), path: RepoPath::root(), digest });
            builder.link(APP, OTHER, link.clone());
        })
    };
    assert_eq!(
        [input(EdgeKind::Declared), input(EdgeKind::Dependency)],
        [[true, true], [true, false]]
    );
}

#[test]
fn a_key_covers_the_files_that_select_everything() {
    let global = |rule, boundary| {
        covered(|builder, digest| builder.invalidators.push(invalidator(rule, digest, boundary)))
    };
    assert_eq!(global(&crate::samples::TOOLCHAIN, Boundary::All), [true, true]);
    assert_eq!(global(&UNOWNED_FILE, Boundary::All), [true, false]);
    assert_eq!(global(&DOWNWIND_CONFIG, Boundary::All), [false, false]);
    assert_eq!(global(&crate::samples::TOOLCHAIN, Boundary::Linked("")), [false, false]);
}

#[test]
fn what_cannot_be_covered_leaves_no_key() {
    let is_refused =
        |more: fn(&mut SnapshotBuilder)| keys(0, &|builder, _| more(builder)).0.is_err();
    assert!(is_refused(|builder| builder[LIB].unmodelled = Some("gap".into())));
    assert!(!is_refused(|builder| builder[OTHER].unmodelled = Some("gap".into())));
    assert!(is_refused(|builder| builder
        .externals
        .push((Some(LIB), External::NoMatch(RepoPath::root())))));
    assert!(is_refused(|builder| [APP, LIB]
        .into_iter()
        .for_each(|node| builder[node].files.clear())));
    assert!(!is_refused(|builder| builder[APP].files.clear()));
}

#[test]
fn a_key_holds_after_a_run_that_has_only_added_ignored_files() {
    let key = |value, externals: &[fn(RepoPath) -> External]| {
        let externals = externals.iter().map(|external| (None, external(RepoPath::new("out"))));
        keys(value, &|builder, _| builder.externals.extend(externals.clone())).0.unwrap()
    };
    let bare = key(0, &[]);
    let ignored = key(0, &[External::Ignored]);
    assert!(bare.still_holds(&ignored) && ignored.still_holds(&ignored));
    assert!(!ignored.still_holds(&bare) && !ignored.still_holds(&key(1, &[External::Ignored])));
    assert!(!bare.still_holds(&key(0, &[External::File])));
    assert_eq!(bare.differences(&ignored.abbreviated()), ["ignored out"]);
}

#[test]
fn a_written_file_disturbs_all_that_reach_it() {
    type Adder = fn(&mut SnapshotBuilder, RepoPath);
    let disturbed = |path: &str, more: Adder| {
        let snapshot = snapshot(&NAMES, &[], |builder| {
            builder.link(APP, LIB, EdgeKind::Dependency);
            more(builder, RepoPath::new("watched"));
        });
        Dependents::new(&snapshot).of_files(&[RepoPath::new(path)])
    };
    let adders: [(Adder, bool); 4] = [
        (
            |builder, path| {
                builder[LIB].facts.push(Fact { name: "".into(), path, digest: Digest::default() })
            },
            false,
        ),
        (|builder, path| builder.externals.push((Some(LIB), External::File(path))), false),
        (|builder, path| builder.externals.push((None, External::File(path))), true),
        (
            |builder, _| {
                builder.invalidators.push(invalidator(
                    &crate::samples::TOOLCHAIN,
                    Digest::default(),
                    Boundary::All,
                ))
            },
            true,
        ),
    ];
    for (add, is_global) in adders {
        assert_eq!(disturbed("watched", add), [true, true, is_global]);
        assert_eq!(disturbed("lib", add), [true, true, false]);
    }
}
