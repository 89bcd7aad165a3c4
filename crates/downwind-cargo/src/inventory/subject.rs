//! What a graph is built from.

use std::collections::BTreeSet;

use downwind_engine::repository::Checkout;
use downwind_schema::digest::Digest;
use downwind_schema::learned::LearnedInput;

use crate::files::Files;
use crate::resolve::{Lockfile, Resolution};
use crate::settings::Settings;
use crate::workspace::Workspace;

/// One revision, and all that is known about it.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) files: &'a Files<'a>,
    pub(crate) checkout: Checkout,
    pub(crate) workspace: &'a Workspace,
    pub(crate) settings: &'a Settings,
    /// The inputs that the store has learned.
    pub(crate) learned_inputs: &'a BTreeSet<LearnedInput>,
    pub(crate) evidence: Evidence<'a>,
}

/// What is known about third-party crates and features.
#[derive(Clone, Copy)]
pub(crate) enum Evidence<'a> {
    /// They are the same on both sides, so the lockfile matters only where it leads from a
    /// third-party crate back into the repository.
    Unchanged(Option<&'a Lockfile>),
    /// For each unit, by name.
    Resolved(&'a [(String, Resolution)]),
    /// They may have changed, and could not be resolved. The digest covers what they depend on.
    Lost(&'a str, Digest),
}

impl Evidence<'_> {
    /// Only a resolved graph is ever fingerprinted, so only it needs the inputs outside git.
    pub(crate) fn is_resolved(self) -> bool {
        matches!(self, Self::Resolved(_))
    }
}
