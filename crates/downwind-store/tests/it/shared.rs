//! What holds for every store on a server, beyond `conformance`.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use downwind_engine::failure::{Failure, FailureKind};
use downwind_engine::ports::Store;
use downwind_engine::storage::{GuardedStore, Lookup};
use downwind_schema::records::{FORMAT, Record, ResultState, StoredResult};
use downwind_store::Address;
use downwind_testkit::ports::{ManualSignals, OpenedBy, RecordedEvents};
use downwind_testkit::{Access, Relay, SharedStore};

use crate::conformance::{Backend, put};
use crate::samples::{assert_holds, day, everything, history, key, stored_result, traced_green};

/// Makes all tests for a kind of server.
macro_rules! suite {
    ($server:ident) => {
        $crate::conformance::suite!(conformance, $server::start);
        $crate::shared::suite!($server;
            it_works_over_tls_with_a_trusted_authority_only,
            a_newer_format_is_refused_and_left_as_it_is,
            a_reader_reads_everything_and_changes_nothing,
            a_write_that_breaks_off_leaves_no_green_without_its_reds,
            upkeep_that_breaks_off_brings_back_no_revoked_green,
            slow_look_ups_share_one_time_limit
        );
    };
    ($server:ident; $($test:ident),+) => {
        $(#[test]
        fn $test() {
            $crate::shared::$test::<$server>();
        })+
    };
}
pub(crate) use suite;

pub fn open(access: &Access) -> Result<Box<dyn Store>, Failure> {
    let address = Address::new(access.url.as_ref(), Path::new("/"));
    address.open_in(&access.variables.iter().cloned().collect())
}

/// Asserts that the store cannot be opened, and that the reason shows no credentials.
#[track_caller]
pub fn assert_refused(access: &Access, reason: &str) {
    let Err(Failure { cause, fix, .. }) = open(access) else { panic!("it opened") };
    let text = format!("{cause}; {fix}");
    assert!(text.contains(reason) && !text.contains("hunter2"), "{text}");
}

impl<S: SharedStore> Backend for S {
    fn connect(&self) -> Box<dyn Store> {
        open(&self.access()).unwrap()
    }
}

pub fn it_works_over_tls_with_a_trusted_authority_only<S: SharedStore>() {
    let server = S::start_with_tls();
    server.connect().append(&everything()).unwrap();
    assert_holds(&mut *server.connect(), &everything());
    assert_refused(&server.access().with("DOWNWIND_STORE_CA", ""), "UnknownIssuer");
    assert_refused(&server.access().with("DOWNWIND_STORE_CA", "/dev/null"), "PEM");
    assert_refused(&server.access().replacing("127.0.0.1", "localhost"), "not valid for name");
}

pub fn a_newer_format_is_refused_and_left_as_it_is<S: SharedStore>() {
    let server = S::start();
    let earlier = &mut *server.connect();
    earlier.append(&everything()).unwrap();
    server.set_format(FORMAT + 1);
    for _ in 0..2 {
        assert_refused(&server.access(), "upgrade downwind");
    }
    assert_holds(earlier, &everything());
}

pub fn a_reader_reads_everything_and_changes_nothing<S: SharedStore>() {
    let server = S::start();
    let owner = &mut *server.connect();
    owner.append(&everything()).unwrap();
    owner.put_blob(&key(1), b"blob", day(1)).unwrap();

    let reader = &mut *open(&server.reader()).unwrap();
    let green = traced_green();
    assert_eq!(reader.results(&[key(1)]).unwrap(), std::slice::from_ref(&green));
    assert_eq!(reader.last_green("a", "default").unwrap(), Some(green));
    assert_eq!(reader.red_targets().unwrap(), ["c"]);
    assert_eq!(reader.timings().unwrap().len(), 1);
    assert_eq!(reader.starts("fix/é", day(0)).unwrap().len(), 1);
    assert_eq!(reader.blob(&key(1)).unwrap().unwrap(), b"blob");
    assert_eq!(reader.stats().unwrap().greens, 1);
    for failure in [
        reader.append(&history("run-2", 2)).unwrap_err(),
        reader.append(&[Record::Result(stored_result("a", 1, ResultState::Red, 2))]).unwrap_err(),
        reader.put_blob(&key(1), &vec![0; 4_000_000], day(2)).unwrap_err(),
        reader.forget(&|_| true).unwrap_err(),
        reader.prune(day(9), day(9)).unwrap_err(),
    ] {
        assert_eq!(failure.kind, FailureKind::ReadOnly, "{failure}");
        assert!(!failure.cause.contains("hunter2"), "{failure}");
    }
    assert_holds(reader, &everything());
}

/// Gives `attempt` a store that fails after no request, then after one, and so on until it succeeds.
fn at_every_break(server: &impl SharedStore, attempt: impl Fn(&mut dyn Store, u8) -> bool) {
    let succeeds = |&requests: &u8| {
        let relay = Relay::to(server);
        let store = &mut *open(&relay.access()).unwrap();
        relay.fail_after(requests.into());
        attempt(store, requests)
    };
    assert!((0..100).find(succeeds).unwrap() > 1);
}

pub fn a_write_that_breaks_off_leaves_no_green_without_its_reds<S: SharedStore>() {
    let server = S::start();
    let owner = RefCell::new(server.connect());
    at_every_break(&server, |store, round| {
        let green = stored_result("a", round, ResultState::Green, 0);
        let red = stored_result("b", 100 + round, ResultState::Red, 0);
        let written = store.append(&[green.clone(), red.clone()].map(Record::Result));
        let found = owner.borrow_mut().results(&[green.key, red.key]).unwrap();
        assert!(found.contains(&red) || !found.contains(&green), "after {round} requests");
        assert!(written.is_err() || found.len() == 2, "after {round} requests");
        written.is_ok()
    });
}

pub fn upkeep_that_breaks_off_brings_back_no_revoked_green<S: SharedStore>() {
    let server = S::start();
    let owner = RefCell::new(server.connect());
    let red = StoredResult { scope: "fix".into(), ..stored_result("a", 1, ResultState::Red, 1) };
    put(&mut **owner.borrow_mut(), [stored_result("a", 1, ResultState::Green, 9)]);
    put(&mut **owner.borrow_mut(), [red.clone()]);
    at_every_break(&server, |store, round| {
        let pruned = store.prune(day(5), day(5));
        let found = owner.borrow_mut().results(&[key(1)]).unwrap();
        assert!(found.iter().all(|result| *result == red), "after {round} requests");
        found.is_empty() || pruned.is_ok()
    });
    assert_eq!(owner.borrow_mut().results(&[key(1)]).unwrap(), []);
}

pub fn slow_look_ups_share_one_time_limit<S: SharedStore>() {
    let server = S::start();
    let relay = Relay::to(&server);
    let store = std::sync::Mutex::new(Some(open(&relay.access()).unwrap()));
    relay.take_requests();
    relay.delay(Duration::from_millis(300));
    let location = Arc::new(OpenedBy(move || Ok(store.lock().unwrap().take().unwrap())));
    let events = Arc::new(RecordedEvents::default());
    let signals = Arc::new(ManualSignals::default());
    let guarded =
        GuardedStore::new(location, None, Duration::from_secs(1), events.clone(), signals);
    let answers: Vec<_> = (0..20).map(|number| guarded.blob(&key(number))).collect();
    assert!(answers[4..].iter().all(|answer| *answer == Lookup::Unavailable), "{answers:?}");
    let events = events.take();
    assert!(
        matches!(&events[..], [only] if only.contains("it did not answer within 1s")),
        "{events:?}"
    );
    assert!(relay.take_requests() <= 4);
}
