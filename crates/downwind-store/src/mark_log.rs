//! Marks on a server that has no transactions.
//!
//! Writers only ever add entries, so none can undo another's. Readers replay a key's entries in
//! the order of their times. A failure must also revoke what a fast clock dated after it, so its
//! writer looks first and names those marks in its entry.

use std::collections::{BTreeMap, BTreeSet};

use downwind_schema::digest::Digest;
use downwind_schema::records::{Record, ResultState, StoredResult};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Tells apart the marks of one key and suite.
type Name = (Timestamp, ResultState, String);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) mark: StoredResult,
    /// The marks that it replaced although they are dated later.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    overrules: BTreeSet<Name>,
}

fn name(mark: &StoredResult) -> Name {
    (mark.at, mark.state, mark.scope.clone())
}

fn sorts_after(mark: &StoredResult, other: &StoredResult) -> bool {
    (mark.at, mark.state) > (other.at, other.state)
}

/// Whether `mark` competes with `other` at all. Nothing but a green is replaced across scopes.
pub(crate) fn is_rival(mark: &StoredResult, other: &StoredResult) -> bool {
    other.scope == mark.scope
        || other.state == ResultState::Green && mark.state != ResultState::Green
}

fn marks_in(records: &[Record]) -> impl Iterator<Item = &StoredResult> {
    records
        .iter()
        .filter_map(|record| if let Record::Result(mark) = record { Some(mark) } else { None })
}

/// The keys whose entries [`entries_for`] must see.
pub(crate) fn failed_keys(records: &[Record]) -> Vec<Digest> {
    marks_in(records).filter(|mark| mark.state != ResultState::Green).map(|mark| mark.key).collect()
}

/// The entries that record the marks, in two lists: the failures, to write first, and the greens.
pub(crate) fn entries_for(records: &[Record], stored: Vec<Entry>) -> [Vec<Entry>; 2] {
    let mut known = by_suite(stored);
    let [mut failures, mut greens] = [Vec::new(), Vec::new()];
    for mark in marks_in(records) {
        let earlier = known.entry((mark.key, mark.suite.clone())).or_default();
        let entry = Entry { mark: mark.clone(), overrules: overruled_by(mark, earlier) };
        earlier.push(entry.clone());
        if mark.state == ResultState::Green { &mut greens } else { &mut failures }.push(entry);
    }
    [failures, greens]
}

fn overruled_by(mark: &StoredResult, earlier: &[Entry]) -> BTreeSet<Name> {
    if mark.state == ResultState::Green {
        return BTreeSet::new();
    }
    let takes_its_place =
        replay(earlier).iter().all(|stored| stored.scope != mark.scope || mark.replaces(stored));
    let later = earlier.iter().map(|entry| &entry.mark).filter(|other| sorts_after(other, mark));
    later
        .filter(|other| {
            is_rival(mark, other) && (takes_its_place || other.state == ResultState::Green)
        })
        .map(name)
        .collect()
}

fn by_suite(entries: impl IntoIterator<Item = Entry>) -> BTreeMap<(Digest, String), Vec<Entry>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for entry in entries {
        groups.entry((entry.mark.key, entry.mark.suite.clone())).or_default().push(entry);
    }
    groups
}

/// The marks that stand among the entries of one key and suite, oldest first.
fn replay(entries: &[Entry]) -> Vec<&StoredResult> {
    let overruling: Vec<_> = entries.iter().filter(|entry| !entry.overrules.is_empty()).collect();
    let is_overruled = |mark: &StoredResult, in_its_scope: bool| {
        overruling.iter().any(|by| {
            (by.mark.scope == mark.scope) == in_its_scope
                && by.mark.state != ResultState::Green
                && sorts_after(mark, &by.mark)
                && is_rival(&by.mark, mark)
                && by.overrules.contains(&name(mark))
        })
    };
    let mut marks: Vec<_> = entries.iter().map(|entry| &entry.mark).collect();
    marks.retain(|mark| !is_overruled(mark, true));
    marks.sort_by_key(|mark| (mark.at, mark.state, &mark.scope, &mark.run));
    let mut standing = Vec::<&StoredResult>::new();
    for mark in marks {
        standing.retain(|stored| !is_rival(mark, stored));
        standing.push(mark);
    }
    // Only now, since a green that another scope revoked has still replaced what its own had.
    standing.retain(|mark| !is_overruled(mark, false));
    standing
}

/// The marks that stand. Any key must come with all of its entries.
pub(crate) fn standing(entries: impl IntoIterator<Item = Entry>) -> Vec<StoredResult> {
    by_suite(entries).values().flat_map(|entries| replay(entries)).cloned().collect()
}

pub(crate) fn newest_green<'m>(
    marks: &'m [StoredResult],
    target: &str,
    unit: &str,
) -> Option<&'m StoredResult> {
    let is_meant = |mark: &&StoredResult| {
        mark.state == ResultState::Green && mark.target == target && mark.unit == unit
    };
    marks.iter().filter(is_meant).max_by_key(|mark| mark.at)
}

/// What upkeep leaves of some keys' entries.
///
/// A mark that no longer stands always goes, or removing its successor would bring it back. For
/// the same reason the caller must remove every green before it removes any failure.
pub(crate) struct Sweep {
    kept: BTreeSet<(Digest, String, Name)>,
    /// How many standing marks go.
    pub(crate) removed: u64,
}

impl Sweep {
    pub(crate) fn of(
        entries: impl IntoIterator<Item = Entry>,
        goes: &dyn Fn(&StoredResult) -> bool,
    ) -> Self {
        let (gone, kept): (Vec<_>, Vec<_>) = standing(entries).into_iter().partition(goes);
        let kept = kept.into_iter().map(|mark| (mark.key, mark.suite.clone(), name(&mark)));
        Self { kept: kept.collect(), removed: gone.len() as u64 }
    }

    pub(crate) fn keeps(&self, mark: &StoredResult) -> bool {
        self.kept.contains(&(mark.key, mark.suite.clone(), name(mark)))
    }
}

#[cfg(test)]
mod tests {
    use downwind_engine::ports::Store;

    use super::*;
    use crate::sqlite::Sqlite;

    fn random_mark(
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
        }
    }

    /// SQLite applies each mark in a transaction, in the order of writing.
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
                let records = [Record::Result(random_mark(&mut rng, key, scopes, serial))];
                oracle.append(&records).unwrap();
                log.extend(entries_for(&records, log.clone()).concat());
                rng.shuffle(&mut log);

                let found = standing(log.clone());
                let expected = oracle.results(&[key]).unwrap();
                assert!(found.iter().all(|mark| expected.contains(mark)), "seed {seed}");
                // Only a green that came after another scope's later failure may be missing.
                let may_lack = |mark: &StoredResult| scopes > 1 && mark.state == ResultState::Green;
                assert!(
                    expected.iter().all(|mark| found.contains(mark) || may_lack(mark)),
                    "seed {seed}"
                );
            }
        }
    }
}
