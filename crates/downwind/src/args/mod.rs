//! The arguments.

pub(crate) mod bazel_diff;
mod cache_diff;
mod ci;
#[cfg(test)]
mod examples;
mod generate;
mod insight;
mod selection;
mod store;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use clap::{ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use downwind_engine::failure::Failure;
use downwind_engine::request::{Request, ToolCall};

use crate::backends::Backends;
use bazel_diff::{BazelDiffArgs, BazelDiffCommand};

pub(crate) use cache_diff::{CacheCommand, CacheDiffArgs, DiffFormat};
pub(crate) use ci::{GateArgs, InitArgs, PLAN_FILE, PlanArgs, RESULTS_FOLDER, ShardArgs, TrimArgs};
pub(crate) use generate::{GenerateCommand, SchemaName};
pub(crate) use insight::{DoctorArgs, ReplayArgs, ReportArgs, ReportFormat};
pub(crate) use selection::{
    AffectedArgs, Format, ListFormat, Mode, RunArgs, SelectionArgs, TargetKind, TestArgs,
    TrustArgs, Via, WhyArgs, WorkArgs,
};
pub(crate) use store::StoreCommand;

/// Runs only the tests that a change can break, and says why.
///
/// `downwind +TOOLCHAIN …` chooses the toolchain, as it does for Cargo.
#[derive(Parser)]
#[command(name = "downwind", version, after_help = "Example:\n  downwind test --base origin/main")]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) global: Global,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// Act as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub(crate) folder: Option<PathBuf>,
    /// Use this file instead of the workspace's downwind.toml
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Keep results in this SQLite file, `clickhouse+https://HOST:PORT/DATABASE` or
    /// `s3://BUCKET/PREFIX` [default: a file for the repository, in the user's cache]
    #[arg(long, global = true, value_name = "URL", env = "DOWNWIND_STORE", hide_env_values = true)]
    pub(crate) store: Option<OsString>,
    /// Use this build system instead of detecting one
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) build_system: Option<String>,
    /// The Bazel program [default: `bazel` on PATH]
    #[arg(long, global = true, value_name = "PATH")]
    pub(crate) bazel: Option<PathBuf>,
    /// Give Bazel this startup option; can be repeated
    #[arg(long, global = true, value_name = "FLAG", allow_hyphen_values = true)]
    pub(crate) bazel_startup_flag: Vec<String>,
    /// List every target with its cause, and log how long each stage takes; with `-vv`, also each decision and each program that is started
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub(crate) verbose: u8,
    /// What `+TOOLCHAIN` has named.
    #[arg(skip)]
    pub(crate) toolchain: Option<String>,
    /// The build systems that this program has.
    #[arg(skip)]
    pub(crate) backends: Backends,
    /// The files that the command writes, or was handed by another job.
    #[arg(skip)]
    pub(crate) own_files: Vec<PathBuf>,
}

impl Cli {
    /// The commands and flags of a program with these build systems.
    pub(crate) fn command_with(backends: Backends) -> clap::Command {
        let names = PossibleValuesParser::new(backends.iter().map(|backend| backend.name()));
        Self::command().mut_args(|arg| match arg.get_id().as_str() {
            "build_system" => arg.value_parser(names.clone()),
            _ => arg,
        })
    }

    pub(crate) fn parse_with(
        backends: Backends,
        words: impl Iterator<Item = OsString>,
    ) -> Result<Self, clap::Error> {
        let mut words: Vec<OsString> = words.collect();
        let toolchain = take_toolchain(&mut words);
        let matches =
            Self::command_with(backends).try_get_matches_from(respelt(words.into_iter()))?;
        let mut cli = Self::from_arg_matches(&matches)?;
        cli.global.backends = backends;
        cli.global.toolchain = toolchain;
        Ok(cli)
    }
}

impl Global {
    /// The canonical path of the folder that the command acts in. Relative paths start there.
    pub(crate) fn starting_folder(&self) -> Result<PathBuf, Failure> {
        canonical_folder(self.folder.as_deref().unwrap_or(Path::new(".")))
    }

    /// The config file that `--config` names.
    pub(crate) fn config_file(&self) -> Result<Option<PathBuf>, Failure> {
        let here = self.starting_folder()?;
        Ok(self.config.as_ref().map(|path| here.join(path)))
    }

    /// A request that has only what these options say, and `args` for the build tool.
    pub(crate) fn request(&self, patterns: &[String], args: &[String]) -> Result<Request, Failure> {
        let folder = self.starting_folder()?;
        let tool = ToolCall {
            program: self.bazel.as_deref().map(|program| program_path(program, &folder)),
            toolchain: self.toolchain.clone(),
            startup_args: self.bazel_startup_flag.clone(),
            args: args.to_vec(),
        };
        downwind_os::hide_arguments(args);
        crate::shard_arguments::hide();
        Ok(Request { folder, patterns: patterns.to_vec(), tool, ..Request::default() })
    }
}

pub(crate) fn canonical_folder(folder: &Path) -> Result<PathBuf, Failure> {
    folder.canonicalize().map_err(|error| {
        let cause = format!("cannot open {}: {error}", folder.display());
        Failure::usage(cause, "name a folder of the repository with `-C`")
    })
}

/// A path starts from `here`, and a bare name is looked for on PATH.
pub(crate) fn program_path(program: &Path, here: &Path) -> PathBuf {
    if program.components().count() > 1 { here.join(program) } else { program.to_owned() }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List the targets that the change can affect
    #[command(after_help = "Example:\n  downwind affected --exec 'cargo clippy --all-targets'")]
    Affected(AffectedArgs),
    /// Run the tests that the change can break
    #[command(after_help = "Example:\n  downwind test 'api-*' -- --all-features")]
    Test(TestArgs),
    /// Run the config's tasks, such as clippy, for the crates that need them
    #[command(after_help = "Example:\n  downwind run clippy doc")]
    Run(RunArgs),
    /// Split what must run over CI jobs
    #[command(after_help = "Example:\n  downwind plan --shards 8 --format github")]
    Plan(PlanArgs),
    /// Pass only if every shard of a plan has passed
    #[command(
        after_help = "Example:\n  downwind gate --plan plan.json --results results --junit junit.xml"
    )]
    Gate(GateArgs),
    /// Write a config and a CI pipeline, in shadow mode
    #[command(
        after_help = "Example:\n  downwind init --ci github --store s3://ci-results/downwind --share true"
    )]
    Init(InitArgs),
    /// Remove from Cargo's target folder what is not worth saving in a CI cache
    ///
    /// It keeps what downwind's latest builds have used, the workspace's own outputs included.
    #[command(after_help = "Example:\n  downwind trim")]
    Trim(TrimArgs),
    /// Explain why a target runs or is skipped, or what uses a file
    ///
    /// It runs no test, only the `ready` commands of units.
    #[command(after_help = "Example:\n  downwind why api --base origin/main")]
    Why(WhyArgs),
    /// Look after the stored results
    #[command(subcommand, after_help = "Example:\n  downwind store prune --keep 30d")]
    Store(StoreCommand),
    /// Show whether skipping is safe, and where CI time goes
    #[command(after_help = "Example:\n  downwind report --since 30d --format html > report.html")]
    Report(ReportArgs),
    /// Show what would have been selected for past commits
    #[command(after_help = "Example:\n  downwind replay --commits 200")]
    Replay(ReplayArgs),
    /// Find what makes builds and tests run more than they must
    #[command(after_help = "Example:\n  downwind doctor --format json")]
    Doctor(DoctorArgs),
    /// Print shell completions, the manual page or a JSON Schema
    #[command(subcommand, after_help = "Example:\n  downwind generate completions zsh > _downwind")]
    Generate(GenerateCommand),
    /// Stand in for `aspect cache`
    #[command(
        subcommand,
        after_help = "Example:\n  downwind cache diff --output=json //services/..."
    )]
    Cache(CacheCommand),
    /// Stand in for `bazel-diff`
    #[command(after_help = "Example:\n  downwind bazel-diff generate-hashes -w . final.json")]
    BazelDiff(BazelDiffArgs),
}

impl Command {
    /// Whether standard output is a plain list of targets, which a pipe may hand to a build tool.
    pub(crate) fn prints_list(&self) -> bool {
        match self {
            Self::Affected(args) => args.exec.is_none() && args.format != ListFormat::Json,
            Self::Cache(CacheCommand::Diff(args)) => {
                args.command().is_none() && args.output == DiffFormat::Lines
            }
            Self::BazelDiff(BazelDiffArgs {
                command: BazelDiffCommand::GetImpactedTargets(args),
                ..
            }) => args.output.is_none() && args.shared.edges.is_none(),
            _ => false,
        }
    }
}

/// Takes out `+TOOLCHAIN`. It may stand anywhere ahead of `--` but after a flag, whose value it may be.
fn take_toolchain(words: &mut Vec<OsString>) -> Option<String> {
    let starts_with = |word: &OsString, sign| word.as_encoded_bytes().starts_with(&[sign]);
    let mut pairs = words.array_windows().take_while(|[_, word]| word != "--");
    let before =
        pairs.position(|[before, word]| starts_with(word, b'+') && !starts_with(before, b'-'))?;
    Some(words.remove(before + 1).to_string_lossy()[1..].to_owned())
}

/// The words of a command line, as clap can take them.
fn respelt(words: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    with_patterns_escaped(bazel_diff::with_long_options(words))
}

/// Puts a space before each negative Bazel pattern ahead of `--`, so that it is not read as flags.
fn with_patterns_escaped(words: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let mut is_past_flags = false;
    words.map(move |word| {
        is_past_flags |= word == "--";
        let is_negative = matches!(word.as_encoded_bytes(), [b'-', b'/' | b'@' | b':', ..]);
        if is_negative && !is_past_flags { OsString::from_iter([" ".into(), word]) } else { word }
    })
}
