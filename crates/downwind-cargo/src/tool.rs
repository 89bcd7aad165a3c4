//! Asking Cargo a question.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use bstr::ByteSlice;
use cargo_config2::{Config, TargetTripleRef};

use crate::args::CargoArgs;
use crate::cargo_config::{self, Layers};
use crate::error::Error;

pub(crate) use crate::error::config_error;

/// The minor version of the oldest Cargo that downwind works with.
const OLDEST_CARGO: u64 = 70;

/// Something that only some versions of Cargo do.
pub(crate) struct Feature {
    /// Its name after `-Z`.
    pub(crate) flag: &'static str,
    /// The first minor version that needs no flag.
    pub(crate) stable_since: Option<u64>,
}

const INCLUDE: Feature = Feature { flag: "config-include", stable_since: Some(94) };
const LOCKFILE_PATH: Feature = Feature { flag: "lockfile-path", stable_since: Some(97) };
pub(crate) const LOCKFILE_KEY: &str = "resolver.lockfile-path";

/// A call of `cargo SUBCOMMAND`. The folder decides the toolchain and Cargo's config.
pub(crate) fn cargo(folder: &Path, subcommand: &str) -> Command {
    let mut command = Command::new("cargo");
    // In a sparse checkout, or for another revision, the folder may not be on disk.
    let folder = folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(folder);
    command.current_dir(folder).arg(subcommand);
    command
}

/// The standard output of a call that must succeed.
pub(crate) fn answer(command: &mut Command, name: &'static str) -> Result<Vec<u8>, Error> {
    let output = downwind_os::capture(command.env("CARGO_TERM_COLOR", "never"), &[])?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let stderr = output.stderr.to_str_lossy();
    let message = stderr.find("error").map_or(&*stderr, |start| &stderr[start..]).trim_end();
    Err(Error::Cargo { command: name, message: downwind_os::redact(message).into_owned() })
}

/// The Cargo that a folder's toolchain provides.
#[derive(Clone)]
pub(crate) struct CargoVersion {
    /// The first line of `cargo -V`.
    pub(crate) version: String,
    /// The platform that it runs on.
    pub(crate) host: String,
    /// `None` if it is not written as usual, which is taken for a recent stable release.
    release: Option<semver::Version>,
}

impl CargoVersion {
    /// Refuses a Cargo that is too old.
    pub(crate) fn ask(folder: &Path, env: &BTreeMap<String, String>) -> Result<Self, Error> {
        Self::parse(&answer(cargo(folder, "-vV").envs(env), "-vV")?.to_str_lossy())
    }

    /// The same for the version alone. For the rest, Cargo has a slow script name the system.
    pub(crate) fn ask_line(folder: &Path, env: &BTreeMap<String, String>) -> Result<String, Error> {
        let text = answer(cargo(folder, "-V").envs(env), "-V")?;
        let version = text.to_str_lossy().lines().next().unwrap_or_default().to_owned();
        supported_release(&version)?;
        Ok(version)
    }

    fn parse(text: &str) -> Result<Self, Error> {
        let version = text.lines().next().unwrap_or_default().to_owned();
        let release = supported_release(&version)?;
        let host = text.lines().find_map(|line| line.strip_prefix("host: "));
        let unreadable = || Error::Output { command: "-vV", cause: "it names no host".to_owned() };
        Ok(Self { version, host: host.ok_or_else(unreadable)?.to_owned(), release })
    }

    /// Whether a call with this config has the feature.
    pub(crate) fn has(&self, feature: &Feature, layers: &Layers) -> bool {
        let Some(release) = &self.release else { return feature.stable_since.is_some() };
        let is_stable =
            feature.stable_since.is_some_and(|minor| (release.major, release.minor) >= (1, minor));
        is_stable || self.is_unlocked(layers) && layers.asks_for_unstable(feature.flag)
    }

    /// Whether a call with this config may use unstable features.
    pub(crate) fn is_unlocked(&self, layers: &Layers) -> bool {
        let is_nightly =
            |release: &semver::Version| matches!(release.pre.as_str(), "nightly" | "dev");
        let bootstrap = layers.variables.get(std::ffi::OsStr::new("RUSTC_BOOTSTRAP"));
        self.release.as_ref().is_some_and(is_nightly) || bootstrap.is_some_and(|value| value == "1")
    }
}

/// The number in a line of `cargo -V`, if it is written as usual. It refuses one that is too old.
fn supported_release(version: &str) -> Result<Option<semver::Version>, Error> {
    match version.split(' ').nth(1).and_then(|word| semver::Version::parse(word).ok()) {
        Some(release) if (release.major, release.minor) < (1, OLDEST_CARGO) => Err(Error::Usage(
            format!("downwind needs Cargo 1.{OLDEST_CARGO} or later, and this is Cargo {release}"),
            "run `rustup update`, or name a newer toolchain in `rust-toolchain.toml`",
        )),
        release => Ok(release),
    }
}

/// The layers of config that the folder's Cargo obeys in a call with these variables and arguments.
pub(crate) fn layers(
    folder: &Path,
    env: &BTreeMap<String, String>,
    args: &CargoArgs,
) -> Result<Layers, Error> {
    let mut layers = Layers::read(folder, env, args)?;
    if layers.all.iter().any(|layer| layer.is_included)
        && !CargoVersion::ask(folder, env)?.has(&INCLUDE, &layers)
    {
        layers.all.retain(|layer| !layer.is_included);
    }
    Ok(layers)
}

/// Cargo's config as a call in `folder` with these extra variables and arguments would see it.
pub(crate) fn config(
    folder: &Path,
    env: &BTreeMap<String, String>,
    args: &CargoArgs,
) -> Result<Config, Error> {
    cargo_config::resolve(&layers(folder, env, args)?)
}

/// Where config puts the lockfile, if the folder's Cargo obeys that.
pub(crate) fn moved_lockfile(
    folder: &Path,
    env: &BTreeMap<String, String>,
    layers: &Layers,
) -> Result<Option<std::path::PathBuf>, Error> {
    match layers.path(LOCKFILE_KEY) {
        Some(path) if CargoVersion::ask(folder, env)?.has(&LOCKFILE_PATH, layers) => Ok(Some(path)),
        _ => Ok(None),
    }
}

/// The platforms that a call builds for, and the host, by name.
pub(crate) fn platforms(
    config: &Config,
    args: &CargoArgs,
    host: &str,
) -> Result<BTreeMap<String, TargetTripleRef<'static>>, Error> {
    let targets = config.build_target_for_config(&args.platforms).map_err(config_error)?;
    let all = [host.to_owned().into()].into_iter().chain(targets);
    Ok(all.map(|target: TargetTripleRef<'static>| (target.triple().to_owned(), target)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cargo_of(version: &str) -> Result<CargoVersion, Error> {
        CargoVersion::parse(&format!("cargo {version} (0123abc 2023-01-01)\nhost: some-host\n"))
    }

    #[test]
    fn a_cargo_older_than_the_oldest_is_refused_by_name() {
        let message = cargo_of("1.69.0").err().unwrap().to_string();
        assert_eq!(message, "downwind needs Cargo 1.70 or later, and this is Cargo 1.69.0");
        for version in ["1.70.0", "1.100.0-nightly", "custom"] {
            assert!(cargo_of(version).is_ok(), "{version}");
        }
    }

    #[test]
    fn a_feature_is_on_once_it_is_stable_or_where_it_is_unlocked() {
        let has = |version: &str, global: &[&str]| {
            let global = global.iter().map(|argument| (*argument).to_owned()).collect();
            let args = CargoArgs { global, ..CargoArgs::default() };
            let env = BTreeMap::from([("RUSTC_BOOTSTRAP".to_owned(), String::new())]);
            let layers = Layers::read(Path::new("/"), &env, &args).unwrap();
            cargo_of(version).unwrap().has(&LOCKFILE_PATH, &layers)
        };
        assert!(has("1.97.0", &[]) && has("1.95.0-nightly", &["-Z", "lockfile-path"]));
        assert!(!has("1.95.0-nightly", &[]));
        assert!(!has("1.95.0", &["--config", "unstable.lockfile-path=true"]));
    }
}
