//! Chooses what to build, and builds it.

pub(super) mod build_set;
pub(super) mod compiler;
pub(super) mod feature_cover;
mod freshness;
mod messages;
mod telemetry;
pub(super) mod test_build;
