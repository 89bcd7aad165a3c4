//! How adapters report that they could not answer.

/// A failure with its cause and its fix.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    /// Whose fault it is.
    pub kind: FailureKind,
    /// What went wrong.
    pub cause: String,
    /// What the user can do about it.
    pub fix: String,
}

/// The kinds of [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The call cannot work: no repository, a missing tool, a name that means nothing.
    Usage,
    /// The evidence is not to be had: a missing base, a missing blob, output that does not parse.
    Unavailable,
    /// A store's permissions refused a write. What it holds can still be read.
    ReadOnly,
    /// The outcome is unknown, and the user has asked to stop for that. There is nothing to fix.
    Strict,
}

impl Failure {
    /// A mistake in the call or the config.
    pub fn usage(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { kind: FailureKind::Usage, cause: cause.into(), fix: fix.into() }
    }
}
