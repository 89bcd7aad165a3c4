//! Every format that downwind stores or promises to its users, and the ids that they are made of.
//!
//! A change here can break a user's script or an old store. Fields are only ever added, with
//! defaults, and a name that reaches a file is pinned with `rename` if its Rust name differs.
//!
//! This crate is internal to downwind and has no stable interface.

pub mod abridge;
pub mod decisions;
pub mod digest;
pub mod doctor;
pub mod documents;
pub mod ids;
pub mod learned;
pub mod parts;
pub mod path;
pub mod plan_file;
pub mod reads;
pub mod records;
pub mod results;
pub mod steps;
pub mod store_stats;
