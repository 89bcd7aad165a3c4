//! The variables and values that are known to hold no secret.

use std::path::Path;

/// Values that say nothing, whatever holds them.
const SETTINGS: &str = "true false yes no on off none null auto always never default enabled \
    disabled debug release test info warn error trace full short stable beta nightly main master \
    local linux development production";

/// Whole names, since most families have a secret member, such as `GITHUB_TOKEN` or `CI_JOB_TOKEN`.
const VARIABLES: &[&str] = &[
    // The shell and the system.
    "_ PATH HOME PWD OLDPWD SHELL SHLVL USER LOGNAME HOSTNAME TMPDIR TMP TEMP TZ LANG LANGUAGE \
     LC_ALL LC_CTYPE LC_COLLATE LC_MESSAGES TERM TERM_PROGRAM COLORTERM COLUMNS LINES LS_COLORS \
     EDITOR VISUAL PAGER DISPLAY MANPATH LD_LIBRARY_PATH DYLD_LIBRARY_PATH \
     DYLD_FALLBACK_LIBRARY_PATH XDG_DATA_DIRS XDG_CONFIG_DIRS XDG_SESSION_TYPE XDG_SESSION_CLASS \
     DEBIAN_FRONTEND NO_PROXY no_proxy SOURCE_DATE_EPOCH GIT_AUTHOR_NAME GIT_COMMITTER_NAME",
    // Build tools.
    "CARGO CARGO_HOME CARGO_TARGET_DIR CARGO_BUILD_TARGET CARGO_MANIFEST_DIR CARGO_CRATE_NAME \
     CARGO_PKG_NAME CARGO_PKG_VERSION CARGO_PKG_DESCRIPTION CARGO_ENCODED_RUSTFLAGS RUSTC RUSTDOC \
     RUSTC_WRAPPER RUSTFLAGS RUSTDOCFLAGS RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTUP_TOOLCHAIN_SOURCE \
     RUST_VERSION RUST_BACKTRACE RUST_LOG RUST_MIN_STACK RUST_TEST_THREADS NEXTEST_PROFILE \
     NEXTEST_TEST_THREADS CC CXX AR CFLAGS CXXFLAGS LDFLAGS PKG_CONFIG_PATH USE_BAZEL_VERSION \
     AWS_REGION AWS_DEFAULT_REGION",
    // What downwind records anyway.
    "DOWNWIND_SCOPE DOWNWIND_SERIES DOWNWIND_RUN_ID DOWNWIND_ATTEMPT DOWNWIND_IMAGE DOWNWIND_CLOCK \
     DOWNWIND_FORGE DOWNWIND_FORGE_REPOSITORY DOWNWIND_PARENT_PIPELINE",
    // Its secret words are masked as those of any other arguments are.
    "DOWNWIND_SHARD_ARGS",
    // GitHub Actions.
    "GITHUB_ACTION GITHUB_ACTOR GITHUB_TRIGGERING_ACTOR GITHUB_API_URL GITHUB_GRAPHQL_URL \
     GITHUB_SERVER_URL GITHUB_BASE_REF GITHUB_HEAD_REF GITHUB_REF GITHUB_REF_NAME GITHUB_REF_TYPE \
     GITHUB_EVENT_NAME GITHUB_JOB GITHUB_REPOSITORY GITHUB_REPOSITORY_OWNER GITHUB_RUN_ID \
     GITHUB_RUN_NUMBER GITHUB_SHA GITHUB_WORKFLOW GITHUB_WORKFLOW_REF GITHUB_WORKFLOW_SHA \
     RUNNER_NAME RUNNER_OS RUNNER_ARCH RUNNER_ENVIRONMENT ImageOS ImageVersion",
    // GitLab.
    "CI_API_V4_URL CI_API_GRAPHQL_URL CI_SERVER_URL CI_SERVER_HOST CI_SERVER_NAME \
     CI_SERVER_PROTOCOL CI_DEFAULT_BRANCH CI_COMMIT_SHA CI_COMMIT_SHORT_SHA CI_COMMIT_BEFORE_SHA \
     CI_COMMIT_BRANCH CI_COMMIT_TAG CI_COMMIT_REF_NAME CI_COMMIT_REF_SLUG CI_COMMIT_TITLE \
     CI_COMMIT_MESSAGE CI_COMMIT_DESCRIPTION CI_COMMIT_AUTHOR CI_JOB_ID CI_JOB_NAME \
     CI_JOB_NAME_SLUG CI_JOB_GROUP_NAME CI_JOB_STAGE CI_JOB_STATUS CI_JOB_IMAGE CI_JOB_URL \
     CI_PIPELINE_ID CI_PIPELINE_IID CI_PIPELINE_SOURCE CI_PIPELINE_URL CI_PROJECT_ID \
     CI_PROJECT_NAME CI_PROJECT_TITLE CI_PROJECT_DESCRIPTION CI_PROJECT_NAMESPACE \
     CI_PROJECT_ROOT_NAMESPACE CI_PROJECT_PATH CI_PROJECT_PATH_SLUG CI_PROJECT_URL \
     CI_PROJECT_VISIBILITY CI_MERGE_REQUEST_ID CI_MERGE_REQUEST_IID CI_MERGE_REQUEST_TITLE \
     CI_MERGE_REQUEST_DESCRIPTION CI_MERGE_REQUEST_LABELS CI_MERGE_REQUEST_EVENT_TYPE \
     CI_MERGE_REQUEST_PROJECT_PATH CI_MERGE_REQUEST_SOURCE_PROJECT_PATH \
     CI_MERGE_REQUEST_SOURCE_BRANCH_NAME CI_MERGE_REQUEST_TARGET_BRANCH_NAME GITLAB_FEATURES",
    // Buildkite.
    "BUILDKITE_BRANCH BUILDKITE_TAG BUILDKITE_COMMIT BUILDKITE_MESSAGE BUILDKITE_LABEL \
     BUILDKITE_GROUP_LABEL BUILDKITE_STEP_KEY BUILDKITE_SOURCE BUILDKITE_BUILD_ID \
     BUILDKITE_BUILD_NUMBER BUILDKITE_BUILD_URL BUILDKITE_JOB_ID BUILDKITE_ORGANIZATION_SLUG \
     BUILDKITE_PIPELINE_NAME BUILDKITE_PIPELINE_SLUG BUILDKITE_PIPELINE_DEFAULT_BRANCH \
     BUILDKITE_PULL_REQUEST BUILDKITE_PULL_REQUEST_BASE_BRANCH",
];

/// Whether a list of words, with white space between them, has this one.
pub(super) fn lists(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// Whether a value is empty, a small number or a word such as `true`.
pub(super) fn is_setting(value: &str) -> bool {
    let is_small_number = value.len() <= 3 && value.bytes().all(|byte| byte.is_ascii_digit());
    is_small_number || SETTINGS.split(' ').any(|setting| setting.eq_ignore_ascii_case(value))
}

/// Whether a variable is harmless on any machine.
pub(super) fn is_assignment(name: &str, value: &str) -> bool {
    is_setting(value) || VARIABLES.iter().any(|list| lists(list, name))
}

/// Whether a variable is harmless on this machine.
pub(super) fn is_variable(name: &str, value: &str) -> bool {
    is_assignment(name, value) || is_place(value)
}

/// Masking the name of a file or a folder would garble every path near it.
pub(super) fn is_place(value: &str) -> bool {
    let path = Path::new(value);
    // A secret in base64 may start with a slash, so the root does not count as its folder.
    let is_folder = |folder: &Path| folder.parent().is_some() && folder.is_dir();
    path.is_absolute() && (path.exists() || path.parent().is_some_and(is_folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_harmless_only_by_its_whole_name_or_its_value() {
        for name in ["SSH_PRIVATE_KEY", "DB_PASS", "GH_PAT", "GITHUB_TOKEN", "CI_JOB_TOKEN", "X"] {
            assert!(!is_variable(name, "hunter2") && !is_variable(name, "/hunter2"), "{name}");
            assert!(["1", "TRUE", "/dev/null"].iter().all(|value| is_variable(name, value)));
        }
        assert!(is_variable("GITHUB_REPOSITORY", "acme/app"));
    }
}
