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

#[test]
fn a_pull_request_in_another_system_does_not_get_the_scope_of_its_checkout() {
    let jenkins = Variables::of(&[("JENKINS_URL", "https://ci.example"), ("CHANGE_ID", "7")]);
    assert_eq!(jenkins.scope(), "pr:main");
    assert_eq!(Variables::of(&[("CI", "true"), ("TRAVIS_PULL_REQUEST", "false")]).scope(), "main");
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
