//! Reads packs of results.

use std::collections::BTreeSet;

use downwind_schema::records::{ResultState, StoredResult};
use object_store::UpdateVersion;

use super::bucket::{Bucket, for_all};
use super::names::escaped;
use super::pointers::Pack;
use crate::error::Error;
use crate::result_log::Entry;

pub(super) struct Loaded {
    pub(super) pack: Pack,
    pub(super) entries: Vec<Entry>,
    pub(super) version: UpdateVersion,
}

/// Reads failures before greens. Upkeep removes in the other order, so a reader that misses a
/// failure misses the greens that it revoked as well.
pub(super) async fn load(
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

pub(super) fn entries(loaded: Vec<Loaded>) -> impl Iterator<Item = Entry> {
    loaded.into_iter().flat_map(|loaded| loaded.entries)
}
