//! What follows from tracing tests.

use std::collections::BTreeMap;

use downwind_schema::abridge::abridged;
use downwind_schema::ids::{Suite, TargetId};
use downwind_schema::reads::Observed;
use downwind_schema::results::{Status, TestResult};

use crate::backend::JobReport;
use crate::context::Context;
use crate::ports::Event;

/// Stands among a suite's tests for the check of `--hermetic`.
const HERMETIC: &str = "(hermetic)";
const MOST_NAMED_FILES: usize = 10;

/// Says which suites could not be observed completely.
pub(super) fn report_incomplete_reads(context: &Context<'_>, report: &JobReport) {
    let mut by_cause: BTreeMap<&str, Vec<&Suite>> = BTreeMap::new();
    for (suite, observed) in &report.observed {
        if let Observed::Incomplete(cause) = observed {
            by_cause.entry(cause).or_default().push(suite);
        }
    }
    for (cause, suites) in &by_cause {
        context.emit(Event::ReadsIncomplete { suites, cause });
    }
}

/// For `--hermetic`: fails the suites that have read outside their inputs, and gives their targets.
pub(super) fn fail_undeclared_reads(
    context: &Context<'_>,
    report: &mut JobReport,
) -> Vec<TargetId> {
    for (suite, files) in &report.undeclared_reads {
        let files = abridged(files, MOST_NAMED_FILES, |count| format!("{count} more")).join(", ");
        let message = format!("{} ({}) read outside its inputs: {files}", suite.target, suite.name);
        context.emit(Event::UndeclaredReads(&message));
        let test = TestResult::new(HERMETIC.to_owned(), Status::Failed);
        let result = report.results.entry(suite.clone()).or_insert_with(|| Status::Failed.into());
        result.tests.push(test.with_output([message].into_iter()));
        result.status = Status::Failed;
        report.succeeded = false;
    }
    report.undeclared_reads.keys().map(|suite| suite.target.clone()).collect()
}
