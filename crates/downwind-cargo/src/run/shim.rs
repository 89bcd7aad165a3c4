//! downwind in the place of a target runner or of rustdoc: it leaves some suites out, starts the
//! real program for the rest, and writes down what happened.
//!
//! Each shim is a link to downwind in a scratch folder, which also holds its orders and results.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;
use std::{env, fs, io};

use bstr::ByteSlice;
use downwind_core::{Status, SuiteResult, TestResult};
use downwind_process::{ScratchFolder, Stdout};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::workspace::symlink;

const NAME_PREFIX: &str = "downwind-shim-";
const ORDERS: &str = "orders.json";
const RESULTS: &str = "results";
const RUSTDOC: &str = "RUSTDOC";

/// What one shim stands in for.
#[derive(Serialize, Deserialize)]
pub(super) struct Stands {
    /// The variable that names the shim to Cargo, and the user's own value of it.
    variable: String,
    original: Option<OsString>,
    /// What comes before the arguments that Cargo passes.
    command: Vec<OsString>,
}

#[derive(Serialize, Deserialize)]
struct Orders {
    shims: Vec<Stands>,
    /// The file names of test binaries, or the packages of doctests.
    left_out: BTreeSet<String>,
}

/// The scratch folder of one Cargo call.
pub(super) struct Shims {
    folder: ScratchFolder,
    orders: Orders,
}

impl Stands {
    pub(super) fn for_runner(
        variable: String,
        command: Vec<OsString>,
        unit_env: &BTreeMap<String, String>,
    ) -> Self {
        Self {
            original: unit_env.get(&variable).map(Into::into).or_else(|| env::var_os(&variable)),
            variable,
            command,
        }
    }

    pub(super) fn for_rustdoc(program: PathBuf, unit_env: &BTreeMap<String, String>) -> Self {
        Self::for_runner(RUSTDOC.to_owned(), vec![program.into()], unit_env)
    }

    /// The name of the suite that these arguments run, if they run one.
    fn suite(&self, arguments: &[OsString]) -> Option<String> {
        match &*self.variable {
            RUSTDOC => {
                env::var("CARGO_PKG_NAME").ok().filter(|_| arguments.contains(&"--test".into()))
            }
            _ => Some(Path::new(arguments.first()?).file_name()?.to_string_lossy().into_owned()),
        }
    }
}

impl Shims {
    pub(super) fn new(shims: Vec<Stands>, left_out: BTreeSet<String>) -> Result<Self, Error> {
        // Cargo splits a runner's path at spaces.
        let temporary = Some(env::temp_dir())
            .filter(|path| !path.to_string_lossy().contains(char::is_whitespace));
        let folder = ScratchFolder::new_in(&temporary.unwrap_or_else(|| "/tmp".into()))?;
        let shims = Self { folder, orders: Orders { shims, left_out } };
        fs::create_dir(shims.folder.path().join(RESULTS))?;
        fs::write(
            shims.folder.path().join(ORDERS),
            serde_json::to_vec(&shims.orders).map_err(io::Error::from)?,
        )?;
        for (_, link) in shims.variables() {
            symlink(&env::current_exe()?, &link)?;
        }
        Ok(shims)
    }

    /// The environment that makes Cargo use the shims.
    pub(super) fn variables(&self) -> impl Iterator<Item = (&str, PathBuf)> {
        let link = |position: usize| self.folder.path().join(format!("{NAME_PREFIX}{position}"));
        self.orders
            .shims
            .iter()
            .enumerate()
            .map(move |(position, shim)| (&*shim.variable, link(position)))
    }

    /// The result of each suite that ended. One that ran for several platforms has the worst.
    pub(super) fn results(&self) -> BTreeMap<String, SuiteResult> {
        let files = fs::read_dir(self.folder.path().join(RESULTS)).into_iter().flatten().flatten();
        let mut results: Vec<(String, SuiteResult)> = files
            .filter_map(|file| serde_json::from_slice(&fs::read(file.path()).ok()?).ok())
            .collect();
        results.sort_by_key(|(_, result)| result.status);
        results.into_iter().collect()
    }
}

/// Does a shim's work if this process was started as one, and returns its exit code.
pub(super) fn run_as_shim() -> Option<ExitCode> {
    let mut arguments = env::args_os();
    let link = PathBuf::from(arguments.next()?);
    let position = link.file_name()?.to_str()?.strip_prefix(NAME_PREFIX)?.parse().ok()?;
    let code = stand_in(link.parent()?, position, &Vec::from_iter(arguments));
    Some(code.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "downwind: {error}");
        ExitCode::FAILURE
    }))
}

fn stand_in(folder: &Path, position: usize, arguments: &[OsString]) -> Result<ExitCode, Error> {
    let orders: Orders =
        serde_json::from_slice(&fs::read(folder.join(ORDERS))?).map_err(io::Error::from)?;
    let shim = orders.shims.get(position).ok_or(io::Error::from(io::ErrorKind::NotFound))?;
    let mut words = shim.command.iter().chain(arguments);
    let mut command =
        Command::new(words.next().ok_or(io::Error::from(io::ErrorKind::InvalidInput))?);
    command.args(words);
    // A test that runs Cargo itself must not meet the shims.
    for Stands { variable, original, .. } in &orders.shims {
        match original {
            Some(value) => command.env(variable, value),
            None => command.env_remove(variable),
        };
    }
    let Some(suite) = shim.suite(arguments) else {
        return Err(downwind_process::replace_process(&mut command).into());
    };
    if orders.left_out.contains(&suite) {
        let _ = writeln!(io::stderr(), "     Skipped by downwind");
        return Ok(ExitCode::SUCCESS);
    }

    let is_list = arguments.iter().any(|it| it == "--list" || it == "--test-args=--list");
    let (start, mut transcript) = (Instant::now(), Transcript { is_list, ..Transcript::default() });
    let mut relay = |line: &[u8]| {
        transcript.read(line);
        let _ = io::stdout().write_all(&[line, b"\n"].concat());
    };
    let exit = downwind_process::stream(&mut command, Stdout::Lines(&mut relay), None)?;
    let status = match exit.success() {
        true if transcript.is_unfinished => Status::NotRun,
        true => Status::Passed,
        false => Status::Failed,
    };
    if exit.code().is_none() {
        let _ = writeln!(io::stderr(), "downwind: {suite} ended with {exit}");
    }
    let result =
        SuiteResult { status, ms: start.elapsed().as_millis() as u64, tests: transcript.tests };
    let file = folder.join(RESULTS).join(std::process::id().to_string());
    fs::write(file, serde_json::to_vec(&(suite, result)).map_err(io::Error::from)?)?;
    Ok(exit
        .code()
        .and_then(|code| u8::try_from(code).ok())
        .map_or(ExitCode::FAILURE, ExitCode::from))
}

/// What the standard test harness has printed.
#[derive(Default)]
struct Transcript {
    tests: Vec<TestResult>,
    /// It announced tests and gave no summary, as when a test ends the process.
    is_unfinished: bool,
    /// It was only asked for the names of its tests.
    is_list: bool,
}

impl Transcript {
    fn read(&mut self, line: &[u8]) {
        let line = line.to_str_lossy();
        let count = line
            .strip_prefix("running ")
            .and_then(|rest| rest.trim_end_matches('s').strip_suffix(" test"));
        if let Some(name) = line.strip_suffix(": test").filter(|_| self.is_list) {
            self.tests.push(TestResult::new(name.to_owned(), Status::NotRun));
        } else if count.is_some_and(|count| count.parse::<usize>().is_ok()) {
            self.is_unfinished = true;
        } else if line.starts_with("test result: ") {
            self.is_unfinished = false;
        } else if let Some((name, verdict)) =
            line.strip_prefix("test ").and_then(|rest| rest.rsplit_once(" ... "))
        {
            let status = [("ok", Status::Passed), ("FAILED", Status::Failed)]
                .into_iter()
                .find(|(word, _)| *word == verdict);
            self.tests.extend(status.map(|(_, status)| TestResult::new(name.to_owned(), status)));
        }
    }
}
