//! Cargo's config, with what cargo-config2 leaves out: `include` and `--config`.
//!
//! `cargo config get` is unstable, so Cargo cannot be asked.

mod layers;
mod merge;

pub(crate) use layers::{Layer, Layers, included_paths};
pub(crate) use merge::resolve;
