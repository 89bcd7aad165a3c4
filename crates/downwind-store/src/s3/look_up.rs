//! Finds the results at some keys.

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::decide::TrustedScopes;
use downwind_schema::digest::Digest;
use futures_util::{StreamExt, TryStreamExt};

use super::bucket::{Bucket, Listed, for_all};
use super::packs::{entries, load};
use super::pointers::{Pack, Pointer, Summary, key_folder, queues};
use crate::error::Error;
use crate::result_log::Entry;

/// About how many more lines in a listing cost as much as one more request.
const LINES_PER_REQUEST: usize = 20;
const LINES_PER_PAGE: usize = 1000;
/// How many of a queue's greens are tried, should the first be of a write that has not ended.
const MOST_TRIES: usize = 3;

/// The entries of each pack that has been read, by key.
type ReadPacks = BTreeMap<Pack, BTreeMap<Digest, Vec<Entry>>>;

/// How much of a key's listing to take.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Whole,
    /// The first page, and more only while that ends among the pointers of the first release.
    Newest,
}

/// Every entry at some keys, of the packs that `is_wanted` accepts.
pub(super) async fn entries_at(
    bucket: &Bucket,
    keys: &[Digest],
    extent: Extent,
    is_wanted: impl Fn(&Pack) -> bool,
) -> Result<Vec<Entry>, Error> {
    let pointers = pointers_of(bucket, keys, extent).await?;
    let packs = pointers.values().flatten().map(|pointer| pointer.pack.clone()).filter(is_wanted);
    Ok(entries(load(bucket, packs, |result| pointers.contains_key(&result.key)).await?).collect())
}

/// The entries that decide for a reader of `scopes`: the newest greens, and all that may revoke those.
pub(super) async fn deciding_entries(
    bucket: &Bucket,
    keys: &[Digest],
    scopes: &TrustedScopes,
) -> Result<Vec<Entry>, Error> {
    let pointers = pointers_of(bucket, keys, Extent::Newest).await?;
    let wanted: BTreeSet<Digest> = pointers.keys().copied().collect();
    let all = pointers.into_iter().flat_map(|(key, pointers)| {
        queues(pointers, scopes).into_iter().map(move |queue| (key, queue))
    });
    let (mut greens, failures): (Vec<_>, Vec<_>) =
        all.partition(|(_, queue)| queue[0].pack.has_greens());
    let mut packs = ReadPacks::new();
    let mut found = Vec::new();

    // Failures come first, for the reason that `load` gives.
    read(bucket, failures.iter().map(|(_, queue)| &queue[0]), &wanted, &mut packs).await?;
    let mut needed = Vec::new();
    for (key, queue) in &failures {
        let covered = covered_until(&packs, key, &queue[0]);
        let is_covered = |pointer: &&Pointer| pointer.summary.as_ref().map(|it| it.time) <= covered;
        let older = queue[1..].iter().filter(|pointer| !is_covered(pointer));
        needed.extend(older.chain([&queue[0]]).map(|pointer| (key, pointer)));
    }
    read(bucket, needed.iter().map(|(_, pointer)| *pointer), &wanted, &mut packs).await?;
    for (key, pointer) in needed {
        found.extend_from_slice(behind(&packs, key, pointer));
    }

    for position in 0..MOST_TRIES {
        greens.retain(|(_, queue)| position < queue.len());
        read(bucket, greens.iter().map(|(_, queue)| &queue[position]), &wanted, &mut packs).await?;
        greens.retain(|(key, queue)| {
            let pointer = &queue[position];
            // A green that is older than its pointer says may have a failure further down the listing.
            let claimed = pointer.summary.as_ref().map_or(i64::MIN, |summary| summary.time);
            let entries = behind(&packs, key, pointer).iter();
            let count = found.len();
            found.extend(
                entries.filter(|it| it.result.at.as_millisecond().max(0) >= claimed).cloned(),
            );
            found.len() == count
        });
    }
    Ok(found)
}

/// Up to which millisecond a pack of failures revokes all that the rest of its queue does. That is
/// `None` unless it is what its pointer says.
fn covered_until(packs: &ReadPacks, key: &Digest, pointer: &Pointer) -> Option<i64> {
    let entries: Vec<&Entry> = behind(packs, key, pointer).iter().collect();
    let earliest = entries.iter().map(|entry| entry.result.at.as_millisecond()).min();
    // Within one millisecond, a green may come between two failures.
    let before = earliest.map(|time| time - 1);
    before.filter(|_| pointer.summary == Some(Summary::of(&entries, false)))
}

fn behind<'p>(packs: &'p ReadPacks, key: &Digest, pointer: &Pointer) -> &'p [Entry] {
    packs.get(&pointer.pack).and_then(|by_key| by_key.get(key)).map_or(&[], Vec::as_slice)
}

/// Adds the packs behind some pointers, unless they have been read.
async fn read<'p>(
    bucket: &Bucket,
    pointers: impl Iterator<Item = &'p Pointer>,
    keys: &BTreeSet<Digest>,
    packs: &mut ReadPacks,
) -> Result<(), Error> {
    let unread = pointers.map(|pointer| pointer.pack.clone());
    let unread: Vec<Pack> = unread.filter(|pack| !packs.contains_key(pack)).collect();
    for loaded in load(bucket, unread, |result| keys.contains(&result.key)).await? {
        let by_key = packs.entry(loaded.pack).or_default();
        for entry in loaded.entries {
            by_key.entry(entry.result.key).or_default().push(entry);
        }
    }
    Ok(())
}

/// In the order of their names.
async fn pointers_of(
    bucket: &Bucket,
    keys: &[Digest],
    extent: Extent,
) -> Result<BTreeMap<Digest, Vec<Pointer>>, Error> {
    let sorted = Vec::from_iter(BTreeSet::from_iter(keys));
    let groups: Vec<_> = sorted.chunk_by(|a, b| a.0[0] >> 4 == b.0[0] >> 4).collect();
    let answers = for_all(&groups, async |group| listing_at_once(bucket, group).await).await?;
    let singles = groups.iter().zip(&answers).filter(|(_, listing)| listing.is_none());
    let singles: Vec<_> = singles.flat_map(|(group, _)| group.iter().copied()).collect();
    let listings = for_all(singles, async |key| listing_of(bucket, key, extent).await).await?;

    let by_folder: BTreeMap<String, &Digest> =
        sorted.iter().map(|&key| (key_folder(key), key)).collect();
    let mut pointers: BTreeMap<Digest, Vec<Pointer>> = BTreeMap::new();
    for object in answers.into_iter().flatten().chain(listings).flatten() {
        let key = object.name.rsplit_once('/').and_then(|(folder, _)| by_folder.get(folder));
        if let Some((&&key, pointer)) = key.zip(Pointer::at(&object)) {
            pointers.entry(key).or_default().push(pointer);
        }
    }
    Ok(pointers)
}

async fn listing_of(bucket: &Bucket, key: &Digest, extent: Extent) -> Result<Vec<Listed>, Error> {
    let mut listing = std::pin::pin!(bucket.listing(&key_folder(key), None)?);
    let mut objects: Vec<Listed> = listing.by_ref().take(LINES_PER_PAGE).try_collect().await?;
    let has_summary = |object: &Listed| Pointer::at(object).is_some_and(|it| it.summary.is_some());
    let is_cut = objects.len() == LINES_PER_PAGE;
    if is_cut && (extent == Extent::Whole || !objects.last().is_some_and(has_summary)) {
        objects.extend(listing.try_collect::<Vec<_>>().await?);
    }
    Ok(objects)
}

/// The pointers of all keys with one first digit, if those are quicker to list than the ones of `keys`.
async fn listing_at_once(bucket: &Bucket, keys: &[&Digest]) -> Result<Option<Vec<Listed>>, Error> {
    // Whole pages, since a part of one costs a request too.
    let most = keys.len() * LINES_PER_REQUEST / LINES_PER_PAGE * LINES_PER_PAGE;
    if most == 0 {
        return Ok(None);
    }
    let first = keys[0];
    let listing = bucket.listing(&format!("index/keys/{first:.1}"), None)?;
    let objects: Vec<_> = listing.take(most).try_collect().await?;
    Ok((objects.len() < most).then_some(objects))
}
