//! The files that set a repository up for a CI system.

mod quoting;

use self::quoting::{github_filter, github_literal, quoted, shell_word};
use crate::system::System;

/// The script that every Buildkite job reads first, if the repository has it.
pub(crate) const BUILDKITE_SETUP: &str = ".buildkite/downwind.sh";

/// Where the planning job leaves the child pipeline. GitLab puts it in the checkout of each shard.
pub const GITLAB_PIPELINE: &str = "downwind-pipeline.yml";

/// What the user chose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InitOptions {
    /// The store's address. It is written as it is, so it must hold no credentials.
    pub store: String,
    /// Whether the trusted branch and its repository's pull requests read each other's greens.
    pub share: bool,
    /// The trusted branch.
    pub default_branch: String,
    /// The name of the workspace's build system. Bazel's pipelines need other tools than Cargo's.
    pub build_system: &'static str,
    /// The shell command that puts downwind on the search path. It runs in the checkout.
    pub install: String,
}

impl InitOptions {
    fn is_for_bazel(&self) -> bool {
        self.build_system == "bazel"
    }
}

/// The config and the pipeline: each file's path from the repository's root, and its content.
pub fn init_files(system: System, options: &InitOptions) -> Vec<(String, String)> {
    let mut files = vec![("downwind.toml", config(system, options))];
    match system {
        System::GitHub => files.push((".github/workflows/downwind.yml", github(options))),
        System::Buildkite => files.extend([
            (".buildkite/pipeline.yml", buildkite(options)),
            (BUILDKITE_SETUP, buildkite_setup(options)),
        ]),
        System::GitLab => files.extend([
            (".gitlab-ci.yml", include_str!("templates/gitlab.yml").to_owned()),
            (".gitlab/downwind.yml", gitlab_setup(options)),
        ]),
    }
    files.into_iter().map(|(path, content)| (path.to_owned(), content)).collect()
}

/// Replaces each `@@name@@`, in one pass, so that a value is never searched for more of them.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let value = |piece| values.iter().find(|(name, _)| *name == piece).map(|(_, value)| *value);
    template.split("@@").map(|piece| value(piece).unwrap_or(piece)).collect()
}

/// The variables that the store's credentials and settings come in.
fn credentials(store: &str) -> &'static [&'static str] {
    if store.starts_with("s3://") {
        &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_ENDPOINT_URL"]
    } else if store.starts_with("clickhouse+") {
        &["CLICKHOUSE_USER", "CLICKHOUSE_PASSWORD"]
    } else {
        &[]
    }
}

fn config(system: System, options: &InitOptions) -> String {
    let runner = match system {
        System::GitHub => "runner label",
        System::Buildkite => "queue",
        System::GitLab => "runner tag",
    };
    let arguments = if options.is_for_bazel() {
        "# [bazel]\n# args = [\"--config=ci\"]"
    } else {
        "# [cargo]\n# args = [\"--all-features\"]"
    };
    fill(
        include_str!("templates/config.toml"),
        &[
            ("share", &options.share.to_string()),
            ("branch", &quoted(&options.default_branch)),
            ("runner", runner),
            ("arguments", arguments),
        ],
    )
}

fn github(options: &InitOptions) -> String {
    let mut store = format!("DOWNWIND_STORE: {}", github_literal(&options.store));
    for name in credentials(&options.store) {
        let is_secret = !matches!(*name, "AWS_REGION" | "AWS_ENDPOINT_URL" | "CLICKHOUSE_USER");
        let fallback = if is_secret { String::new() } else { format!(" || vars.{name}") };
        store += &format!("\n          {name}: ${{{{ secrets.{name}{fallback} }}}}");
    }
    fill(
        include_str!("templates/github.yml"),
        &[
            ("branch", &github_filter(&options.default_branch)),
            ("install", &github_literal(&options.install)),
            ("store", &store),
        ],
    )
}

fn buildkite(options: &InitOptions) -> String {
    let tool = if options.is_for_bazel() { "Bazel" } else { "Rust" };
    fill(include_str!("templates/buildkite.yml"), &[("setup", BUILDKITE_SETUP), ("tool", tool)])
}

fn buildkite_setup(options: &InitOptions) -> String {
    let export = |name| {
        format!("{name}=${{{name}:-$(buildkite-agent secret get {name} || true)}}\nexport {name}\n")
    };
    let mut secrets: String = credentials(&options.store).iter().map(export).collect();
    if !secrets.is_empty() {
        secrets.insert_str(0, "\n# From the agent's environment, or else from the cluster's secrets of these names.\n");
    }
    fill(
        include_str!("templates/buildkite-setup.sh"),
        &[
            ("install", options.install.trim_end()),
            ("store", &shell_word(&options.store)),
            ("secrets", &secrets),
        ],
    )
}

fn gitlab_setup(options: &InitOptions) -> String {
    let secrets = match credentials(&options.store) {
        [] => String::new(),
        names => format!(
            "    # Its credentials are the project's CI/CD variables. Mask the secret ones.\n    # {}\n",
            names.join(", ")
        ),
    };
    let tools =
        if options.is_for_bazel() { include_str!("templates/gitlab-bazelisk.yml") } else { "" };
    fill(
        include_str!("templates/gitlab-setup.yml"),
        &[
            ("store", &quoted(&options.store)),
            ("secrets", &secrets),
            ("tools", tools),
            ("install", &quoted(&options.install)),
        ],
    )
}
