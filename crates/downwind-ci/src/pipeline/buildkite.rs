//! A pipeline for `buildkite-agent pipeline upload`.

use serde_json::{Value, json};

use super::jobs::{JUNIT, Job, RESULTS, groups, shown};
use crate::init::BUILDKITE_SETUP;
use crate::system::System;
use crate::text::SEPARATOR;

pub(super) fn pipeline(jobs: &[Job], plan: &str) -> Value {
    let groups = groups(jobs);
    // A group is a step too.
    let mut steps = if jobs.len() + groups.len() <= System::Buildkite.most_jobs() {
        groups
            .iter()
            .map(|(name, members)| {
                let steps: Vec<_> = members.iter().map(|job| shard(job, plan)).collect();
                json!({ "group": label(name), "steps": steps })
            })
            .collect::<Vec<_>>()
    } else {
        jobs.iter().map(|job| shard(job, plan)).collect::<Vec<_>>()
    };
    steps.push(gate(jobs, plan));
    json!({ "steps": steps })
}

fn key(job: &Job) -> String {
    format!("downwind-shard-{}", job.shard)
}

fn shard(job: &Job, plan: &str) -> Value {
    let shard = job.shard;
    let work = [
        hook("downwind_before_shard"),
        format!(
            r#"downwind test --plan "$work/{plan}" --shard {shard} --results "$work/{RESULTS}" || status=$?"#
        ),
        format!(r#"(cd "$work" && buildkite-agent artifact upload "{RESULTS}/*")"#),
        hook("downwind_after_shard"),
    ];
    let mut step =
        json!({ "key": key(job), "label": label(&job.name), "commands": commands(plan, &work) });
    if job.fails_fast {
        step["cancel_on_build_failing"] = json!(true);
    }
    if let Some(runner) = &job.runner {
        step["agents"] = json!({ "queue": runner });
    }
    step
}

/// Calls a function of the setup script, if that defines it. Those keep the build's outputs.
fn hook(name: &str) -> String {
    format!("if command -v {name} > /dev/null; then {name} || true; fi")
}

fn gate(jobs: &[Job], plan: &str) -> Value {
    let mut work = vec![
        format!(
            r#"downwind gate --plan "$work/{plan}" --results "$work/{RESULTS}" --junit "$work/{JUNIT}" --summary "$work/summary.md" || status=$?"#
        ),
        r#"if [ "$status" = 0 ]; then style=success; else style=error; fi"#.to_owned(),
        r#"cat "$work/summary.md" || true"#.to_owned(),
        r#"buildkite-agent annotate --context downwind --style "$style" < "$work/summary.md" || true"#.to_owned(),
        format!(r#"(cd "$work" && buildkite-agent artifact upload {JUNIT}) || true"#),
    ];
    if !jobs.is_empty() {
        // The download fails if no shard left a result. The gate then names them all.
        work.insert(
            0,
            format!(r#"buildkite-agent artifact download "{RESULTS}/*" "$work" || true"#),
        );
    }
    json!({
        "key": "downwind-gate",
        "label": "downwind gate",
        "depends_on": jobs.iter().map(key).collect::<Vec<_>>(),
        "allow_dependency_failure": true,
        "commands": commands(plan, &work),
    })
}

/// Files go outside the checkout, where downwind would take them for changes.
fn commands(plan: &str, work: &[String]) -> Vec<String> {
    let start = [
        "set -e".to_owned(),
        format!("if [ -f {BUILDKITE_SETUP} ]; then . {BUILDKITE_SETUP}; fi"),
        "status=0 work=$(mktemp -d)".to_owned(),
        r#"trap 'rm -rf "$work"' EXIT"#.to_owned(),
        format!(r#"buildkite-agent artifact download "{plan}" "$work""#),
    ];
    let end = [r#"exit "$status""#.to_owned()];
    start.iter().chain(work).chain(&end).map(|line| uninterpolated(line)).collect()
}

/// What the upload's interpolation turns back into `text`.
fn uninterpolated(text: &str) -> String {
    // A backslash would pair with the first `$` of the two, and leave the second one live.
    text.replace("\\$", &format!("\\{SEPARATOR}$")).replace('$', "$$")
}

/// Shows `:word:` as it is, and not as an emoji.
fn label(name: &str) -> String {
    let name = shown(name);
    let mut label = String::new();
    let mut pieces = name.split(':').peekable();
    label.extend(pieces.next());
    while let Some(piece) = pieces.next() {
        label.push(':');
        if pieces.peek().is_some() && !piece.is_empty() && !piece.contains(' ') {
            label.push(SEPARATOR);
        }
        label.push_str(piece);
    }
    uninterpolated(&label)
}
