//! Inputs that follow from the rules of Rust and Cargo.

pub(super) mod modules;
pub(super) mod owned_files;
pub(super) mod variables;
