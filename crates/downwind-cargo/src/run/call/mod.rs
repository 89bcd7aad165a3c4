//! The commands of one job, and what they share.

pub(super) mod build_call;
pub(super) mod context;
pub(super) mod nextest_config;
pub(super) mod roles;
pub(super) mod scope;
pub(super) mod selectors;
