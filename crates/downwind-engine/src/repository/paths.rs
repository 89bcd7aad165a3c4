//! Paths that users name.

use std::path::{Path, PathBuf};

/// The path with no links among its folders. The file itself need not exist.
pub fn with_real_folder(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}
