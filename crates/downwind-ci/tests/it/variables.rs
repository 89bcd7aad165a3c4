//! The environment of a job.

use std::collections::HashMap;

use downwind_ci::{Context, Event, Forge};
use downwind_schema::records::Origin;

pub const BASE: &str = "1111111111111111111111111111111111111111";
pub const HEAD: &str = "2222222222222222222222222222222222222222";
pub const MERGE: &str = "3333333333333333333333333333333333333333";
pub const ZEROS: &str = "0000000000000000000000000000000000000000";

#[derive(Clone, Debug, Default)]
pub struct Variables(HashMap<String, String>);

impl Variables {
    pub fn of(values: &[(&str, &str)]) -> Self {
        Self::default().with(values)
    }

    /// An empty value unsets the variable.
    pub fn with(&self, values: &[(&str, &str)]) -> Self {
        let mut all = self.0.clone();
        all.extend(values.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
        all.retain(|_, value| !value.is_empty());
        Self(all)
    }

    fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }

    pub fn context(&self) -> Context {
        downwind_ci::context(&|name| self.get(name))
    }

    pub fn event(&self) -> Event {
        self.context().event.unwrap()
    }

    /// The checkout is on `main`, which must not count where a CI system says otherwise.
    pub fn origin(&self) -> Origin {
        downwind_ci::origin(&|name| self.get(name), || Some("main".to_owned()), || None)
    }

    pub fn scope(&self) -> String {
        self.origin().scope
    }

    pub fn image(&self) -> Option<String> {
        downwind_ci::image(&|name| self.get(name))
    }

    pub fn forge(&self) -> Option<Forge> {
        Forge::from_environment(&|name| self.get(name))
    }
}

pub fn pull_request(base: &str) -> Event {
    Event::PullRequest { base: base.to_owned() }
}

pub fn queue(base: &str) -> Event {
    Event::Queue { base: Some(base.to_owned()) }
}

#[test]
fn outside_ci_there_is_no_event_and_the_checkout_names_the_scope() {
    assert_eq!(Variables::default().context(), Context::default());
    assert_eq!(Variables::default().scope(), "main");
    let detached = |variables: Variables| {
        downwind_ci::origin(&|name| variables.get(name), || None, || Some("abc".to_owned())).scope
    };
    assert_eq!(detached(Variables::of(&[])), "HEAD");
    assert_eq!(detached(Variables::of(&[("CI", "true")])), "commit:abc");
    assert_eq!(detached(Variables::of(&[("CI", "true"), ("DOWNWIND_SCOPE", "fix")])), "fix");
}

#[test]
fn another_system_can_name_its_run_and_the_link_loses_its_password() {
    let job = Variables::of(&[
        ("DOWNWIND_RUN_ID", "7"),
        ("DOWNWIND_RUN_URL", "https://me:hunter2@ci.example/7"),
    ]);
    assert_eq!(job.context().pipeline.as_deref(), Some("7"));
    assert_eq!(job.origin().ci_run.as_deref(), Some("7"));
    assert_eq!(job.origin().link.as_deref(), Some("https://***@ci.example/7"));
}

#[test]
fn the_image_is_the_same_for_every_job_on_it() {
    let plan = Variables::of(&[("CI_JOB_IMAGE", "rust:1"), ("CI_JOB_ID", "1")]);
    let shard = plan.with(&[("CI_JOB_ID", "2"), ("CI_PIPELINE_SOURCE", "parent_pipeline")]);
    assert_eq!(plan.image(), shard.image());
    assert_ne!(plan.image(), shard.with(&[("CI_JOB_IMAGE", "rust:1-alpine")]).image());
    assert_eq!(Variables::default().image(), None);
}

/// The scope of a job with these `NAME=VALUE` words, whose checkout is `main` at the commit `abc`.
fn scope_of(assignments: &str) -> String {
    let values: Vec<_> = assignments.split(' ').filter_map(|word| word.split_once('=')).collect();
    let job = Variables::of(&values);
    let branch = || Some("main".to_owned());
    downwind_ci::origin(&|name| job.get(name), branch, || Some("abc".to_owned())).scope
}

#[test]
fn a_job_that_nothing_calls_a_push_stays_out_of_the_scope_of_its_checkout() {
    for job in [
        "CI=true",
        "CI=true SOME_NEW_SYSTEM_PR=7",
        "CI=true TRAVIS_PULL_REQUEST=false",
        "CI=true TRAVIS_EVENT_TYPE=push TRAVIS_BRANCH=main TRAVIS_TAG=main",
        "TEAMCITY_VERSION=1",
        "JENKINS_URL=x BRANCH_NAME=main",
        "TF_BUILD=True BUILD_REASON=IndividualCI BUILD_SOURCEBRANCH=refs/tags/main",
    ] {
        assert_eq!(scope_of(job), "commit:abc", "{job}");
    }
    assert_eq!(scope_of("CI=true DOWNWIND_SERIES=7"), "series:7");
}

#[test]
fn a_push_in_another_system_gets_the_scope_of_its_branch() {
    for job in [
        "CI=true DOWNWIND_SCOPE=dev",
        "JENKINS_URL=x BRANCH_IS_PRIMARY=true BRANCH_NAME=dev",
        "JENKINS_URL=x gitlabActionType=PUSH gitlabBranch=dev",
        "TF_BUILD=True BUILD_REASON=BatchedCI BUILD_SOURCEBRANCH=refs/heads/dev SYSTEM_PULLREQUEST_ISFORK=False",
        "CI=true CIRCLECI=true CIRCLE_BRANCH=dev",
        "CI=true TRAVIS_EVENT_TYPE=push TRAVIS_BRANCH=dev TRAVIS_PULL_REQUEST=false",
        "CODEBUILD_BUILD_ID=1 CODEBUILD_WEBHOOK_EVENT=PUSH CODEBUILD_WEBHOOK_TRIGGER=branch/dev",
    ] {
        assert_eq!(scope_of(job), "dev", "{job}");
    }
}

#[test]
fn a_pull_request_in_another_system_gets_a_scope_of_its_own() {
    for job in [
        "JENKINS_URL=x CHANGE_ID=7",
        "JENKINS_URL=x gitlabMergeRequestIid=7",
        "bamboo_buildKey=x bamboo_repository_pr_key=7",
        "CI=true APPVEYOR_PULL_REQUEST_NUMBER=7",
        "CI=true BITBUCKET_BRANCH=main BITBUCKET_PR_ID=7",
        "CI=true CIRCLECI=true CIRCLE_BRANCH=main CIRCLE_PULL_REQUEST=https://a.test/pull/7",
        "CODEBUILD_BUILD_ID=1 CODEBUILD_WEBHOOK_TRIGGER=pr/7",
    ] {
        assert_eq!(scope_of(job), "pr:number:7", "{job}");
        assert_eq!(scope_of(&format!("{job} DOWNWIND_SCOPE=main")), "pr:main", "{job}");
    }
}

#[test]
fn a_fork_in_another_system_keeps_a_forks_scope() {
    for job in [
        "CI=true CIRCLE_PR_NUMBER=7",
        "CI=true CIRRUS_PR=7 CIRRUS_BRANCH=pull/7",
        "TF_BUILD=True SYSTEM_PULLREQUEST_PULLREQUESTID=7 SYSTEM_PULLREQUEST_ISFORK=True",
        "JENKINS_URL=x CHANGE_ID=7 CHANGE_FORK=eve",
        "CI=true TRAVIS_PULL_REQUEST=7 TRAVIS_PULL_REQUEST_SLUG=eve/app TRAVIS_REPO_SLUG=acme/app",
    ] {
        assert_eq!(
            scope_of(&format!("{job} DOWNWIND_SCOPE=main")),
            "fork:unknown:unknown",
            "{job}"
        );
    }
}

#[test]
fn each_system_numbers_its_attempts() {
    for (values, attempt) in [
        ([("GITHUB_ACTIONS", "true"), ("GITHUB_RUN_ATTEMPT", "2")], Some(2)),
        ([("GITLAB_CI", "true"), ("CI_JOB_ID", "700")], Some(700)),
        ([("BUILDKITE", "true"), ("BUILDKITE_RETRY_COUNT", "0")], Some(1)),
        ([("CI", "true"), ("DOWNWIND_ATTEMPT", "3")], Some(3)),
        ([("CI", "true"), ("DOWNWIND_ATTEMPT", "last")], None),
    ] {
        let job = Variables::of(&values);
        assert_eq!(downwind_ci::attempt(&|name| job.get(name)), attempt, "{job:?}");
    }
}
