//! Files that one binary makes and another opens. The second then depends on all that the first read.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::calls::Access;

/// For each path, anywhere, the binary that last made it.
#[derive(Default)]
pub(super) struct SharedFiles(HashMap<PathBuf, usize>);

impl SharedFiles {
    /// Takes in an access that is about to happen, and says whether it uses another binary's work.
    pub(super) fn note(&mut self, binary: usize, path: &Path, access: Access) -> bool {
        let is_new = || path.symlink_metadata().is_err();
        let makes = match access {
            Access::Inspect | Access::List => return false,
            Access::Read | Access::Execute | Access::Move => false,
            Access::Overwrite => !path.starts_with("/dev") && !path.starts_with("/proc"),
            // A rename takes the place of a file that is there.
            Access::Replace => !path.is_dir(),
            Access::Update | Access::Append => is_new(),
        };
        if makes {
            self.0.insert(path.to_owned(), binary);
        }
        // What was in a folder when it was renamed is known by that folder.
        let maker = path.ancestors().find_map(|place| self.0.get(place));
        let learns = !matches!(access, Access::Append | Access::Replace | Access::Overwrite);
        learns && maker.is_some_and(|&maker| maker != binary) && path.is_file()
    }
}
