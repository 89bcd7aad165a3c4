//! The input model of downwind and every decision made on it. No I/O, clock or environment.
//!
//! This crate is internal to downwind and has no stable interface.

mod attempts;
pub mod backtest;
mod bisect;
mod cache_probe;
pub mod ci_scripts;
mod dependents;
mod digest;
mod explain;
mod finding;
mod fingerprint;
mod gates;
mod globs;
pub mod inert;
mod judgement;
mod lesson;
pub mod limits;
mod links;
mod merkle;
mod narrowing;
mod node;
mod path;
mod patterns;
pub mod plan_file;
mod proof;
mod readership;
mod reads;
pub mod records;
pub mod registry;
mod results;
mod selection;
pub mod sharding;
mod snapshot;
mod traits;
mod tree;
mod trust;
mod units;
mod watch;

pub use attempts::{Attempts, FailedCheck};
pub use bisect::{MOST_RERUNS, Rerun, bisect};
pub use cache_probe::{
    CacheAnswer, Doubt, Lookups, MassMiss, Obstacle, ObstacleKind, Probe, option_differences,
};
pub use dependents::Dependents;
pub use digest::{Digest, Encoder};
pub use explain::{Change, Hop, Trace};
pub use finding::Finding;
pub use fingerprint::{External, Inputs, KEY_FORMAT, Key, Parts, Refusal};
pub use gates::{Gate, GatePolicy};
pub use globs::{GlobError, PathGlobs};
pub use judgement::{GateJob, Judged, Judgement, Standing};
pub use lesson::{Learned, Lesson};
pub use links::{Destination, Links, Reached};
pub use narrowing::Narrowable;
pub use node::{Edge, Fact, Link, Node, NodeId, Site};
pub use path::RepoPath;
pub use patterns::{NamePatterns, PatternError, Scope, matching, nearest_name};
pub use proof::Proof;
pub use readership::{FORK_SCOPE, PULL_REQUEST_SCOPE, Readership, job_scope};
pub use reads::{Found, Look, Observed, Reads};
pub use results::{Status, Suite, SuiteResult, TestResult};
pub use selection::{Baseline, Outcome, Reason, Selection, Verdict, changed_watches, select};
pub use snapshot::{Draft, Snapshot, Target};
pub use traits::Traits;
pub use tree::{Difference, Entry, FileId, Mode, ObjectId, Tree};
pub use trust::{Case, Cause, Decision, Recalled, Trust};
pub use units::{PlacedUnit, Unit};
pub use watch::{Boundary, Watch};
