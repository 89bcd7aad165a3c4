//! A plan's shards, as jobs for a CI system.
//!
//! All three formats are written as JSON, which is also YAML and has only one way to read a string.
//! No name from the repository enters a command.

mod buildkite;
mod github;
mod gitlab;

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use crate::Error;
use crate::text::{is_unprintable, short_name};

const RESULTS: &str = "downwind-results";
const JUNIT: &str = "downwind-junit.xml";
/// Leaves room for a prefix within GitLab's 255 characters, even if they are counted as bytes.
const LONGEST_NAME: usize = 60;

/// A CI system that downwind writes pipelines for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    /// GitHub Actions.
    GitHub,
    /// Buildkite.
    Buildkite,
    /// GitLab CI/CD.
    GitLab,
}

impl System {
    /// How many shards one pipeline can hold, under the system's default limits.
    pub fn most_jobs(self) -> usize {
        match self {
            Self::GitHub => github::MOST_SHARDS,
            Self::Buildkite => buildkite::MOST_SHARDS,
            Self::GitLab => gitlab::MOST_SHARDS,
        }
    }
}

impl fmt::Display for System {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::GitHub => "GitHub Actions",
            Self::Buildkite => "Buildkite",
            Self::GitLab => "GitLab",
        })
    }
}

/// The job that runs one shard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// The shard's number in the plan, from 1.
    pub shard: usize,
    /// The group whose pass or fail it counts for.
    pub group: String,
    /// What to show for it.
    pub name: String,
    /// A GitHub runner label, a Buildkite queue or a GitLab tag.
    pub runner: Option<String>,
}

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
            && !label.contains(|it| is_unprintable(it) || matches!(it, '$' | '%' | '\\'))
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
        parts = parts.pop().filter(|name| *name != "..").into_iter().collect::<Vec<_>>();
    }
    let path = parts.join("/");
    let is_plain = path.chars().all(|it| it.is_alphanumeric() || "._-/ ".contains(it));
    if is_plain && !path.is_empty() && !path.starts_with('-') {
        Ok(path)
    } else {
        Err(Error::PlanFile(plan_file.to_owned()))
    }
}

fn shown(name: &str) -> String {
    let name = short_name(name, LONGEST_NAME);
    if name.trim().is_empty() { "tests".to_owned() } else { name.trim().to_owned() }
}

/// The jobs of each group, in the order in which the groups first appear.
fn groups(jobs: &[Job]) -> Vec<(&str, Vec<&Job>)> {
    let mut groups = Vec::<(&str, Vec<&Job>)>::new();
    for job in jobs {
        match groups.iter_mut().find(|(name, _)| *name == job.group) {
            Some((_, members)) => members.push(job),
            None => groups.push((&job.group, vec![job])),
        }
    }
    groups
}
