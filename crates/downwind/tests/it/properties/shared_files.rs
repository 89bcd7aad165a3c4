//! Test binaries that write, remove and look for one path. A model runs them all, in Cargo's order.

use downwind_testkit::{Crate, Repo, Workspace};
use fastrand::Rng;

use super::{is_full_run, seeds};
use crate::fixtures::trusting;

const WORKSPACES: u64 = 3;
const CHANGES_PER_WORKSPACE: usize = 6;
/// In Cargo's order.
const BINARIES: [&str; 4] = ["a/tests/first", "a/tests/second", "b/tests/first", "b/tests/second"];
const PATHS: [&str; 2] = ["../../data/shared", "../../target/tmp/shared"];

/// What a test does at the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    Write(&'static str),
    WriteIfAbsent,
    Create,
    Remove,
    ExpectAbsent,
    ExpectGood,
}

/// What each binary does.
type Tests = [Vec<Action>; 4];

impl Action {
    const ALL: [Self; 7] = [
        Self::Write("good"),
        Self::Write("bad"),
        Self::WriteIfAbsent,
        Self::Create,
        Self::Remove,
        Self::ExpectAbsent,
        Self::ExpectGood,
    ];

    fn code(self) -> String {
        match self {
            Self::Write(word) => format!("fs::write(PATH, {word:?}).unwrap();"),
            Self::WriteIfAbsent => {
                r#"if fs::metadata(PATH).is_err() { fs::write(PATH, "bad").unwrap(); }"#.into()
            }
            Self::Create => "fs::File::create_new(PATH).unwrap();".into(),
            Self::Remove => "let _ = fs::remove_file(PATH);".into(),
            Self::ExpectAbsent => "assert!(fs::metadata(PATH).is_err());".into(),
            Self::ExpectGood => {
                r#"assert!(!fs::read(PATH).is_ok_and(|word| word == b"bad"));"#.into()
            }
        }
    }
}

fn full_run_passes(tests: &Tests) -> bool {
    let mut file = None;
    for action in tests.iter().flatten() {
        file = match (*action, file) {
            (Action::Create | Action::ExpectAbsent, Some(_))
            | (Action::ExpectGood, Some("bad")) => return false,
            (Action::Write(word), _) => Some(word),
            (Action::WriteIfAbsent, None) => Some("bad"),
            (Action::Create, None) => Some(""),
            (Action::Remove, _) => None,
            (Action::WriteIfAbsent | Action::ExpectAbsent | Action::ExpectGood, same) => same,
        };
    }
    true
}

/// Other actions for one or two binaries. If a few tries can, a full run then ends as `should_pass` says.
fn changed(tests: &Tests, should_pass: bool, rng: &mut Rng) -> Tests {
    let mut new = tests.clone();
    for _ in 0..100 {
        new = tests.clone();
        for _ in 0..rng.usize(1..=2) {
            let actions =
                (0..rng.usize(..=2)).map(|_| Action::ALL[rng.usize(..Action::ALL.len())]).collect();
            new[rng.usize(..BINARIES.len())] = actions;
        }
        if full_run_passes(&new) == should_pass {
            break;
        }
    }
    new
}

fn write(repo: &Repo, tests: &Tests, path: &str) {
    for (binary, actions) in BINARIES.iter().zip(tests) {
        let body: String = actions.iter().map(|action| action.code()).collect();
        let start = format!("#![allow(unused)] use std::fs; const PATH: &str = {path:?};");
        repo.write(format!("crates/{binary}.rs"), format!("{start} #[test] fn it() {{ {body} }}"));
    }
}

#[test]
fn no_run_passes_where_the_tests_of_a_full_run_get_in_each_others_way() {
    let (mut caught, mut passed) = (0, 0);
    for seed in seeds(WORKSPACES) {
        let mut rng = Rng::with_seed(seed);
        let path = PATHS[seed as usize % PATHS.len()];
        let member =
            |name| Crate::empty(name).manifest("[lib]\ndoctest = false\ntest = false").code("");
        let start = Workspace::new().with(member("a")).with(member("b"));
        let repo = trusting(start.file("data/.gitignore", "shared\n"), "").build();
        let mut tests = Tests::default();
        for change in 0..CHANGES_PER_WORKSPACE {
            let may_break = change > 1 && full_run_passes(&tests);
            tests = changed(&tests, !may_break || rng.u8(..4) == 0, &mut rng);
            write(&repo, &tests, path);
            let has_passed = repo.test_with("--all").run.succeeded();
            assert!(!has_passed || full_run_passes(&tests), "change {change}: {tests:?}");
            caught += usize::from(!full_run_passes(&tests));
            passed += usize::from(has_passed);
            repo.git("clean -fxq data");
        }
    }
    assert!(
        !is_full_run(WORKSPACES) || caught >= 3 && passed >= 9,
        "{caught} caught, {passed} passed"
    );
}
