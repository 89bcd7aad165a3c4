//! Results as JUnit reports.

use std::time::Duration;

use downwind_core::shard::{GateVerdict, ShardStatus};
use downwind_schema::decisions::ProofKind;
use downwind_schema::ids::UnitName;
use downwind_schema::plan_file::{FinishedCheck, ShardResult};
use downwind_schema::results::{Status, TestResult};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::gate::{refusal, separation, status_text};

const NAME: &str = "downwind";

pub(crate) fn of_shard(result: &ShardResult) -> String {
    report(result.checks.iter().map(suite))
}

/// Whatever makes the gate red is a failure here too, so that no viewer shows it as green.
/// `missing` says of each other plan why it could not be read.
pub(crate) fn merged(verdicts: &[GateVerdict<'_>], missing: &[&str]) -> String {
    let missing = missing.iter().map(|cause| trouble("plan", cause));
    report(verdicts.iter().flat_map(suites_of).chain(missing))
}

fn suites_of(verdict: &GateVerdict<'_>) -> Vec<TestSuite> {
    let red = verdict.shards.iter().filter(|shard| shard.status != ShardStatus::Passed);
    let unexplained = red.filter(|outcome| {
        let mut checks = outcome.result.iter().flat_map(|result| &result.checks);
        !checks.any(|check| check.status() == Some(Status::Failed))
    });
    let shards = unexplained.map(|outcome| {
        let name = format!("shard {}", outcome.shard.index);
        let cause = refusal(outcome).map(|cause| format!(": {cause}")).unwrap_or_default();
        trouble(&name, &format!("{name} {}{cause}", status_text(outcome)))
    });
    let flaw = verdict.flaw.map(|flaw| trouble("plan", flaw));
    let separated = verdict.separated.iter().filter(|pair| verdict.fails_for(pair));
    let separated = separated.map(|pair| trouble("plan", &separation(pair, str::to_owned)));
    verdict.checks().map(|check| suite(&check)).chain(shards).chain(flaw).chain(separated).collect()
}

fn report(suites: impl Iterator<Item = TestSuite>) -> String {
    let mut report = Report::new(NAME);
    report.add_test_suites(suites);
    // Only a writer can fail, and this one is a string.
    let xml = report.to_string().unwrap_or_default();
    xml.replace(|character| !is_allowed_in_xml(character), "\u{fffd}")
}

/// XML 1.0 has no way to write any other character, not even as a reference.
fn is_allowed_in_xml(character: char) -> bool {
    matches!(character, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

fn trouble(name: &str, message: &str) -> TestSuite {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_message(message);
    let mut suite = TestSuite::new(NAME);
    let mut case = TestCase::new(name, status);
    case.set_classname(NAME);
    suite.add_test_case(case);
    suite
}

fn suite(finished: &FinishedCheck) -> TestSuite {
    let id = &finished.check.id;
    let name = match &*id.unit {
        UnitName::CATCH_ALL => format!("{}::{}", id.target, id.suite),
        unit => format!("{}::{} ({unit})", id.target, id.suite),
    };
    let tests = finished.result.as_ref().map_or(&[][..], |result| &result.tests);
    let mut cases: Vec<_> = tests.iter().map(case).collect();
    // A build, a crash or a skip has no test to show it.
    if tests.iter().map(|test| test.status).max() < finished.status().or(Some(Status::Passed)) {
        cases.push(whole(finished));
    }
    let mut suite = TestSuite::new(&*name);
    for mut case in cases {
        case.set_classname(&*name);
        suite.add_test_case(case);
    }
    if let Some(result) = &finished.result {
        suite.set_time(Duration::from_millis(result.ms));
    }
    suite
}

fn whole(FinishedCheck { check, result, .. }: &FinishedCheck) -> TestCase {
    if let Some(result) = result {
        return case(&TestResult {
            ms: Some(result.ms),
            ..TestResult::new(check.id.suite.to_string(), result.status)
        });
    }
    let mut status = TestCaseStatus::skipped();
    status.set_message(check.proof.map_or("unchecked", ProofKind::name));
    TestCase::new(&*check.id.suite, status)
}

fn case(test: &TestResult) -> TestCase {
    let mut status = match test.status {
        Status::Passed | Status::Flaky => TestCaseStatus::success(),
        Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::NotRun => TestCaseStatus::skipped(),
    };
    if test.status == Status::NotRun {
        status.set_message("unfinished");
    }
    if let Some(output) = &test.output {
        status.set_description(&**output);
    }
    let mut case = TestCase::new(&*test.name, status);
    case.time = test.ms.map(Duration::from_millis);
    case
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_message_or_output_holds_a_character_that_xml_forbids() {
        let forbidden: Vec<char> = ('\0'..' ')
            .filter(|character| !"\t\n\r".contains(*character))
            .chain(['\u{fffe}', '\u{ffff}'])
            .collect();
        for character in &forbidden {
            let text = format!("🦀{character}");
            let test = TestResult::new(text.clone(), Status::Failed);
            let mut suite = trouble(&text, &text);
            suite.add_test_case(case(&test.with_output([text].into_iter())));
            let xml = report([suite].into_iter());
            assert!(!xml.contains(&forbidden[..]) && xml.matches('🦀').count() == 4, "{xml:?}");
        }
    }
}
