//! The engine's rules, over the toy build system, real git and the real SQLite store.

#![allow(clippy::unwrap_used, clippy::panic)]

mod bases;
mod blame;
mod cache_evidence;
mod compile_checks;
mod fixture;
mod greens;
mod insight;
mod invalidators;
mod precise;
mod reds;
mod shards;
mod units;
mod watched;
