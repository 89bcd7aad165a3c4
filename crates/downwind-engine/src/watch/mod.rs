//! Turns what a trace has seen into inputs with names that hold in any checkout, and tells what
//! each input is now.

mod earlier_build;
mod interpreter;
mod leftovers;
mod observation;
mod path_states;
mod pathless;
mod places;
mod probe;
mod products;
mod scratch;
mod sharing;
mod step_reader;
mod variables;
mod watcher;
mod writers;
mod writes;

pub use leftovers::add_leftovers;
pub use observation::{Observation, StepKind};
pub use places::ToolFolders;
pub use products::Products;
pub(crate) use scratch::{PORT, has_random_name, shape};
pub(crate) use variables::Variables;
pub(crate) use watcher::Surroundings;
pub use watcher::Watcher;
