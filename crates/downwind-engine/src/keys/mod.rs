//! Gathers what fingerprints are made of.

mod commit;
mod environment;
mod factory;

pub(crate) use commit::CommitKeys;
pub(crate) use factory::{KeyFactory, Keyed, no_key, source_keys};
