//! The log of results, as one table.

use std::collections::BTreeSet;

use downwind_schema::digest::Digest;
use downwind_schema::records::{Record, ResultState, StoredResult};

use super::database::{Database, Rows, all};
use super::schema::{FetchedResultRow, GREEN, ResultRow, millisecond, slot};
use crate::error::Error;
use crate::result_log::{Entry, Sweep, current_results, entries_for, failed_keys, newest_green};

/// At up to 21 bytes each, these fit the server's default limit of 256 KiB for a query.
const NUMBERS_PER_QUERY: usize = 10_000;

fn listed(numbers: &[u64]) -> String {
    numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(",")
}

fn parsed(rows: &[FetchedResultRow]) -> Result<Vec<Entry>, Error> {
    rows.iter().filter_map(|row| row.entry().transpose()).collect()
}

pub(super) async fn entries_at(database: &Database, keys: &[Digest]) -> Result<Vec<Entry>, Error> {
    let keys: BTreeSet<_> = keys.iter().collect();
    let mut slots: Vec<_> = keys.iter().copied().map(slot).collect();
    slots.dedup();
    let mut entries = Vec::new();
    for slots in slots.chunks(NUMBERS_PER_QUERY) {
        // Failures come first, in case the user's profile cuts long answers short.
        let query = format!(
            "SELECT ?fields FROM $marks WHERE slot IN ({}) ORDER BY state DESC",
            listed(slots)
        );
        entries.extend(parsed(&all(database.query(&query)).await?)?);
    }
    entries.retain(|entry| keys.contains(&entry.result.key));
    Ok(entries)
}

pub(super) async fn last_green(
    database: &Database,
    target: &str,
    unit: &str,
) -> Result<Option<StoredResult>, Error> {
    let query = format!(
        "SELECT ?fields FROM $marks WHERE slot IN (
             SELECT slot FROM $marks WHERE target = ? AND unit = ? AND state = {GREEN}
             ORDER BY at DESC LIMIT 100)"
    );
    let rows = all(database.query(&query).bind(target).bind(unit)).await?;
    Ok(newest_green(&current_results(parsed(&rows)?), target, unit).cloned())
}

pub(super) async fn append(database: &Database, records: &[Record]) -> Result<(), Error> {
    let insert = async |entries: &[Entry]| {
        let rows = entries.iter().map(ResultRow::new).collect::<Result<Vec<_>, _>>()?;
        database.insert("$marks", &rows).await
    };
    match entries_at(database, &failed_keys(records)).await {
        Ok(stored) => insert(&entries_for(records, stored).concat()).await,
        // Even so, a failure revokes every green that is dated before it.
        Err(error) => insert(&entries_for(records, Vec::new())[0]).await.and(Err(error)),
    }
}

/// Reads the whole table, a few keys at a time.
pub(super) struct Scan {
    rows: Rows<FetchedResultRow>,
    ahead: Option<FetchedResultRow>,
}

impl Scan {
    pub(super) fn new(database: &Database) -> Result<Self, Error> {
        let rows = Rows::of(database.query("SELECT ?fields FROM $marks ORDER BY slot"))?;
        Ok(Self { rows, ahead: None })
    }

    async fn next_rows(&mut self) -> Result<Vec<FetchedResultRow>, Error> {
        let mut rows: Vec<_> = self.ahead.take().into_iter().collect();
        while let Some(row) = self.rows.next().await? {
            if rows.last().is_some_and(|last| last.slot != row.slot) {
                self.ahead = Some(row);
                break;
            }
            rows.push(row);
        }
        Ok(rows)
    }

    /// The results that are current at the next keys.
    pub(super) async fn next(&mut self) -> Result<Option<Vec<StoredResult>>, Error> {
        let rows = self.next_rows().await?;
        if rows.is_empty() {
            return Ok(None);
        }
        Ok(Some(current_results(parsed(&rows)?)))
    }
}

/// Removes the greens from before the first millisecond, the failures from before the second, and
/// whatever `is_meant`. Gives the number of results.
pub(super) async fn sweep(
    database: &Database,
    before: [u64; 2],
    is_meant: &dyn Fn(&StoredResult) -> bool,
) -> Result<u64, Error> {
    // Indexes `before` and `ids`: greens are first, since they must be deleted first.
    let side = |result: &StoredResult| usize::from(result.state != ResultState::Green);
    let is_old = |result: &StoredResult| millisecond(result.at) < before[side(result)];
    let mut scan = Scan::new(database)?;
    let mut ids = [Vec::new(), Vec::new()];
    let mut removed = 0;
    loop {
        let mut entries = Vec::new();
        let rows = scan.next_rows().await?;
        if rows.is_empty() {
            break;
        }
        for row in rows {
            entries.extend(row.entry()?.map(|entry| (row.id, entry)));
        }
        let all = entries.iter().map(|(_, entry)| entry.clone());
        let sweep = Sweep::of(all, &|result| is_old(result) || is_meant(result));
        removed += sweep.removed;
        for (id, Entry { result, .. }) in entries {
            if !is_old(&result) && !sweep.keeps(&result) {
                ids[side(&result)].push(id);
            }
        }
    }
    for ((comparison, before), ids) in ["=", "!="].into_iter().zip(before).zip(ids) {
        database.delete("$marks", &format!("state {comparison} {GREEN} AND at < {before}")).await?;
        for ids in ids.chunks(NUMBERS_PER_QUERY) {
            database.delete("$marks", &format!("id IN ({})", listed(ids))).await?;
        }
    }
    Ok(removed)
}
