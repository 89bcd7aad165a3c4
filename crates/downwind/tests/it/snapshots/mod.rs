//! All that a user sees of a few whole sessions: text, exit codes, files and stored rows.
//!
//! These tests know only the binary. After an intended change, run them with
//! `INSTA_UPDATE=always` and review the difference in `expected`.

mod bazel;
mod cargo;
mod normaliser;
mod refusals;
mod shards;
mod transcript;
mod upkeep;
