//! The log of results, as packs in the folder of their scope.
//!
//! | Object | Holds |
//! |---|---|
//! | `marks/SCOPE/ID-g`, `marks/SCOPE/ID-f` | A pack of greens, or of failures |
//! | `index/keys/K/KEY/ID-g.SCOPE` | Nothing. That pack has results at the key, whose first digit is `K` |
//! | `index/reds/TARGET/ID-f.SCOPE` | Nothing. That pack has a red of the target |
//!
//! A pack is written after its pointers, so that it takes effect whole. Anyone may write pointers,
//! since all that counts is in a pack, and only if that is in the folder of the scope it claims.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use downwind_schema::digest::Digest;
use downwind_schema::records::{Record, ResultState, StoredResult};
use futures_util::{StreamExt, TryStreamExt};
use object_store::{PutMode, UpdateVersion};

use super::bucket::{Bucket, Listed, for_all};
use super::names::{escaped, is_id, new_id, unescaped};
use crate::error::Error;
use crate::result_log::{Entry, Sweep, current_results, entries_for, failed_keys};

const GREENS_PER_PACK: usize = 500;
/// About how many more lines in a listing cost as much as one more request.
const LINES_PER_REQUEST: usize = 20;
const LINES_PER_PAGE: usize = 1000;
const RECENT_PACKS: usize = 1000;
/// A pointer without a pack may be that of a write in progress, but not for this long.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Pack {
    /// It starts with the time of its newest result.
    id: String,
    /// Escaped.
    scope: String,
}

impl Pack {
    fn new(id: &str, scope: &str) -> Option<Self> {
        let is_ours = id.strip_suffix("-g").or(id.strip_suffix("-f")).is_some_and(is_id);
        (is_ours && scope.starts_with(|first| first != '.'))
            .then(|| Self { id: id.to_owned(), scope: scope.to_owned() })
    }

    fn at(object: &Listed) -> Option<Self> {
        let (scope, id) = object.name.strip_prefix("marks/")?.split_once('/')?;
        Self::new(id, scope)
    }

    fn behind(pointer: &Listed) -> Option<Self> {
        let (id, scope) = pointer.name.rsplit('/').next()?.split_once('.')?;
        Self::new(id, scope)
    }

    fn has_greens(&self) -> bool {
        self.id.ends_with("-g")
    }

    fn name(&self) -> String {
        format!("marks/{}/{}", self.scope, self.id)
    }

    /// The names of the pointers that lead to a result in it.
    fn pointers(&self, result: &StoredResult) -> impl Iterator<Item = String> + use<> {
        let name = |folder| format!("{folder}/{}.{}", self.id, self.scope);
        let red = (result.state == ResultState::Red)
            .then(|| format!("index/reds/{}", escaped(&result.target)));
        red.map(name).into_iter().chain([name(key_folder(&result.key))])
    }
}

fn key_folder(key: &Digest) -> String {
    format!("index/keys/{key:.1}/{key}")
}

struct Loaded {
    pack: Pack,
    entries: Vec<Entry>,
    version: UpdateVersion,
}

/// Reads failures before greens. Upkeep removes in the other order, so a reader that misses a
/// failure misses the greens that it revoked as well.
async fn load(
    bucket: &Bucket,
    packs: impl IntoIterator<Item = Pack>,
    is_wanted: impl Fn(&StoredResult) -> bool,
) -> Result<Vec<Loaded>, Error> {
    let read = async |pack: Pack| {
        let found = bucket.get_json::<Vec<Entry>>(&pack.name()).await?;
        Ok(found.map(|(mut entries, version)| {
            entries.retain(|Entry { result, .. }| {
                is_wanted(result)
                    && escaped(&result.scope) == pack.scope
                    && (result.state == ResultState::Green) == pack.has_greens()
            });
            entries.shrink_to_fit();
            Loaded { pack, entries, version }
        }))
    };
    let (greens, failures): (BTreeSet<_>, _) = packs.into_iter().partition(Pack::has_greens);
    let mut loaded = for_all(failures, &read).await?;
    loaded.extend(for_all(greens, &read).await?);
    Ok(loaded.into_iter().flatten().collect())
}

fn entries(loaded: Vec<Loaded>) -> impl Iterator<Item = Entry> {
    loaded.into_iter().flat_map(|loaded| loaded.entries)
}

/// The packs behind keys of one first digit, if their whole folder is quicker to list than each.
async fn packs_at_once(bucket: &Bucket, keys: &[&Digest]) -> Result<Option<Vec<Pack>>, Error> {
    // Whole pages, since a part of one costs a request too.
    let most = keys.len() * LINES_PER_REQUEST / LINES_PER_PAGE * LINES_PER_PAGE;
    if most == 0 {
        return Ok(None);
    }
    let first = keys[0];
    let listing = bucket.listing(&format!("index/keys/{first:.1}"), None)?;
    let pointers: Vec<_> = listing.take(most).try_collect().await?;
    let folders: BTreeSet<_> = keys.iter().copied().map(key_folder).collect();
    let is_wanted = |pointer: &&Listed| {
        pointer.name.rsplit_once('/').is_some_and(|(folder, _)| folders.contains(folder))
    };
    let packs = pointers.iter().filter(is_wanted).filter_map(Pack::behind);
    Ok((pointers.len() < most).then(|| packs.collect()))
}

pub(super) async fn entries_at(bucket: &Bucket, keys: &[Digest]) -> Result<Vec<Entry>, Error> {
    let keys: BTreeSet<_> = keys.iter().collect();
    let sorted: Vec<_> = keys.iter().copied().collect();
    let groups: Vec<_> = sorted.chunk_by(|a, b| a.0[0] >> 4 == b.0[0] >> 4).collect();
    let answers = for_all(&groups, async |group| packs_at_once(bucket, group).await).await?;
    let singles = groups.iter().zip(&answers).filter(|(_, packs)| packs.is_none());
    let singles: Vec<_> =
        singles.flat_map(|(group, _)| group.iter().copied().map(key_folder)).collect();
    let pointers = for_all(singles, async |folder| bucket.list(&folder).await).await?;
    let packs = pointers.iter().flatten().filter_map(Pack::behind);
    let packs = packs.chain(answers.into_iter().flatten().flatten());
    Ok(entries(load(bucket, packs, |result| keys.contains(&result.key)).await?).collect())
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
    let packs = pointers.iter().flatten().filter_map(Pack::behind);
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
    let (stored, looked) = match entries_at(bucket, &failed_keys(records)).await {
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
            let pointers: BTreeSet<_> =
                entries.iter().flat_map(|entry| pack.pointers(&entry.result)).collect();
            for_all(pointers, async |name| bucket.touch(&name).await).await?;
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
            live_pointers.extend(kept.iter().flat_map(|entry| stored.pack.pointers(&entry.result)));
            match kept.len() {
                0 => emptied.push(stored.pack.name()),
                count if count < stored.entries.len() => thinned.push((stored, kept)),
                _ => {}
            }
        }
        bucket.delete(emptied).await?;
        // An unconditional write could bring back what other upkeep has just removed.
        let rewrite = async |(stored, kept): (&Loaded, Vec<&Entry>)| {
            bucket
                .put_json(&stored.pack.name(), &kept, PutMode::Update(stored.version.clone()))
                .await
        };
        for_all(thinned, rewrite).await?;
    }
    let seen: BTreeSet<_> = loaded.iter().map(|loaded| &loaded.pack).collect();
    let mut pointers = bucket.list("index").await?;
    pointers.retain(|pointer| {
        let is_finished = |pack| seen.contains(&pack) || pointer.is_older_than(ABANDONED);
        !live_pointers.contains(&pointer.name) && Pack::behind(pointer).is_some_and(is_finished)
    });
    bucket.delete(pointers.into_iter().map(|pointer| pointer.name)).await?;
    Ok(sweep.removed)
}
