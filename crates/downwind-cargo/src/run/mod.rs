//! Builds packages and runs their tests.

mod aside;
mod attempts;
mod build;
mod build_reads;
mod build_set;
mod built_features;
mod byproducts;
mod call;
mod clean_view;
mod compiler;
mod doctor;
mod doubts;
mod feature_cover;
mod folder_lock;
mod folders;
mod gates;
mod identity;
mod inspection;
mod layout;
mod learning;
mod ledger;
mod leftovers;
mod libtest;
mod line;
mod local_crates;
mod locking;
mod messages;
mod nextest;
mod nextest_config;
mod nextest_status;
mod observation;
mod output_check;
mod places;
mod prebuilt;
mod product;
mod runner;
mod selectors;
mod shim;
mod source_search;
mod strays;
mod suite;
mod telemetry;
mod testing;
mod timings;
mod transcript;

use std::collections::BTreeMap;
use std::sync::PoisonError;

use downwind_core::graph::Unit;
use downwind_engine::backend::Purpose;
use downwind_engine::repository::Revision;
use downwind_schema::ids::Suite;
use downwind_schema::reads::{PathProbe, PathState};
use downwind_schema::results::SuiteResult;
use downwind_trace::Trace;

use crate::cargo::Cargo;
use crate::error::Error;
use crate::model::Side;
use places::Places;

pub(crate) use attempts::run;
pub(crate) use doctor::diagnose;
pub(crate) use folder_lock::FolderLock;
pub(crate) use locking::lock_outputs;
pub(crate) use observation::obstacle;
pub(crate) use output_check::KnownOutputs;
pub(crate) use runner::nextest_version;
pub(crate) use suite::{is_binary, suites};

/// What one runner made of its share of the suites.
struct Ran {
    succeeded: bool,
    results: BTreeMap<Suite, SuiteResult>,
    /// In the order of the suites, if they were watched.
    traces: Vec<Trace>,
}

/// Does the work of a shim or of a daemon listener if this process was started as one, and returns
/// its exit code.
pub(crate) fn run_as_helper() -> Option<std::process::ExitCode> {
    shim::run_as_shim().or_else(downwind_trace::run_as_daemon_listener)
}

pub(crate) fn look<'a>(
    cargo: &'a Cargo<'_>,
    head: &Revision,
    unit: &Unit,
) -> Result<Box<PathProbe<'a>>, Error> {
    let workspace = Side::load(cargo, head)?.workspace;
    let unit = cargo.settings.call(&workspace, Purpose::Tests(unit))?;
    let Ok(lock) = locking::lock_for_builds(cargo, &workspace, &unit)? else {
        return Ok(Box::new(|_, _| None));
    };
    let places = Places::new(cargo.contents.source.root(), &lock.folders);
    let known =
        std::mem::take(&mut *cargo.inspected.lock().unwrap_or_else(PoisonError::into_inner));
    Ok(Box::new(move |name, like| {
        let path = places.path(name)?;
        if known.is_hidden(&path) {
            return Some(PathState::Absent);
        }
        // Plain Cargo ignores the lock. Checking afterwards also covers the time of the probe.
        let found = identity::look(&cargo.contents.memo, &places, name, like);
        if known.is_replaced(&path) { None } else { found }
    }))
}
