//! What a unit's definition adds to the inputs of its commands.

use std::time::Duration;

use downwind_core::graph::{External, Unit};
use downwind_core::repo::{Links, NamePatterns, PathGlobs};
use downwind_schema::path::RepoPath;

use crate::samples::snapshot;

#[test]
fn commands_depend_on_the_files_and_variables_that_they_name() {
    let unit = Unit {
        folder: RepoPath::new("web"),
        test: Some("./run_all.sh --mode=$APP_MODE \"${HOME2}/x\" $ <../seed".into()),
        build: Some("make -f rules.mk $FLAGS".into()),
        ..Unit::catch_all()
    };
    let snapshot = snapshot(&["seed", "web/other", "web/rules.mk", "web/run_all.sh"], &[], |_| {});
    let links = Links::new(snapshot.tree().clone().into(), b"/checkout", [].into());
    assert_eq!(unit.command_files(&links).files, [0, 2, 3].into());
    let variables = ["APP_MODE", "HOME2", "FLAGS"].map(|name| External::Variable(name.into()));
    assert_eq!(unit.command_variables().collect::<Vec<_>>(), variables);
    assert_eq!((&*unit.name.commands_target(), unit.commands().count()), ("unit:default", 2));
}

#[test]
fn either_switch_keeps_greens_from_a_unit() {
    let exempt = |always_run, smoke| Unit { always_run, smoke, ..Unit::default() }.is_exempt();
    assert!(exempt(true, None) && exempt(false, Some(String::new())) && !exempt(false, None));
}

#[test]
fn each_part_of_a_definition_is_in_its_digest() {
    let changes: [fn(&mut Unit); 12] = [
        |_| {},
        |unit| unit.name = "x".into(),
        |unit| unit.targets = NamePatterns::new(&["x".into()]).unwrap(),
        |unit| unit.paths = PathGlobs::new(&RepoPath::root(), &["x"]).unwrap(),
        |unit| unit.args.push("x".into()),
        |unit| drop(unit.env.insert("x".into(), String::new())),
        |unit| unit.timeout = Some(Duration::from_secs(1)),
        |unit| unit.folder = RepoPath::new("x"),
        |unit| unit.ready = Some("x".into()),
        |unit| unit.test = Some("x".into()),
        |unit| unit.build = Some("x".into()),
        |unit| unit.smoke = Some("x".into()),
    ];
    let digests = changes.map(|change| {
        let mut unit = Unit::default();
        change(&mut unit);
        unit.digest()
    });
    assert_eq!(std::collections::BTreeSet::from(digests).len(), changes.len());
}
