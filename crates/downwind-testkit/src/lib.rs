//! Internal to downwind: throwaway repositories, and the means to run downwind in them.
//!
//! Fixtures use real git and real Cargo, in a cleared environment and with no network. Tests that
//! need no real build tool use the [`toy`] build system, which is much faster.
//!
//! ```no_run
//! use downwind_testkit::{Crate, Workspace};
//!
//! let repo = Workspace::new().with(Crate::lib("a")).with(Crate::lib("b").dep("a")).build();
//! repo.edit("crates/a/src/lib.rs");
//! repo.affected().assert_mapped(&["a", "b"]);
//! ```
//!
//! With `DOWNWIND_TEST_VERIFY_FIXTURES=1`, Cargo also checks the fixtures themselves: each must
//! pass its tests when it is built, and fail them at [`Repo::verify_broken`]. That is several
//! times slower, so use it after adding or changing a fixture.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod bazel;
mod dependency;
mod journal;
mod mutation;
mod oracle;
mod package;
mod playlist;
pub mod ports;
mod product;
mod registry;
mod repo;
mod results;
mod run;
mod sandbox;
mod search_path;
mod selection;
mod stand_ins;
mod stores;
mod synthetic;
mod tools;
pub mod toy;
mod workspace;

pub use bazel::{BazelRepo, BuildGrid, HttpCache, Scenario, synthetic_packages};
pub use dependency::Dep;
pub use journal::{journal_entry, switch, switch_path};
pub use mutation::{Expected, Mutant, Mutation, check_mutations};
pub use package::Crate;
pub use repo::Repo;
pub use results::{TargetResult, TestResults};
pub use run::{Args, Run};
pub use search_path::Runner;
pub use selection::{Affected, Base, Invalidator, Reason, Selection};
pub use stand_ins::write_program;
pub use stores::{Access, ClickHouse, Minio, Relay, SharedStore, StoreServer};
pub use synthetic::synthetic_workspace;
pub use tools::tool;
pub use workspace::{Lockfile, Workspace};
