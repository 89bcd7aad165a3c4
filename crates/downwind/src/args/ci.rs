//! The arguments for spreading a run over CI jobs.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use clap::{Args, ValueEnum};
use downwind_ci::System;
use downwind_core::shard::GroupBy;
use downwind_engine::config::parse_duration;

use super::{SelectionArgs, TrustArgs, WorkArgs};

pub(crate) const PLAN_FILE: &str = "downwind-plan.json";
pub(crate) const RESULTS_FOLDER: &str = "downwind-results";

#[derive(Args)]
pub(crate) struct PlanArgs {
    /// Consider only these packages, where `*` matches any part of a name, or these Bazel patterns
    pub(crate) patterns: Vec<String>,
    /// Split the work into N shards, or with a duration, into at most N [default: 1]
    #[arg(long, value_name = "N")]
    pub(crate) shards: Option<NonZeroUsize>,
    /// Split it into shards of about this length, such as `10m`
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub(crate) shard_duration: Option<Duration>,
    /// Give each group shards of its own: `unit`, `language`, `size`, `tag[:A,B]`, or `path` or
    /// `label` with an optional `:DEPTH` or `:PREFIX,PREFIX`
    #[arg(long, value_name = "WHAT")]
    pub(crate) group_by: Option<GroupBy>,
    /// Run shards, or one group's, on runners with this label; can be repeated
    #[arg(long, value_name = "[GROUP=]LABEL", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) runner: Vec<String>,
    /// What to print
    #[arg(long, default_value = "json")]
    pub(crate) format: PlanFormat,
    /// Write the plan to this file, where shards and the gate look for it
    #[arg(long, value_name = "FILE", default_value = PLAN_FILE)]
    pub(crate) plan: PathBuf,
    #[command(flatten)]
    pub(crate) work: WorkArgs,
    #[command(flatten)]
    pub(crate) trust: TrustArgs,
    #[command(flatten)]
    pub(crate) selection: SelectionArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum PlanFormat {
    /// The plan file
    Json,
    /// A matrix for GitHub Actions
    Github,
    /// A pipeline for `buildkite-agent pipeline upload`
    Buildkite,
    /// A GitLab child pipeline
    Gitlab,
}

impl PlanFormat {
    pub(crate) fn system(self) -> Option<System> {
        match self {
            Self::Json => None,
            Self::Github => Some(System::GitHub),
            Self::Buildkite => Some(System::Buildkite),
            Self::Gitlab => Some(System::GitLab),
        }
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Shards")]
pub(crate) struct ShardArgs {
    /// Run one shard of this plan, with the selection and arguments that it was made with [default: downwind-plan.json]
    #[arg(long, value_name = "FILE", requires = "shard")]
    pub(crate) plan: Option<PathBuf>,
    /// Which one, counted from 1
    #[arg(long, value_name = "I")]
    pub(crate) shard: Option<usize>,
    /// Write shard-I.json and the JUnit report shard-I.xml here [default: downwind-results]
    #[arg(long, value_name = "DIR", requires = "shard")]
    pub(crate) results: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct GateArgs {
    /// The plan; can be repeated, as for a matrix. If one is missing, the gate is red
    #[arg(long, value_name = "FILE", default_value = PLAN_FILE, num_args = 1..)]
    pub(crate) plan: Vec<PathBuf>,
    /// The folder that holds the shards' result files, at any depth
    #[arg(long, value_name = "DIR", default_value = RESULTS_FOLDER)]
    pub(crate) results: PathBuf,
    /// Judge only this group's shards
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    pub(crate) group: Option<String>,
    /// Write the merged JUnit report to this file
    #[arg(long, value_name = "FILE")]
    pub(crate) junit: Option<PathBuf>,
    /// Append the Markdown summary to this file, instead of printing it
    #[arg(long, value_name = "FILE")]
    pub(crate) summary: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct InitArgs {
    /// The CI system
    #[arg(long, value_name = "SYSTEM")]
    pub(crate) ci: CiName,
    /// Whether the default branch and this repository's pull requests rely on each other's passes.
    /// `true` saves the run after a merge, and trusts all who can push a branch
    #[arg(long, value_name = "true|false", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub(crate) share: Option<bool>,
    /// The branch that everything is merged into [default: the remote's default, main or master]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) branch: Option<String>,
    /// The shell command that installs downwind. Its result is cached [default: none; the runners have it]
    #[arg(long, value_name = "CMD", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) install: Option<String>,
    /// Install downwind with its GitHub Action instead, from this copy of its repository
    #[arg(long, value_name = "OWNER/NAME@REF", conflicts_with = "install", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) action: Option<String>,
    /// Write the files below this folder, instead of into the repository
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// Replace pipeline files that are already there
    #[arg(long)]
    pub(crate) force: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum CiName {
    Github,
    Buildkite,
    Gitlab,
}

impl From<CiName> for System {
    fn from(name: CiName) -> Self {
        match name {
            CiName::Github => Self::GitHub,
            CiName::Buildkite => Self::Buildkite,
            CiName::Gitlab => Self::GitLab,
        }
    }
}

#[derive(Args)]
pub(crate) struct TrimArgs {
    /// Arguments that tell Cargo where its target folder is
    #[arg(last = true)]
    pub(crate) args: Vec<String>,
}
