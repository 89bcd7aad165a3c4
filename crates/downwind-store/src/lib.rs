//! Stores of results. Each passes the conformance suite in `tests`.
//!
//! This crate is internal to downwind and has no stable interface.

mod address;
mod clickhouse;
mod environment;
mod error;
mod history;
mod network;
mod result_log;
mod s3;
mod sqlite;
mod transfer;

pub use address::Address;
pub use environment::Environment;
pub use transfer::{export, import};
