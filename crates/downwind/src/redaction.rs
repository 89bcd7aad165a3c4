//! Masks secrets in the free text of plans and results. Ids stay whole, since jobs match on them.

use downwind_os::{redact_link, redact_output};
use downwind_schema::plan_file::{FinishedCheck, PlanFile, PlannedCheck};
use serde_json::Value;

/// The fields of `test --format json` that quote a tool or a test.
const FREE_TEXT: [&str; 4] = ["notes", "detail", "hint", "failed_tests"];

pub(crate) fn redact_plan(plan: &mut PlanFile) {
    let running = plan.shards.iter_mut().flat_map(|shard| &mut shard.checks);
    running.chain(&mut plan.skipped).for_each(redact_planned);
}

pub(crate) fn redact_finished(mut finished: FinishedCheck) -> FinishedCheck {
    redact_planned(&mut finished.check);
    finished.result = finished.result.map(|result| result.redacted(redact_output));
    finished
}

/// Masks the document that `test --format json` prints.
pub(crate) fn redact_tested(document: &mut Value) {
    match document {
        Value::Array(items) => items.iter_mut().for_each(redact_tested),
        Value::Object(fields) => {
            for (name, value) in fields {
                if FREE_TEXT.contains(&name.as_str()) {
                    redact_text(value);
                } else {
                    redact_tested(value);
                }
            }
        }
        _ => {}
    }
}

fn redact_text(value: &mut Value) {
    match value {
        Value::String(text) => *text = redact_output(text),
        Value::Array(items) => items.iter_mut().for_each(redact_text),
        _ => {}
    }
}

fn redact_planned(check: &mut PlannedCheck) {
    check.reason = check.reason.as_deref().map(redact_output);
    check.link = check.link.as_deref().map(redact_link);
}
