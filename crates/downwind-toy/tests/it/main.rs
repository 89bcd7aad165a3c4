//! The real command line, over the toy build system.

#![allow(clippy::unwrap_used)]

mod commands;
mod fixture;
mod logging;
