//! The arguments of the commands that measure and diagnose.

use clap::{Args, ValueEnum};

use super::Format;
use super::selection::EvidenceFlag;

#[derive(Args)]
pub(crate) struct ReportArgs {
    /// Cover only the runs that began at or after this: an age such as `30d`, a date in UTC, or a time
    #[arg(long, value_name = "WHEN")]
    pub(crate) since: Option<String>,
    /// Cover only those that began before this
    #[arg(long, value_name = "WHEN")]
    pub(crate) until: Option<String>,
    /// Exit with 4 if there is a false skip that is no suspected flake
    #[arg(long)]
    pub(crate) check: bool,
    /// Call it safe to go live once at most this share of changes can have a false skip
    #[arg(long, value_name = "PERCENT", default_value = "1", value_parser = percentage)]
    pub(crate) tolerance: f64,
    /// How to print the report
    #[arg(long, default_value = "text")]
    pub(crate) format: ReportFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ReportFormat {
    /// Tables
    Text,
    /// One document
    Json,
    /// One page with charts, which needs no network
    Html,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number
        .filter(|percent| *percent > 0.0 && *percent < 100.0)
        .ok_or("write a number between 0 and 100")
}

#[derive(Args)]
pub(crate) struct ReplayArgs {
    /// Consider only these packages, where `*` matches any part of a name, or these Bazel patterns
    pub(crate) patterns: Vec<String>,
    /// How many first-parent commits to replay
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) commits: u32,
    /// End at this revision
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    pub(crate) head: String,
    /// Also run every test of every commit in a scratch tree, and exit with 4 on a miss
    #[arg(long)]
    pub(crate) verify: bool,
    /// How the inputs of tests are known [default: observed, or `evidence` under `[trust]`]
    #[arg(long, value_name = "KIND", env = "DOWNWIND_EVIDENCE")]
    pub(crate) evidence: Option<EvidenceFlag>,
    /// How to print the result
    #[arg(long, default_value = "text")]
    pub(crate) format: Format,
    /// Arguments for the test runner or for Bazel
    #[arg(last = true)]
    pub(crate) args: Vec<String>,
}

#[derive(Args)]
pub(crate) struct DoctorArgs {
    /// Write the inputs that runs have shown into downwind.toml
    #[arg(long)]
    pub(crate) fix: bool,
    /// Leave out Cargo's build scripts, which must be built and run to be examined
    #[arg(long, conflicts_with = "experiment")]
    pub(crate) no_build: bool,
    /// Have Bazel build twice in a scratch output base, to see what stamping runs again
    #[arg(long)]
    pub(crate) experiment: bool,
    /// How the inputs of tests are known [default: observed, or `evidence` under `[trust]`]
    #[arg(long, value_name = "KIND", env = "DOWNWIND_EVIDENCE")]
    pub(crate) evidence: Option<EvidenceFlag>,
    /// How to print the findings
    #[arg(long, default_value = "text")]
    pub(crate) format: Format,
    /// Examine only these Bazel targets
    pub(crate) patterns: Vec<String>,
    /// The arguments that the test runner or Bazel gets when it tests
    #[arg(last = true)]
    pub(crate) args: Vec<String>,
}
