//! The ways in which a file can be read.

use serde::{Deserialize, Serialize};

/// How a file is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Language {
    Rust,
    /// Documentation whose examples are doctests.
    Markdown,
    /// A CI file, or a script that one calls.
    Script,
    /// A symbolic link. Its target is its only word.
    Link,
    /// Source or config in another language, which a build script, macro or test may use.
    Foreign,
    /// The same, for a script whose words can be paths.
    Shell,
}
