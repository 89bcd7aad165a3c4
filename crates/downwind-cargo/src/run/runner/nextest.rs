//! Runs test binaries in one cargo-nextest call, and reads its JUnit report.

use downwind_schema::parts::SuitePart;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Instant;

use bstr::ByteSlice;
use downwind_engine::backend::Stop;
use downwind_os::ScratchFolder;
use downwind_schema::ids::Suite;
use downwind_schema::results::{Status, SuiteResult, TestResult};
use foldhash::HashSet;
use nextest_metadata::{
    NextestExitCode, RustBinaryId, RustTestSuiteStatusSummary, TestListSummary,
};
use quick_junit::{Report, TestCase, TestCaseStatus};

use super::nextest_status::StatusLines;
use super::report::RunnerReport;
use super::setup_scripts;
use crate::error::Error;
use crate::outputs::built::Built;
use crate::run::call::build_call::BuildCall;
use crate::run::call::nextest_config::{NextestConfig, variable};
use crate::run::call::roles::Roles;
use crate::run::suite;
use crate::tool;

/// Keeps each filter far below the system's limit on one argument, and nextest's on nesting.
const TERMS_PER_FILTER: usize = 100;

/// The exit codes with which nextest refuses a call, whatever the code under test is.
const REFUSALS: [i32; 6] = [
    BAD_ARGUMENTS,
    NextestExitCode::CARGO_METADATA_FAILED,
    NextestExitCode::EXPERIMENTAL_FEATURE_NOT_ENABLED,
    NextestExitCode::INVALID_FILTERSET,
    NextestExitCode::REQUIRED_VERSION_NOT_MET,
    NextestExitCode::SETUP_ERROR,
];
/// The exit code of nextest's argument parser, which `nextest-metadata` does not name.
const BAD_ARGUMENTS: i32 = 2;
const DOUBLE_SPAWN: &str = "NEXTEST_DOUBLE_SPAWN";

/// The output of `cargo nextest list`.
struct Listing(TestListSummary);

/// nextest's version, if it is installed.
pub(crate) fn version(
    folder: &Path,
    env: &BTreeMap<String, String>,
) -> Result<Option<String>, Error> {
    let output =
        downwind_os::capture(tool::cargo(folder, "nextest").arg("--version").envs(env), &[])?;
    if !output.status.success() {
        return Ok(None);
    }
    Ok(Some(output.stdout.lines().next().unwrap_or_default().to_str_lossy().into_owned()))
}

/// Runs the suites. It also gives those with a harness of their own that lists no test, which
/// nextest passes over.
pub(crate) fn run<'s>(
    call: &BuildCall<'_>,
    config: &NextestConfig,
    built: &Built<'_>,
    suites: &[&'s Suite],
    roles: Option<&Roles>,
) -> Result<(RunnerReport, Vec<&'s Suite>), Error> {
    let scratch = ScratchFolder::new()?;
    let own_config = scratch.path().join("nextest.toml");
    let own_junit = scratch.path().join("junit.xml");
    let setting = format!(
        "profile.default.junit.path = {}",
        toml::Value::from(&*own_junit.to_string_lossy())
    );
    std::fs::write(&own_config, setting)?;
    let junit = config.junit.as_ref().unwrap_or(&own_junit);
    // An earlier run's report must not pass for this one's.
    let _ = std::fs::remove_file(junit);

    let args = call.args;
    let with_filters = |subcommand: &str, options: &[String], filters: &[String]| {
        let mut command = call.nextest(subcommand);
        command.arg(format!("--profile={}", config.profile));
        command.args(args.nextest_config.iter().map(|path| format!("--config-file={path}")));
        command.args(options).args(&call.selectors.tests).args(&args.test_choice).args(filters);
        command.args(&args.names).arg("--").args(&args.harness);
        command
    };
    let as_json = ["--message-format=json".to_owned()];
    let mut names = BTreeMap::new();
    let split: Vec<&Suite> =
        suites.iter().copied().filter(|suite| call.job.parts.contains_key(suite)).collect();
    if !split.is_empty() {
        let mut listing =
            with_filters("list", &as_json, &filters(built, &split, &names, &args.filtersets));
        // Without a list, all of their tests run.
        names.extend(
            call.reports
                .note(&mut listing, list)
                .map(|listing| listing.names_in(call.job.parts))
                .unwrap_or_default(),
        );
    }
    let filters = filters(built, suites, &names, &args.filtersets);
    let command =
        |subcommand: &str, options: &[String]| with_filters(subcommand, options, &filters);

    let mut options = [&args.runner[..], &args.stop_early].concat();
    options.push(format!("--tool-config-file=downwind:{}", own_config.display()));
    if args.stop_early.is_empty() {
        options.push("--no-fail-fast".to_owned());
    }
    if !args.runner.iter().any(|option| option == "--no-tests") {
        options.push("--no-tests=pass".to_owned());
    }
    let status = stream(call, config, &mut command("run", &options), suites, roles)?;
    let succeeded = status.is_some_and(|status| status.success());
    if status.and_then(|status| status.code()).is_some_and(|code| REFUSALS.contains(&code)) {
        call.stop.set(Some(Stop::Refused));
    }

    let report = std::fs::read_to_string(junit)
        .ok()
        .and_then(|text| Report::deserialize_from_str(&text).ok());
    let Some(report) = report else {
        return Ok((RunnerReport { succeeded, ..RunnerReport::default() }, Vec::new()));
    };
    let mut reported: BTreeMap<&str, Vec<TestResult>> = BTreeMap::new();
    for binary in &report.test_suites {
        reported.entry(binary.name.as_str()).or_default().extend(
            binary.test_cases.iter().filter_map(|case| test_result(case, status.is_none())),
        );
    }
    let own_harnesses: BTreeSet<_> =
        call.members.iter().flat_map(|package| suite::with_own_harness(package)).collect();
    let is_silent = |suite: &&Suite| {
        args.filtersets.is_empty()
            && own_harnesses.contains(suite)
            && !reported.contains_key(&*suite::binary_id(suite))
    };
    let mut unlisted: Vec<_> = suites.iter().copied().filter(is_silent).collect();
    // Success means that every listed test ran. A report omits the tests that a failure cancelled.
    let listing = if succeeded && unlisted.is_empty() {
        None
    } else {
        call.reports.note(&mut command("list", &as_json), list)
    };
    unlisted.retain(|suite| {
        listing.as_ref().is_none_or(|listing| listing.has_no_tests(&suite::binary_id(suite)))
    });
    let result = |suite: &&Suite| {
        let id = suite::binary_id(suite);
        let tests = reported.remove(&*id).unwrap_or_default();
        let is_complete =
            succeeded || listing.as_ref().is_some_and(|listing| listing.is_covered(&id, &tests));
        let floor = if is_complete { Status::Passed } else { Status::NotRun };
        let status = tests.iter().map(|test| test.status).fold(floor, Status::max);
        let ms = tests.iter().filter_map(|test| test.ms).sum();
        ((*suite).clone(), SuiteResult { ms, tests, ..status.into() })
    };
    let results = suites.iter().filter(|suite| !unlisted.contains(suite)).map(result).collect();
    let suites_matching = |filtersets: &[String]| {
        let filters = self::filters(built, suites, &names, filtersets);
        let listing = call.reports.note(&mut with_filters("list", &as_json, &filters), list)?;
        Some(suites.iter().copied().filter(|it| listing.has_match(&suite::binary_id(it))).collect())
    };
    let unverified =
        roles.map(|roles| setup_scripts::set_up_by_chance(config, suites, roles, suites_matching));
    Ok((RunnerReport { succeeded, results, unverified: unverified.unwrap_or_default() }, unlisted))
}

/// Runs nextest with its output going to the user, and reports each failure as it is shown.
fn stream(
    call: &BuildCall<'_>,
    config: &NextestConfig,
    command: &mut Command,
    suites: &[&Suite],
    roles: Option<&Roles>,
) -> Result<Option<ExitStatus>, Error> {
    // nextest would start each test through a second copy of itself, only to close a race with
    // Ctrl-Z. Under a watch that copy costs about as much as the watch does.
    if roles.is_some() && variable(&call.unit, DOUBLE_SPAWN).is_none() {
        command.env(DOUBLE_SPAWN, "0");
    }
    let on_failure = call.job.on_failure;
    let deadline = call.job.deadline;
    // Tests that downwind ends have not failed.
    let is_stopping = || {
        downwind_os::interrupted().is_some()
            || downwind_os::is_cancelled()
            || deadline.is_some_and(|deadline| deadline <= Instant::now())
    };
    let mut unfailed: BTreeMap<String, &Suite> =
        suites.iter().map(|suite| (suite::binary_id(suite), *suite)).collect();
    let mut lines = StatusLines::new(config.most_tries);
    let mut read_status = |chunk: &[u8]| {
        lines.read(chunk, |binary| {
            if !is_stopping()
                && let Some(suite) = unfailed.remove(binary)
                && !roles.is_some_and(|roles| roles.is_disturbed(suite))
            {
                on_failure(suite);
            }
        });
    };
    call.stream(command, roles, Some(&mut read_status))
}

/// The `-E` arguments that run only `suites`, within the user's own. nextest takes their union. Of a
/// suite that is in `names`, only those tests run.
fn filters(
    built: &Built<'_>,
    suites: &[&Suite],
    names: &BTreeMap<Suite, Vec<String>>,
    own: &[String],
) -> Vec<String> {
    let own = own.iter().map(|filter| format!("({filter})")).collect::<Vec<_>>().join(" | ");
    let within_own = if own.is_empty() { String::new() } else { format!(" & ({own})") };
    if suites.len() == built.executables.len() && names.is_empty() {
        return if own.is_empty() { Vec::new() } else { vec![format!("--filterset={own}")] };
    }
    let binary = |suite: &Suite| format!("binary_id(={})", escape(&suite::binary_id(suite)));
    let whole = suites.iter().filter(|suite| !names.contains_key(suite));
    let whole: Vec<String> = whole.map(|suite| binary(suite)).collect();
    let mut sets: Vec<String> = whole.chunks(TERMS_PER_FILTER).map(|ids| ids.join(" | ")).collect();
    for (suite, names) in names {
        let tests = names.iter().map(|name| format!("test(={})", escape(name)));
        // With no filter at all, every test would run.
        let tests: Vec<String> = tests.chain(["none()".to_owned()]).collect();
        sets.extend(
            tests
                .chunks(TERMS_PER_FILTER)
                .map(|tests| format!("{} & ({})", binary(suite), tests.join(" | "))),
        );
    }
    sets.into_iter().map(|set| format!("--filterset=({set}){within_own}")).collect()
}

fn escape(name: &str) -> String {
    name.replace('\\', "\\\\").replace(')', "\\)").replace(',', "\\,")
}

fn list(command: &mut Command) -> Option<Listing> {
    serde_json::from_slice(&tool::answer(command, "nextest list").ok()?).ok().map(Listing)
}

impl Listing {
    /// The names of the tests in each of these parts whose binary is listed.
    fn names_in(&self, parts: &BTreeMap<Suite, SuitePart>) -> BTreeMap<Suite, Vec<String>> {
        let of_part = |(suite, part): (&Suite, &SuitePart)| {
            let listed = self.0.rust_suites.get(&RustBinaryId::new(&suite::binary_id(suite)));
            let listed =
                listed.filter(|listed| listed.status == RustTestSuiteStatusSummary::LISTED)?;
            let names = listed.test_cases.keys().map(|name| name.as_str());
            Some((
                suite.clone(),
                names.filter(|name| part.holds(name)).map(str::to_owned).collect(),
            ))
        };
        parts.iter().filter_map(of_part).collect()
    }

    /// It is false of a binary that a filter leaves out.
    fn has_no_tests(&self, binary: &str) -> bool {
        self.0.rust_suites.get(&RustBinaryId::new(binary)).is_some_and(|listed| {
            listed.status == RustTestSuiteStatusSummary::LISTED && listed.test_cases.is_empty()
        })
    }

    fn has_match(&self, binary: &str) -> bool {
        let listed = self.0.rust_suites.get(&RustBinaryId::new(binary));
        listed.is_some_and(|it| it.test_cases.values().any(|test| test.filter_match.is_match()))
    }

    fn is_covered(&self, binary: &str, results: &[TestResult]) -> bool {
        let outcome: HashSet<&str> = results.iter().map(|test| &*test.name).collect();
        self.0.rust_suites.get(&RustBinaryId::new(binary)).is_some_and(|listed| {
            let mut tests = listed.test_cases.iter();
            tests.all(|(name, test)| {
                !test.filter_match.is_match() || outcome.contains(name.as_str())
            })
        })
    }
}

fn test_result(case: &TestCase, was_stopped: bool) -> Option<TestResult> {
    let status = match &case.status {
        TestCaseStatus::Success { flaky_runs } if flaky_runs.is_empty() => Status::Passed,
        TestCaseStatus::Success { .. } => Status::Flaky,
        // downwind ended it, along with every other test that was running.
        TestCaseStatus::NonSuccess { ty: Some(kind), .. }
            if was_stopped && kind.contains("abort") =>
        {
            Status::NotRun
        }
        TestCaseStatus::NonSuccess { .. } => Status::Failed,
        TestCaseStatus::Skipped { .. } => return None,
    };
    let ms = case.time.map(|time| time.as_millis() as u64);
    let output =
        [&case.system_out, &case.system_err].into_iter().flatten().map(|text| text.as_str());
    Some(
        TestResult { ms, ..TestResult::new(case.name.as_str().to_owned(), status) }
            .with_output(output.map(downwind_os::redact_output)),
    )
}
