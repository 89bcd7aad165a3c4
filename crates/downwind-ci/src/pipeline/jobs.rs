//! The jobs of a pipeline, and the names that all formats share.

use crate::text::short_name;

pub(super) const RESULTS: &str = "downwind-results";

pub(super) const JUNIT: &str = "downwind-junit.xml";

/// Leaves room for a prefix within GitLab's 255 characters, even if they are counted as bytes.
pub(super) const LONGEST_NAME: usize = 60;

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
    /// Whether another shard's failure is to stop it.
    pub fails_fast: bool,
}

pub(super) fn shown(name: &str) -> String {
    let name = short_name(name, LONGEST_NAME);
    if name.trim().is_empty() { "tests".to_owned() } else { name.trim().to_owned() }
}

/// The jobs of each group, in the order in which the groups first appear.
pub(super) fn groups(jobs: &[Job]) -> Vec<(&str, Vec<&Job>)> {
    let mut groups = Vec::<(&str, Vec<&Job>)>::new();
    for job in jobs {
        match groups.iter_mut().find(|(name, _)| *name == job.group) {
            Some((_, members)) => members.push(job),
            None => groups.push((&job.group, vec![job])),
        }
    }
    groups
}
