//! Giving up the work of a run, while still able to record what it has finished.

use std::sync::atomic::{AtomicBool, Ordering};

static IS_CANCELLED: AtomicBool = AtomicBool::new(false);

/// Ends the child of every [`stream`](crate::stream), and refuses new ones. Unlike after a signal,
/// captured commands still run.
pub fn cancel() {
    IS_CANCELLED.store(true, Ordering::SeqCst);
}

/// Whether [`cancel`] has been called.
pub fn is_cancelled() -> bool {
    IS_CANCELLED.load(Ordering::SeqCst)
}
