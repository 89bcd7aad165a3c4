//! This process's signals, as the engine sees them.

use downwind_engine::ports::Signals;

pub(super) struct ProcessSignals;

impl Signals for ProcessSignals {
    fn is_interrupted(&self) -> bool {
        downwind_os::interrupted().is_some()
    }

    fn cancel(&self) {
        downwind_os::cancel();
    }

    fn is_cancelled(&self) -> bool {
        downwind_os::is_cancelled()
    }
}
