//! The latest time of each suite, so that a planner need not read the history.
//!
//! Each write adds a list as `timings/ID`. A reader that finds many replaces them with one.

use std::collections::HashMap;

use downwind_schema::records::{Record, Timing};
use jiff::Timestamp;
use object_store::PutMode;

use super::bucket::{Bucket, for_all};
use super::names::{is_id, new_id};
use crate::error::Error;
use crate::history::checks_in;

const WORTH_MERGING: usize = 16;
/// Keeps one read short after a long time without any. The next reads take in the rest.
const MOST_LISTS: usize = 500;
const ATTEMPTS: usize = 3;

/// Unit, target and suite.
type Suite = [String; 3];
/// The millisecond at which the run began, and how many the suite took.
type Sample = (i64, u64);

struct Merged {
    latest: HashMap<Suite, Sample>,
    lists: Vec<String>,
}

async fn put(bucket: &Bucket, list: &[(&Suite, &Sample)]) -> Result<(), Error> {
    if list.is_empty() {
        return Ok(());
    }
    bucket
        .put_json(&format!("timings/{}", new_id(Timestamp::now())), list, PutMode::Overwrite)
        .await
}

pub(super) async fn append(bucket: &Bucket, records: &[Record]) -> Result<(), Error> {
    let samples: Vec<_> = checks_in(records)
        .filter_map(|check| {
            let Timing { unit, target, suite, ms } = check.timing()?;
            Some(([unit, target, suite], (check.at.as_millisecond(), ms)))
        })
        .collect();
    put(bucket, &samples.iter().map(|(suite, sample)| (suite, sample)).collect::<Vec<_>>()).await
}

async fn merged(bucket: &Bucket, most: usize) -> Result<Merged, Error> {
    let mut merged = Merged { latest: HashMap::new(), lists: Vec::new() };
    for _ in 0..ATTEMPTS {
        let mut lists = bucket.list("timings").await?;
        lists.retain(|list| list.name.strip_prefix("timings/").is_some_and(is_id));
        // The largest is the last merge.
        lists.sort_by_key(|list| std::cmp::Reverse((list.size, list.written)));
        merged.lists = lists.into_iter().take(most).map(|list| list.name).collect();
        let contents = for_all(&merged.lists, async |name| bucket.get(name).await).await?;
        for (bytes, _) in contents.iter().flatten() {
            // Times decide no verdict, so a damaged list only costs balance.
            let list: Vec<(Suite, Sample)> = serde_json::from_slice(bytes).unwrap_or_default();
            for (suite, sample) in list {
                let latest = merged.latest.entry(suite).or_insert(sample);
                *latest = sample.max(*latest);
            }
        }
        // A list that is gone has been merged into a new one.
        if contents.iter().all(Option::is_some) {
            break;
        }
    }
    Ok(merged)
}

async fn replace(bucket: &Bucket, merged: &Merged) -> Result<(), Error> {
    put(bucket, &merged.latest.iter().collect::<Vec<_>>()).await?;
    bucket.delete(merged.lists.iter().cloned()).await
}

pub(super) async fn latest(bucket: &Bucket) -> Result<Vec<Timing>, Error> {
    let merged = merged(bucket, MOST_LISTS).await?;
    if merged.lists.len() >= WORTH_MERGING {
        // It only saves the next reader time.
        let _ = merge_if_allowed(bucket, &merged).await;
    }
    let timing =
        |([unit, target, suite], (_, ms)): (Suite, Sample)| Timing { unit, target, suite, ms };
    Ok(merged.latest.into_iter().map(timing).collect())
}

/// A user who may write but not delete would only add to the pile, so deleting is tried first.
async fn merge_if_allowed(bucket: &Bucket, merged: &Merged) -> Result<(), Error> {
    bucket.delete(["timings/none".to_owned()]).await?;
    replace(bucket, merged).await
}

pub(super) async fn prune(bucket: &Bucket, before: Timestamp) -> Result<(), Error> {
    let mut merged = merged(bucket, usize::MAX).await?;
    merged.latest.retain(|_, (at, _)| *at >= before.as_millisecond());
    replace(bucket, &merged).await
}
