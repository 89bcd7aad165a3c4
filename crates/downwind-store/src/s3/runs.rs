//! The history of runs.
//!
//! `runs/SCOPE/starts/ID.RUN` holds a run's start, and `runs/SCOPE/results/ID.RUN` others of its
//! records. All in one object have the time with which its id starts.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use downwind_engine::failure::Failure;
use downwind_schema::records::{Record, RunStart};
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::PutMode;

use super::bucket::{Bucket, Listed, for_all};
use super::names::{escaped, is_id, new_id, time};
use crate::error::Error;
use crate::history::belongs_in;

/// Fewer than other requests, since each of these holds a whole run in memory.
const RUNS_AT_ONCE: usize = 16;

/// An object, by the escaped parts of its name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Part {
    run: String,
    is_results: bool,
    id: String,
    scope: String,
}

impl Part {
    fn at(object: Listed) -> Option<Self> {
        let ["runs", scope, kind @ ("starts" | "results"), file] =
            object.name.split('/').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (id, run) = file.split_once('.').filter(|(id, _)| is_id(id))?;
        let [run, id, scope] = [run, id, scope].map(str::to_owned);
        Some(Self { run, is_results: kind == "results", id, scope })
    }

    fn name(&self) -> String {
        let kind = if self.is_results { "results" } else { "starts" };
        format!("runs/{}/{kind}/{}.{}", self.scope, self.id, self.run)
    }

    async fn read(&self, bucket: &Bucket) -> Result<Vec<Record>, Error> {
        let found = bucket.get_json::<Vec<Record>>(&self.name()).await?;
        let mut records = found.map(|(records, _)| records).unwrap_or_default();
        records.retain(|record| belongs_in(record, |scope| escaped(scope) == self.scope));
        Ok(records)
    }
}

/// What one connection remembers of runs.
#[derive(Default)]
pub(super) struct Runs {
    /// A check does not name its scope, so it gets that of its run's start or end.
    scopes: HashMap<String, String>,
    /// By the object's name, so that a poll is one request.
    starts: HashMap<String, Vec<Record>>,
}

impl Runs {
    pub(super) fn notice(&mut self, records: &[Record]) {
        for record in records {
            let (run, origin) = match record {
                Record::Start(start) => (&start.run, &start.origin),
                Record::End(end) => (&end.run, &end.origin),
                Record::Result(_) | Record::Check(_) | Record::Input(_) => continue,
            };
            self.scopes.insert(run.clone(), origin.scope.clone());
        }
    }

    pub(super) async fn append(&self, bucket: &Bucket, records: &[Record]) -> Result<(), Error> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for record in records {
            let place = match record {
                Record::Result(_) | Record::Input(_) => continue,
                Record::Start(start) => (&*start.origin.scope, &start.run, start.at, false),
                Record::Check(check) => {
                    let scope = self.scopes.get(&check.run).map_or("", String::as_str);
                    (scope, &check.run, check.at, true)
                }
                Record::End(end) => (&*end.origin.scope, &end.run, end.at, true),
            };
            groups.entry(place).or_default().push(record);
        }
        let objects = groups.into_iter().map(|((scope, run, at, is_results), records)| {
            let part =
                Part { run: escaped(run), is_results, id: new_id(at), scope: escaped(scope) };
            (part.name(), records)
        });
        let put = async |(name, records): (String, Vec<&Record>)| {
            bucket.put_json(&name, &records, PutMode::Overwrite).await
        };
        for_all(objects, put).await.map(drop)
    }

    pub(super) async fn starts(
        &mut self,
        bucket: &Bucket,
        scope: &str,
        since: Timestamp,
    ) -> Result<Vec<RunStart>, Error> {
        let folder = format!("runs/{}/starts", escaped(scope));
        let listing = bucket.listing(&folder, Some(&format!("{folder}/{}", time(since))))?;
        let parts: Vec<_> =
            listing.try_collect::<Vec<_>>().await?.into_iter().filter_map(Part::at).collect();
        let unread: Vec<_> =
            parts.iter().filter(|part| !self.starts.contains_key(&part.name())).collect();
        let read =
            for_all(unread, async |part| Ok((part.name(), part.read(bucket).await?))).await?;
        self.starts.extend(read);
        let mut by_run = BTreeMap::new();
        for record in parts.iter().filter_map(|part| self.starts.get(&part.name())).flatten() {
            if let Record::Start(start) = record
                && start.at >= since
            {
                by_run.entry(&start.run).or_insert_with(|| start.clone());
            }
        }
        Ok(by_run.into_values().collect())
    }
}

async fn parts(bucket: &Bucket) -> Result<Vec<Part>, Error> {
    let listing = bucket.listing("runs", None)?;
    let mut parts: Vec<_> =
        listing.try_filter_map(async |object| Ok(Part::at(object))).try_collect().await?;
    parts.sort();
    Ok(parts)
}

/// The records of one run, each once, however often it was imported.
async fn read_run(bucket: &Bucket, parts: &[Part]) -> Result<Vec<Record>, Error> {
    let mut seen = BTreeSet::new();
    let mut records = Vec::new();
    for part in parts {
        records.extend(part.read(bucket).await?.into_iter().filter(|record| {
            let suite = match record {
                Record::Check(check) => {
                    Some([&check.unit, &check.target, &check.suite].map(String::clone))
                }
                _ => None,
            };
            seen.insert((matches!(record, Record::Start(_)), suite))
        }));
    }
    Ok(records)
}

async fn visit_parts(
    bucket: &Bucket,
    parts: &[Part],
    visit: &mut dyn FnMut(Record) -> Result<(), Failure>,
) -> Result<Result<(), Failure>, Error> {
    let runs = stream::iter(parts.chunk_by(|a, b| a.run == b.run));
    let mut runs = runs.map(|parts| read_run(bucket, parts)).buffered(RUNS_AT_ONCE);
    while let Some(records) = runs.try_next().await? {
        if let Err(failure) = records.into_iter().try_for_each(&mut *visit) {
            return Ok(Err(failure));
        }
    }
    Ok(Ok(()))
}

/// Hands over every record, run by run, until `visit` fails.
pub(super) async fn each(
    bucket: &Bucket,
    visit: &mut dyn FnMut(Record) -> Result<(), Failure>,
) -> Result<Result<(), Failure>, Error> {
    visit_parts(bucket, &parts(bucket).await?, visit).await
}

/// Removes the records from before a time, and gives their number.
pub(super) async fn prune(bucket: &Bucket, before: Timestamp) -> Result<u64, Error> {
    let mut old = parts(bucket).await?;
    let before = time(before);
    old.retain(|part| part.id < before);
    let count = async |parts| match read_run(bucket, parts).await {
        // Pruning is the way to be rid of a damaged object.
        Err(Error::Object(..)) => Ok(0),
        records => records.map(|records| records.len() as u64),
    };
    let counts = for_all(old.chunk_by(|a, b| a.run == b.run), count).await?;
    bucket.delete(old.iter().map(Part::name)).await?;
    Ok(counts.iter().sum())
}
