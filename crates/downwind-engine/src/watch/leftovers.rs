//! What a step has found among the build's outputs, and no known step has made.

use std::path::Path;

use downwind_schema::reads::PathState;
use downwind_schema::steps::Look;
use downwind_trace::{Seen, Stamp};

use super::earlier_build;
use super::observation::Observation;
use super::watcher::Watcher;

/// Takes such paths as inputs like any other. The exception is a build that the step itself keeps there.
pub fn add_leftovers(
    observation: &mut Observation,
    watcher: &Watcher<'_>,
    leftovers: &[(&Path, Seen)],
) {
    let as_build = |&(path, seen)| earlier_build::hole(watcher.tools(), path, seen);
    if let Some(hole) = leftovers.iter().find_map(as_build) {
        observation.hole = Some(hole);
        return;
    }
    for &(path, seen) in leftovers {
        let (look, is_same) = match seen {
            Seen::Whole(PathState::Folder) => continue,
            Seen::Whole(PathState::Listing(_)) => (Look::Entries, true),
            Seen::Whole(PathState::Absent) => (Look::Kind, path.symlink_metadata().is_err()),
            Seen::Whole(_) => (Look::Kind, true),
            Seen::File { stamp, .. } => (Look::Content, Stamp::at(path) == Some(stamp)),
        };
        let states = watcher.at(path, look);
        if states.is_none() || !is_same {
            observation.add_hole(
                format!("it uses {}, which changed while it ran", path.display()),
                "have it keep its files in a new temporary folder",
            );
        }
        // Beside a hole, they still tie the step to whichever check writes there.
        observation.states.extend(states.into_iter().flatten());
    }
}
