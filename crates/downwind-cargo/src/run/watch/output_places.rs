//! Tells which steps depend on where the target folder is.
//!
//! Code finds the workspace from `OUT_DIR` or its own program, and a walk of the checkout can meet the
//! target folder. No watch sees how a path was computed, so any that could have been counts.

use downwind_engine::watch::{Observation, Watcher};
use downwind_schema::steps::{Input, InputKind, Look, Place};
use downwind_trace::Trace;

/// Cargo sets these to paths in the target folder.
const PLACE_VARIABLES: [&str; 2] = ["CARGO_TARGET_TMPDIR", "OUT_DIR"];

/// Makes a step depend on the place of the target folder.
pub(super) fn add(observation: &mut Observation, watcher: &Watcher<'_>) {
    let places = InputKind::OutputPlaces.into();
    observation.states.extend(watcher.state(&places).map(|state| (places, state)));
}

/// The same, if the step has used a path in the checkout or beside the target folder. A compiler is told
/// where the sources are.
pub(super) fn add_for_paths(
    observation: &mut Observation,
    watcher: &Watcher<'_>,
    is_compiler: bool,
) {
    let Some(target) = watcher.tools().outputs.first() else { return };
    let may_follow_from_place = |input: &Input| match input.kind() {
        Some(InputKind::Path(Place::Checkout, _, name)) if name.starts_with(b"../") => false,
        Some(InputKind::Path(Place::Checkout, look, name)) => {
            !is_compiler || look != Look::Kind && !name.ends_with(b".rs")
        }
        Some(InputKind::Path(Place::Machine, _, name)) => {
            let path = downwind_os::path_of_bytes(&name);
            target.parent().is_some_and(|above| path.starts_with(above))
                && !target.starts_with(path)
        }
        _ => false,
    };
    if observation.states.keys().any(may_follow_from_place) {
        add(observation, watcher);
    }
}

/// The same, if a step of a crate that can be edited has asked for a path in the target folder.
pub(super) fn add_if_asked(observation: &mut Observation, watcher: &Watcher<'_>, trace: &Trace) {
    let has_read = |name: &&str| observation.states.contains_key(&Input::variable(name));
    if trace.asks_for_own_path || PLACE_VARIABLES.iter().any(has_read) {
        add(observation, watcher);
    }
}
