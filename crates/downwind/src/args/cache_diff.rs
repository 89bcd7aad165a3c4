//! The arguments of `aspect cache diff`, as that tool spells them.

use clap::{Args, Subcommand, ValueEnum};

use super::Mode;

#[derive(Subcommand)]
pub(crate) enum CacheCommand {
    /// List the Bazel tests for which the cache holds no pass
    #[command(after_help = "Example:\n  downwind cache diff --exec='bazel test'")]
    Diff(CacheDiffArgs),
}

#[derive(Args)]
pub(crate) struct CacheDiffArgs {
    /// Bazel target patterns [default: //...]
    pub(crate) patterns: Vec<String>,
    /// How closely to select
    #[arg(long, default_value = "overreport")]
    pub(crate) mode: Mode,
    /// How to print the tests
    #[arg(long, visible_alias = "format", default_value = "lines")]
    pub(crate) output: DiffFormat,
    /// Run this command with the labels added, unless there are none, and print no list
    #[arg(long, value_name = "CMD")]
    exec: Option<String>,
    /// Give `bazel test` this flag; can be repeated
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    pub(crate) bazel_flag: Vec<String>,
    /// Look up every action, also those that Bazel's server remembers
    #[arg(long)]
    pub(crate) fresh: bool,
    /// Accepted and ignored, since what they announce can hold secrets
    #[arg(long, hide = true, aliases = ["announce-bazel-version", "announce-bazel-command"])]
    announce_bazel_rc: Vec<String>,
}

impl CacheDiffArgs {
    /// An empty `--exec` is none.
    pub(crate) fn command(&self) -> Option<&str> {
        self.exec.as_deref().filter(|command| !command.trim().is_empty())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum DiffFormat {
    Lines,
    Json,
}
