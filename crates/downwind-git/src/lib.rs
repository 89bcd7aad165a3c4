//! Trees, blobs and merge bases, through the git command line (2.31 or later).
//!
//! This crate is internal to downwind and has no stable API.
//!
//! It never writes the user's checkout, the index or a ref. Its only writes are fetched objects: history
//! for a shallow clone and blobs for a partial one. Each git process costs about as much as the
//! work that it does, so the common paths start as few as they can.

mod base;
mod blobs;
mod commit;
mod config;
mod discover;
mod disk;
mod error;
mod fetch;
#[doc(hidden)]
pub mod fuzzing;
mod git;
mod hash;
mod index;
mod names;
mod repository;
mod scratch_repo;
mod shallow;
mod shallow_file;
mod shared_history;
mod state;
mod state_reads;
mod submodules;
mod untracked;
mod worktree;

pub use git::Git;
pub use scratch_repo::ScratchRepo;
