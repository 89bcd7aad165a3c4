//! Gathers what fingerprints are made of.

mod commit;
mod environment;
mod factory;
mod graphs;
mod units;

pub(crate) use commit::CommitKeys;
pub(crate) use factory::{KeyFactory, no_key, source_keys};
pub(crate) use graphs::{complete_graph, key_graph};
pub(crate) use units::{CheckKey, check_key, unit_keys};
