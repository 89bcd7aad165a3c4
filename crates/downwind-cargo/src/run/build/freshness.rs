//! Tells which of the outputs that Cargo calls fresh are not.

use std::path::Path;

use downwind_trace::Traces;

use crate::outputs::built::Built;
use crate::outputs::product::Product;
use crate::run::call::build_call::BuildCall;
use crate::run::call::context::JobContext;
use crate::run::target_folder::assembled_files;
use crate::run::target_folder::freshness_log::FreshnessLog;
use crate::run::target_folder::unwatched_outputs::UnwatchedOutputs;
use crate::run::watch::build_steps::BuildSteps;
use crate::workspace::Package;

/// What the outputs are known to be built from.
pub(super) enum Freshness<'a> {
    Watched(Box<BuildSteps<'a>>),
    Scanned(FreshnessLog<'a>),
}

impl<'a> Freshness<'a> {
    /// Also removes the outputs that the job needs, and that are out of date.
    pub(super) fn open(context: &'a JobContext<'a>) -> Self {
        assembled_files::remove_incremental_caches(context);
        match context.job.watch.filter(|watch| watch.covers_build) {
            Some(watch) => Self::Watched(Box::new(BuildSteps::open(context, watch.watcher))),
            None => Self::Scanned(FreshnessLog::open(context)),
        }
    }

    /// Makes the next call of Cargo build what would otherwise be found stale only after it.
    pub(super) fn hide_unwatched(&self, call: &BuildCall<'_>) -> UnwatchedOutputs {
        match self {
            Self::Watched(steps) => steps.hide_unwatched(call),
            Self::Scanned(_) => UnwatchedOutputs::default(),
        }
    }

    /// Whether the tests of a package are known to need no compiling.
    pub(super) fn has_tests_of(&self, package: &Package) -> bool {
        matches!(self, Self::Watched(steps) if steps.has_tests_of(package))
    }

    /// Notes what has just been built, and gives the fresh products that may be stale.
    pub(super) fn review(&mut self, built: &Built<'_>, traces: Traces) -> Vec<Product> {
        match self {
            Self::Watched(steps) => steps.review(built, traces),
            Self::Scanned(log) => log.review(&built.products).into_iter().cloned().collect(),
        }
    }

    pub(super) fn is_outdated(&self, file: &Path) -> bool {
        match self {
            Self::Watched(steps) => steps.is_outdated(file),
            Self::Scanned(log) => log.is_outdated(file),
        }
    }

    pub(super) fn save(&mut self) {
        match self {
            Self::Watched(steps) => steps.save(),
            Self::Scanned(log) => log.save(),
        }
    }
}
