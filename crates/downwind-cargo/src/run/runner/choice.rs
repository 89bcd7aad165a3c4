//! Chooses between cargo-nextest and `cargo test`.
//!
//! The two can disagree about the same tests, so the choice follows the repository and the call,
//! and never what is installed.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use semver::Version;

use super::nextest;
use crate::error::Error;
use crate::run::call::nextest_config::{CONFIG_FILE, PROFILE_VARIABLE, variable};
use crate::settings::Runner;
use crate::unit_call::UnitCall;

/// The first with `--no-tests`.
const OLDEST_NEXTEST: Version = Version::new(0, 9, 75);
/// Stands for nextest's version in keys. No test runs without nextest, so no green has such a key.
const NOT_INSTALLED: &str = "not installed";
const INSTALL: &str = "install it with `cargo install --locked cargo-nextest`, or set `runner = \"cargo\"` under `[cargo]` in downwind.toml";

/// A runner, and why it is the one.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum RunnerChoice {
    CargoByConfig,
    CargoByDefault,
    NextestByConfig,
    NextestForArgument(String),
    NextestForVariable,
    NextestForFile,
}

impl RunnerChoice {
    pub(crate) fn new(runner: Runner, folder: &Path, unit: &UnitCall<'_>) -> Result<Self, Error> {
        Ok(match runner {
            Runner::Nextest => Self::NextestByConfig,
            Runner::Cargo => match unit.args.refused_by_cargo() {
                None => Self::CargoByConfig,
                Some(flag) => {
                    return Err(Error::Usage(
                        format!("`{flag}` is cargo-nextest's, and the runner is `cargo test`"),
                        "leave it out, or change `runner` under `[cargo]` in downwind.toml",
                    ));
                }
            },
            Runner::Auto => {
                if let Some(flag) = unit.args.meant_for_nextest() {
                    Self::NextestForArgument(flag.to_owned())
                } else if folder.join(CONFIG_FILE).is_file() {
                    Self::NextestForFile
                } else if variable(unit, PROFILE_VARIABLE).is_some() {
                    Self::NextestForVariable
                } else {
                    Self::CargoByDefault
                }
            }
        })
    }

    pub(crate) fn is_nextest(&self) -> bool {
        !matches!(self, Self::CargoByConfig | Self::CargoByDefault)
    }

    /// Makes sure that the runner can be used, and names it unless this process already has.
    pub(crate) fn confirm(
        &self,
        folder: &Path,
        unit: &UnitCall<'_>,
        progress: &dyn Fn(&str),
    ) -> Result<(), Error> {
        static ANNOUNCED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        if self.is_nextest() {
            self.check_version(nextest::version(folder, &unit.env)?.as_deref())?;
        }
        let message = format!("Tests run with {self}");
        if ANNOUNCED.lock().unwrap_or_else(PoisonError::into_inner).insert(message.clone()) {
            progress(&message);
        }
        Ok(())
    }

    /// `installed` is the first line of `cargo nextest --version`.
    fn check_version(&self, installed: Option<&str>) -> Result<(), Error> {
        let Some(installed) = installed else {
            return Err(Error::Usage(
                format!("tests run with {self}, but it is not installed"),
                INSTALL,
            ));
        };
        match installed.split_whitespace().find_map(|word| Version::parse(word).ok()) {
            Some(version) if version < OLDEST_NEXTEST => Err(Error::Usage(
                format!("cargo-nextest is {version}, and downwind needs {OLDEST_NEXTEST} or later"),
                "update it with `cargo install --locked cargo-nextest`",
            )),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for RunnerChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_nextest() { "cargo-nextest" } else { "`cargo test`" })?;
        match self {
            Self::CargoByConfig | Self::NextestByConfig => write!(f, ", as config says"),
            Self::CargoByDefault => write!(f, ", since the workspace has no {CONFIG_FILE}"),
            Self::NextestForArgument(flag) => write!(f, ", since `{flag}` needs it"),
            Self::NextestForVariable => write!(f, ", since {PROFILE_VARIABLE} is set"),
            Self::NextestForFile => write!(f, ", since the workspace has {CONFIG_FILE}"),
        }
    }
}

/// The version of nextest if that is the runner, and `None` if `cargo test` is.
///
/// A machine that only selects or plans can do without nextest, unless the call asks for it.
pub(crate) fn nextest_version(
    runner: Runner,
    folder: &Path,
    unit: &UnitCall<'_>,
) -> Result<Option<String>, Error> {
    let choice = RunnerChoice::new(runner, folder, unit)?;
    if !choice.is_nextest() {
        return Ok(None);
    }
    let installed = nextest::version(folder, &unit.env)?;
    if matches!(choice, RunnerChoice::NextestByConfig | RunnerChoice::NextestForArgument(_)) {
        choice.check_version(installed.as_deref())?;
    }
    Ok(Some(installed.unwrap_or_else(|| NOT_INSTALLED.to_owned())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nextest_that_is_missing_or_too_old_is_refused() {
        let check =
            |line| RunnerChoice::NextestForFile.check_version(line).map_err(|e| e.to_string());
        assert!(check(None).unwrap_err().contains(".config/nextest.toml, but it is not installed"));
        assert!(check(Some("cargo-nextest-nextest 0.9.74")).unwrap_err().contains("needs 0.9.75"));
        assert_eq!(check(Some("cargo-nextest 0.9.75")), Ok(()));
        assert_eq!(check(Some("cargo-nextest 0.9.143 (60fa45f63 2026-08-04)")), Ok(()));
    }
}
