//! The arguments of `store`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Subcommand;
use downwind_engine::config::parse_duration;

use super::Format;

#[derive(Subcommand)]
pub(crate) enum StoreCommand {
    /// Count what the store holds
    #[command(after_help = "Example:\n  downwind store stats --format json")]
    Stats {
        /// How to print the counts
        #[arg(long, default_value = "text")]
        format: Format,
    },
    /// Remove expired greens and old history
    #[command(after_help = "Example:\n  downwind store prune --keep 30d")]
    Prune {
        /// How much history to keep, reds included
        #[arg(long, value_name = "AGE", default_value = "90d", value_parser = parse_duration)]
        keep: Duration,
    },
    /// Remove greens, so that their targets run again
    #[command(after_help = "Example:\n  downwind store forget 'api-*'")]
    Forget {
        /// The targets; `*` matches any part of a name
        #[arg(required_unless_present = "all", value_name = "TARGET")]
        patterns: Vec<String>,
        /// Every target
        #[arg(long, conflicts_with = "patterns")]
        all: bool,
    },
    /// Write every record as a line of JSON
    #[command(after_help = "Example:\n  downwind store export results.jsonl")]
    Export {
        /// Where to; `-` is standard output
        #[arg(default_value = "-")]
        file: PathBuf,
        /// Leave out those from before this: an age such as `30d`, a date in UTC, or a time
        #[arg(long, value_name = "WHEN")]
        since: Option<String>,
    },
    /// Merge an export into the store
    #[command(after_help = "Example:\n  downwind store import results.jsonl --store results.db")]
    Import {
        /// Where from; `-` is standard input
        #[arg(default_value = "-")]
        file: PathBuf,
    },
}
