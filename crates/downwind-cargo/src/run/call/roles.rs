//! Tells which of the programs that Cargo and nextest start are steps, and keeps their traces.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use downwind_schema::ids::Suite;
use downwind_schema::steps::StepId;
use downwind_trace::{Launch, Role, Steps, Traces};
use foldhash::HashMap;

use crate::outputs::local_crates;
use crate::run::suite;

/// Starts the name of each link to downwind that stands in for a runner or for rustdoc.
pub(crate) const SHIM_PREFIX: &str = "downwind-shim-";
/// These start the names of the traces of a build.
const COMPILER: &str = "rustc ";
const SCRIPT: &str = "script ";
const DOWNLOAD: &str = "download ";

/// The steps of some calls.
#[derive(Default)]
pub(crate) struct Roles {
    /// Whether compilers, build scripts and doctests are steps.
    covers_build: bool,
    /// Whether the compilers of downloaded crates are too. Which of them run a macro that reads shows only later.
    covers_downloads: bool,
    /// The name of each test binary's trace, by each of its paths.
    binaries: HashMap<PathBuf, String>,
    /// Those of the steps that have tried something which the watch makes fail.
    disturbed: Mutex<BTreeSet<String>>,
    traces: Mutex<Traces>,
}

/// The name of the trace of the call of rustc that writes this dep-info file.
pub(crate) fn of_compiler(dep_info: &Path) -> String {
    format!("{COMPILER}{}", dep_info.display())
}

/// The same for a downloaded crate.
pub(crate) fn of_download(dep_info: &Path) -> String {
    format!("{DOWNLOAD}{}", dep_info.display())
}

/// Whether it is the name of such a trace.
pub(crate) fn is_of_download(name: &str) -> bool {
    name.strip_prefix(DOWNLOAD).is_some_and(|rest| !rest.starts_with("run "))
}

/// The name of the trace of a build script.
pub(crate) fn of_script(out_dir: &Path) -> String {
    format!("{SCRIPT}{}", out_dir.display())
}

/// The name of the trace of a suite.
pub(crate) fn of_suite(suite: &Suite) -> String {
    StepId::of_run(&suite.target, &suite.name).as_str().to_owned()
}

/// The second word of a suite's trace is `run`, and that of a build's is a path.
pub(crate) fn is_of_build(name: &str) -> bool {
    [COMPILER, SCRIPT]
        .iter()
        .any(|start| name.strip_prefix(start).is_some_and(|rest| !rest.starts_with("run ")))
}

/// Whether a program has the name that Cargo gives to a build script.
pub(crate) fn is_script(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b"build-script-") || name.starts_with(b"build_script_")
}

/// The values of a flag of rustc or rustdoc, as Cargo spells them.
pub(crate) fn values_of<'a>(
    arguments: &'a [OsString],
    flag: &'a str,
) -> impl Iterator<Item = &'a OsStr> {
    arguments.array_windows().filter(move |[name, _]| name == flag).map(|[_, value]| &**value)
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Roles {
    pub(crate) fn new(covers_build: bool) -> Self {
        Self { covers_build, ..Self::default() }
    }

    /// For a call that only builds. A compiler cache would keep the macros of downloads out of sight.
    pub(crate) fn of_build(covers_build: bool, has_compiler_cache: bool) -> Self {
        Self { covers_downloads: !has_compiler_cache, ..Self::new(covers_build) }
    }

    pub(crate) fn add_binary(&mut self, suite: &Suite, path: &Path) {
        for path in path.canonicalize().into_iter().chain([path.to_owned()]) {
            self.binaries.insert(path, of_suite(suite));
        }
    }

    /// Whether the watch has got in a suite's way, so that its result says nothing.
    pub(crate) fn is_disturbed(&self, suite: &Suite) -> bool {
        locked(&self.disturbed).contains(&of_suite(suite))
    }

    /// The command lines of the setup scripts whose work a suite has used, each with what that is.
    pub(crate) fn setup_scripts_of(&self, suite: &Suite) -> BTreeMap<Vec<OsString>, String> {
        let traces = locked(&self.traces);
        traces.steps.get(&of_suite(suite)).map(|trace| trace.preparers.clone()).unwrap_or_default()
    }

    pub(super) fn add_traces(&self, new: Traces) {
        let mut traces = locked(&self.traces);
        for (name, mut trace) in new.steps {
            // nextest has asked a harness for its tests before Cargo runs it.
            if let Some(earlier) = traces.steps.get(&name) {
                trace.merge(earlier);
            }
            traces.steps.insert(name, trace);
        }
        traces.prepared.extend(new.prepared);
        traces.disturbance = traces.disturbance.take().or(new.disturbance);
    }

    pub(crate) fn take_traces(&self) -> Traces {
        std::mem::take(&mut locked(&self.traces))
    }

    fn build_step(&self, launch: &dyn Launch) -> Option<String> {
        let arguments = launch.arguments();
        if is_script(launch.program()) {
            return Some(of_script(Path::new(&launch.variable("OUT_DIR")?)));
        }
        let crate_name = values_of(arguments, "--crate-name").next()?.to_str()?;
        let Some(out_dir) = values_of(arguments, "--out-dir").next() else {
            let package = launch
                .variable("CARGO_PKG_NAME")
                .filter(|_| arguments.contains(&"--test".into()))?;
            return Some(of_suite(&suite::doctests(package.to_str()?)));
        };
        let mut options = values_of(arguments, "-C").filter_map(OsStr::to_str);
        let suffix =
            options.find_map(|option| option.strip_prefix("extra-filename=")).unwrap_or_default();
        let dep_info = Path::new(out_dir).join(format!("{crate_name}{suffix}.d"));
        if !local_crates::is_downloaded(Path::new(&launch.variable("CARGO_MANIFEST_DIR")?)) {
            return Some(of_compiler(&dep_info));
        }
        self.covers_downloads.then(|| of_download(&dep_info))
    }
}

impl Steps for Roles {
    fn role(&self, launch: &dyn Launch) -> Option<Role> {
        if let Some(name) = self.binaries.get(launch.program()) {
            return Some(Role::Step(name.clone()));
        }
        let (own_name, arguments) = launch.arguments().split_first()?;
        if Path::new(own_name).file_name()?.as_encoded_bytes().starts_with(SHIM_PREFIX.as_bytes()) {
            return None;
        }
        // A target runner, or a script that nextest wraps tests in, is part of the test's step.
        if let Some(name) =
            arguments.iter().find_map(|argument| self.binaries.get(Path::new(argument)))
        {
            return Some(Role::Step(name.clone()));
        }
        if self.covers_build
            && let Some(name) = self.build_step(launch)
        {
            return Some(Role::Step(name));
        }
        let is_setup_script = !self.binaries.is_empty() && launch.variable("NEXTEST_ENV").is_some();
        is_setup_script.then_some(Role::Common)
    }

    fn on_disturbance(&self, step: &str) {
        locked(&self.disturbed).insert(step.to_owned());
    }
}
