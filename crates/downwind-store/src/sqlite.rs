//! The embedded store: one SQLite file, in write-ahead mode.
//!
//! Each row holds its whole record as JSON. The other columns are copies, for the indexes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use downwind_engine::failure::Failure;
use downwind_engine::ports::Store;
use downwind_schema::digest::Digest;
use downwind_schema::learned::LearnedInput;
use downwind_schema::records::{
    CheckRecord, FORMAT, Record, ResultState, RunStart, StoredResult, Timing,
};
use downwind_schema::store_stats::Stats;
use jiff::Timestamp;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, TransactionBehavior, params};

use crate::error::Error;
use crate::result_log::is_rival;

/// "dwnd", in the file's header.
const APPLICATION_ID: u32 = 0x6477_6e64;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

const SCHEMA: &str = "
CREATE TABLE marks (
    key BLOB NOT NULL, suite TEXT NOT NULL, scope TEXT NOT NULL,
    target TEXT NOT NULL, unit TEXT NOT NULL, state TEXT NOT NULL, at INTEGER NOT NULL,
    record TEXT NOT NULL,
    UNIQUE (key, suite, scope)
) STRICT;
CREATE INDEX marks_by_target ON marks (target, unit, at) WHERE state = 'green';
CREATE INDEX red_marks ON marks (target) WHERE state = 'red';
CREATE TABLE history (
    run TEXT NOT NULL, kind TEXT NOT NULL, unit TEXT NOT NULL, target TEXT NOT NULL, suite TEXT NOT NULL,
    at INTEGER NOT NULL,
    record TEXT NOT NULL,
    UNIQUE (run, kind, unit, target, suite)
) STRICT;
CREATE INDEX starts ON history (record ->> '$.origin.scope', at) WHERE kind = 'start';
CREATE TABLE timings (
    unit TEXT NOT NULL, target TEXT NOT NULL, suite TEXT NOT NULL, at INTEGER NOT NULL, ms INTEGER NOT NULL,
    PRIMARY KEY (unit, target, suite)
) STRICT, WITHOUT ROWID;
CREATE TABLE blobs (key BLOB PRIMARY KEY, at INTEGER NOT NULL, bytes BLOB NOT NULL) STRICT;";

pub(crate) struct Sqlite {
    connection: Connection,
    path: PathBuf,
}

impl Sqlite {
    pub(crate) fn open(path: &Path) -> Result<Self, Failure> {
        let connection = connect(path).map_err(|error| error.at(path.display()))?;
        Ok(Self { connection, path: path.to_owned() })
    }

    fn with<T>(
        &mut self,
        work: impl FnOnce(&mut Connection) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        work(&mut self.connection).map_err(|error| error.at(self.path.display()))
    }

    /// Takes the write lock at once, since a reader that upgrades later cannot wait for it.
    fn write<T>(
        &mut self,
        work: impl FnOnce(&Connection) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        self.with(|connection| {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
    }
}

fn connect(path: &Path) -> Result<Connection, Error> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(LONGEST_WAIT)?;
    if is_blank(&connection)? {
        // SQLite does not wait for the lock that this needs.
        let since = Instant::now();
        while let Err(error) = connection.pragma_update(None, "journal_mode", "wal") {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
                || since.elapsed() > LONGEST_WAIT
            {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if is_blank(&transaction)? {
            transaction.execute_batch(SCHEMA)?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", FORMAT)?;
        }
        transaction.commit()?;
    }
    connection.pragma_update(None, "synchronous", "normal")?;
    Ok(connection)
}

/// Whether the database is new. One that this release must not touch is an error.
fn is_blank(connection: &Connection) -> Result<bool, Error> {
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    match connection.query_row(query, [], |row| <(u32, u32, u32)>::try_from(row))? {
        (0, 0, 0) => Ok(true),
        (APPLICATION_ID, FORMAT, _) => Ok(false),
        (APPLICATION_ID, newer, _) if newer > FORMAT => Err(Error::Newer(newer)),
        _ => Err(Error::Foreign),
    }
}

fn results_where(
    connection: &Connection,
    condition: &str,
    values: impl Params,
) -> Result<Vec<StoredResult>, Error> {
    let mut statement =
        connection.prepare_cached(&format!("SELECT record FROM marks WHERE {condition}"))?;
    let texts = statement.query_map(values, |row| row.get::<_, String>(0))?;
    texts.map(|text| Ok(serde_json::from_str(&text?)?)).collect()
}

fn put_result(connection: &Connection, result: &StoredResult, record: &str) -> Result<(), Error> {
    for stored in
        results_where(connection, "key = ? AND suite = ?", params![result.key.0, result.suite])?
    {
        if is_rival(result, &stored) && result.replaces(&stored) {
            let mut delete = connection
                .prepare_cached("DELETE FROM marks WHERE key = ? AND suite = ? AND scope = ?")?;
            delete.execute(params![result.key.0, result.suite, stored.scope])?;
        }
    }
    let state = match result.state {
        ResultState::Green => "green",
        ResultState::Flaky => "flaky",
        ResultState::Red => "red",
    };
    let mut insert =
        connection.prepare_cached("INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
    insert.execute(params![
        result.key.0,
        result.suite,
        result.scope,
        result.target,
        result.unit,
        state,
        result.at.as_millisecond(),
        record
    ])?;
    Ok(())
}

fn put_timing(connection: &Connection, check: &CheckRecord) -> Result<(), Error> {
    let Some(Timing { unit, target, suite, ms }) = check.timing() else { return Ok(()) };
    let mut upsert = connection.prepare_cached(
        "INSERT INTO timings VALUES (?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET at = excluded.at, ms = excluded.ms WHERE excluded.at >= at",
    )?;
    let ms = i64::try_from(ms).unwrap_or(i64::MAX);
    upsert.execute(params![unit, target, suite, check.at.as_millisecond(), ms])?;
    Ok(())
}

fn put(connection: &Connection, record: &Record) -> Result<(), Error> {
    let text = serde_json::to_string(record)?;
    let (run, kind, [unit, target, suite], at) = match record {
        Record::Result(result) => return put_result(connection, result, &text),
        // No pruning reaches that time.
        Record::Input(input) => ("", "input", ["", &*input.package, &text], Timestamp::MAX),
        Record::Start(start) => (&*start.run, "start", [""; 3], start.at),
        Record::Check(check) => {
            put_timing(connection, check)?;
            (&*check.run, "check", [&*check.unit, &check.target, &check.suite], check.at)
        }
        Record::End(end) => (&*end.run, "end", [""; 3], end.at),
    };
    let mut insert =
        connection.prepare_cached("INSERT OR IGNORE INTO history VALUES (?, ?, ?, ?, ?, ?, ?)")?;
    insert.execute(params![run, kind, unit, target, suite, at.as_millisecond(), text])?;
    Ok(())
}

fn targets(connection: &Connection, state: &str) -> Result<Vec<String>, Error> {
    let mut statement = connection
        .prepare(&format!("SELECT DISTINCT target FROM marks WHERE state = '{state}'"))?;
    Ok(statement.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

impl Store for Sqlite {
    fn results(&mut self, keys: &[Digest]) -> Result<Vec<StoredResult>, Failure> {
        self.with(|connection| {
            let view = connection.transaction()?;
            let mut results = Vec::new();
            for key in keys.iter().collect::<BTreeSet<_>>() {
                results.extend(results_where(&view, "key = ?", [key.0])?);
            }
            Ok(results)
        })
    }

    fn red_targets(&mut self) -> Result<Vec<String>, Failure> {
        self.with(|connection| targets(connection, "red"))
    }

    fn last_green(&mut self, target: &str, unit: &str) -> Result<Option<StoredResult>, Failure> {
        let newest = "state = 'green' AND target = ? AND unit = ? ORDER BY at DESC LIMIT 1";
        self.with(|connection| Ok(results_where(connection, newest, [target, unit])?.pop()))
    }

    fn learned_inputs(&mut self) -> Result<Vec<LearnedInput>, Failure> {
        self.with(|connection| {
            let mut select = connection
                .prepare("SELECT record FROM history WHERE run = '' AND kind = 'input'")?;
            let texts = select.query_map([], |row| row.get::<_, String>(0))?;
            texts.map(|text| Ok(serde_json::from_str(&text?)?)).collect()
        })
    }

    fn timings(&mut self) -> Result<Vec<Timing>, Failure> {
        self.with(|connection| {
            let mut select = connection.prepare("SELECT unit, target, suite, ms FROM timings")?;
            let timings = select.query_map([], |row| {
                let (unit, target, suite, ms) = row.try_into()?;
                Ok(Timing { unit, target, suite, ms })
            })?;
            Ok(timings.collect::<Result<_, _>>()?)
        })
    }

    fn starts(&mut self, scope: &str, since: Timestamp) -> Result<Vec<RunStart>, Failure> {
        self.with(|connection| {
            let mut select = connection.prepare_cached(
                "SELECT record FROM history
                 WHERE kind = 'start' AND record ->> '$.origin.scope' = ? AND at >= ?",
            )?;
            let texts = select
                .query_map(params![scope, since.as_millisecond()], |row| row.get::<_, String>(0))?;
            let mut starts = Vec::<RunStart>::new();
            for text in texts {
                starts.push(serde_json::from_str(&text?)?);
            }
            // The column has only milliseconds.
            starts.retain(|start| start.at >= since);
            Ok(starts)
        })
    }

    fn blob(&mut self, key: &Digest) -> Result<Option<Vec<u8>>, Failure> {
        let query = "SELECT bytes FROM blobs WHERE key = ?";
        self.with(|connection| {
            Ok(connection.query_row(query, [key.0], |row| row.get(0)).optional()?)
        })
    }

    fn put_blob(&mut self, key: &Digest, bytes: &[u8], at: Timestamp) -> Result<(), Failure> {
        self.write(|connection| {
            let values = params![key.0, at.as_millisecond(), bytes];
            connection.execute("INSERT OR REPLACE INTO blobs VALUES (?, ?, ?)", values)?;
            Ok(())
        })
    }

    fn append(&mut self, records: &[Record]) -> Result<(), Failure> {
        self.write(|connection| records.iter().try_for_each(|record| put(connection, record)))
    }

    fn each(
        &mut self,
        visit: &mut dyn FnMut(Record) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.with(|connection| {
            let mut statement = connection
                .prepare("SELECT record FROM history UNION ALL SELECT record FROM marks")?;
            for text in statement.query_map([], |row| row.get::<_, String>(0))? {
                if let Err(failure) = visit(serde_json::from_str(&text?)?) {
                    return Ok(Err(failure));
                }
            }
            Ok(Ok(()))
        })?
    }

    fn stats(&mut self) -> Result<Stats, Failure> {
        self.with(|connection| {
            let count = |query: &str| connection.query_row(query, [], |row| row.get::<_, u64>(0));
            let steps = StoredResult::STEPS_TARGET;
            let results = |state| {
                count(&format!(
                    "SELECT count(*) FROM marks WHERE state = '{state}' AND target != '{steps}'"
                ))
            };
            let history =
                |kind| count(&format!("SELECT count(*) FROM history WHERE kind = '{kind}'"));
            Ok(Stats {
                greens: results("green")?,
                reds: results("red")?,
                flaky: results("flaky")?,
                runs: history("start")?,
                checks: history("check")?,
                bytes: count(
                    "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
                )?,
            })
        })
    }

    fn prune(&mut self, greens: Timestamp, rest: Timestamp) -> Result<u64, Failure> {
        // Removing a red before an older green of another scope would bring that green back.
        let [greens, rest] = [greens.max(rest), rest].map(Timestamp::as_millisecond);
        let removed = self.write(|connection| {
            connection.execute("DELETE FROM timings WHERE at < ?", [rest])?;
            connection.execute("DELETE FROM blobs WHERE at < ?", [rest])?;
            let results = connection.execute(
                "DELETE FROM marks WHERE at < iif(state = 'green', ?, ?)",
                [greens, rest],
            )?;
            Ok(results + connection.execute("DELETE FROM history WHERE at < ?", [rest])?)
        })?;
        self.with(|connection| Ok(connection.execute_batch("VACUUM")?))?;
        Ok(removed as u64)
    }

    fn forget(&mut self, is_meant: &dyn Fn(&str) -> bool) -> Result<u64, Failure> {
        self.write(|connection| {
            let meant = targets(connection, "green")?.into_iter().filter(|target| is_meant(target));
            meant
                .map(|target| {
                    Ok(connection.execute(
                        "DELETE FROM marks WHERE state = 'green' AND target = ?",
                        [target],
                    )? as u64)
                })
                .sum()
        })
    }
}
