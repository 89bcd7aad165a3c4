//! Finds the workspaces that a command is about, each with its share of the request and the config.

mod finder;
mod narrowing;
mod project;

pub use finder::{Finder, Found, FoundWorkspace};
pub use project::{Project, ProjectWorkspace};
