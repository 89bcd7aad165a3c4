//! Fetches what the store holds for a decision.

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::decide::Trust;
use downwind_schema::digest::Digest;
use downwind_schema::records::StoredResult;

use crate::context::Context;
use crate::selected::Selected;
use crate::storage::Lookup;

/// The results at some keys.
pub(crate) struct StoredResults(BTreeMap<Digest, Vec<StoredResult>>);

impl StoredResults {
    /// One request for all of the keys.
    pub(crate) fn fetch(context: &Context<'_>, keys: Vec<Digest>) -> Self {
        let store = context.store();
        let results = match context.results(keys) {
            Lookup::Found(results) => results,
            // With no green, nothing is skipped on one.
            Lookup::Unavailable => store.undelivered_failures().to_vec(),
        };
        let mut by_key: BTreeMap<Digest, Vec<StoredResult>> = BTreeMap::new();
        for result in results {
            by_key.entry(result.key).or_default().push(result);
        }
        Self(by_key)
    }

    pub(crate) fn none() -> Self {
        Self(BTreeMap::new())
    }

    pub(crate) fn at(&self, key: Option<Digest>) -> &[StoredResult] {
        key.and_then(|key| self.0.get(&key)).map_or(&[], Vec::as_slice)
    }
}

/// The targets that may have a red at some key.
pub(crate) fn red_targets(context: &Context<'_>) -> BTreeSet<String> {
    let store = context.store();
    let stored = match store.red_targets() {
        Lookup::Found(targets) => targets,
        // An unchanged target is then skipped on the comparison with its base alone.
        Lookup::Unavailable => Vec::new(),
    };
    let undelivered = store.undelivered_failures().iter().map(|failure| failure.target.clone());
    let all = stored.into_iter().chain(undelivered);
    all.filter_map(|target| Some(context.config.own_name(&target)?.to_owned())).collect()
}

/// The rules for greens in this run. A shard has no base, so its plan's outcome counts.
pub(crate) fn trust_for(context: &Context<'_>, selected: &Selected) -> Trust {
    let planned = context.assignment().map(|assignment| assignment.plan().outcome);
    context.options().trust.under(planned.unwrap_or(selected.selection.outcome))
}
