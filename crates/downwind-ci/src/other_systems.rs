//! Whose code a job tests, on a CI system whose events are not read.
//!
//! The branch that is checked out tells nothing: many systems merge a pull request into its target.
//! So a job is a push only where its system says so. A system or a variable that is missing from
//! these lists costs greens, and never opens a branch's scope.

use crate::environment::Environment;
use crate::report::Source;

/// Hold the number of a pull request, perhaps at the end of a link. Otherwise unset or `false`.
const PULL_REQUESTS: &[&str] = &[
    "CHANGE_ID",
    "ghprbPullId",
    "gitlabMergeRequestIid",
    "GERRIT_CHANGE_NUMBER",
    "CIRCLE_PULL_REQUEST",
    "SYSTEM_PULLREQUEST_PULLREQUESTID",
    "BITBUCKET_PR_ID",
    "TRAVIS_PULL_REQUEST",
    "DRONE_PULL_REQUEST",
    "CI_COMMIT_PULL_REQUEST",
    "bamboo_repository_pr_key",
    "APPVEYOR_PULL_REQUEST_NUMBER",
    "CIRRUS_PR",
    "BITRISE_PULL_REQUEST",
    "SEMAPHORE_GIT_PR_NUMBER",
    "BUDDY_EXECUTION_PULL_REQUEST_ID",
];

/// Set, and not to `false`, only for a pull request from a fork.
const FORKS: &[&str] = &["CHANGE_FORK", "CIRCLE_PR_NUMBER", "SYSTEM_PULLREQUEST_ISFORK"];

/// The repository that a pull request comes from, and the one that it goes to.
const REPOSITORIES: &[(&str, &str)] = &[
    ("TRAVIS_PULL_REQUEST_SLUG", "TRAVIS_REPO_SLUG"),
    ("APPVEYOR_PULL_REQUEST_HEAD_REPO_NAME", "APPVEYOR_REPO_NAME"),
    ("SEMAPHORE_GIT_PR_SLUG", "SEMAPHORE_GIT_REPO_SLUG"),
    ("gitlabSourceNamespace", "gitlabTargetNamespace"),
];

/// CircleCI and Cirrus call the branch of a fork's pull request `pull/NUMBER`.
const BRANCHES_OF_FORKS: &[&str] = &["CIRCLE_BRANCH", "CIRRUS_BRANCH"];

/// Travis and Jenkins put a tag's name where a branch's would be, and set one of these.
const TAGS: &[&str] = &["TRAVIS_TAG", "TAG_NAME"];

/// How one system says that a job builds a branch as it was pushed.
struct BranchBuild {
    /// The variable that says so, with one of `values`.
    event: &'static str,
    values: &'static [&'static str],
    /// The variable that has the branch's name, after `prefix`.
    branch: &'static str,
    prefix: &'static str,
}

impl BranchBuild {
    const fn new(
        event: &'static str,
        values: &'static [&'static str],
        branch: &'static str,
    ) -> Self {
        Self { event, values, branch, prefix: "" }
    }

    const fn after(self, prefix: &'static str) -> Self {
        Self { prefix, ..self }
    }

    fn read(&self, variable: Environment<'_>) -> Option<String> {
        if !self.values.contains(&variable(self.event)?.as_str()) {
            return None;
        }
        variable(self.branch)?.strip_prefix(self.prefix).map(str::to_owned)
    }
}

const BRANCH_BUILDS: &[BranchBuild] = &[
    // Jenkins: a multibranch pipeline, and the GitLab plug-in.
    BranchBuild::new("BRANCH_IS_PRIMARY", &["true"], "BRANCH_NAME"),
    BranchBuild::new("gitlabActionType", &["PUSH"], "gitlabBranch"),
    // Azure Pipelines.
    BranchBuild::new(
        "BUILD_REASON",
        &["IndividualCI", "BatchedCI", "Schedule"],
        "BUILD_SOURCEBRANCH",
    )
    .after("refs/heads/"),
    // These two name the branch that the code comes from, and never a pull request's target.
    BranchBuild::new("CIRCLECI", &["true"], "CIRCLE_BRANCH"),
    BranchBuild::new("CI", &["true"], "BITBUCKET_BRANCH"),
    BranchBuild::new("TRAVIS_EVENT_TYPE", &["push", "cron"], "TRAVIS_BRANCH"),
    BranchBuild::new("DRONE_BUILD_EVENT", &["push", "cron"], "DRONE_BRANCH"),
    // Woodpecker.
    BranchBuild::new("CI_PIPELINE_EVENT", &["push", "cron"], "CI_COMMIT_BRANCH"),
    BranchBuild::new("CODEBUILD_WEBHOOK_EVENT", &["PUSH"], "CODEBUILD_WEBHOOK_TRIGGER")
        .after("branch/"),
    BranchBuild::new("SEMAPHORE_GIT_REF_TYPE", &["branch"], "SEMAPHORE_GIT_BRANCH"),
];

/// What the system says about the code, if it says anything. The least trusted answer wins.
pub(crate) fn source(variable: Environment<'_>) -> Option<Source> {
    if is_fork(variable) {
        return Some(Source::Fork { repository: None, branch: None });
    }
    if let Some(number) = pull_request_number(variable) {
        return Some(Source::NumberedPullRequest(number));
    }
    if TAGS.iter().any(|name| variable(name).is_some()) {
        return None;
    }
    BRANCH_BUILDS.iter().find_map(|build| build.read(variable)).map(Source::Branch)
}

fn is_fork(variable: Environment<'_>) -> bool {
    let comes_from_elsewhere = |(source, target): &(&str, &str)| {
        variable(source).zip(variable(target)).is_some_and(|(source, target)| source != target)
    };
    let is_forks_branch =
        |name: &&str| variable(name).is_some_and(|branch| branch.starts_with("pull/"));
    FORKS.iter().any(|name| unless_false(variable(name)).is_some())
        || REPOSITORIES.iter().any(comes_from_elsewhere)
        || BRANCHES_OF_FORKS.iter().any(is_forks_branch)
}

fn pull_request_number(variable: Environment<'_>) -> Option<String> {
    let on_codebuild =
        || variable("CODEBUILD_WEBHOOK_TRIGGER").filter(|trigger| trigger.starts_with("pr/"));
    let value =
        PULL_REQUESTS.iter().find_map(|name| unless_false(variable(name))).or_else(on_codebuild)?;
    value.trim_end_matches('/').rsplit('/').next().map(str::to_owned)
}

fn unless_false(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.eq_ignore_ascii_case("false"))
}
