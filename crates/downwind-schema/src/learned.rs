//! Inputs that a build or a run has shown, and that the model lacked.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::abridge::abridged;
use crate::path::RepoPath;

/// One such input. It only ever adds to the model, so it counts whoever recorded it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LearnedInput {
    /// The package that needs it.
    pub package: String,
    /// What it is.
    #[serde(flatten)]
    pub input: LearnedKind,
}

/// A path is from the repository's root, and stands for all at or below it. One that ends in `/`
/// stands for the names in that folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LearnedKind {
    /// A path that the package's library or binaries are built from.
    Input(String),
    /// A path that its tests need.
    TestInput(String),
    /// A package whose programs or libraries its tests start or load.
    Program(String),
    /// An environment variable that its build reads.
    Variable(String),
}

impl LearnedInput {
    /// What the user should hear of those that config lacks.
    pub fn reminder<'a>(learned_inputs: impl IntoIterator<Item = &'a Self>) -> Option<String> {
        let for_config =
            learned_inputs.into_iter().filter(|learned| learned.input.belongs_in_config());
        let list = abridged(for_config, 3, |count| format!("{count} more"));
        if list.is_empty() {
            return None;
        }
        let until = "until `downwind doctor --fix` writes them into config";
        Some(format!("only the store knows these inputs, {until}: {}", list.join("; ")))
    }
}

impl LearnedKind {
    /// How a path is written, given whether only the names in it count.
    pub fn spelling(path: &RepoPath, is_listing: bool) -> String {
        path.to_text().into_owned() + if is_listing { "/" } else { "" }
    }

    /// The path, and whether only the names in it count.
    pub fn path(&self) -> Option<(RepoPath, bool)> {
        let (Self::Input(text) | Self::TestInput(text)) = self else { return None };
        Some((RepoPath::root().join(text.trim_end_matches('/'))?, text.ends_with('/')))
    }

    /// Whether selection depends on it. A variable matters only to greens, which the same store holds.
    pub fn belongs_in_config(&self) -> bool {
        !matches!(self, Self::Variable(_))
    }
}

impl fmt::Display for LearnedInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let package = self.package.escape_debug();
        let what = match self.input.path() {
            Some((path, true)) if path.is_root() => "the names in the repository's root".to_owned(),
            Some((path, true)) => format!("the names in {path}"),
            Some((path, false)) if path.is_root() => "the whole repository".to_owned(),
            Some((path, false)) => path.to_string(),
            None => "a path outside the repository".to_owned(),
        };
        match &self.input {
            LearnedKind::Input(_) => write!(f, "{package} is built from {what}"),
            LearnedKind::TestInput(_) => write!(f, "the tests of {package} read {what}"),
            LearnedKind::Program(name) => {
                write!(f, "the tests of {package} use what {} builds", name.escape_debug())
            }
            LearnedKind::Variable(name) => {
                write!(f, "the build of {package} reads the variable {}", name.escape_debug())
            }
        }
    }
}
