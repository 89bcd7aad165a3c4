//! The empty objects that lead to packs, and which of them a look-up has to follow.
//!
//! | Object | Says |
//! |---|---|
//! | `index/keys/K/KEY/-AGE_KIND_SUITES-PACK` | That pack has results at the key, whose first digit is `K` |
//! | `index/keys/K/KEY/PACK` | The same, as the first release wrote it |
//! | `index/reds/TARGET/PACK` | That pack has a red of the target |
//!
//! `AGE` makes the newest sort first, and every failure before each green that it revokes. So the start
//! of a listing is enough for a look-up. Anyone may write pointers, so each is held against its pack.

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::decide::TrustedScopes;
use downwind_schema::digest::{Digest, Encoder};

use super::bucket::Listed;
use super::names::{is_id, unescaped};
use crate::result_log::Entry;

/// Times are counted back from this millisecond.
const END_OF_TIME: i64 = 999_999_999_999_999;

/// The object `marks/SCOPE/ID`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pack {
    /// It starts with the time of its newest result, and ends in `-g` for greens or `-f` for failures.
    pub(super) id: String,
    /// Escaped.
    pub(super) scope: String,
}

/// What a pointer says of its pack's results at one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Summary {
    /// The millisecond of the oldest green, or of the newest result that the failures revoke.
    pub(super) time: i64,
    /// Stands for the names of their suites.
    pub(super) suites: String,
}

#[derive(Clone, Debug)]
pub(super) struct Pointer {
    pub(super) pack: Pack,
    /// `None` in one of the first release, and in one of a red.
    pub(super) summary: Option<Summary>,
}

impl Pack {
    fn new(id: &str, scope: &str) -> Option<Self> {
        let is_ours = id.strip_suffix("-g").or(id.strip_suffix("-f")).is_some_and(is_id);
        (is_ours && scope.starts_with(|first| first != '.'))
            .then(|| Self { id: id.to_owned(), scope: scope.to_owned() })
    }

    pub(super) fn at(object: &Listed) -> Option<Self> {
        let (scope, id) = object.name.strip_prefix("marks/")?.split_once('/')?;
        Self::new(id, scope)
    }

    pub(super) fn has_greens(&self) -> bool {
        self.id.ends_with("-g")
    }

    pub(super) fn name(&self) -> String {
        format!("marks/{}/{}", self.scope, self.id)
    }
}

impl Summary {
    /// Of the entries that one pack has at one key.
    pub(super) fn of(entries: &[&Entry], are_greens: bool) -> Self {
        let times = entries.iter().map(|entry| entry.latest_time().as_millisecond());
        let time = if are_greens { times.min() } else { times.max() };
        let suites: BTreeSet<&String> = entries.iter().map(|entry| &entry.result.suite).collect();
        let suites = Encoder::new("suites").list(&Vec::from_iter(suites)).finish();
        Self { time: time.unwrap_or_default().max(0), suites: format!("{suites:.12}") }
    }
}

impl Pointer {
    pub(super) fn at(object: &Listed) -> Option<Self> {
        let name = object.name.rsplit('/').next()?;
        let (summary, name) = match name.strip_prefix('-') {
            Some(rest) => {
                let (summary, name) = rest.split_once('-')?;
                let [age, _, suites] = summary.split('_').collect::<Vec<_>>().try_into().ok()?;
                let time = END_OF_TIME.checked_sub(age.parse().ok()?)?;
                (Some(Summary { time, suites: suites.to_owned() }), name)
            }
            None => (None, name),
        };
        let (id, scope) = name.split_once('.')?;
        let pointer = Self { pack: Pack::new(id, scope)?, summary };
        // Another spelling of the same values would sort elsewhere.
        (object.name.rsplit('/').next() == Some(&pointer.name())).then_some(pointer)
    }

    /// Its name in its folder.
    pub(super) fn name(&self) -> String {
        let Pack { id, scope } = &self.pack;
        let Some(Summary { time, suites }) = &self.summary else { return format!("{id}.{scope}") };
        let kind = if self.pack.has_greens() { 'g' } else { 'f' };
        format!("-{:015}_{kind}_{suites}-{id}.{scope}", END_OF_TIME - time)
    }
}

pub(super) fn key_folder(key: &Digest) -> String {
    format!("index/keys/{key:.1}/{key}")
}

/// The pointers of one key in queues, the newest first, such that the first of each is worth as much
/// as the whole queue. Greens of scopes that `scopes` tells apart are in different ones.
pub(super) fn queues(pointers: Vec<Pointer>, scopes: &TrustedScopes) -> Vec<Vec<Pointer>> {
    let mut queues: BTreeMap<_, Vec<Pointer>> = BTreeMap::new();
    for pointer in pointers {
        let pack = &pointer.pack;
        let class = match (&pointer.summary, unescaped(&pack.scope), scopes) {
            (None, ..) => pack.name(),
            _ if !pack.has_greens() => "failures".to_owned(),
            (_, Some(scope), _) if !scopes.reads(&scope) => "untrusted".to_owned(),
            (_, Some(_), TrustedScopes::Repository) => "trusted".to_owned(),
            _ => format!("scope {}", pack.scope),
        };
        let suites = pointer.summary.as_ref().map(|summary| summary.suites.clone());
        queues.entry((class, suites)).or_default().push(pointer);
    }
    queues.into_values().collect()
}
