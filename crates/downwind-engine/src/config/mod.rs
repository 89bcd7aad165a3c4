//! Reads and edits `downwind.toml`.

mod checker;
mod duration;
mod editing;
mod file;
mod load;
mod settings;
mod text;

pub use duration::parse_duration;
pub(crate) use editing::with_learned_inputs;
pub use editing::with_trust_of;
pub use load::{ConfigSearch, shared_config_schema};
pub use settings::{CONFIG_FILE, CompileCheckConfig, Config, DeclaredInputs, STORE_TIMEOUT};
