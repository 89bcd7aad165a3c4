//! Requests to stop a run.

/// Tells whether a run is to stop.
pub trait Signals: Send + Sync {
    /// Whether a signal has told the process to end.
    fn is_interrupted(&self) -> bool;

    /// Ends the tests that are running, and starts no more. What has finished is still recorded.
    fn cancel(&self);

    /// Whether [`Self::cancel`] has been called.
    fn is_cancelled(&self) -> bool;
}
