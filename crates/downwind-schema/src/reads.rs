//! What a test binary found in the build's output while it ran, for precise mode.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;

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
}
