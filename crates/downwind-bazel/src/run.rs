//! Runs tests with the user's own settings, and reads what came of each.

use std::sync::Arc;
use std::time::Instant;

use downwind_engine::backend::{Job, JobReport, Purpose, Stop};
use downwind_os::Error::{Cancelled, Interrupted, TimedOut};
use downwind_os::Stdout;
use downwind_schema::ids::{Suite, SuiteName};
use downwind_schema::results::{Status, SuiteResult, TestResult};
use quick_junit::{Report, TestCase, TestCaseStatus, TestSuite};

use crate::call::{Call, Targets, exit};
use crate::error::Error;
use crate::events::{Events, TargetEvents, wire};
use crate::survey::Survey;
use crate::{Bazel, failures};

/// The suite of a test where no configuration is declared.
pub(crate) const PLAIN_SUITE: &str = "test";

/// One `bazel test`, in the user's sight, for those suites of a job that have one name.
#[derive(Clone, Copy)]
pub(crate) struct TestCall<'a> {
    pub(crate) bazel: &'a Bazel,
    pub(crate) survey: &'a Survey,
    pub(crate) suite: &'a SuiteName,
    /// Whether targets that are no tests are among them, so that there may be no test at all.
    pub(crate) builds_all: bool,
}

impl TestCall<'_> {
    /// Adds the results to `report`, and says there if the job must stop.
    pub(crate) fn run(self, job: &Job<'_>, report: &mut JobReport) -> Result<(), Error> {
        let stop = match self.stream(job, report) {
            Ok(Some(exit::SUCCESS)) => return Ok(()),
            Ok(Some(exit::NO_TESTS)) if self.builds_all => return Ok(()),
            Ok(Some(exit::BUILD_FAILED | exit::TESTS_FAILED)) => None,
            Ok(Some(exit::INTERRUPTED)) => Some(Stop::Interrupted),
            // The other codes are about Bazel or its surroundings, and say nothing of any target.
            Ok(_) => Some(Stop::Refused),
            Err(error) => Some(stop_for(error)?),
        };
        report.succeeded = false;
        report.stop = stop;
        Ok(())
    }

    /// Gives Bazel's exit code.
    fn stream(self, job: &Job<'_>, report: &mut JobReport) -> Result<Option<i32>, Error> {
        let call = Call::new(self.bazel)?;
        let mut flags = Vec::new();
        if job.forces_execution {
            flags.push("--nocache_test_results".to_owned());
        }
        // Bazel writes one such file, and the user's other tools may wait for theirs.
        let events = self.survey.own_events_file.clone().unwrap_or_else(|| {
            flags.push("--nobuild_event_json_file_path_conversion".to_owned());
            call.file("events.json")
        });
        flags.push(format!("--build_event_json_file={}", events.display()));
        if events.is_file() {
            // An earlier run's events must not pass for this one's.
            std::fs::write(&events, "")?;
        }

        let suites: Vec<&Suite> =
            job.suites.iter().filter(|suite| suite.name == *self.suite).collect();
        let labels: Vec<Arc<str>> = suites.iter().map(|suite| suite.target.to_shared()).collect();
        let mut command = call.command(&flags, Targets::Labels(&labels))?;
        if let Purpose::Tests(unit) = job.purpose {
            command.envs(&unit.env);
        }
        let stdout = if job.quiet_stdout { Stdout::ToStderr } else { Stdout::Inherit };
        let limit = job.deadline.map(|end| end.saturating_duration_since(Instant::now()));
        let record_failure = job.on_failure;
        let on_failure = |label: &str| {
            if let Some(suite) = suites.iter().find(|suite| suite.target == label) {
                record_failure(suite);
            }
        };
        let run = || downwind_os::stream(&mut command, stdout, limit);
        let status = failures::follow(self.bazel, &events, &on_failure, run)?;

        // Without events, every suite counts as unfinished.
        let events = if events.is_file() { Events::read(&events).ok() } else { None };
        let events = events.unwrap_or_default();
        self.bazel.check_origin(&events)?;
        for (label, target) in events.targets {
            let suite = Suite { target: label.into(), name: self.suite.clone() };
            report.results.insert(suite, result(&target));
        }
        Ok(status.code())
    }
}

/// Why a job has stopped, if the error is only that it was told to.
pub(crate) fn stop_for(error: Error) -> Result<Stop, Error> {
    match error {
        Error::Process(TimedOut { .. }) => Ok(Stop::TimedOut),
        Error::Process(Interrupted { .. } | Cancelled) => Ok(Stop::Interrupted),
        error => Err(error),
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
    Some(result.with_output(output.map(|text| downwind_os::redact_output(text.as_str()))))
}
