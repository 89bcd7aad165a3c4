//! Records to store, and a place to store them.

use downwind_engine::ports::Store;
use downwind_schema::decisions::{Cause, Outcome, ProofKind};
use downwind_schema::digest::Digest;
use downwind_schema::learned::{LearnedInput, LearnedKind};
use downwind_schema::reads::{Observed, PathState, Reads};
use downwind_schema::records::{
    CacheCounts, CheckRecord, Compiled, Ending, Origin, Record, ResultState, RunEnd, RunStart,
    StoredResult, UnitRecord,
};
use downwind_schema::results::{Status, SuiteResult, TestResult};
use downwind_store::Address;
use jiff::Timestamp;
use tempfile::TempDir;

use crate::conformance::Backend;

/// A folder with room for one SQLite store.
pub struct Scratch(pub TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn file(&self) -> std::path::PathBuf {
        self.0.path().join("store")
    }
}

impl Backend for Scratch {
    fn connect(&self) -> Box<dyn Store> {
        Address::File(self.file()).open().unwrap()
    }
}

pub fn day(number: i64) -> Timestamp {
    Timestamp::from_second(1_900_000_000 + number * 86_400).unwrap()
}

pub fn key(number: u8) -> Digest {
    Digest([number; 32])
}

pub fn stored_result(target: &str, number: u8, state: ResultState, at: i64) -> StoredResult {
    StoredResult {
        key: key(number),
        suite: "lib".into(),
        scope: "main".into(),
        target: target.into(),
        unit: "default".into(),
        state,
        at: day(at),
        run: format!("run-{at}"),
        commit: Some("c0ffee".into()),
        link: Some("https://ci.example/1".into()),
        parts: [("inputs".into(), "0123456789ab".into())].into(),
        observed: None,
        step: None,
        failed_tests: Vec::new(),
    }
}

/// The history of one run, with every field in use.
pub fn history(run: &str, at: i64) -> Vec<Record> {
    let run = run.to_owned();
    let at = day(at);
    let text = |text: &str| Some(text.to_owned());
    let origin = Origin {
        commit: text("c0ffee"),
        tree: key(9),
        branch: text("fix/é"),
        scope: "fix/é".into(),
        lane: text("pr"),
        ci_run: text("77"),
        link: text("https://ci.example/77"),
        ..Origin::default()
    };
    let test = TestResult {
        name: "it's \"quoted\"; --\n".into(),
        status: Status::Failed,
        ms: Some(3),
        output: None,
    };
    let unit = UnitRecord {
        name: "api".into(),
        failed: true,
        timed_out: true,
        blamed: vec!["a".into()],
        reruns: 2,
        ms: 40,
        compiled: vec![Compiled {
            package: "a".into(),
            version: "1.0.0".into(),
            first_party: true,
            ms: 30,
        }],
        sccache: Some(CacheCounts { hits: 5, misses: 1 }),
    };
    vec![
        Record::Start(RunStart {
            run: run.clone(),
            at,
            origin: origin.clone(),
            base: text("ba5e"),
            outcome: Outcome::Broadened,
            invalidators: vec![("toolchain".into(), "rust-toolchain.toml".into())],
            shadow: true,
            no_cache: true,
            key_options: None,
            part: None,
        }),
        Record::Check(CheckRecord {
            is_part: false,
            mismatch: None,
            run: run.clone(),
            at,
            unit: "api".into(),
            target: "a".into(),
            suite: "test/it".into(),
            key: Some(key(1)),
            proof: Some(ProofKind::Green),
            cause: Some(Cause::Shadow),
            earlier_run: text("run-0"),
            changed: text("crates/a/src/lib.rs"),
            changed_in: None,
            result: Some(SuiteResult { ms: 4, tests: vec![test], ..Status::Failed.into() }),
        }),
        Record::End(RunEnd {
            skipped: Default::default(),
            shards: None,
            run,
            at,
            origin,
            ending: Ending::Failed,
            ms: 50,
            first_failure_ms: None,
            units: vec![unit],
        }),
    ]
}

pub fn learned_input() -> LearnedInput {
    LearnedInput { package: "a".into(), input: LearnedKind::TestInput("it's/x.txt".into()) }
}

pub fn traced_green() -> StoredResult {
    let reads =
        Reads([("é/x".into(), PathState::File(key(7))), ("/y".into(), PathState::Absent)].into());
    StoredResult {
        observed: Some(Observed::Reads(reads)),
        ..stored_result("a", 1, ResultState::Green, 0)
    }
}

/// Every kind of record and of result.
pub fn everything() -> Vec<Record> {
    let results = [
        traced_green(),
        stored_result("b", 2, ResultState::Flaky, 0),
        stored_result("c", 3, ResultState::Red, 0),
    ];
    [history("run-1", 1), results.map(Record::Result).into(), vec![Record::Input(learned_input())]]
        .concat()
}

/// Asserts that a store holds exactly these records, in any order.
#[track_caller]
pub fn assert_holds(store: &mut dyn Store, expected: &[Record]) {
    let mut found = Vec::new();
    let mut keep = |record| {
        found.push(record);
        Ok(())
    };
    store.each(&mut keep).unwrap();
    assert!(
        found.len() == expected.len() && expected.iter().all(|record| found.contains(record)),
        "{found:#?}"
    );
}
