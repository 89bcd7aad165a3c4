//! The times of the tests in the slowest suites, which a store caches as one piece of data.

use downwind_core::shard::TestTimes;
use downwind_schema::digest::Digest;
use downwind_schema::plan_file::FinishedCheck;
use jiff::Timestamp;

use super::guarded_store::{GuardedStore, Lookup};

fn key() -> Digest {
    Digest::of("test times", "2")
}

/// With none, no suite is split.
pub(crate) fn read_test_times(store: &GuardedStore) -> TestTimes {
    match store.blob(&key()) {
        Lookup::Found(Some(bytes)) => postcard::from_bytes(&bytes).unwrap_or_default(),
        _ => TestTimes::default(),
    }
}

/// Of two runs that do this at once, the times of one are lost. That only costs some balance.
pub(crate) fn update_test_times(store: &GuardedStore, checks: &[FinishedCheck], now: Timestamp) {
    if !TestTimes::is_outdated_by(checks) {
        return;
    }
    let mut times = read_test_times(store);
    times.update(checks);
    if let Ok(bytes) = postcard::to_stdvec(&times) {
        store.put_blob(&key(), bytes, now);
    }
}
