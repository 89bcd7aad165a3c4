//! Turns Bazel's answers about one tree into a [`graph::Model`], and keeps models in the store.

pub(crate) mod assembler;
pub(crate) mod cache;
pub(crate) mod disk;
pub(crate) mod effective_options;
pub(crate) mod graph;
pub(crate) mod graph_query;
mod input_classifier;
pub(crate) mod preconditions;
pub(crate) mod rc_files;
pub(crate) mod scope;
pub(crate) mod server;
mod sources;
pub(crate) mod wrapper;
