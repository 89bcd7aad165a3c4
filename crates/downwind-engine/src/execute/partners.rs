//! A check may pass only because another with which it shares a file was skipped. It then runs again,
//! with that one.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use downwind_core::step::Step;
use downwind_schema::ids::CheckId;
use downwind_schema::path::RepoPath;
use downwind_schema::results::Status;
use downwind_schema::steps::{Place, StepId};

use crate::backend::{DISPLACED_FOLDER, JobReport};
use crate::context::Context;
use crate::decide::{Tied, UnitPlan, minds, run_tied_checks};
use crate::ports::Event;
use crate::selected::Selected;

/// The suites of a job that have passed without such a check.
pub(super) fn passes_without_partner(
    context: &Context<'_>,
    selected: &Selected,
    plan: &mut UnitPlan,
    report: &JobReport,
) -> BTreeSet<CheckId> {
    let units = std::slice::from_mut(plan);
    let mut tied = run_tied_checks(context, units, |id| report.steps.get(id), &BTreeSet::new());
    tied.partners.retain(|id| {
        report.results.get(&id.to_suite()).is_some_and(|result| result.status == Status::Passed)
    });
    prepare_joint_run(context, selected, units, &tied, |id| report.steps.get(id));
    tied.partners
}

/// Clears each path that a partner has made in its run alone, and that any check of the joint run would
/// notice. `seen` has the steps that the plan lacks.
pub(super) fn prepare_joint_run<'s>(
    context: &Context<'_>,
    selected: &Selected,
    units: &[UnitPlan],
    tied: &Tied,
    seen: impl Fn(&StepId) -> Option<&'s Step>,
) {
    if tied.added.is_empty() && tied.partners.is_empty() {
        return;
    }
    context.emit(Event::SharedFiles(&(&tied.added | &tied.partners)));

    let runs_of = |check: &CheckId| -> Vec<&Step> {
        unit_of(units, check).map(|unit| unit.runs_of(check, &seen)).unwrap_or_default()
    };
    let joint: Vec<&Step> = tied.added.union(&tied.partners).flat_map(runs_of).collect();
    let is_in_the_way = |(place, path): &(Place, RepoPath)| {
        let is_tracked = *place == Place::Checkout && selected.head.tree.contains(path);
        !is_tracked && joint.iter().any(|step| minds(step, *place, path))
    };
    for partner in &tied.partners {
        let Some(unit) = unit_of(units, partner) else { continue };
        for file in runs_of(partner).into_iter().flat_map(Step::left_files).filter(is_in_the_way) {
            if let Err(error) = displace(context, selected, unit, &file) {
                tracing::debug!(path = %file.1, %error, "left in place");
            }
        }
    }
}

fn unit_of<'u>(units: &'u [UnitPlan], check: &CheckId) -> Option<&'u UnitPlan> {
    units.iter().find(|unit| unit.unit.name == check.unit)
}

/// Only what a check of this run has made is moved. Anyone may have written into a folder since, so
/// nothing is deleted.
fn displace(
    context: &Context<'_>,
    selected: &Selected,
    unit: &UnitPlan,
    (place, name): &(Place, RepoPath),
) -> io::Result<()> {
    let unknown = |_| io::Error::from(io::ErrorKind::NotFound);
    let watcher = context.watcher(&selected.head, &unit.unit, unit.purpose()).map_err(unknown)?;
    let outputs = watcher.tools().outputs.first().ok_or(io::ErrorKind::NotFound)?;
    let top = match place {
        Place::Machine => Path::new("/"),
        Place::Checkout => context.repository().map_err(unknown)?.root(),
        Place::Output => outputs,
    };
    let path = top.join(downwind_os::path_of_bytes(name.as_bytes()));
    if !context.is_new_file(&path) {
        return Ok(());
    }
    let moved = match move_into(&path, &outputs.join(DISPLACED_FOLDER)) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            move_into(&path, &path.with_file_name(".downwind-displaced"))
        }
        moved => moved,
    }?;
    context.emit(Event::FileDisplaced { from: &path, to: &moved });
    Ok(())
}

/// Gives the new path, which is in a folder of its own so that it replaces nothing.
fn move_into(path: &Path, folder: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let slot = tempfile::Builder::new().prefix("").tempdir_in(folder)?;
    let moved = slot.path().join(path.file_name().ok_or(io::ErrorKind::InvalidInput)?);
    fs::rename(path, &moved)?;
    let _ = slot.keep();
    Ok(moved)
}
