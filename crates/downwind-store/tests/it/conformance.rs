//! What the engine relies on in any store.

use downwind_engine::ports::Store;
use downwind_schema::digest::Digest;
use downwind_schema::records::{Record, ResultState, StoredResult, Timing};
use downwind_schema::results::{Status, SuiteResult};
use downwind_store::{export, import};
use jiff::SignedDuration;

use crate::samples::{
    Scratch, assert_holds, day, everything, history, key, learned_input, stored_result,
};

/// An empty store that any number of clients can reach.
pub trait Backend: Sync {
    fn connect(&self) -> Box<dyn Store>;
}

/// Makes a module of tests for the backend that `$new` gives.
macro_rules! suite {
    ($name:ident, $new:path) => {
        $crate::conformance::suite!($name, $new;
            records_come_back_whole_and_once,
            look_ups_find_results_by_key_target_and_state,
            a_red_revokes_the_greens_of_every_scope_whatever_the_time,
            only_a_later_pass_replaces_a_red_or_a_green,
            timings_are_the_latest_of_the_suites_that_ran,
            starts_are_found_by_scope_and_time,
            blobs_are_replaced_and_pruned_and_are_no_records,
            pruning_keeps_what_is_recent,
            learned_inputs_never_expire,
            forgetting_removes_only_greens,
            upkeep_brings_back_no_revoked_green,
            names_stay_text,
            a_large_look_up_finds_exactly_its_keys,
            an_export_moves_everything_in_and_out,
            thirty_two_concurrent_writers_lose_nothing
        );
    };
    ($name:ident, $new:path; $($test:ident),+) => {
        mod $name {
            use super::*;
            $(#[test]
            fn $test() {
                $crate::conformance::$test(&$new());
            })+
        }
    };
}
pub(crate) use suite;

pub fn put(store: &mut dyn Store, results: impl IntoIterator<Item = StoredResult>) {
    store.append(&results.into_iter().map(Record::Result).collect::<Vec<_>>()).unwrap();
}

pub fn records_come_back_whole_and_once(backend: &dyn Backend) {
    for _ in 0..2 {
        backend.connect().append(&everything()).unwrap();
    }
    let mut store = backend.connect();
    assert_holds(&mut *store, &everything());
    let stats = store.stats().unwrap();
    assert_eq!([stats.greens, stats.flaky, stats.reds, stats.runs, stats.checks], [1; 5]);
}

pub fn learned_inputs_never_expire(backend: &dyn Backend) {
    let store = &mut *backend.connect();
    assert_eq!(store.learned_inputs().unwrap(), []);
    store.append(&everything()).unwrap();
    store.append(&[Record::Input(learned_input())]).unwrap();
    store.prune(day(100), day(100)).unwrap();
    store.forget(&|_| true).unwrap();
    assert_eq!(store.learned_inputs().unwrap(), [learned_input()]);
}

pub fn look_ups_find_results_by_key_target_and_state(backend: &dyn Backend) {
    let store = &mut *backend.connect();
    let newest = stored_result("a", 2, ResultState::Green, 5);
    let red = stored_result("a", 3, ResultState::Red, 9);
    let doctests = StoredResult { suite: "doctests".into(), ..red.clone() };
    put(
        store,
        [
            stored_result("a", 1, ResultState::Green, 1),
            newest.clone(),
            red.clone(),
            doctests.clone(),
            stored_result("b", 4, ResultState::Green, 7),
        ],
    );
    let found = store.results(&[key(3), key(8)]).unwrap();
    assert!(found.len() == 2 && found.contains(&red) && found.contains(&doctests), "{found:?}");
    assert_eq!(store.results(&[]).unwrap(), []);
    assert_eq!(store.red_targets().unwrap(), ["a"]);
    assert_eq!(store.last_green("a", "default").unwrap(), Some(newest));
    assert_eq!(store.last_green("a", "other").unwrap(), None);
}

pub fn a_red_revokes_the_greens_of_every_scope_whatever_the_time(backend: &dyn Backend) {
    let store = &mut *backend.connect();
    let green = stored_result("a", 1, ResultState::Green, 5);
    let red = stored_result("a", 1, ResultState::Red, 1);
    put(store, [StoredResult { scope: "other".into(), ..green.clone() }, green]);
    assert_eq!(store.results(&[key(1)]).unwrap().len(), 2);
    put(store, [red.clone()]);
    assert_eq!(store.results(&[key(1)]).unwrap(), [red]);
}

pub fn only_a_later_pass_replaces_a_red_or_a_green(backend: &dyn Backend) {
    let store = &mut *backend.connect();
    for (written, expected) in [
        ((ResultState::Red, 5), (ResultState::Red, 5)),
        ((ResultState::Red, 3), (ResultState::Red, 5)),
        ((ResultState::Green, 4), (ResultState::Red, 5)),
        ((ResultState::Green, 6), (ResultState::Green, 6)),
        ((ResultState::Green, 2), (ResultState::Green, 6)),
        ((ResultState::Flaky, 3), (ResultState::Flaky, 3)),
    ] {
        put(store, [stored_result("a", 1, written.0, written.1)]);
        assert_eq!(
            store.results(&[key(1)]).unwrap(),
            [stored_result("a", 1, expected.0, expected.1)]
        );
    }
}

pub fn timings_are_the_latest_of_the_suites_that_ran(backend: &dyn Backend) {
    let store = &mut *backend.connect();
    for (target, at, outcome) in [
        ("a", 2, Some((Status::Passed, 20))),
        ("a", 3, Some((Status::Flaky, 30))),
        ("a", 1, Some((Status::Passed, 10))),
        ("a", 4, Some((Status::NotRun, 40))),
        ("a", 5, Some((Status::Failed, 0))),
        ("a", 6, None),
        ("b", 1, Some((Status::Failed, 7))),
        ("c", 1, None),
    ] {
        let Record::Check(mut check) = history(&format!("run-{at}"), at).remove(1) else {
            panic!()
        };
        check.target = target.into();
        check.result = outcome.map(|(status, ms)| SuiteResult { ms, ..status.into() });
        store.append(&[Record::Check(check)]).unwrap();
    }
    let timing = |target: &str, ms| Timing {
        unit: "api".into(),
        target: target.into(),
        suite: "test/it".into(),
        ms,
    };
    let mut found = backend.connect().timings().unwrap();
    found.sort();
    assert_eq!(found, [timing("a", 30), timing("b", 7)]);
    store.prune(day(2), day(2)).unwrap();
    assert_eq!(store.timings().unwrap(), [timing("a", 30)]);
}

pub fn starts_are_found_by_scope_and_time(backend: &dyn Backend) {
    let store = &mut *backend.connect();
    for (run, scope, at) in [("1", "fix", 1), ("2", "fix", 2), ("3", "fix", 3), ("4", "fix/é", 3)]
    {
        let mut records = history(run, at);
        let Record::Start(start) = &mut records[0] else { panic!() };
        start.origin.scope = scope.into();
        store.append(&records).unwrap();
    }
    let mut runs = |scope, since| {
        let starts = store.starts(scope, since).unwrap();
        let mut runs: Vec<_> = starts.into_iter().map(|start| start.run).collect();
        runs.sort();
        runs
    };
    assert_eq!(runs("fix", day(2)), ["2", "3"]);
    assert_eq!(runs("fix", day(2) + SignedDuration::from_nanos(1)), ["3"]);
    assert_eq!(runs("fix/é", jiff::Timestamp::MIN), ["4"]);
    assert_eq!(runs("main", day(0)), [""; 0]);
}

pub fn blobs_are_replaced_and_pruned_and_are_no_records(backend: &dyn Backend) {
    let store = &mut *backend.connect();
    let large: Vec<_> = (0..9_000_000u32).map(|index| (index % 251) as u8).collect();
    assert_eq!(store.blob(&key(1)).unwrap(), None);
    store.put_blob(&key(1), &large, day(7)).unwrap();
    assert!(backend.connect().blob(&key(1)).unwrap() == Some(large));
    store.put_blob(&key(1), b"\0\xff'", day(6)).unwrap();
    store.put_blob(&key(2), b"", day(1)).unwrap();
    assert_eq!(store.blob(&key(2)).unwrap(), Some(Vec::new()));
    assert_holds(store, &[]);
    assert_eq!(store.prune(day(8), day(5)).unwrap(), 0);
    assert_eq!(store.blob(&key(1)).unwrap().unwrap(), b"\0\xff'");
    assert_eq!(store.blob(&key(2)).unwrap(), None);
}

pub fn pruning_keeps_what_is_recent(backend: &dyn Backend) {
    let store = &mut *backend.connect();
    let kept = [
        history("new", 6),
        [stored_result("a", 1, ResultState::Green, 9), stored_result("a", 2, ResultState::Red, 6)]
            .map(Record::Result)
            .into(),
    ]
    .concat();
    store.append(&[history("old", 1), kept.clone()].concat()).unwrap();
    put(
        store,
        [stored_result("a", 3, ResultState::Green, 6), stored_result("a", 4, ResultState::Red, 1)],
    );
    assert_eq!(store.prune(day(8), day(5)).unwrap(), 5);
    assert_holds(store, &kept);
}

pub fn forgetting_removes_only_greens(backend: &dyn Backend) {
    let store = &mut *backend.connect();
    let kept =
        [stored_result("a", 2, ResultState::Red, 0), stored_result("b", 3, ResultState::Green, 0)];
    put(store, kept.iter().cloned().chain([stored_result("a", 1, ResultState::Green, 0)]));
    assert_eq!(store.forget(&|target| target == "a").unwrap(), 1);
    assert_holds(store, &kept.map(Record::Result));
}

pub fn upkeep_brings_back_no_revoked_green(backend: &dyn Backend) {
    let store = &mut *backend.connect();
    let on_a_branch = |result| StoredResult { scope: "fix".into(), ..result };
    // The first green has a fast clock. The second is revoked by a red that is itself replaced.
    put(
        store,
        [
            stored_result("a", 1, ResultState::Green, 9),
            stored_result("b", 2, ResultState::Green, 6),
        ],
    );
    put(
        store,
        [stored_result("a", 1, ResultState::Red, 1), stored_result("b", 2, ResultState::Red, 7)]
            .map(on_a_branch),
    );
    let fixed = on_a_branch(stored_result("fixed", 2, ResultState::Green, 8));
    put(store, [fixed.clone()]);
    assert_eq!(store.prune(day(5), day(5)).unwrap(), 1);
    assert_eq!(store.results(&[key(1), key(2)]).unwrap(), [fixed]);
    assert_eq!(store.forget(&|target| target == "fixed").unwrap(), 1);
    assert_holds(store, &[]);
}

pub fn names_stay_text(backend: &dyn Backend) {
    let store = &mut *backend.connect();
    let long = "//é/long:".repeat(200);
    let names =
        ["", "' OR 1 = 1 --", "\\", "? ?fields $marks `", "../../x", "%2F=2F*", "\0\r\n\t", &long];
    let mut records = Vec::new();
    for (number, name) in (0..).zip(names) {
        let named = |state, number| StoredResult {
            suite: name.into(),
            scope: name.into(),
            unit: name.into(),
            ..stored_result(name, number, state, 1)
        };
        let mut run = history(name, 1);
        let Record::Start(start) = &mut run[0] else { panic!() };
        start.origin.scope = name.into();
        let results = [named(ResultState::Green, number), named(ResultState::Red, 100 + number)];
        records.extend(run.into_iter().chain(results.map(Record::Result)));
    }
    store.append(&records).unwrap();
    assert_holds(store, &records);
    let reds = store.red_targets().unwrap();
    assert_eq!(reds.len(), names.len());
    for (number, name) in (0..).zip(names) {
        assert!(reds.iter().any(|red| red == name), "{name:?}");
        assert_eq!(store.last_green(name, name).unwrap().unwrap().key, key(number));
        assert_eq!(store.results(&[key(number)]).unwrap()[0].scope, name);
        let starts = store.starts(name, day(0)).unwrap();
        assert_eq!(starts.iter().map(|start| &start.run).collect::<Vec<_>>(), [name]);
    }
    assert_eq!(store.forget(&|target| target == names[1]).unwrap(), 1);
}

/// The stored keys start alike, and outnumber a page of a listing. The others outnumber a query.
pub fn a_large_look_up_finds_exactly_its_keys(backend: &dyn Backend) {
    let store = &mut *backend.connect();
    let any = |number: u32| Digest::of("key", number.to_le_bytes());
    let alike = |number| {
        let mut key = any(number);
        key.0[..8].fill(0xff);
        key
    };
    let mut stored: Vec<_> = (0..1050).map(alike).collect();
    stored.sort();
    put(
        store,
        stored
            .iter()
            .map(|&key| StoredResult { key, ..stored_result("a", 0, ResultState::Green, 0) }),
    );
    for (wanted, absent) in [(&stored[990..], 0), (&stored[1..], 15_000)] {
        let keys: Vec<_> =
            wanted.iter().chain(wanted).copied().chain((0..absent).map(any)).collect();
        let mut found: Vec<_> =
            store.results(&keys).unwrap().iter().map(|result| result.key).collect();
        found.sort();
        assert!(found == wanted, "{} of {}", found.len(), wanted.len());
    }
}

pub fn an_export_moves_everything_in_and_out(backend: &dyn Backend) {
    let store = &mut *backend.connect();
    let scratch = Scratch::new();
    let mut text = Vec::new();
    for _ in 0..2 {
        import(store, &mut &include_bytes!("../formats/1.jsonl")[..], "export").unwrap();
    }
    assert_eq!(export(store, None, &mut text, "export").unwrap(), 7);
    import(&mut *scratch.connect(), &mut &text[..], "export").unwrap();
    assert_holds(&mut *scratch.connect(), &everything());
}

/// They also race to create the store, and to write at one key, at which the failure is the latest.
pub fn thirty_two_concurrent_writers_lose_nothing(backend: &dyn Backend) {
    let red = stored_result("shared", 255, ResultState::Red, 1);
    let own = |writer: u8, run: u8| {
        let green = Record::Result(stored_result("a", writer * 3 + run, ResultState::Green, 0));
        [history(&format!("{writer}-{run}"), 0), vec![green]].concat()
    };
    let together = std::sync::Barrier::new(32);
    std::thread::scope(|scope| {
        for writer in 0..32 {
            let together = &together;
            let red = red.clone();
            scope.spawn(move || {
                together.wait();
                let store = &mut *backend.connect();
                put(
                    store,
                    [if writer == 16 {
                        red
                    } else {
                        stored_result("shared", 255, ResultState::Green, 0)
                    }],
                );
                (0..3).for_each(|run| store.append(&own(writer, run)).unwrap());
            });
        }
    });
    let written = (0..32).flat_map(|writer| (0..3).flat_map(move |run| own(writer, run)));
    let store = &mut *backend.connect();
    assert_holds(store, &written.chain([Record::Result(red)]).collect::<Vec<_>>());
    assert_eq!(store.results(&(0..96).map(key).collect::<Vec<_>>()).unwrap().len(), 96);
    assert_eq!(store.starts("fix/é", day(0)).unwrap().len(), 96);
    // The first reader of many times may merge them.
    assert_eq!([(); 2].map(|()| store.timings().unwrap().len()), [1; 2]);
}
