//! The tables and their rows. Each row of a record holds it whole as JSON, beside copies for look-ups.
//!
//! The SQL keeps to what both ClickHouse 18 and current releases understand.

use std::time::Duration;

use clickhouse::Row;
use downwind_schema::digest::Digest;
use downwind_schema::records::{CheckRecord, FORMAT, Record, ResultState, Timing};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::database::{Database, number};
use crate::error::{Error, ServerFault};
use crate::result_log::Entry;

pub(super) const GREEN: u8 = 0;
const FLAKY: u8 = 1;
pub(super) const RED: u8 = 2;

pub(super) const START: u8 = 0;
pub(super) const CHECK: u8 = 1;
const END: u8 = 2;
pub(super) const INPUT: u8 = 3;

const CREATE_ATTEMPTS: u32 = 6;

/// Checks the format, and creates the database and the tables if there are none.
pub(super) async fn prepare(database: &Database) -> Result<(), Error> {
    let mut attempt = 1;
    loop {
        match number(database.query("SELECT max(version) FROM $format")).await {
            Ok(0) => {}
            Ok(version) if version <= FORMAT.into() => return Ok(()),
            Ok(newer) => return Err(Error::Newer(newer.try_into().unwrap_or(u32::MAX))),
            Err(error) if error.fault() == Some(ServerFault::Absent) => {}
            Err(error) => return Err(error),
        }
        match create(database).await {
            Err(Error::Server(ServerFault::WriteRefused, _)) => {
                let cause = "it has no tables yet, and this user may not create them";
                return Err(Error::Server(ServerFault::Absent, cause.to_owned()));
            }
            // Even with `IF NOT EXISTS`, a server may turn away one of two who create at once.
            Err(_) if attempt < CREATE_ATTEMPTS => {
                tokio::time::sleep(Duration::from_millis(10 << attempt)).await;
                attempt += 1;
            }
            result => return result,
        }
    }
}

async fn create(database: &Database) -> Result<(), Error> {
    // A user may have the right to create tables in a database that someone else had to create.
    match database.change(&format!("CREATE DATABASE IF NOT EXISTS `{}`", database.name)).await {
        Ok(()) | Err(Error::Server(ServerFault::WriteRefused, _)) => {}
        Err(error) => return Err(error),
    }
    for statement in include_str!("schema.sql").split(';') {
        database.change(statement).await?;
    }
    // Last, so that a version means that every table is there.
    database.change(&format!("INSERT INTO $format VALUES ({FORMAT})")).await
}

pub(super) fn millisecond(at: Timestamp) -> u64 {
    at.as_millisecond().try_into().unwrap_or(0)
}

/// The start of a digest. Whole keys would make a look-up too long for the server's default limit.
pub(super) fn slot(digest: &Digest) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = digest.0;
    u64::from_be_bytes([a, b, c, d, e, f, g, h])
}

fn id(entry: &str) -> u64 {
    slot(&Digest::of("entry", entry))
}

#[derive(Row, Serialize)]
pub(super) struct ResultRow {
    slot: u64,
    id: u64,
    scope: String,
    target: String,
    unit: String,
    state: u8,
    at: u64,
    entry: String,
}

impl ResultRow {
    pub(super) fn new(entry: &Entry) -> Result<Self, Error> {
        let result = &entry.result;
        let text = serde_json::to_string(entry)?;
        Ok(Self {
            slot: slot(&result.key),
            id: id(&text),
            scope: result.scope.clone(),
            target: result.target.clone(),
            unit: result.unit.clone(),
            state: match result.state {
                ResultState::Green => GREEN,
                ResultState::Flaky => FLAKY,
                ResultState::Red => RED,
            },
            at: millisecond(result.at),
            entry: text,
        })
    }
}

/// What is read back of a [`ResultRow`].
#[derive(Row, Deserialize)]
pub(super) struct FetchedResultRow {
    pub(super) slot: u64,
    pub(super) id: u64,
    scope: String,
    entry: String,
}

impl FetchedResultRow {
    /// Permissions and upkeep go by the columns, so an entry that contradicts them is disregarded.
    pub(super) fn entry(&self) -> Result<Option<Entry>, Error> {
        let entry: Entry = serde_json::from_str(&self.entry)?;
        let claimed = (slot(&entry.result.key), id(&self.entry), &entry.result.scope);
        Ok((claimed == (self.slot, self.id, &self.scope)).then_some(entry))
    }
}

#[derive(Row, Serialize)]
pub(super) struct HistoryRow {
    kind: u8,
    scope: String,
    at: u64,
    run: String,
    unit: String,
    target: String,
    suite: String,
    record: String,
}

impl HistoryRow {
    pub(super) fn new(record: &Record) -> Result<Option<Self>, Error> {
        let whole = serde_json::to_string(record)?;
        let (kind, at, texts): (_, _, [&str; 5]) = match record {
            Record::Result(_) => return Ok(None),
            Record::Start(start) => {
                (START, start.at, [&start.origin.scope, &start.run, "", "", ""])
            }
            Record::Check(check) => {
                (CHECK, check.at, ["", &check.run, &check.unit, &check.target, &check.suite])
            }
            Record::End(end) => (END, end.at, [&end.origin.scope, &end.run, "", "", ""]),
            Record::Input(input) => {
                (INPUT, Timestamp::UNIX_EPOCH, ["", "", "", &input.package, &whole])
            }
        };
        let [scope, run, unit, target, suite] = texts.map(str::to_owned);
        Ok(Some(Self { kind, scope, at: millisecond(at), run, unit, target, suite, record: whole }))
    }
}

/// What is read back of a [`HistoryRow`].
#[derive(Row, Deserialize)]
pub(super) struct FetchedHistoryRow {
    scope: String,
    record: String,
}

impl FetchedHistoryRow {
    /// As with results, one that claims another scope is disregarded.
    pub(super) fn record(&self) -> Result<Option<Record>, Error> {
        let record = serde_json::from_str(&self.record)?;
        Ok(crate::history::belongs_in(&record, |scope| scope == self.scope).then_some(record))
    }
}

#[derive(Row, Serialize)]
pub(super) struct TimingRow {
    unit: String,
    target: String,
    suite: String,
    at: u64,
    ms: u64,
}

impl TimingRow {
    pub(super) fn new(check: &CheckRecord) -> Option<Self> {
        let Timing { unit, target, suite, ms } = check.timing()?;
        Some(Self { unit, target, suite, at: millisecond(check.at), ms })
    }
}

#[derive(Row, Serialize)]
pub(super) struct BlobRow {
    pub(super) key: String,
    /// Higher for each put at a key.
    pub(super) turn: u64,
    pub(super) at: u64,
    pub(super) bytes: bytes::Bytes,
}

#[derive(Row, Deserialize)]
pub(super) struct FetchedBlobRow {
    pub(super) bytes: bytes::Bytes,
}
