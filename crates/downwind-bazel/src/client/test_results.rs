//! Reads the result of each target from Bazel's build events and `test.xml` files.

use downwind_schema::results::{Status, SuiteResult, TestResult};
use quick_junit::{Report, TestCase, TestCaseStatus, TestSuite};

use super::events::{TargetEvents, wire};

/// What the events so far say has become of a target.
pub(super) fn target_status(target: &TargetEvents) -> Status {
    let statuses = target.summaries.iter().map(|summary| match &*summary.overall_status {
        "PASSED" => Status::Passed,
        "FLAKY" => Status::Flaky,
        "FAILED" | "TIMEOUT" | "FAILED_TO_BUILD" => Status::Failed,
        _ => Status::NotRun,
    });
    if target.unanalysed.is_some() || target.unbuilt.is_some() {
        Status::Failed
    } else if target.is_other_rule && target.is_built {
        Status::Passed
    } else {
        statuses.max().unwrap_or(Status::NotRun)
    }
}

pub(super) fn suite_result(target: &TargetEvents) -> SuiteResult {
    let millis = target
        .summaries
        .iter()
        .filter_map(|summary| summary.total_run_duration_millis.parse::<u64>().ok());
    let last_attempts = target.attempts.values().filter_map(|attempts| attempts.last());
    SuiteResult {
        ms: millis.sum(),
        tests: last_attempts.filter_map(cases).flatten().collect(),
        ..target_status(target).into()
    }
}

/// The cases in an attempt's `test.xml`, if that is on this machine and can be read.
fn cases(attempt: &wire::TestResult) -> Option<Vec<TestResult>> {
    let file = attempt.test_action_output.iter().find(|file| file.name == "test.xml")?;
    let path = reqwest::Url::parse(&file.uri).ok().filter(|url| url.scheme() == "file")?;
    let text = std::fs::read_to_string(path.to_file_path().ok()?).ok()?;
    let suites = Report::deserialize_from_str(&text).ok()?.test_suites;
    let cases = suites
        .iter()
        .flat_map(|suite| suite.test_cases.iter().filter_map(|test| case(suite, test)));
    Some(cases.collect())
}

fn case(suite: &TestSuite, case: &TestCase) -> Option<TestResult> {
    let (status, description) = match &case.status {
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
    let output = [&suite.system_out, &case.system_out, description].into_iter().flatten();
    Some(result.with_output(output.map(|text| downwind_os::redact_output(text.as_str()))))
}
