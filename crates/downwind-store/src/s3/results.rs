//! The log of results, as packs of greens or of failures in the folder of their scope.
//!
//! A pack is written after its [pointers](super::pointers), so that it takes effect whole. All that
//! counts is in a pack, and only if that is in the folder of the scope it claims.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use downwind_schema::records::{Record, ResultState, StoredResult};
use object_store::PutMode;

use super::bucket::{Bucket, for_all};
use super::look_up::{Extent, entries_at};
use super::names::{escaped, new_id, time, unescaped};
use super::packs::{Loaded, entries, load};
use super::pointers::{Pack, Pointer, Summary, key_folder};
use crate::error::{Error, ServerFault};
use crate::result_log::{Entry, Sweep, current_results, entries_for, failed_keys, first_failure};

const GREENS_PER_PACK: usize = 500;
const RECENT_PACKS: usize = 1000;
/// A pointer without a pack may be that of a write in progress, but not for this long.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

/// The folder of the pointers to a result's pack, if it is a red.
fn red_folder(result: &StoredResult) -> Option<String> {
    (result.state == ResultState::Red).then(|| format!("index/reds/{}", escaped(&result.target)))
}

/// The names of the pointers that lead to a pack with these entries.
fn pointers_to(pack: &Pack, entries: &[Entry]) -> BTreeSet<String> {
    let mut by_key = BTreeMap::<_, Vec<&Entry>>::new();
    for entry in entries {
        by_key.entry(entry.result.key).or_default().push(entry);
    }
    let name = |folder: String, summary| {
        format!("{folder}/{}", Pointer { pack: pack.clone(), summary }.name())
    };
    let of_keys = by_key
        .iter()
        .map(|(key, entries)| name(key_folder(key), Some(Summary::of(entries, pack.has_greens()))));
    let of_reds = entries.iter().filter_map(|entry| Some(name(red_folder(&entry.result)?, None)));
    of_keys.chain(of_reds).collect()
}

pub(super) async fn red_targets(bucket: &Bucket) -> Result<Vec<String>, Error> {
    let mut targets = BTreeSet::new();
    let mut cut = Vec::new();
    for name in bucket.folders("index/reds").await? {
        match unescaped(&name) {
            Some(target) => {
                targets.insert(target);
            }
            None => cut.push(format!("index/reds/{name}")),
        }
    }
    // Only its packs spell out a name that was too long for a folder.
    let pointers = for_all(cut, async |folder| bucket.list(&folder).await).await?;
    let packs = pointers.iter().flatten().filter_map(Pointer::at).map(|pointer| pointer.pack);
    let reds = load(bucket, packs, |result| result.state == ResultState::Red).await?;
    targets.extend(entries(reds).map(|entry| entry.result.target));
    Ok(targets.into_iter().collect())
}

async fn packs(bucket: &Bucket) -> Result<Vec<Pack>, Error> {
    Ok(bucket.list("marks").await?.iter().filter_map(Pack::at).collect())
}

pub(super) async fn all(bucket: &Bucket) -> Result<Vec<StoredResult>, Error> {
    Ok(current_results(entries(load(bucket, packs(bucket).await?, |_| true).await?)))
}

/// The results that are current as far as the newest packs tell. That may explain, and must not decide.
pub(super) async fn recent(bucket: &Bucket) -> Result<Vec<StoredResult>, Error> {
    let mut oldest_first = packs(bucket).await?;
    oldest_first.sort();
    let newest = oldest_first.into_iter().rev().take(RECENT_PACKS);
    Ok(current_results(entries(load(bucket, newest, |_| true).await?)))
}

pub(super) async fn append(bucket: &Bucket, records: &[Record]) -> Result<(), Error> {
    // Without the stored entries, a failure still revokes every green that is dated before it.
    let since = first_failure(records).map(time).unwrap_or_default();
    let may_be_later = |pack: &Pack| pack.id >= since;
    let stored = entries_at(bucket, &failed_keys(records), Extent::Newest, may_be_later).await;
    let (stored, looked) = match stored {
        Ok(stored) => (stored, Ok(())),
        Err(error) => (Vec::new(), Err(error)),
    };
    let [failures, greens] = entries_for(records, stored);
    write(bucket, failures, "f", usize::MAX).await.and(looked)?;
    write(bucket, greens, "g", GREENS_PER_PACK).await
}

async fn write(bucket: &Bucket, entries: Vec<Entry>, kind: &str, most: usize) -> Result<(), Error> {
    let mut by_scope = BTreeMap::<_, Vec<_>>::new();
    for entry in entries {
        by_scope.entry(escaped(&entry.result.scope)).or_default().push(entry);
    }
    for (scope, entries) in by_scope {
        for entries in entries.chunks(most) {
            let newest = entries.iter().map(|entry| entry.result.at).max().unwrap_or_default();
            let pack = Pack { id: format!("{}-{kind}", new_id(newest)), scope: scope.clone() };
            for_all(pointers_to(&pack, entries), async |name| bucket.touch(&name).await).await?;
            bucket.put_json(&pack.name(), entries, PutMode::Overwrite).await?;
        }
    }
    Ok(())
}

/// Removes the results that `should_remove` accepts, and gives their number.
pub(super) async fn sweep(
    bucket: &Bucket,
    should_remove: &dyn Fn(&StoredResult) -> bool,
) -> Result<u64, Error> {
    let loaded = load(bucket, packs(bucket).await?, |_| true).await?;
    let sweep =
        Sweep::of(loaded.iter().flat_map(|loaded| loaded.entries.iter().cloned()), should_remove);
    let mut live_pointers = BTreeSet::new();
    for greens in [true, false] {
        let mut emptied = Vec::new();
        let mut thinned = Vec::new();
        for stored in loaded.iter().filter(|loaded| loaded.pack.has_greens() == greens) {
            let kept: Vec<_> =
                stored.entries.iter().filter(|entry| sweep.keeps(&entry.result)).collect();
            for Entry { result, .. } in &kept {
                let folders = red_folder(result).into_iter().chain([key_folder(&result.key)]);
                live_pointers.extend(folders.map(|folder| (folder, stored.pack.clone())));
            }
            match kept.len() {
                0 => emptied.push(stored.pack.name()),
                count if count < stored.entries.len() => thinned.push((stored, kept)),
                _ => {}
            }
        }
        bucket.delete(emptied).await?;
        // An unconditional write could bring back what other upkeep has just removed.
        let rewrite = async |(stored, kept): (&Loaded, Vec<&Entry>)| {
            let name = stored.pack.name();
            match bucket.put_json(&name, &kept, PutMode::Update(stored.version.clone())).await {
                Err(Error::Server(ServerFault::Unsupported, _)) => {
                    bucket.put_json(&name, &kept, PutMode::Overwrite).await
                }
                written => written,
            }
        };
        for_all(thinned, rewrite).await?;
    }
    let seen: BTreeSet<_> = loaded.iter().map(|loaded| &loaded.pack).collect();
    let mut pointers = bucket.list("index").await?;
    pointers.retain(|object| {
        let Some((Pointer { pack, .. }, (folder, _))) =
            Pointer::at(object).zip(object.name.rsplit_once('/'))
        else {
            return false;
        };
        let is_finished = seen.contains(&pack) || object.is_older_than(ABANDONED);
        is_finished && !live_pointers.contains(&(folder.to_owned(), pack))
    });
    bucket.delete(pointers.into_iter().map(|pointer| pointer.name)).await?;
    Ok(sweep.removed)
}
