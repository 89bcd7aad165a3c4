//! The store in a ClickHouse database, over HTTP.

mod database;
mod location;
mod results;
mod schema;

use downwind_engine::failure::Failure;
use downwind_engine::ports::Store;
use downwind_schema::digest::Digest;
use downwind_schema::learned::LearnedInput;
use downwind_schema::records::{Record, ResultState, RunStart, StoredResult, Timing};
use downwind_schema::store_stats::Stats;
use jiff::Timestamp;

use crate::environment::Environment;
use crate::error::{Error, ServerFault};
use crate::history::{checks_in, learned_inputs_in};
use crate::network::Caller;
use crate::result_log::current_results;
use database::{Database, Rows, all, number};
use results::Scan;
use schema::{
    BlobRow, CHECK, FetchedBlobRow, FetchedHistoryRow, HistoryRow, INPUT, RED, START, TimingRow,
    millisecond,
};

pub use location::Location;

pub(crate) struct ClickHouse {
    database: Database,
    caller: Caller,
}

impl ClickHouse {
    pub(crate) fn open(location: &Location, environment: &Environment) -> Result<Self, Failure> {
        let login = location.login(environment).map_err(|error| error.at(location))?;
        let caller = Caller::new(location.to_string(), login.iter().flatten().cloned().collect())?;
        let database = caller.call(async {
            let database = Database::new(location, login, environment)?;
            schema::prepare(&database).await.map(|()| database)
        })?;
        Ok(Self { database, caller })
    }

    fn with<T>(&self, work: impl AsyncFnOnce(&Database) -> Result<T, Error>) -> Result<T, Failure> {
        self.caller.call(work(&self.database))
    }
}

impl Store for ClickHouse {
    fn results(&mut self, keys: &[Digest]) -> Result<Vec<StoredResult>, Failure> {
        self.with(async |database| results::entries_at(database, keys).await.map(current_results))
    }

    fn red_targets(&mut self) -> Result<Vec<String>, Failure> {
        let query = format!("SELECT DISTINCT target FROM $marks WHERE state = {RED}");
        self.with(async |database| all(database.query(&query)).await)
    }

    fn last_green(&mut self, target: &str, unit: &str) -> Result<Option<StoredResult>, Failure> {
        self.with(async |database| results::last_green(database, target, unit).await)
    }

    fn learned_inputs(&mut self) -> Result<Vec<LearnedInput>, Failure> {
        let query = format!("SELECT DISTINCT ?fields FROM $history WHERE kind = {INPUT}");
        self.with(async |database| {
            let rows = all::<FetchedHistoryRow>(database.query(&query)).await?;
            let records = rows.iter().filter_map(|row| row.record().transpose());
            Ok(learned_inputs_in(&records.collect::<Result<Vec<_>, _>>()?).cloned().collect())
        })
    }

    fn timings(&mut self) -> Result<Vec<Timing>, Failure> {
        #[derive(clickhouse::Row, serde::Deserialize)]
        struct Latest {
            unit: String,
            target: String,
            suite: String,
            ms: u64,
        }
        let query =
            "SELECT unit, target, suite, argMax(ms, at) FROM $timings GROUP BY unit, target, suite";
        let rows = self.with(async |database| all(database.query(query)).await)?;
        let timing = |Latest { unit, target, suite, ms }| Timing { unit, target, suite, ms };
        Ok(rows.into_iter().map(timing).collect())
    }

    fn starts(&mut self, scope: &str, since: Timestamp) -> Result<Vec<RunStart>, Failure> {
        let query = format!(
            "SELECT DISTINCT ?fields FROM $history WHERE kind = {START} AND scope = ? AND at >= {}",
            millisecond(since)
        );
        self.with(async |database| {
            let mut starts = Vec::new();
            for row in all::<FetchedHistoryRow>(database.query(&query).bind(scope)).await? {
                if let Some(Record::Start(start)) = row.record()?
                    && start.at >= since
                {
                    starts.push(start);
                }
            }
            Ok(starts)
        })
    }

    fn blob(&mut self, key: &Digest) -> Result<Option<Vec<u8>>, Failure> {
        let query = format!(
            "SELECT ?fields FROM $blobs WHERE (key, turn) IN (
                 SELECT key, max(turn) FROM $blobs WHERE key = '{key}' GROUP BY key)
             LIMIT 1"
        );
        let mut rows = self.with(async |database| all(database.query(&query)).await)?;
        Ok(rows.pop().map(|FetchedBlobRow { bytes }| bytes.into()))
    }

    fn put_blob(&mut self, key: &Digest, bytes: &[u8], at: Timestamp) -> Result<(), Failure> {
        let last = format!("SELECT max(turn) FROM $blobs WHERE key = '{key}'");
        self.with(async |database| {
            let turn = number(database.query(&last)).await?.saturating_add(1);
            let key = key.to_string();
            let at = millisecond(at);
            let bytes = bytes.to_vec().into();
            database.insert("$blobs", &[BlobRow { key, turn, at, bytes }]).await
        })
    }

    fn append(&mut self, records: &[Record]) -> Result<(), Failure> {
        self.with(async |database| {
            results::append(database, records).await?;
            let history = records.iter().filter_map(|record| HistoryRow::new(record).transpose());
            database.insert("$history", &history.collect::<Result<Vec<_>, _>>()?).await?;
            let timings: Vec<_> = checks_in(records).filter_map(TimingRow::new).collect();
            database.insert("$timings", &timings).await
        })
    }

    fn each(
        &mut self,
        visit: &mut dyn FnMut(Record) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.with(async |database| {
            let query = database.query("SELECT ?fields FROM $history FINAL");
            let mut history = Rows::<FetchedHistoryRow>::of(query)?;
            while let Some(row) = history.next().await? {
                if let Some(Err(failure)) = row.record()?.map(&mut *visit) {
                    return Ok(Err(failure));
                }
            }
            let mut scan = Scan::new(database)?;
            while let Some(results) = scan.next().await? {
                if let Err(failure) =
                    results.into_iter().map(Record::Result).try_for_each(&mut *visit)
                {
                    return Ok(Err(failure));
                }
            }
            Ok(Ok(()))
        })?
    }

    fn stats(&mut self) -> Result<Stats, Failure> {
        self.with(async |database| {
            let count = |kind| {
                number(
                    database
                        .query(&format!("SELECT count() FROM $history FINAL WHERE kind = {kind}")),
                )
            };
            let size = "SELECT sum(bytes_on_disk) FROM system.parts
                        WHERE active AND database = ? AND table LIKE 'downwind_%'";
            let bytes = match number(database.query(size).bind(&database.name)).await {
                Err(Error::Server(ServerFault::ReadRefused, _)) => 0,
                bytes => bytes?,
            };
            let runs = count(START).await?;
            let checks = count(CHECK).await?;
            let mut stats = Stats { runs, checks, bytes, ..Stats::default() };
            let mut scan = Scan::new(database)?;
            while let Some(results) = scan.next().await? {
                for result in results {
                    stats.count(&result);
                }
            }
            Ok(stats)
        })
    }

    fn prune(&mut self, greens: Timestamp, rest: Timestamp) -> Result<u64, Failure> {
        let [greens, rest] = [greens.max(rest), rest].map(millisecond);
        self.with(async |database| {
            let results = results::sweep(database, [greens, rest], &|_| false).await?;
            let old = format!("at < {rest}");
            let old_history = format!("{old} AND kind != {INPUT}");
            let count = format!("SELECT count() FROM $history FINAL WHERE {old_history}");
            let history = number(database.query(&count)).await?;
            let replaced = "SELECT key, max(turn) FROM $blobs GROUP BY key HAVING count() > 1";
            for (key, turn) in all::<(String, u64)>(database.query(replaced)).await? {
                if key.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                    database.delete("$blobs", &format!("key = '{key}' AND turn < {turn}")).await?;
                }
            }
            database.delete("$history", &old_history).await?;
            for table in ["$timings", "$blobs"] {
                database.delete(table, &old).await?;
            }
            Ok(results + history)
        })
    }

    fn forget(&mut self, is_meant: &dyn Fn(&str) -> bool) -> Result<u64, Failure> {
        let should_remove =
            |result: &StoredResult| result.state == ResultState::Green && is_meant(&result.target);
        self.with(async |database| results::sweep(database, [0, 0], &should_remove).await)
    }
}
