//! What a suite found in the repository and the build's output while it ran.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::path::RepoPath;

/// What was at a path, as far as the suite looked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Found")]
pub enum PathState {
    /// Nothing.
    Absent,
    /// A folder.
    Folder,
    /// Something else, of which only the name was used.
    Present,
    /// A folder with these entries.
    Listing(Digest),
    /// A symbolic link with this target.
    Link(Digest),
    /// A file with this content and these rights.
    File(Digest),
    /// A built program or shared library that behaves like this.
    Program(Digest),
}

/// By path from the repository's root or, after a `/`, from the folder of the build's output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reads(pub BTreeMap<String, PathState>);

/// What came of tracing a suite.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Observed {
    /// All that it found.
    Reads(Reads),
    /// Why that is not known.
    Incomplete(String),
}

/// Looks again at a path of [`Reads`], as closely as before. `None` if it cannot.
pub type PathProbe<'a> = dyn Fn(&str, &PathState) -> Option<PathState> + 'a;

impl PathState {
    /// Whether it is a file, a program or a link.
    pub fn has_content(&self) -> bool {
        matches!(self, Self::Link(_) | Self::File(_) | Self::Program(_))
    }
}

impl Reads {
    /// Starts the paths in the build's output.
    pub const OUTPUT: &str = "/";

    /// The first path at which something else is now found.
    pub fn first_change(&self, probe: &PathProbe<'_>) -> Option<&str> {
        let (path, _) = self.0.iter().find(|(path, found)| probe(path, found) != Some(**found))?;
        Some(path)
    }

    /// How many files were read.
    pub fn file_count(&self) -> usize {
        self.0.values().filter(|found| found.has_content()).count()
    }

    /// Those that are not of the build's output.
    #[must_use]
    pub fn in_repository(&self) -> Self {
        let own = self.0.iter().filter(|(path, _)| !path.starts_with(Self::OUTPUT));
        Self(own.map(|(path, found)| (path.clone(), *found)).collect())
    }

    /// Whether a change to a file could show in them. If it comes or goes, so may its folders.
    pub fn are_touched_by(&self, file: &RepoPath, comes_or_goes: bool) -> bool {
        let mut places = file.ancestors().take(if comes_or_goes { usize::MAX } else { 1 });
        places.any(|place| match self.0.get(&*place.to_text()) {
            Some(PathState::Folder) => place == *file,
            found => found.is_some(),
        })
    }
}
