//! The Cargo adapter: snapshots, input discovery and running tests.
//!
//! This crate is internal to downwind and has no stable interface.

mod adapter;
mod args;
mod backend;
mod bounded;
mod cargo;
mod cargo_config;
mod ci_tools;
mod contents;
mod discover;
mod environment_parts;
mod error;
mod files;
#[doc(hidden)]
pub mod fuzzing;
mod graph;
mod inventory;
mod model;
mod outputs;
mod resolve;
mod rules;
mod run;
mod scan;
mod settings;
mod tool;
mod tool_variables;
mod unit_call;
mod workspace;

pub use backend::CargoBackend;
