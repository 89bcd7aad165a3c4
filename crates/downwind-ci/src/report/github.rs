//! GitHub Actions, and Gitea Actions, which has the same variables and payloads.

use serde_json::Value;

use super::fields::Report;
use super::source::Source;
use super::values::{commit, number};
use crate::context::{Context, Event};
use crate::environment::Environment;

/// Events that test the ref that they name. Others, such as a comment, run on the default branch
/// while the workflow often checks out a stranger's code.
const EVENTS_OF_A_REF: &[&str] = &["push", "schedule", "workflow_dispatch", "create", "release"];

struct Run<'a> {
    variable: Environment<'a>,
    event_name: String,
    /// Null if it could not be read.
    payload: Value,
}

pub(crate) fn is_gitea(variable: Environment<'_>) -> bool {
    variable("GITEA_ACTIONS").is_some()
}

pub(super) fn read(variable: Environment<'_>) -> Report {
    let payload =
        || serde_json::from_slice(&std::fs::read(variable("GITHUB_EVENT_PATH")?).ok()?).ok();
    let run = Run {
        variable,
        event_name: variable("GITHUB_EVENT_NAME").unwrap_or_default(),
        payload: payload().unwrap_or_default(),
    };
    let event = run.event().unwrap_or(Event::Other);
    Report {
        context: Context {
            series: if matches!(event, Event::PullRequest { .. }) { run.series() } else { None },
            event: Some(event),
            default_branch: run.field("/repository/default_branch"),
            order: number(variable("GITHUB_RUN_NUMBER")),
            pipeline: variable("GITHUB_RUN_ID"),
        },
        source: run.source(),
        link: run.link(),
        head: commit(run.field("/pull_request/head/sha")),
        attempt: number(variable("GITHUB_RUN_ATTEMPT")),
    }
}

impl Run<'_> {
    fn field(&self, pointer: &str) -> Option<String> {
        self.payload.pointer(pointer)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    fn ref_under(&self, prefix: &str) -> Option<String> {
        (self.variable)("GITHUB_REF")?.strip_prefix(prefix).map(str::to_owned)
    }

    fn queue_target(&self) -> Option<String> {
        let name = self.field("/merge_group/base_ref")?;
        Some(name.strip_prefix("refs/heads/").unwrap_or(&name).to_owned())
    }

    fn event(&self) -> Option<Event> {
        match &*self.event_name {
            "schedule" => Some(Event::Schedule),
            _ if !self.payload.is_object() => None,
            // After a merge the checkout is the target branch, which would be compared with itself.
            _ if self.field("/action").is_some_and(|action| action == "closed") => None,
            "pull_request" | "pull_request_target" => {
                let base = self.field("/pull_request/base/ref");
                Some(Event::PullRequest {
                    base: base.or_else(|| (self.variable)("GITHUB_BASE_REF"))?,
                })
            }
            "merge_group" => {
                let base = commit(self.field("/merge_group/base_sha"));
                Some(Event::Queue { base: Some(base.or_else(|| self.queue_target())?) })
            }
            "push" if self.ref_under("refs/tags/").is_none() => {
                Some(Event::Push { before: commit(Some(self.field("/before")?)) })
            }
            _ => None,
        }
    }

    fn source(&self) -> Source {
        let variable = self.variable;
        match &*self.event_name {
            "merge_group" => Source::Queue { target: self.queue_target() },
            "workflow_run" => Source::Fork {
                repository: self.field("/workflow_run/head_repository/full_name"),
                branch: self.field("/workflow_run/head_branch"),
            },
            name if name.starts_with("pull_request") => {
                let repository = self.field("/pull_request/head/repo/full_name");
                let branch = self.field("/pull_request/head/ref");
                let target = variable("GITHUB_REPOSITORY")
                    .or_else(|| self.field("/pull_request/base/repo/full_name"));
                // On Gitea any reader can open a pull request with no branch, by a push to
                // `refs/for/`. Its head is then `refs/pull/N/head` of the target repository.
                let is_own = name != "pull_request_target"
                    && repository.is_some()
                    && repository == target
                    && branch.as_ref().is_some_and(|branch| !branch.starts_with("refs/"));
                Source::pull_request(
                    is_own,
                    repository,
                    branch.or_else(|| variable("GITHUB_HEAD_REF")),
                )
            }
            name if EVENTS_OF_A_REF.contains(&name) => self
                .ref_under("refs/heads/")
                .map(Source::Branch)
                .or_else(|| self.ref_under("refs/tags/").map(Source::Tag))
                .unwrap_or_else(|| Source::unproven(variable("GITHUB_REF_NAME"))),
            _ => Source::unproven(variable("GITHUB_REF_NAME")),
        }
    }

    fn series(&self) -> Option<String> {
        let variable = self.variable;
        let number = self.payload.pointer("/pull_request/number")?.as_u64()?;
        // Two workflows can have one name, but not one path.
        let path = variable("GITHUB_WORKFLOW_REF")
            .and_then(|place| Some(place.split_once("@refs/")?.0.to_owned()));
        let workflow = path.or_else(|| variable("GITHUB_WORKFLOW"))?;
        let repository = variable("GITHUB_REPOSITORY")?;
        Some(format!("github:{repository}:{workflow}:{}:{number}", self.event_name))
    }

    fn link(&self) -> Option<String> {
        let variable = self.variable;
        let run = if is_gitea(variable) {
            // Older versions know a run only by its number, and newer ones do so if asked.
            variable("GITHUB_RUN_NUMBER")? + "?by_index=1"
        } else {
            variable("GITHUB_RUN_ID")?
        };
        let server = variable("GITHUB_SERVER_URL")?;
        let repository = variable("GITHUB_REPOSITORY")?;
        Some(format!("{}/{repository}/actions/runs/{run}", server.trim_end_matches('/')))
    }
}
