//! The targets that a query gave, with the edges among them.

use std::collections::BTreeSet;

use downwind_schema::digest::{Digest, Encoder};
use foldhash::HashSet;

use super::target::QueriedTarget;
use crate::error::Error;

/// Targets, with the edges among them.
#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) targets: Vec<QueriedTarget>,
    /// For each target, the positions of those that it depends on.
    pub(crate) deps: Vec<Vec<usize>>,
    /// Bazel's messages, if something did not load.
    pub(crate) errors: Option<String>,
}

impl Listing {
    /// A query has no build events that name its workspace, but each rule has a location.
    pub(crate) fn check_stays_in_copy(&self) -> Result<(), Error> {
        match self.targets.iter().find(|target| target.reaches_checkout) {
            Some(target) => Err(Error::ReachesCheckout(target.label.to_string())),
            None => Ok(()),
        }
    }

    /// Covers the definitions of a target and of all that it reaches.
    pub(crate) fn digest_of_closure(&self, position: usize) -> Digest {
        let mut seen = HashSet::default();
        let mut pending = vec![position];
        while let Some(next) = pending.pop() {
            if seen.insert(next) {
                pending.extend(&self.deps[next]);
            }
        }
        let parts: BTreeSet<_> =
            seen.into_iter().map(|index| self.targets[index].definition).collect();
        parts.iter().fold(&mut Encoder::new("closure"), Encoder::digest).finish()
    }
}
