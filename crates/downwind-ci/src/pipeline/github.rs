//! A GitHub Actions matrix.

use serde_json::{Value, json};

use super::jobs::{Job, LONGEST_NAME, shown};
use crate::text::{SEPARATOR, is_unprintable, with_digest};

/// With this, the largest matrix fits the megabyte that a job's outputs may take.
const LONGEST_GROUP_BYTES: usize = 512;

pub(super) fn matrix(jobs: &[Job]) -> Value {
    let entry = |job: &Job| {
        let mut entry = json!({
            "shard": job.shard,
            "group": group(&job.group),
            "name": without_expressions(&shown(&job.name)),
            "runner": job.runner,
        });
        if job.fails_fast {
            entry["fail_fast"] = json!(true);
        }
        entry
    };
    json!({ "include": jobs.iter().map(entry).collect::<Vec<_>>() })
}

/// What `gate --group` takes: the group's own name, if a matrix can hold that.
pub(super) fn group(name: &str) -> String {
    let is_literal = (1..=LONGEST_GROUP_BYTES).contains(&name.len())
        && name.trim() == name
        && !name.contains(is_unprintable)
        && !name.contains("${{");
    if is_literal { name.to_owned() } else { without_expressions(&with_digest(name, LONGEST_NAME)) }
}

/// Holds no expression, however often a runner or an action evaluates it.
fn without_expressions(name: &str) -> String {
    name.replace("${{", &format!("${SEPARATOR}{{{{"))
}
