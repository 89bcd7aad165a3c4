//! The arguments of `affected`, `test` and `why`, and those that other commands share with them.

use clap::builder::{FalseyValueParser, NonEmptyStringValueParser};
use clap::{Args, FromArgMatches, ValueEnum};
use downwind_engine::failure::Failure;
use downwind_engine::request::{Against, Request, Usage, Work};
use downwind_schema::decisions::InputEvidence;

use super::{Global, ShardArgs};

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Trust")]
pub(crate) struct TrustArgs {
    /// Skip nothing on an earlier pass or a cache hit. Results are still recorded
    #[arg(long, env = "DOWNWIND_NO_CACHE", value_parser = FalseyValueParser::new())]
    pub(crate) no_cache: bool,
    /// Decide as usual, record that, and then run everything
    #[arg(long)]
    pub(crate) shadow: bool,
    /// Fail a Cargo test that reads a file of the repository outside its inputs
    #[arg(long)]
    pub(crate) hermetic: bool,
    /// Record the run under this label, such as `nightly`
    #[arg(long, value_name = "LABEL", env = "DOWNWIND_LANE")]
    pub(crate) lane: Option<String>,
}

impl TrustArgs {
    /// Adds these flags to a request.
    pub(crate) fn apply_to(&self, request: Request) -> Request {
        let Self { no_cache, shadow, hermetic, lane } = self.clone();
        Request { no_cache, shadow, hermetic, lane, ..request }
    }

    /// For a command that has none of these flags.
    pub(crate) fn of_environment() -> Self {
        let matches = Self::augment_args(clap::Command::new("")).try_get_matches_from([""]);
        matches.and_then(|matches| Self::from_arg_matches(&matches)).unwrap_or_default()
    }
}

#[derive(Args)]
pub(crate) struct AffectedArgs {
    /// Consider only these packages, where `*` matches any part of a name, or these Bazel patterns
    pub(crate) patterns: Vec<String>,
    /// How to print the targets
    #[arg(long, default_value = "lines")]
    pub(crate) format: ListFormat,
    /// Run this shell command, unless there are no targets. `-p NAME`, or the label, is put in for
    /// each, at `{packages}` or else at the end
    #[arg(long, value_name = "CMD", conflicts_with = "format", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) exec: Option<String>,
    #[command(flatten)]
    pub(crate) selection: SelectionArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum ListFormat {
    /// One name on each line
    Lines,
    /// One document, with reasons
    Json,
    /// One line of arguments for the build tool
    Args,
}

#[derive(Args, Clone)]
pub(crate) struct TestArgs {
    /// Consider only these packages, where `*` matches any part of a name, or these Bazel patterns
    pub(crate) patterns: Vec<String>,
    /// With `json`, print one document, and the tests' output on stderr
    #[arg(long, default_value = "text")]
    pub(crate) format: Format,
    #[command(flatten)]
    pub(crate) shard: ShardArgs,
    #[command(flatten)]
    pub(crate) trust: TrustArgs,
    #[command(flatten)]
    pub(crate) selection: SelectionArgs,
}

impl TestArgs {
    pub(crate) fn request(&self, global: &Global) -> Result<Request, Failure> {
        let request = Request {
            usage: Usage::Testing,
            quiet_stdout: self.format == Format::Json,
            ..global.request(&self.patterns, &self.selection.args)?
        };
        Ok(self.trust.apply_to(self.selection.apply_to(request)))
    }
}

#[derive(Args)]
pub(crate) struct RunArgs {
    /// The tasks to run [default: all that the config has]
    #[arg(value_name = "TASK")]
    pub(crate) tasks: Vec<String>,
    /// With `json`, print one document, and the tasks' output on stderr
    #[arg(long, default_value = "text")]
    pub(crate) format: Format,
    #[command(flatten)]
    pub(crate) trust: TrustArgs,
    #[command(flatten)]
    pub(crate) selection: SelectionArgs,
}

impl RunArgs {
    pub(crate) fn request(&self, global: &Global) -> Result<Request, Failure> {
        let request = Request {
            usage: Usage::Testing,
            work: Work::Tasks(self.tasks.clone()),
            quiet_stdout: self.format == Format::Json,
            ..global.request(&[], &self.selection.args)?
        };
        Ok(self.trust.apply_to(self.selection.apply_to(request)))
    }
}

#[derive(Args)]
pub(crate) struct WorkArgs {
    /// Leave out the tasks that the config has
    #[arg(long)]
    no_tasks: bool,
}

impl WorkArgs {
    pub(crate) fn work(&self) -> Work {
        if self.no_tasks { Work::Tests } else { Work::Everything }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

#[derive(Args)]
pub(crate) struct WhyArgs {
    /// The targets to explain, where `*` matches any part of a name, or files whose users to list
    #[arg(required_unless_present = "package", value_name = "TARGET|FILE")]
    pub(crate) patterns: Vec<String>,
    #[command(flatten)]
    pub(crate) work: WorkArgs,
    #[command(flatten)]
    pub(crate) trust: TrustArgs,
    #[command(flatten)]
    pub(crate) selection: SelectionArgs,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Selection")]
pub(crate) struct SelectionArgs {
    /// Compare with the merge base of REV and the head [default: what the CI event names, or the default branch]
    #[arg(long, value_name = "REV", conflicts_with = "all")]
    pub(crate) base: Option<String>,
    /// Compare with `--base` itself, and not with the merge base
    #[arg(long, requires = "base")]
    pub(crate) exact_base: bool,
    /// Make every target a candidate
    #[arg(long)]
    pub(crate) all: bool,
    /// Consider only this package, as a pattern does; can be repeated
    #[arg(short, long, value_name = "NAME")]
    pub(crate) package: Vec<String>,
    /// Neither test these packages nor take their features, as in Cargo; can be repeated
    #[arg(long, value_name = "PATTERN")]
    pub(crate) exclude: Vec<String>,
    /// Has no effect, since downwind selects from the whole workspace
    #[arg(long, hide = true)]
    pub(crate) workspace: bool,
    /// Select for this revision instead of the working tree
    #[arg(long, value_name = "REV")]
    pub(crate) head: Option<String>,
    /// What to select by
    #[arg(long, default_value = "graph")]
    pub(crate) via: Via,
    /// How the inputs of tests are known [default: observed, or `evidence` under `[trust]`]
    #[arg(long, value_name = "KIND", env = "DOWNWIND_EVIDENCE")]
    pub(crate) evidence: Option<EvidenceFlag>,
    /// How closely to select
    #[arg(long, default_value = "overreport")]
    pub(crate) mode: Mode,
    /// Look up every action, also those that Bazel's server remembers; implies `--via cache`
    #[arg(long)]
    pub(crate) fresh: bool,
    /// Which Bazel targets are candidates
    #[arg(long, default_value = "test")]
    pub(crate) kind: TargetKind,
    /// Use only this configuration from `[bazel.configurations]`; can be repeated
    #[arg(long, value_name = "NAME")]
    pub(crate) configuration: Vec<String>,
    /// Exit with 3, instead of selecting everything, if the outcome is unknown
    #[arg(long)]
    pub(crate) strict: bool,
    /// Arguments for the test runner or for Bazel, such as `--all-features` or `--config=ci`
    #[arg(last = true, help_heading = None)]
    pub(crate) args: Vec<String>,
}

impl SelectionArgs {
    /// Adds these flags to a request.
    pub(crate) fn apply_to(&self, request: Request) -> Request {
        Request {
            against: if self.all {
                Some(Against::Nothing)
            } else if self.exact_base {
                self.base.clone().map(Against::Exactly)
            } else {
                self.base.clone().map(Against::Revision)
            },
            patterns: [&request.patterns[..], &self.package].concat(),
            excluded: self.exclude.clone(),
            head: self.head.clone(),
            strict: self.strict,
            evidence: self.evidence.map(Into::into),
            via_cache: self.via == Via::Cache,
            fresh: self.fresh,
            precise: self.mode == Mode::Precise,
            all_kinds: self.kind == TargetKind::All,
            configurations: self.configuration.clone(),
            ..request
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum TargetKind {
    /// Those that `bazel test` would run
    #[default]
    Test,
    /// Those that it would build
    All,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Via {
    /// Compare the dependency graphs of the two revisions
    #[default]
    Graph,
    /// Ask Bazel's cache which tests it holds a pass for
    Cache,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Mode {
    /// Build nothing to decide
    #[default]
    Overreport,
    /// Build first, so that a change with the same output selects nothing; on Bazel it implies `--via cache`
    Precise,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum EvidenceFlag {
    /// Watch builds and tests, and skip only on a pass with the same inputs
    Observed,
    /// Read the sources for inputs, and take the base as passed
    Scanned,
}

impl From<EvidenceFlag> for InputEvidence {
    fn from(flag: EvidenceFlag) -> Self {
        match flag {
            EvidenceFlag::Observed => Self::Observed,
            EvidenceFlag::Scanned => Self::Scanned,
        }
    }
}
