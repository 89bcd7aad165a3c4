//! A small but whole build system, and the example to start from for a new one.
//!
//! A `toy.toml` has one table for each target:
//!
//! ```toml
//! [core]
//! files = ["core"]
//!
//! [app]
//! files = ["app", "assets/logo.txt"]
//! deps = ["core"]
//! deployed = true
//! ```
//!
//! A target's test fails if one of its inputs holds the word `FAIL`. A deployed target also has a
//! compile check, which fails on the word `BROKEN`. Neither starts a process.

mod backend;
mod graph;
mod workspace;

pub use backend::ToyBackend;
pub use workspace::ToyWorkspace;
