//! The world around a run.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;

use crate::failure::Failure;
use crate::ports::{CiJob, Environment, Event, Events, Signals};
use crate::repository::Repository;
use crate::storage::GuardedStore;

/// All that the engine and a build system may use of the world around them.
pub struct Services {
    /// The checkout, or why there is none. Only a cache can be asked without one.
    pub repository: Result<Box<dyn Repository>, Failure>,
    /// Earlier results.
    pub store: GuardedStore,
    /// The CI job.
    pub ci: Box<dyn CiJob>,
    /// The variables that the run was started with.
    pub environment: Environment,
    /// What else its children inherit, such as the mask for new files.
    pub process_limits: Vec<u64>,
    /// The terminals among its standard streams.
    pub terminals: downwind_os::Terminals,
    /// Tells the user what is going on.
    pub events: Arc<dyn Events>,
    /// Tells whether the run is to stop.
    pub signals: Arc<dyn Signals>,
    /// Gives the time.
    pub clock: Box<dyn Fn() -> Timestamp>,
    /// Where a build system may keep what only saves time.
    pub cache_folder: Option<PathBuf>,
}

impl Services {
    /// The checkout. It is an error if there is none.
    pub fn repository(&self) -> Result<&dyn Repository, Failure> {
        self.repository.as_deref().map_err(Failure::clone)
    }

    /// Passes on what a build system says that it is doing.
    pub fn progress(&self, line: &str) {
        self.events.emit(Event::BuildSystem(line));
    }
}
