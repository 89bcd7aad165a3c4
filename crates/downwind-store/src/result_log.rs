//! Results on a server that has no transactions.
//!
//! Writers only ever add entries, so none can undo another's. Readers replay a key's entries in
//! the order of their times. A failure must also revoke what a fast clock dated after it, so its
//! writer looks first and names those results in its entry.

use std::collections::{BTreeMap, BTreeSet};

use downwind_schema::digest::Digest;
use downwind_schema::records::{Record, ResultState, StoredResult};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Tells apart the results of one key and suite.
type ResultId = (Timestamp, ResultState, String);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(rename = "mark")]
    pub(crate) result: StoredResult,
    /// The results that it replaced although they are dated later.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    overrules: BTreeSet<ResultId>,
}

impl Entry {
    /// Its own time, or that of the latest result which it has replaced.
    pub(crate) fn latest_time(&self) -> Timestamp {
        self.overrules.iter().map(|(at, ..)| *at).fold(self.result.at, Timestamp::max)
    }
}

fn name(result: &StoredResult) -> ResultId {
    (result.at, result.state, result.scope.clone())
}

fn sorts_after(result: &StoredResult, other: &StoredResult) -> bool {
    (result.at, result.state) > (other.at, other.state)
}

/// Whether `result` competes with `other` at all. Nothing but a green is replaced across scopes.
pub(crate) fn is_rival(result: &StoredResult, other: &StoredResult) -> bool {
    other.scope == result.scope
        || other.state == ResultState::Green && result.state != ResultState::Green
}

fn results_in(records: &[Record]) -> impl Iterator<Item = &StoredResult> {
    records
        .iter()
        .filter_map(|record| if let Record::Result(result) = record { Some(result) } else { None })
}

/// The keys whose entries [`entries_for`] must see.
pub(crate) fn failed_keys(records: &[Record]) -> Vec<Digest> {
    results_in(records)
        .filter(|result| result.state != ResultState::Green)
        .map(|result| result.key)
        .collect()
}

/// The time of the earliest failure. [`entries_for`] needs no entry from before it.
pub(crate) fn first_failure(records: &[Record]) -> Option<Timestamp> {
    let failures = results_in(records).filter(|result| result.state != ResultState::Green);
    failures.map(|result| result.at).min()
}

/// The entries that record the results, in two lists: the failures, to write first, and the greens.
pub(crate) fn entries_for(records: &[Record], stored: Vec<Entry>) -> [Vec<Entry>; 2] {
    let mut known = by_suite(stored);
    let mut failures = Vec::new();
    let mut greens = Vec::new();
    for result in results_in(records) {
        let earlier = known.entry((result.key, result.suite.clone())).or_default();
        let entry = Entry { result: result.clone(), overrules: overruled_by(result, earlier) };
        earlier.push(entry.clone());
        if result.state == ResultState::Green {
            greens.push(entry);
        } else {
            failures.push(entry);
        }
    }
    [failures, greens]
}

fn overruled_by(result: &StoredResult, earlier: &[Entry]) -> BTreeSet<ResultId> {
    if result.state == ResultState::Green {
        return BTreeSet::new();
    }
    let takes_its_place = replay(earlier)
        .iter()
        .all(|stored| stored.scope != result.scope || result.replaces(stored));
    let later =
        earlier.iter().map(|entry| &entry.result).filter(|other| sorts_after(other, result));
    later
        .filter(|other| {
            is_rival(result, other) && (takes_its_place || other.state == ResultState::Green)
        })
        .map(name)
        .collect()
}

fn by_suite(entries: impl IntoIterator<Item = Entry>) -> BTreeMap<(Digest, String), Vec<Entry>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for entry in entries {
        groups.entry((entry.result.key, entry.result.suite.clone())).or_default().push(entry);
    }
    groups
}

/// The results that are current among the entries of one key and suite, oldest first.
fn replay(entries: &[Entry]) -> Vec<&StoredResult> {
    let overruling: Vec<_> = entries.iter().filter(|entry| !entry.overrules.is_empty()).collect();
    let is_overruled = |result: &StoredResult, in_its_scope: bool| {
        overruling.iter().any(|by| {
            (by.result.scope == result.scope) == in_its_scope
                && by.result.state != ResultState::Green
                && sorts_after(result, &by.result)
                && is_rival(&by.result, result)
                && by.overrules.contains(&name(result))
        })
    };
    let mut results: Vec<_> = entries.iter().map(|entry| &entry.result).collect();
    results.retain(|result| !is_overruled(result, true));
    results.sort_by_key(|result| (result.at, result.state, &result.scope, &result.run));
    let mut current_results = Vec::<&StoredResult>::new();
    for result in results {
        current_results.retain(|stored| !is_rival(result, stored));
        current_results.push(result);
    }
    // Revocations by other scopes come last: a revoked green has still replaced the older results
    // of its own scope.
    current_results.retain(|result| !is_overruled(result, false));
    current_results
}

/// The results that are current. Any key must come with all of its entries.
pub(crate) fn current_results(entries: impl IntoIterator<Item = Entry>) -> Vec<StoredResult> {
    by_suite(entries).values().flat_map(|entries| replay(entries)).cloned().collect()
}

pub(crate) fn newest_green<'m>(
    results: &'m [StoredResult],
    target: &str,
    unit: &str,
) -> Option<&'m StoredResult> {
    let is_meant = |result: &&StoredResult| {
        result.state == ResultState::Green && result.target == target && result.unit == unit
    };
    results.iter().filter(is_meant).max_by_key(|result| result.at)
}

/// What upkeep leaves of some keys' entries.
///
/// A result that is no longer current always goes, or removing its successor would bring it back. For
/// the same reason the caller must remove every green before it removes any failure.
pub(crate) struct Sweep {
    kept: BTreeSet<(Digest, String, ResultId)>,
    /// How many current results go.
    pub(crate) removed: u64,
}

impl Sweep {
    pub(crate) fn of(
        entries: impl IntoIterator<Item = Entry>,
        should_remove: &dyn Fn(&StoredResult) -> bool,
    ) -> Self {
        let (gone, kept): (Vec<_>, Vec<_>) =
            current_results(entries).into_iter().partition(should_remove);
        let kept = kept.into_iter().map(|result| (result.key, result.suite.clone(), name(&result)));
        Self { kept: kept.collect(), removed: gone.len() as u64 }
    }

    pub(crate) fn keeps(&self, result: &StoredResult) -> bool {
        self.kept.contains(&(result.key, result.suite.clone(), name(result)))
    }
}

#[cfg(test)]
mod tests {
    use downwind_engine::ports::Store;

    use super::*;
    use crate::sqlite::Sqlite;

    fn random_result(
        rng: &mut fastrand::Rng,
        key: Digest,
        scopes: usize,
        serial: i64,
    ) -> StoredResult {
        StoredResult {
            key,
            suite: "lib".into(),
            scope: rng.usize(..scopes).to_string(),
            target: "a".into(),
            unit: "default".into(),
            state: [ResultState::Green, ResultState::Green, ResultState::Flaky, ResultState::Red]
                [rng.usize(..4)],
            at: Timestamp::from_second(rng.i64(0..10) * 100 + serial).unwrap(),
            run: serial.to_string(),
            commit: None,
            link: None,
            parts: BTreeMap::new(),
            observed: None,
            step: None,
            failed_tests: Vec::new(),
        }
    }

    /// SQLite applies each result in a transaction, in the order of writing.
    #[test]
    fn with_any_clocks_no_green_stands_that_sqlite_revokes() {
        let folder = tempfile::tempdir().unwrap();
        let mut oracle = Sqlite::open(&folder.path().join("store")).unwrap();
        for seed in 0..300u64 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut log = Vec::new();
            let key = Digest::of("seed", seed.to_le_bytes());
            let scopes = rng.usize(1..4);
            for serial in 0..8 {
                let records = [Record::Result(random_result(&mut rng, key, scopes, serial))];
                oracle.append(&records).unwrap();
                log.extend(entries_for(&records, log.clone()).concat());
                rng.shuffle(&mut log);

                let found = current_results(log.clone());
                let expected = oracle.results(&[key]).unwrap();
                assert!(found.iter().all(|result| expected.contains(result)), "seed {seed}");
                // Only a green that came after another scope's later failure may be missing.
                let may_lack =
                    |result: &StoredResult| scopes > 1 && result.state == ResultState::Green;
                assert!(
                    expected.iter().all(|result| found.contains(result) || may_lack(result)),
                    "seed {seed}"
                );
            }
        }
    }
}
