//! Where results are kept.

use downwind_core::decide::TrustedScopes;
use downwind_schema::digest::Digest;
use downwind_schema::learned::LearnedInput;
use downwind_schema::records::{Record, RunStart, StoredResult, Timing};
use downwind_schema::store_stats::Stats;
use jiff::Timestamp;

use crate::failure::Failure;

/// Results at keys, which decide skips, and the history of runs, which decides nothing.
pub trait Store: Send {
    /// Every result at these keys, of any scope.
    fn results(&mut self, keys: &[Digest]) -> Result<Vec<StoredResult>, Failure>;

    /// Those of them that can decide a skip for a run that trusts `scopes`. A store may leave out a
    /// result that a newer one makes needless, but none that revokes a green which it gives.
    fn deciding_results(
        &mut self,
        keys: &[Digest],
        _scopes: &TrustedScopes,
    ) -> Result<Vec<StoredResult>, Failure> {
        self.results(keys)
    }

    /// The targets that have a red at any key. It may also name those that had one.
    fn red_targets(&mut self) -> Result<Vec<String>, Failure>;

    /// The newest green of a target in a unit, at any key. It only explains, so a store may
    /// overlook an old one.
    fn last_green(&mut self, target: &str, unit: &str) -> Result<Option<StoredResult>, Failure>;

    /// Every input that has been learned, in any order and perhaps repeated.
    fn learned_inputs(&mut self) -> Result<Vec<LearnedInput>, Failure>;

    /// The latest time of each suite that has run to a pass or a failure, in any order.
    fn timings(&mut self) -> Result<Vec<Timing>, Failure>;

    /// The runs of a scope that began at or after `since`, in any order. It is cheap enough to poll.
    fn starts(&mut self, scope: &str, since: Timestamp) -> Result<Vec<RunStart>, Failure>;

    /// The cached data at a key.
    fn blob(&mut self, key: &Digest) -> Result<Option<Vec<u8>>, Failure>;

    /// Caches data, in place of any at that key. It is pruned with history, and is no record.
    fn put_blob(&mut self, key: &Digest, bytes: &[u8], at: Timestamp) -> Result<(), Failure>;

    /// Writes records. History is never repeated. A result takes the place of the one in its scope
    /// if [`StoredResult::replaces`] says so, and one that is no green also removes the greens that it
    /// replaces in other scopes.
    ///
    /// A write that fails may leave some records, but no green before all the other results are in.
    /// If permissions refuse it, the failure is [`ReadOnly`](crate::failure::FailureKind::ReadOnly).
    fn append(&mut self, records: &[Record]) -> Result<(), Failure>;

    /// Hands every record to `visit`, until that fails.
    fn each(&mut self, visit: &mut dyn FnMut(Record) -> Result<(), Failure>)
    -> Result<(), Failure>;

    /// Counts what it holds.
    fn stats(&mut self) -> Result<Stats, Failure>;

    /// Removes the greens from before `greens`, and all else but learned inputs from before `rest`.
    /// Gives the number of records.
    fn prune(&mut self, greens: Timestamp, rest: Timestamp) -> Result<u64, Failure>;

    /// Removes the greens of the targets that `is_meant` accepts. Gives the count.
    fn forget(&mut self, is_meant: &dyn Fn(&str) -> bool) -> Result<u64, Failure>;
}

/// Where a store is.
pub trait StoreLocation: Send + Sync {
    /// Opens the store, and creates it if there is none.
    fn open(&self) -> Result<Box<dyn Store>, Failure>;

    /// False if opening it would only create an empty one.
    fn may_hold_records(&self) -> bool;

    /// Whether others may write to it. If not, it is one user's own, and all its greens count.
    fn is_shared(&self) -> bool;
}
