//! What a unit's definition adds to the inputs of its commands.

use std::time::Duration;

use downwind_core::graph::{External, Unit};
use downwind_core::repo::{NamePatterns, PathGlobs};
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
    assert_eq!(unit.command_files(snapshot.tree()), [3, 0, 2]);
    let variables = ["APP_MODE", "HOME2"].map(|name| External::Variable(name.into()));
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
        |it| it.name = "x".into(),
        |it| it.targets = NamePatterns::new(&["x".into()]).unwrap(),
        |it| it.paths = PathGlobs::new(&RepoPath::root(), &["x"]).unwrap(),
        |it| it.args.push("x".into()),
        |it| drop(it.env.insert("x".into(), String::new())),
        |it| it.timeout = Some(Duration::from_secs(1)),
        |it| it.folder = RepoPath::new("x"),
        |it| it.ready = Some("x".into()),
        |it| it.test = Some("x".into()),
        |it| it.build = Some("x".into()),
        |it| it.smoke = Some("x".into()),
    ];
    let digests = changes.map(|change| {
        let mut unit = Unit::default();
        change(&mut unit);
        unit.digest()
    });
    assert_eq!(std::collections::BTreeSet::from(digests).len(), changes.len());
}
