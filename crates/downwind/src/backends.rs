//! The build systems that downwind comes with. No other file of the command line chooses among them.

use downwind_bazel::BazelBackend;
use downwind_cargo::CargoBackend;
use downwind_engine::backend::Backend;

/// Some build systems. Where a folder has the files of several, the earlier one is meant.
pub type Backends = &'static [&'static dyn Backend];

/// Those of the `downwind` program.
pub const BACKENDS: Backends = &[&CargoBackend, &BazelBackend];

/// The build system that `--bazel` and the stand-in commands are for.
pub(crate) fn bazel_name() -> &'static str {
    BazelBackend.name()
}

/// The top-level keys of the config file that belong to a build system.
pub(crate) fn config_keys(backends: Backends) -> Vec<&'static str> {
    backends.iter().flat_map(|backend| backend.config_keys()).copied().collect()
}
