//! Reads and edits `downwind.toml`.

mod checker;
mod duration;
mod editing;
mod file;
mod listing;
mod load;
mod settings;
mod text;

pub use duration::parse_duration;
pub use editing::merged_with;
pub(crate) use editing::with_learned_inputs;
pub(crate) use listing::split_name;
pub use listing::{ListedFolder, Membership};
pub use load::{ConfigSearch, shared_config_schema};
pub(crate) use settings::own_learned_inputs;
pub use settings::{CONFIG_FILE, CompileCheckConfig, Config, DeclaredInputs, STORE_TIMEOUT};
