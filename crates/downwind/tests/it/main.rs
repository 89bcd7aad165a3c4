//! Acceptance tests: the `downwind` binary, run on small real repositories.
//!
//! `downwind-testkit` builds the fixtures. Each starts on a branch off `main`, the base.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod attribution;
mod bases;
mod bazel;
mod bazel_diff;
mod bazel_graph;
mod bazel_monorepo;
mod bazel_wrappers;
mod blocking;
mod cache;
mod cargo_config;
mod cargo_flags;
mod checkouts;
mod ci;
mod command_line;
mod compiling;
mod config;
mod docs;
mod doctor;
mod faults;
mod features;
mod fingerprints;
mod fixtures;
mod gates;
mod graph;
mod greens;
mod indirect_paths;
mod install;
mod invalidators;
mod large_files;
mod layers;
mod learning;
mod leftovers;
mod lockfiles;
mod lost_reds;
mod manifests;
mod mutations;
mod ownership;
mod precise;
mod prompt_results;
mod properties;
mod records;
mod references;
mod replay;
mod report;
mod running;
mod saved_files;
mod shared_folders;
mod shared_stores;
mod signals;
mod snapshots;
mod spellings;
mod stale_builds;
mod stamping;
mod started_binaries;
mod stores;
mod tasks;
mod terminal;
mod trust;
mod units;
mod watching;
mod widening;
mod workspaces;
