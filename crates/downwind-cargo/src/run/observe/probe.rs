//! Tells the engine what is now at a path that a test once read.

use std::sync::PoisonError;

use downwind_core::graph::Unit;
use downwind_engine::backend::Purpose;
use downwind_engine::repository::Revision;
use downwind_engine::storage::Memo;
use downwind_schema::reads::{PathProbe, PathState};
use downwind_trace::Stamp;

use super::identity;
use crate::cargo::Cargo;
use crate::error::Error;
use crate::model::Side;
use crate::outputs::places::Places;
use crate::run::target_folder::locking;

/// For use after the unit's early build. It gives `None` for an output that has been replaced since.
pub(crate) fn path_probe<'a>(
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
        std::mem::take(&mut *cargo.early_outputs.lock().unwrap_or_else(PoisonError::into_inner));
    Ok(Box::new(move |name, like| {
        let path = places.path(name)?;
        if known.is_hidden(&path) {
            return Some(PathState::Absent);
        }
        // Plain Cargo ignores the lock. Checking afterwards also covers the time of the probe.
        let found = state_of(&cargo.contents.memo, &places, name, like);
        if known.is_replaced(&path) { None } else { found }
    }))
}

/// What is now at a path, described in the same way as `like`.
fn state_of(memo: &Memo, places: &Places, name: &str, like: &PathState) -> Option<PathState> {
    let path = places.path(name)?;
    match like {
        // A digest covers the options that it was made with, so only the right ones can match.
        PathState::Program(_) => [true, false]
            .into_iter()
            .filter_map(|is_unoptimised| {
                identity::program(memo, &path, Stamp::at(&path)?, is_unoptimised)
            })
            .find(|found| found == like),
        _ => downwind_trace::found_at(&path, like).ok(),
    }
}
