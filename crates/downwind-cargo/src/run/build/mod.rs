//! Chooses what to build, and builds it.

pub(super) mod choice;
pub(super) mod compiler;
pub(super) mod feature_cover;
mod freshness;
pub(super) mod helpers;
mod messages;
mod telemetry;
pub(super) mod test_build;
pub(super) mod unit_graph;
