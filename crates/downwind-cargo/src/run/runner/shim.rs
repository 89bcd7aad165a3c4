//! downwind in the place of a target runner or of rustdoc: it leaves some suites out, starts the
//! real program for the rest, and writes down what happened.
//!
//! Each shim is a link to downwind in a scratch folder, which also holds its config and results.

use super::parts;
use crate::run::call::build_call::BuildCall;
use downwind_core::shard::LEAST_GAIN_MS;
use downwind_schema::parts::SuitePart;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use downwind_os::{LastWords, ScratchFolder, Stdout};
use downwind_schema::abridge::abridged;
use downwind_schema::results::{Status, SuiteResult, TestResult};
use serde::{Deserialize, Serialize};

use super::transcript::{self, Transcript};
use crate::error::Error;
use crate::run::call::roles::SHIM_PREFIX;
use crate::run::call::scope::UNLOCK;

const CONFIG: &str = "config.json";
const RESULTS: &str = "results";
/// Holds an empty file with the name of each suite that has failed, from the moment that it has.
const FAILURES: &str = "failures";
const RUSTDOC: &str = "RUSTDOC";
const FAILURE_CHECK: Duration = Duration::from_millis(20);
/// Less than the grace that a process gets after a signal.
const LISTING_LIMIT: Duration = Duration::from_millis(1500);
const MOST_NAMED_TESTS: usize = 100;

/// What one shim stands in for.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShimTarget {
    /// The variable that names the shim to Cargo, and the user's own value of it.
    variable: String,
    original: Option<OsString>,
    /// What comes before the arguments that Cargo passes.
    command: Vec<OsString>,
}

#[derive(Serialize, Deserialize)]
struct ShimConfig {
    shims: Vec<ShimTarget>,
    /// The file names of test binaries, or the packages of doctests.
    left_out: BTreeSet<String>,
    /// The test binaries of which only some tests are to run, by their file names.
    parts: BTreeMap<String, SuitePart>,
    /// A part is also run alone if its tests share their process with the others.
    has_independent_tests: bool,
    /// downwind has unlocked Cargo, which the tests must not notice.
    is_unlocked: bool,
}

/// The scratch folder of one Cargo call.
pub(crate) struct Shims {
    folder: ScratchFolder,
    config: ShimConfig,
}

impl ShimTarget {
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
            RUSTDOC if arguments.contains(&"--test".into()) => env::var("CARGO_PKG_NAME").ok(),
            RUSTDOC => None,
            _ => Some(Path::new(arguments.first()?).file_name()?.to_string_lossy().into_owned()),
        }
    }
}

impl Shims {
    pub(crate) fn new(
        shims: Vec<ShimTarget>,
        left_out: BTreeSet<String>,
        parts: BTreeMap<String, SuitePart>,
        call: &BuildCall<'_>,
    ) -> Result<Self, Error> {
        // Cargo splits a runner's path at spaces.
        let mut temporary = env::temp_dir();
        if temporary.to_string_lossy().contains(char::is_whitespace) {
            temporary = "/tmp".into();
        }
        let folder = ScratchFolder::new_in(&temporary)?;
        let config = ShimConfig {
            shims,
            left_out,
            parts,
            has_independent_tests: call.settings.has_independent_tests,
            is_unlocked: call.is_unlocked(),
        };
        let shims = Self { folder, config };
        fs::create_dir(shims.folder.path().join(RESULTS))?;
        fs::create_dir(shims.folder.path().join(FAILURES))?;
        fs::write(
            shims.folder.path().join(CONFIG),
            serde_json::to_vec(&shims.config).map_err(io::Error::from)?,
        )?;
        for (_, link) in shims.variables() {
            downwind_os::symlink(&env::current_exe()?, &link)?;
        }
        Ok(shims)
    }

    /// The environment that makes Cargo use the shims.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (&str, PathBuf)> {
        let link = |position: usize| self.folder.path().join(format!("{SHIM_PREFIX}{position}"));
        self.config
            .shims
            .iter()
            .enumerate()
            .map(move |(position, shim)| (&*shim.variable, link(position)))
    }

    /// Does the work, and meanwhile calls `on_failure` once with the name of each suite that fails.
    pub(super) fn reporting_failures<T>(
        &self,
        on_failure: impl Fn(&str) + Send,
        work: impl FnOnce() -> T,
    ) -> T {
        let (working, end) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                let mut reported = BTreeSet::new();
                let mut is_working = true;
                while is_working {
                    is_working = end.recv_timeout(FAILURE_CHECK) == Err(RecvTimeoutError::Timeout);
                    for name in self.failures() {
                        if reported.insert(name.clone()) {
                            on_failure(&name);
                        }
                    }
                }
            });
            let _working = working;
            work()
        })
    }

    fn failures(&self) -> impl Iterator<Item = String> {
        let files = fs::read_dir(self.folder.path().join(FAILURES)).into_iter().flatten().flatten();
        files.filter_map(|file| file.file_name().into_string().ok())
    }

    /// The result of each suite that ended or failed. One that ran for several platforms has the worst.
    pub(crate) fn results(&self) -> BTreeMap<String, SuiteResult> {
        let files = fs::read_dir(self.folder.path().join(RESULTS)).into_iter().flatten().flatten();
        let mut results: Vec<(String, SuiteResult)> = files
            .filter_map(|file| serde_json::from_slice(&fs::read(file.path()).ok()?).ok())
            .collect();
        results.sort_by_key(|(_, result)| result.status);
        for (_, result) in &mut results {
            result.tests = result.tests.drain(..).map(transcript::masked).collect();
        }
        let killed = self.failures().map(|name| (name, Status::Failed.into()));
        let mut by_name: BTreeMap<_, _> = killed.collect();
        by_name.extend(results);
        by_name
    }
}

/// Does a shim's work if this process was started as one, and returns its exit code.
pub(crate) fn run_as_shim() -> Option<ExitCode> {
    let mut arguments = env::args_os();
    let link = PathBuf::from(arguments.next()?);
    let position = position_of(&link)?;
    let code = stand_in(link.parent()?, position, &arguments.collect::<Vec<_>>());
    Some(code.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "downwind: {error}");
        ExitCode::FAILURE
    }))
}

fn stand_in(folder: &Path, position: usize, arguments: &[OsString]) -> Result<ExitCode, Error> {
    let config: ShimConfig =
        serde_json::from_slice(&fs::read(folder.join(CONFIG))?).map_err(io::Error::from)?;
    let shim = config.shims.get(position).ok_or(io::Error::from(io::ErrorKind::NotFound))?;
    let mut command = real_command(&config, shim, arguments)?;
    let Some(suite) = shim.suite(arguments) else {
        return Err(downwind_os::replace_process(&mut command).into());
    };
    if config.left_out.contains(&suite) {
        let _ = writeln!(io::stderr(), "     Skipped by downwind");
        return Ok(ExitCode::SUCCESS);
    }

    let mut arguments = arguments.to_vec();
    let binary = arguments.first().filter(|_| shim.variable != RUSTDOC).map(PathBuf::from);
    // The plan has gone by an earlier binary. If this one must stay in one process, each part is all of it.
    if let Some((part, binary)) = config.parts.get(&suite).zip(binary.as_ref())
        && (config.has_independent_tests || !parts::shares_process(binary))
    {
        arguments.extend(parts::for_libtest(part, real_command(&config, shim, &arguments[..1])?));
        command = real_command(&config, shim, &arguments)?;
    }
    let arguments = &arguments[..];
    let list_flag =
        OsString::from(if shim.variable == RUSTDOC { "--test-args=--list" } else { "--list" });
    let run = Arc::new(SuiteRun {
        folder: folder.to_owned(),
        suite,
        binary,
        start: Instant::now(),
        transcript: Mutex::new(Transcript::new(arguments.contains(&list_flag))),
    });

    // A quiet harness does not name the tests that pass, so a list would not tell which are left.
    let is_quiet = arguments
        .iter()
        .filter_map(|argument| argument.to_str())
        .any(|argument| matches!(argument.rsplit('=').next(), Some("-q" | "--quiet" | "terse")));
    let mut listing = real_command(&config, shim, arguments)?;
    listing.arg(list_flag);
    let listing = if is_quiet { None } else { Some(listing) };
    let stopped = Arc::clone(&run);
    let last_words = LastWords::on_signal(move || stopped.stop(listing))?;
    run.run(&mut command, &last_words)
}

/// Which shim a link stands for.
fn position_of(link: &Path) -> Option<usize> {
    link.file_name()?.to_str()?.strip_prefix(SHIM_PREFIX)?.parse().ok()
}

/// Cargo hands its target runner on to rustdoc. This puts the user's own in the place of a shim.
fn with_users_runner(config: &ShimConfig, arguments: &[OsString]) -> Vec<OsString> {
    let mut rewritten: Vec<OsString> = Vec::new();
    for argument in arguments {
        let shim = position_of(Path::new(argument)).and_then(|position| config.shims.get(position));
        let Some((shim, flag)) = shim.and_then(|shim| Some((shim, rewritten.pop()?))) else {
            rewritten.push(argument.clone());
            continue;
        };
        let mut of_arguments = flag.clone();
        of_arguments.push("-arg");
        let flags = std::iter::once(flag).chain(std::iter::repeat(of_arguments));
        rewritten.extend(flags.zip(&shim.command).flat_map(|(flag, word)| [flag, word.clone()]));
    }
    rewritten
}

/// What Cargo would have started.
fn real_command(
    config: &ShimConfig,
    shim: &ShimTarget,
    arguments: &[OsString],
) -> io::Result<Command> {
    let arguments = if shim.variable == RUSTDOC {
        with_users_runner(config, arguments)
    } else {
        arguments.to_vec()
    };
    let mut words = shim.command.iter().chain(&arguments);
    let mut command = Command::new(words.next().ok_or(io::ErrorKind::InvalidInput)?);
    command.args(words);
    // A test that runs Cargo itself must not meet the shims.
    for ShimTarget { variable, original, .. } in &config.shims {
        match original {
            Some(value) => command.env(variable, value),
            None => command.env_remove(variable),
        };
    }
    if config.is_unlocked {
        command.env_remove(UNLOCK);
    }
    Ok(command)
}

/// The run of one test binary, or of one package's doctests.
struct SuiteRun {
    folder: PathBuf,
    suite: String,
    /// `None` for doctests.
    binary: Option<PathBuf>,
    start: Instant,
    transcript: Mutex<Transcript>,
}

impl SuiteRun {
    fn transcript(&self) -> MutexGuard<'_, Transcript> {
        self.transcript.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run(&self, command: &mut Command, last_words: &LastWords) -> Result<ExitCode, Error> {
        let mut is_reported = false;
        let mut relay = |chunk: &[u8]| {
            // After a signal, a test may fail only because its children have been ended.
            if !last_words.is_signalled() {
                self.transcript().read(chunk);
                if !is_reported && self.transcript().has_failed() {
                    is_reported = self.report_failure().is_ok();
                }
            }
            let mut stdout = io::stdout().lock();
            let _ = stdout.write_all(chunk).and_then(|()| stdout.flush());
        };
        let exit = downwind_os::stream(command, Stdout::Chunks(&mut relay), None)?;
        last_words.wait_if_signalled();
        if exit.code().is_none() {
            let _ = writeln!(io::stderr(), "downwind: {} ended with {exit}", self.suite);
        }
        let mut transcript = self.transcript();
        let mut tests = transcript.take_tests();
        let status = if !exit.success() {
            self.report_failure()?;
            if transcript.is_unfinished() {
                // That test has taken the process down.
                tests
                    .extend(transcript.running().map(|name| TestResult::new(name, Status::Failed)));
            }
            Status::Failed
        } else if transcript.is_unfinished() {
            Status::NotRun
        } else {
            Status::Passed
        };
        self.write_result(status, tests)?;
        let code = exit.code().and_then(|code| u8::try_from(code).ok());
        Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
    }

    /// Keeps a failure that came before the signal, and names what may have hung.
    fn stop(&self, listing: Option<Command>) {
        let mut transcript = self.transcript();
        let running = transcript.running();
        let ended: BTreeSet<String> = transcript.ended().into_iter().map(str::to_owned).collect();
        if transcript.has_failed() {
            let _ = self.write_result(Status::Failed, transcript.take_tests());
        }
        // With several threads, the harness names a test only once it has ended.
        let unfinished: Vec<String> = match (running, listing) {
            (Some(name), _) => vec![name],
            (None, Some(listing)) if transcript.is_unfinished() => {
                list_tests(listing).into_iter().filter(|name| !ended.contains(name)).collect()
            }
            _ => Vec::new(),
        };
        let mut message = format!("\ndownwind: {} was stopped", self.suite);
        if !unfinished.is_empty() {
            message.push_str(" before these tests had ended, in the order in which they start:");
        }
        for name in abridged(&unfinished, MOST_NAMED_TESTS, |count| format!("and {count} more")) {
            message.push_str(&format!("\n    {name}"));
        }

        let _ = writeln!(io::stderr(), "{message}");
    }

    fn report_failure(&self) -> io::Result<()> {
        fs::write(self.folder.join(FAILURES).join(&self.suite), "")
    }

    fn write_result(&self, status: Status, tests: Vec<TestResult>) -> io::Result<()> {
        let ms = self.start.elapsed().as_millis() as u64;
        let shares_process =
            ms >= LEAST_GAIN_MS && self.binary.as_deref().is_some_and(parts::shares_process);
        let result = SuiteResult { status, ms, tests, shares_process };
        let file = self.folder.join(RESULTS).join(std::process::id().to_string());
        fs::write(file, serde_json::to_vec(&(&self.suite, result))?)
    }
}

fn list_tests(mut listing: Command) -> Vec<String> {
    let mut transcript = Transcript::new(true);
    let mut read = |chunk: &[u8]| transcript.read(chunk);
    let _ = downwind_os::capture_chunks(&mut listing, &[], Some(LISTING_LIMIT), &mut read);
    transcript.take_tests().into_iter().map(|test| test.name).collect()
}
