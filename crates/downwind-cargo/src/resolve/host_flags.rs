//! Makes `cargo tree --target` see the platform of build scripts and macros as the real build does.
//!
//! A build with no `--target` gives `rustflags` to those too, and so a `--cfg` or `-C target-feature`
//! there decides which of their dependencies apply. With `--target`, Cargo leaves the flags out when
//! it asks rustc about the host. downwind stands in as rustc's wrapper to put them back.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use serde::{Deserialize, Serialize};

use crate::cargo_config::{self, Layers};
use crate::error::{Error, config_error};
use crate::tool::{CargoVersion, Feature};

const VARIABLE: &str = "DOWNWIND_HOST_FLAGS";
const APPLIES_TO_HOST: Feature = Feature { flag: "target-applies-to-host", stable_since: None };
const HOST_CONFIG: Feature = Feature { flag: "host-config", stable_since: None };

#[derive(Serialize, Deserialize)]
pub(super) struct HostFlags {
    flags: Vec<String>,
    /// The user's own wrapper.
    wrapper: Option<PathBuf>,
}

impl HostFlags {
    /// The flags that a build with no `--target` gives to the host's units, if there are any.
    pub(super) fn of(layers: &Layers, cargo: &CargoVersion) -> Result<Option<Self>, Error> {
        let are_shared = match layers.get(APPLIES_TO_HOST.flag) {
            _ if !cargo.has(&APPLIES_TO_HOST, layers) => true,
            Some((value, _)) => value == "true",
            None => !cargo.has(&HOST_CONFIG, layers),
        };
        let config = cargo_config::resolve(layers)?;
        let flags = config.rustflags(&*cargo.host).map_err(config_error)?.unwrap_or_default().flags;
        if !are_shared || flags.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { flags, wrapper: config.build.rustc_wrapper }))
    }

    pub(super) fn apply(&self, cargo: &mut Command) -> io::Result<()> {
        cargo.env(VARIABLE, serde_json::to_string(self)?).env("RUSTC_WRAPPER", env::current_exe()?);
        // Cargo would remember rustc's answer under a key that lacks these flags.
        cargo.env("CARGO_CACHE_RUSTC_INFO", "0");
        Ok(())
    }
}

/// If Cargo has started downwind as rustc's wrapper, calls rustc and returns an exit code.
pub(crate) fn run_as_rustc_wrapper() -> Option<ExitCode> {
    let HostFlags { flags, wrapper } = serde_json::from_str(&env::var(VARIABLE).ok()?).ok()?;
    let mut words: Vec<OsString> =
        wrapper.map(OsString::from).into_iter().chain(env::args_os().skip(1)).collect();
    let has = |flag: &str| words.iter().any(|word| word == flag);
    if has("--print=cfg") && !has("--target") {
        words.extend(flags.into_iter().map(OsString::from));
    }
    let (program, arguments) = words.split_first()?;
    Some(match Command::new(program).args(arguments).env_remove(VARIABLE).status() {
        Ok(status) if status.success() => ExitCode::SUCCESS,
        Ok(_) => ExitCode::FAILURE,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: cannot run {}: {error}", program.display());
            ExitCode::FAILURE
        }
    })
}
