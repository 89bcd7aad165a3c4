//! What the engine needs from the world around it, apart from the build system and the repository.

mod ci;
mod environment;
mod events;
mod overview;
mod signals;
mod store;

pub use ci::CiJob;
pub use environment::Environment;
pub use events::{Event, Events};
pub use overview::{KindCount, Overview, RunReason, Running};
pub use signals::Signals;
pub use store::{Store, StoreLocation};
