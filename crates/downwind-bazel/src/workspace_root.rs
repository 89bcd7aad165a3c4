//! Finds the top of a Bazel workspace.

use std::path::Path;

/// A folder that holds one of these is the top of a Bazel workspace.
pub(crate) const WORKSPACE_FILES: [&str; 4] =
    ["MODULE.bazel", "REPO.bazel", "WORKSPACE.bazel", "WORKSPACE"];

/// The top of the workspace that holds `folder`.
pub fn workspace_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| WORKSPACE_FILES.iter().any(|name| folder.join(name).is_file()))
}
