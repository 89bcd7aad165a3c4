//! The input model of downwind and every decision made on it. No I/O, clock or environment.
//!
//! Each module imports only those before it in this order: [`repo`], [`graph`], [`step`], [`select`],
//! [`key`], [`decide`], [`shard`], [`replay`].
//!
//! This crate is internal to downwind and has no stable interface.

pub mod decide;
pub mod graph;
pub mod key;
pub mod replay;
pub mod repo;
pub mod select;
pub mod shard;
pub mod step;
