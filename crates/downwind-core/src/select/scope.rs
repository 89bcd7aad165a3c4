//! Narrows the targets to those that the user asked about.

use downwind_schema::ids::TargetId;

use crate::graph::{CompileCheck, PlacedUnit, Snapshot, Target};
use crate::repo::{NamePatterns, PatternError, nearest_name};

/// What the user asked about.
#[derive(Debug)]
pub struct MatchedTargets<'a> {
    /// Sorted by id.
    pub targets: Vec<&'a Target>,
    /// The units whose commands are included.
    pub units: Vec<&'a PlacedUnit>,
    /// The compile checks of those targets.
    pub compile_checks: Vec<&'a CompileCheck>,
    /// The checks of tasks for those targets, and for the whole repository.
    pub tasks: Vec<&'a Target>,
}

/// What matches any of the patterns; everything if there is none. A unit's name stands for its
/// commands and its targets.
pub fn matching<'a>(
    snapshot: &'a Snapshot,
    patterns: &[String],
) -> Result<MatchedTargets<'a>, PatternError> {
    let targets = snapshot.targets();
    let unit_names = snapshot.units().iter().map(|placed| &*placed.unit.name);
    let of_tasks = snapshot.tasks().iter().flat_map(|task| &task.targets);
    let names = targets.iter().chain(of_tasks).map(|target| &*target.id).chain(unit_names);
    let globs = NamePatterns::new(patterns)?;
    if let Some(pattern) = globs.unmatched(names.clone()) {
        let nearest = nearest_name(pattern, names).map(str::to_owned);
        return Err(PatternError::NoMatch { pattern: pattern.to_owned(), nearest });
    }
    let is_named = |name: &str| patterns.is_empty() || globs.matches(name);
    let units: Vec<_> =
        snapshot.units().iter().filter(|placed| is_named(&placed.unit.name)).collect();
    let is_wanted =
        |id: &TargetId| is_named(id) || units.iter().any(|unit| unit.members.contains(id));
    let targets: Vec<&Target> = targets.iter().filter(|target| is_wanted(&target.id)).collect();
    let compile_checks =
        snapshot.compile_checks().iter().filter(|check| is_wanted(&check.suite.target)).collect();
    let mut tasks: Vec<&Target> = snapshot.tasks().iter().flat_map(|task| &task.targets).collect();
    // A task for the whole repository goes with any target.
    let has_targets = !targets.is_empty() || !units.is_empty();
    tasks.retain(|target| {
        is_wanted(&target.id) || has_targets && snapshot.target(&target.id).is_none()
    });
    Ok(MatchedTargets { targets, units, compile_checks, tasks })
}
