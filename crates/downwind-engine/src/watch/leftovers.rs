//! What a step has found among the build's outputs, and no known step has made.

use std::path::Path;

use downwind_schema::reads::PathState;
use downwind_schema::steps::{Hole, Look};
use downwind_trace::{Seen, Stamp};

use super::observation::Observation;
use super::watcher::Watcher;

/// Takes such paths as inputs like any other. The exception is a build that the step itself keeps
/// there from run to run: what that was made from, the step need not read again.
pub fn add_leftovers(
    observation: &mut Observation,
    watcher: &Watcher<'_>,
    leftovers: &[(&Path, Seen)],
) {
    let is_freshness_folder = |folder: &&Path| {
        watcher.tools().freshness_folder.is_some_and(|name| folder.ends_with(name))
    };
    let mut files = leftovers.iter().filter(|(_, seen)| matches!(seen, Seen::File { .. }));
    if let Some(folder) = files.find_map(|(path, _)| path.ancestors().find(is_freshness_folder)) {
        observation.hole = Some(Hole::new(
            format!(
                "it goes on with a build that an earlier run left in {}",
                folder.with_file_name("").display()
            ),
            "a run without that folder is watched whole",
        ));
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
