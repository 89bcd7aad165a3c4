//! What a package's code is compiled into, and the nodes that stand for it.

use crate::workspace::Package;

/// What a piece of code is compiled into. Each role sees the code of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Role {
    BuildScript,
    Library,
    Binary,
    Test,
}

impl Role {
    /// In order, so that `role as usize` indexes an array with one entry for each.
    pub(crate) const ALL: [Self; 4] = [Self::BuildScript, Self::Library, Self::Binary, Self::Test];
}

/// One of the three nodes of a package.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Library,
    Binaries,
    Tests,
}

impl Part {
    pub(crate) fn key(self, package: &Package) -> String {
        let part = match self {
            Self::Library => "library",
            Self::Binaries => "binaries",
            Self::Tests => "tests",
        };
        if package.is_member {
            format!("{part} of {}", package.name)
        } else {
            format!("{part} in {}", package.folder)
        }
    }
}
