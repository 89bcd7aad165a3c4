//! A build that a step keeps from run to run. What that was made from, the step need not read again.

use std::path::Path;

use downwind_schema::steps::Hole;
use downwind_trace::Seen;

use super::places::ToolFolders;

/// The hole of a step that has found this file, if the file tells the build tool what is fresh.
pub(super) fn hole(tools: &ToolFolders, path: &Path, seen: Seen) -> Option<Hole> {
    let name = tools.freshness_folder.filter(|_| matches!(seen, Seen::File { .. }))?;
    let build = path.ancestors().find(|folder| folder.ends_with(name))?.with_file_name("");
    Some(Hole::new(
        format!("it goes on with a build that an earlier run left in {}", build.display()),
        "a run without that folder is watched whole",
    ))
}
