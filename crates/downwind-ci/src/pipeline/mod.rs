//! A plan's shards, as jobs for a CI system.
//!
//! All three formats are written as JSON, which is also YAML and has only one way to read a string.
//! No name from the repository enters a command.

mod buildkite;
mod github;
mod gitlab;
mod jobs;

use std::collections::{BTreeSet, HashSet};

use crate::error::Error;
use crate::system::System;
use crate::text::is_unprintable;
use jobs::shown;

pub use jobs::Job;

/// The matrix or pipeline that runs `jobs`, with no newline at its end.
///
/// On Buildkite and GitLab, the jobs fetch the plan as the artifact `plan_file`, or by its file name
/// alone if that path leads out of the working directory.
pub fn pipeline(system: System, jobs: &[Job], plan_file: &str) -> Result<String, Error> {
    check(system, jobs)?;
    Ok(match system {
        System::GitHub => github::matrix(jobs).to_string(),
        System::Buildkite => format!("{:#}", buildkite::pipeline(jobs, &artifact(plan_file)?)),
        System::GitLab => format!("{:#}", gitlab::pipeline(jobs, &artifact(plan_file)?)),
    })
}

/// The group that has this name in the plan, or else in a matrix or a pipeline.
pub fn find_group<'a>(groups: &'a BTreeSet<String>, name: &str) -> Option<&'a str> {
    if let Some(group) = groups.get(name) {
        return Some(group);
    }
    let mut meant =
        groups.iter().filter(|group| github::group(group) == name || shown(group) == name);
    match (meant.next(), meant.next()) {
        (Some(group), None) => Some(group),
        _ => None,
    }
}

fn check(system: System, jobs: &[Job]) -> Result<(), Error> {
    if jobs.len() > system.most_jobs() {
        return Err(Error::TooManyJobs { system, jobs: jobs.len() });
    }
    let mut taken = HashSet::from([0]);
    if let Some(job) = jobs.iter().find(|job| !taken.insert(job.shard)) {
        return Err(Error::Shard(job.shard));
    }
    // A label must match exactly, and GitLab has no way to escape what it would expand in one.
    let is_literal = |label: &str| {
        (1..=255).contains(&label.trim().len())
            && !label.contains(|character| {
                is_unprintable(character) || matches!(character, '$' | '%' | '\\')
            })
    };
    match jobs.iter().filter_map(|job| job.runner.as_ref()).find(|label| !is_literal(label)) {
        Some(label) => Err(Error::Runner(label.clone())),
        None => Ok(()),
    }
}

/// A relative path that means itself in a glob and between a shell's double quotes.
fn artifact(plan_file: &str) -> Result<String, Error> {
    let mut parts: Vec<_> =
        plan_file.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if plan_file.starts_with('/') || parts.contains(&"..") {
        parts = match parts.last() {
            Some(&name) if name != ".." => vec![name],
            _ => Vec::new(),
        };
    }
    let path = parts.join("/");
    let is_plain =
        path.chars().all(|character| character.is_alphanumeric() || "._-/ ".contains(character));
    if is_plain && !path.is_empty() && !path.starts_with('-') {
        Ok(path)
    } else {
        Err(Error::PlanFile(plan_file.to_owned()))
    }
}
