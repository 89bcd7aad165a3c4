//! The store in an S3 bucket. A run only ever adds objects, under names of its own.

mod bucket;
mod learned_inputs;
mod location;
mod look_up;
mod names;
mod packs;
mod pointers;
mod results;
mod runs;
mod timings;

use downwind_core::decide::TrustedScopes;
use downwind_engine::failure::Failure;
use downwind_engine::ports::Store;
use downwind_schema::digest::Digest;
use downwind_schema::learned::LearnedInput;
use downwind_schema::records::{FORMAT, Record, ResultState, RunStart, StoredResult, Timing};
use downwind_schema::store_stats::Stats;
use futures_util::TryStreamExt;
use jiff::Timestamp;
use object_store::PutMode;
use serde::{Deserialize, Serialize};

use crate::environment::Environment;
use crate::error::{Error, ServerFault};
use crate::network::Caller;
use crate::result_log::{current_results, newest_green};
use bucket::{Bucket, for_all};
use look_up::Extent;
use runs::Runs;

pub use location::Location;

const LABEL: &str = "downwind.json";
const FOLDERS: [&str; 5] = ["marks", "index", "runs", "timings", "blobs"];

#[derive(Serialize, Deserialize)]
struct Label {
    downwind_store: u32,
}

pub(crate) struct S3 {
    bucket: Bucket,
    runs: Runs,
    /// What `last_green` searches, since it is asked once for each suite.
    recent: Option<Vec<StoredResult>>,
    caller: Caller,
}

impl S3 {
    pub(crate) fn open(location: &Location, environment: &Environment) -> Result<Self, Failure> {
        let environment = &location::own_variables_first(environment);
        let secrets = location::SECRETS.iter().filter_map(|(name, _)| environment.get(name));
        let caller = Caller::new(location.to_string(), secrets.map(str::to_owned).collect())?;
        let bucket = caller.call(async {
            let bucket =
                Bucket { client: location.client(environment)?, prefix: location.prefix.clone() };
            check_format(&bucket).await.map(|()| bucket)
        })?;
        Ok(Self { bucket, runs: Runs::default(), recent: None, caller })
    }

    fn with<T>(&self, work: impl AsyncFnOnce(&Bucket) -> Result<T, Error>) -> Result<T, Failure> {
        self.caller.call(work(&self.bucket))
    }
}

async fn check_format(bucket: &Bucket) -> Result<(), Error> {
    let mut label = bucket.get(LABEL).await?;
    if label.is_none() {
        let put =
            async |mode| bucket.put_json(LABEL, &Label { downwind_store: FORMAT }, mode).await;
        let written = match put(PutMode::Create).await {
            Err(Error::Server(ServerFault::Unsupported, _)) => put(PutMode::Overwrite).await,
            written => written,
        };
        match written {
            Ok(()) | Err(Error::Server(ServerFault::WriteRefused, _)) => {}
            Err(Error::Server(ServerFault::Contended, _)) => label = bucket.get(LABEL).await?,
            Err(error) => return Err(error),
        }
    }
    match label.map(|(bytes, _)| serde_json::from_slice(&bytes)) {
        Some(Ok(Label { downwind_store: newer })) if newer > FORMAT => Err(Error::Newer(newer)),
        Some(Err(_)) => Err(Error::Foreign),
        Some(Ok(_)) | None => Ok(()),
    }
}

async fn prune_blobs(bucket: &Bucket, before: Timestamp) -> Result<(), Error> {
    let if_old = async |blob: bucket::Listed| {
        Ok(bucket.date(&blob.name).await?.filter(|at| *at < before).map(|_| blob.name))
    };
    bucket.delete(for_all(bucket.list("blobs").await?, if_old).await?.into_iter().flatten()).await
}

impl Store for S3 {
    fn results(&mut self, keys: &[Digest]) -> Result<Vec<StoredResult>, Failure> {
        self.with(async |bucket| look_up::entries_at(bucket, keys, Extent::Whole, |_| true).await)
            .map(current_results)
    }

    fn deciding_results(
        &mut self,
        keys: &[Digest],
        scopes: &TrustedScopes,
    ) -> Result<Vec<StoredResult>, Failure> {
        self.with(async |bucket| look_up::deciding_entries(bucket, keys, scopes).await)
            .map(current_results)
    }

    fn red_targets(&mut self) -> Result<Vec<String>, Failure> {
        self.with(results::red_targets)
    }

    fn last_green(&mut self, target: &str, unit: &str) -> Result<Option<StoredResult>, Failure> {
        let recent = self.recent.take().map_or_else(|| self.with(results::recent), Ok)?;
        Ok(newest_green(self.recent.insert(recent), target, unit).cloned())
    }

    fn learned_inputs(&mut self) -> Result<Vec<LearnedInput>, Failure> {
        self.with(learned_inputs::all)
    }

    fn timings(&mut self) -> Result<Vec<Timing>, Failure> {
        self.with(timings::latest)
    }

    fn starts(&mut self, scope: &str, since: Timestamp) -> Result<Vec<RunStart>, Failure> {
        self.caller.call(self.runs.starts(&self.bucket, scope, since))
    }

    fn blob(&mut self, key: &Digest) -> Result<Option<Vec<u8>>, Failure> {
        let found = self.with(async |bucket| bucket.get(&format!("blobs/{key}")).await)?;
        Ok(found.map(|(bytes, _)| bytes.into()))
    }

    fn put_blob(&mut self, key: &Digest, bytes: &[u8], at: Timestamp) -> Result<(), Failure> {
        self.with(async |bucket| bucket.put_dated(&format!("blobs/{key}"), bytes.into(), at).await)
    }

    fn append(&mut self, records: &[Record]) -> Result<(), Failure> {
        self.recent = None;
        self.runs.notice(records);
        self.with(async |bucket| {
            results::append(bucket, records).await?;
            learned_inputs::append(bucket, records).await?;
            self.runs.append(bucket, records).await?;
            timings::append(bucket, records).await
        })
    }

    fn each(
        &mut self,
        visit: &mut dyn FnMut(Record) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.with(async |bucket| runs::each(bucket, visit).await)??;
        self.learned_inputs()?.into_iter().map(Record::Input).try_for_each(&mut *visit)?;
        self.with(results::all)?.into_iter().map(Record::Result).try_for_each(visit)
    }

    fn stats(&mut self) -> Result<Stats, Failure> {
        let mut stats = Stats::default();
        self.each(&mut |record| {
            match record {
                Record::Result(result) => stats.count(&result),
                Record::Start(_) => stats.runs += 1,
                Record::Check(_) => stats.checks += 1,
                Record::End(_) | Record::Input(_) => {}
            }
            Ok(())
        })?;
        let sizes = self.with(async |bucket| {
            let size = async |folder| {
                bucket
                    .listing(folder, None)?
                    .try_fold(0, async |sum, object| Ok(sum + object.size))
                    .await
            };
            for_all(FOLDERS, size).await
        })?;
        Ok(Stats { bytes: sizes.iter().sum(), ..stats })
    }

    fn prune(&mut self, greens: Timestamp, rest: Timestamp) -> Result<u64, Failure> {
        self.recent = None;
        let is_old = |result: &StoredResult| {
            result.at < rest || result.state == ResultState::Green && result.at < greens
        };
        self.with(async |bucket| {
            let removed =
                results::sweep(bucket, &is_old).await? + runs::prune(bucket, rest).await?;
            timings::prune(bucket, rest).await?;
            prune_blobs(bucket, rest).await.map(|()| removed)
        })
    }

    fn forget(&mut self, is_meant: &dyn Fn(&str) -> bool) -> Result<u64, Failure> {
        self.recent = None;
        let should_remove =
            |result: &StoredResult| result.state == ResultState::Green && is_meant(&result.target);
        self.with(async |bucket| results::sweep(bucket, &should_remove).await)
    }
}
