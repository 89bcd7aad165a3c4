//! Sequences selection, planning, running and recording over a [`Source`], a [`BuildSystem`] and a [`Store`].
//!
//! This crate is internal to downwind and has no stable interface.

mod assignment;
mod attribution;
mod build_system;
mod by_cache;
mod candidates;
mod commands;
mod deciding;
mod early_reds;
mod execute;
mod export;
mod failure;
mod fan_out;
mod gate_reds;
mod guarded_store;
mod jobs;
mod keys;
mod narrowing;
mod observer;
mod outbox;
mod passed_commits;
mod plan;
mod precise;
mod recording;
mod select;
mod settling;
mod source;
mod stamps;
mod store;
mod superseding;
mod tester;
mod untracked;
mod watching;

pub use assignment::Assignment;
pub use build_system::{BuildSystem, Job, Purpose, RunReport, Snapshots, Stop};
pub use by_cache::{
    CachingSystem, Depth, ProbeTested, ProbeTester, ProbedTest, TestJob, TestReport, baseline_run,
};
pub use execute::Tested;
pub use export::{export, scratch_failure, scratch_root};
pub use failure::{Failure, FailureKind};
pub use fan_out::Planning;
pub use gate_reds::GateMarks;
pub use guarded_store::{GuardedStore, StoreNotice};
pub use observer::{Attention, Observer};
pub use outbox::Outbox;
pub use passed_commits::{History, record_commit};
pub use plan::{Check, Fate, Group, Kind, Plan};
pub use precise::{Inspected, binary_unit};
pub use select::{Against, Request, Revisions, Selected, revisions, select};
pub use source::{Base, Blob, Checkout, Revision, Source, Visit};
pub use store::{Stats, Store};
pub use superseding::Watcher;
pub use tester::{Options, Tester, for_working_tree};

/// Does two things at once, the second on another thread.
pub fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    std::thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
