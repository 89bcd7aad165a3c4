//! Divides the processes of a task's command into steps.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use downwind_trace::{Launch, Role, Steps};

use super::set_variables::SetVariables;
use crate::outputs::{layout, local_crates};
use crate::run::call::roles::{self, values_of};

/// The commands of Cargo that read manifests for their own sake, and are part of the user's command.
const READ_MANIFESTS: [&str; 12] = [
    "fetch",
    "generate-lockfile",
    "install",
    "locate-project",
    "metadata",
    "package",
    "pkgid",
    "publish",
    "read-manifest",
    "tree",
    "update",
    "vendor",
];

/// What some processes work for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part<'n> {
    /// The shell, and every program that is nothing else.
    Command,
    /// Cargo itself, as it builds.
    Cargo,
    /// The compiler or the script of the unit with this hash.
    Unit(&'n str),
    /// The same for a downloaded crate.
    Download(&'n str),
    /// Those compilers of the package with this name whose files show no hash, such as rustdoc.
    Package(&'n str),
    /// The tests of the package with this name.
    Tests(&'n str),
    /// What the toolchain and the lockfile stand for: the pages of downloaded crates, and Cargo's questions to rustc.
    Settled,
}

impl<'n> Part<'n> {
    pub(super) fn of(name: &'n str) -> Self {
        match name.split_once(' ').unwrap_or((name, "")) {
            ("cargo", _) => Self::Cargo,
            ("unit", hash) => Self::Unit(hash),
            ("download", hash) => Self::Download(hash),
            ("package", package) => Self::Package(package),
            ("tests", package) => Self::Tests(package),
            ("settled", _) => Self::Settled,
            _ => Self::Command,
        }
    }

    /// The name of its trace.
    pub(super) fn name(self) -> String {
        match self {
            Self::Command => "command".to_owned(),
            Self::Cargo => "cargo".to_owned(),
            Self::Unit(hash) => format!("unit {hash}"),
            Self::Download(hash) => format!("download {hash}"),
            Self::Package(package) => format!("package {package}"),
            Self::Tests(package) => format!("tests {package}"),
            Self::Settled => "settled".to_owned(),
        }
    }
}

#[derive(Default)]
pub(super) struct TaskRoles {
    set_variables: Mutex<SetVariables>,
}

impl TaskRoles {
    pub(super) fn set_variables(&self) -> MutexGuard<'_, SetVariables> {
        self.set_variables.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Steps for TaskRoles {
    fn role(&self, launch: &dyn Launch) -> Option<Role> {
        self.set_variables().note_start(launch.variables());
        Some(Role::Step(Part::Command.name()))
    }

    fn inner_step(&self, outer: &str, launch: &dyn Launch) -> Option<String> {
        match Part::of(outer) {
            Part::Command | Part::Cargo if is_building_cargo(launch) => {
                self.set_variables().note_cargo(launch.variables());
                Some(Part::Cargo.name())
            }
            Part::Cargo => Some(child_of_cargo(launch).unwrap_or_else(|| Part::Command.name())),
            _ => None,
        }
    }
}

/// rustup's proxy has Cargo's name only among its arguments.
fn is_building_cargo(launch: &dyn Launch) -> bool {
    let Some((own_name, arguments)) = launch.arguments().split_first() else { return false };

    Path::new(own_name).ends_with("cargo")
        && matches!(layout::file_name(launch.program()), "cargo" | "rustup")
        && subcommand(arguments).is_some_and(|word| !READ_MANIFESTS.contains(&word))
}

fn subcommand(arguments: &[OsString]) -> Option<&str> {
    let mut words = arguments.iter().filter_map(|word| word.to_str());
    loop {
        match words.next()? {
            "--color" | "--config" | "--explain" | "-C" | "-Z" => drop(words.next()),
            option if option.starts_with(['-', '+']) => {}
            word => return Some(word),
        }
    }
}

/// `None` for a subcommand, and for the program of `cargo run`.
fn child_of_cargo(launch: &dyn Launch) -> Option<String> {
    let arguments = launch.arguments();
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let is_script = roles::is_script(launch.program());
    let crate_name = values_of(arguments, "--crate-name").next();
    if has("-vV") || crate_name.is_some_and(|name| name == "___") {
        return Some(Part::Settled.name());
    }
    let package = launch.variable("CARGO_PKG_NAME")?.into_string().ok()?;
    if !is_script && crate_name.is_none() {
        // Cargo starts a test by rustc's own name for it, and a program by its plain one.
        let is_test = layout::is_rustcs_own(Path::new(arguments.first()?));
        return is_test.then(|| Part::Tests(&package).name());
    }
    let is_downloaded =
        local_crates::is_downloaded(Path::new(&launch.variable("CARGO_MANIFEST_DIR")?));
    let out_dir = if is_script {
        launch.variable("OUT_DIR")
    } else {
        values_of(arguments, "--out-dir").next().map(OsStr::to_owned)
    };
    let mut options = values_of(arguments, "-C").filter_map(OsStr::to_str);
    let in_name = options.find_map(|option| option.strip_prefix("extra-filename=-"));
    let part = match in_name.or_else(|| layout::unit_hash(Path::new(out_dir.as_ref()?))) {
        Some(hash) if is_downloaded => Part::Download(hash),
        Some(hash) => Part::Unit(hash),
        None if is_downloaded => Part::Settled,
        None if out_dir.is_none() && has("--test") => Part::Tests(&package),
        None => Part::Package(&package),
    };
    Some(part.name())
}
