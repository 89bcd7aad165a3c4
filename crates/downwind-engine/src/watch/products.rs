//! The programs and libraries that a full run builds, and that a check can find by their names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use downwind_core::step::ABSENT;
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::ids::TargetId;

/// Each file by its path from a [folder of products](super::ToolFolders::product_folders), with each
/// target that makes it.
#[derive(Clone, Debug, Default)]
pub struct Products(pub BTreeSet<(PathBuf, TargetId)>);

impl Products {
    /// The targets that make the file with this name, or the files below it.
    pub(crate) fn makers(&self, name: &Path) -> impl Iterator<Item = &TargetId> {
        self.below(name).map(|(_, target)| target)
    }

    /// Whether one has exactly this name.
    pub(crate) fn has(&self, name: &Path) -> bool {
        self.below(name).any(|(path, _)| path == name)
    }

    pub(super) fn state(&self, name: &Path) -> Digest {
        let mut products = self.below(name).peekable();
        if products.peek().is_none() {
            return ABSENT;
        }
        let mut encoder = Encoder::new("products");
        for (path, target) in products {
            encoder.bytes(path.as_os_str().as_encoded_bytes()).bytes(&**target);
        }
        encoder.finish()
    }

    fn below(&self, name: &Path) -> impl Iterator<Item = &(PathBuf, TargetId)> {
        self.0
            .range((name.to_owned(), TargetId::from(""))..)
            .take_while(move |(path, _)| path.starts_with(name))
    }
}
