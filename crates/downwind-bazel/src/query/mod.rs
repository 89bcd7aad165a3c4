//! Asks `query`, `cquery`, `mod` and `dump` about the target graph, and reads their answers.

mod edges;
pub(crate) mod layout;
mod lines;
pub(crate) mod listing;
pub(crate) mod querier;
pub(crate) mod repository_names;
pub(crate) mod server_reads;
pub(crate) mod stream;
pub(crate) mod target;
pub(crate) mod toolchains;
pub(crate) mod wire;
