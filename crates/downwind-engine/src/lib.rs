//! Selects, decides, runs and records checks, for any build system.
//!
//! Start at [`pipeline`], which has one function for each command. It calls the stages [`select`],
//! [`decide`], `refine`, `execute` and [`record`]. A build system plugs in through [`backend`], and
//! the rest of the world through [`repository`] and [`ports`].
//!
//! This crate is internal to downwind and has no stable interface.

pub mod backend;
pub mod checks;
pub mod config;
pub mod context;
pub mod decide;
pub mod doctor;
mod execute;
pub mod failure;
mod graphs;
mod keys;
mod options;
pub mod pipeline;
pub mod ports;
pub mod record;
mod refine;
pub mod replay;
pub mod repository;
pub mod request;
pub mod script;
pub mod select;
pub mod selected;
pub mod shard;
mod shell;
pub mod storage;
pub mod text_file;
pub mod watch;
pub mod workspaces;
