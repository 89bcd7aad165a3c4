//! Runs tests with the user's own settings, and reads what came of each.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use downwind_core::{Status, SuiteResult, TestResult};
use downwind_engine::TestJob;
use downwind_process::Stdout;
use quick_junit::{Report, TestCase, TestCaseStatus, TestSuite};

use crate::Bazel;
use crate::call::{Call, Targets};
use crate::error::Error;
use crate::events::{Events, TargetEvents, wire};
use crate::failures::{self, OnFailure};

/// The exit code, and the result of each target that Bazel reported on.
type Ran = (Option<i32>, BTreeMap<Arc<str>, SuiteResult>);

/// What a unit asks of a run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Limits<'a> {
    pub(crate) env: Option<&'a BTreeMap<String, String>>,
    pub(crate) deadline: Option<Instant>,
}

impl Bazel {
    /// Runs `bazel test` in the user's sight.
    pub(crate) fn test(
        &self,
        own_events: Option<&Path>,
        job: TestJob<'_>,
        limits: Limits<'_>,
        on_failure: OnFailure<'_>,
    ) -> Result<Ran, Error> {
        let call = Call::new(self)?;
        let mut flags =
            Vec::from_iter(job.execute_all.then(|| "--nocache_test_results".to_owned()));
        // Bazel writes one such file, and the user's other tools may wait for theirs.
        let events = own_events.map(Path::to_owned).unwrap_or_else(|| {
            flags.push("--nobuild_event_json_file_path_conversion".to_owned());
            call.file("events.json")
        });
        flags.push(format!("--build_event_json_file={}", events.display()));
        if events.is_file() {
            // An earlier run's events must not pass for this one's.
            std::fs::write(&events, "")?;
        }
        let mut command = call.command(&flags, Targets::Labels(job.labels))?;
        let stdout = if job.quiet_stdout { Stdout::ToStderr } else { Stdout::Inherit };
        command.envs(limits.env.into_iter().flatten());
        let limit = limits.deadline.map(|end| end.saturating_duration_since(Instant::now()));
        let run = || downwind_process::stream(&mut command, stdout, limit);
        let status = failures::follow(self, &events, on_failure, run)?;
        let events = events.is_file().then(|| Events::read(&events).ok()).flatten();
        let events = events.unwrap_or_default();
        self.check_origin(&events)?;
        let targets = events.targets.into_iter();
        let results = targets.map(|(label, target)| (label, result(&target))).collect();
        Ok((status.code(), results))
    }
}

/// What the events so far say has become of a target.
pub(crate) fn status(target: &TargetEvents) -> Status {
    let statuses = target.summaries.iter().map(|summary| match &*summary.overall_status {
        "PASSED" => Status::Passed,
        "FLAKY" => Status::Flaky,
        "FAILED" | "TIMEOUT" | "FAILED_TO_BUILD" => Status::Failed,
        _ => Status::NotRun,
    });
    match target.unanalysed.is_some() || target.unbuilt.is_some() {
        true => Status::Failed,
        false if target.is_other_rule && target.is_built => Status::Passed,
        false => statuses.max().unwrap_or(Status::NotRun),
    }
}

fn result(target: &TargetEvents) -> SuiteResult {
    let millis =
        target.summaries.iter().filter_map(|it| it.total_run_duration_millis.parse::<u64>().ok());
    let last_attempts = target.attempts.values().filter_map(|attempts| attempts.last());
    SuiteResult {
        status: status(target),
        ms: millis.sum(),
        tests: last_attempts.filter_map(cases).flatten().collect(),
    }
}

/// The cases in an attempt's `test.xml`, if that is on this machine and can be read.
fn cases(attempt: &wire::TestResult) -> Option<Vec<TestResult>> {
    let file = attempt.test_action_output.iter().find(|file| file.name == "test.xml")?;
    let path = reqwest::Url::parse(&file.uri).ok().filter(|url| url.scheme() == "file")?;
    let text = std::fs::read_to_string(path.to_file_path().ok()?).ok()?;
    let suites = Report::deserialize_from_str(&text).ok()?.test_suites;
    let cases =
        suites.iter().flat_map(|suite| suite.test_cases.iter().filter_map(|it| case(suite, it)));
    Some(cases.collect())
}

fn case(suite: &TestSuite, case: &TestCase) -> Option<TestResult> {
    let (status, said) = match &case.status {
        TestCaseStatus::Success { .. } => (Status::Passed, &None),
        TestCaseStatus::NonSuccess { description, .. } => (Status::Failed, description),
        TestCaseStatus::Skipped { .. } => return None,
    };
    let name = match &case.classname {
        Some(class) => format!("{}.{}", class.as_str(), case.name.as_str()),
        None => case.name.as_str().to_owned(),
    };
    let result = TestResult {
        ms: case.time.map(|time| time.as_millis() as u64),
        ..TestResult::new(name, status)
    };
    // The file that Bazel writes for a test that gives none has its log on the suite.
    let output = [&suite.system_out, &case.system_out, said].into_iter().flatten();
    Some(result.with_output(output.map(|text| downwind_process::redact_output(text.as_str()))))
}
