//! Patterns over names, and the name that a typo was meant to be.

use globset::{Glob, GlobMatcher};

/// A target pattern that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    /// It is no glob.
    #[error("`{pattern}` is not a valid pattern: {cause}")]
    Invalid {
        /// The pattern.
        pattern: String,
        /// What is wrong with it.
        cause: String,
    },
    /// It matches nothing, which would otherwise pass as an empty selection.
    #[error("no target matches `{pattern}`")]
    NoMatch {
        /// The pattern.
        pattern: String,
        /// The id that is spelt most like it.
        nearest: Option<String>,
    },
}

/// Globs over the names of targets, binaries or variables.
#[derive(Clone, Debug, Default)]
pub struct NamePatterns(Vec<GlobMatcher>);

impl NamePatterns {
    /// Compiles the patterns.
    pub fn new(patterns: &[String]) -> Result<Self, PatternError> {
        let compile = |pattern: &String| match Glob::new(pattern) {
            Ok(glob) => Ok(glob.compile_matcher()),
            Err(error) => Err(PatternError::Invalid {
                pattern: pattern.clone(),
                cause: error.kind().to_string(),
            }),
        };
        patterns.iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    /// Whether there is no pattern.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The patterns as they were written.
    pub fn texts(&self) -> Vec<&str> {
        self.0.iter().map(|matcher| matcher.glob().glob()).collect()
    }

    /// The position of the first pattern that matches.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|matcher| matcher.is_match(name))
    }

    /// Whether any pattern matches.
    pub fn matches(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    /// A pattern that matches none of the names.
    pub fn unmatched<'n>(&self, names: impl Iterator<Item = &'n str> + Clone) -> Option<&str> {
        let is_idle = |matcher: &&GlobMatcher| !names.clone().any(|name| matcher.is_match(name));
        self.0.iter().find(is_idle).map(|matcher| matcher.glob().glob())
    }
}

/// The name that `typed` was most likely meant to be, if any is close.
pub fn nearest_name<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored = names.map(|name| (strsim::jaro_winkler(typed, name), name));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}
