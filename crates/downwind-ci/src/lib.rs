//! What CI systems say about a run, and what downwind says to them.
//!
//! This crate is internal to downwind and has no stable interface.

mod context;
mod current_job;
mod environment;
mod error;
mod forge;
mod init;
mod job;
mod origin;
mod other_systems;
mod per_job;
mod pipeline;
mod report;
mod system;
mod text;

pub use context::{Context, Event};
pub use current_job::CurrentJob;
pub use environment::Environment;
pub use error::Error;
pub use forge::Forge;
pub use init::{GITLAB_PIPELINE, InitOptions, init_files};
pub use job::{attempt, context, is_job, reported_commit};
pub use origin::{image, origin};
pub use pipeline::{Job, find_group, pipeline};
pub use system::System;
