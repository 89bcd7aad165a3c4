//! The arguments of `bazel-diff`, as that tool spells them.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, Args, Subcommand};
use downwind_bazel::bazel_diff::TargetType;

/// Its options with one dash and two letters, which clap would take for two flags.
const TWO_LETTERS: [(&str, &str); 5] = [
    ("-co", "--bazelCommandOptions"),
    ("-fh", "--finalHashes"),
    ("-sh", "--startingHashes"),
    ("-so", "--bazelStartupOptions"),
    ("-tt", "--targetType"),
];

/// Spells the two-letter options out after the word `bazel-diff`, and each `--no-NAME` as `--NAME=false`.
pub(super) fn with_long_options(
    words: impl Iterator<Item = OsString>,
) -> impl Iterator<Item = OsString> {
    let mut is_past_subcommand = false;
    words.map(move |word| {
        is_past_subcommand |= word == "bazel-diff";
        if !is_past_subcommand {
            return word;
        }
        let Some(text) = word.to_str() else { return word };
        let (name, value) = text.split_at(text.find('=').unwrap_or(text.len()));
        match (TWO_LETTERS.iter().find(|(short, _)| *short == name), text.strip_prefix("--no-")) {
            (Some((_, long)), _) => format!("{long}{value}").into(),
            (None, Some(name)) if value.is_empty() && !name.contains(' ') => {
                format!("--{name}=false").into()
            }
            _ => word,
        }
    })
}

#[derive(Args)]
#[command(version)]
pub(crate) struct BazelDiffArgs {
    /// Accepted and ignored
    #[arg(long, global = true, hide = true)]
    debug: bool,
    #[command(subcommand)]
    pub(crate) command: BazelDiffCommand,
}

#[derive(Subcommand)]
pub(crate) enum BazelDiffCommand {
    /// Write a hash for every target of the working tree
    #[command(args_override_self = true, mut_args = switch, after_help = "Example:\n  downwind bazel-diff generate-hashes -w . final.json")]
    GenerateHashes(Box<GenerateArgs>),
    /// List the targets whose hashes differ between two such files
    #[command(
        args_override_self = true,
        mut_args = switch,
        after_help = "Example:\n  downwind bazel-diff get-impacted-targets -sh start.json -fh final.json"
    )]
    GetImpactedTargets(ImpactedArgs),
    #[command(external_subcommand)]
    Other(Vec<String>),
}

/// Lets a flag take `=true` or `=false` too.
fn switch(arg: clap::Arg) -> clap::Arg {
    if !matches!(arg.get_action(), ArgAction::SetTrue) {
        return arg;
    }
    arg.action(ArgAction::Set)
        .num_args(0..=1)
        .require_equals(true)
        .required(false)
        .default_value("false")
        .default_missing_value("true")
        .hide_default_value(true)
        .value_name("BOOL")
}

/// What both steps take.
#[derive(Args)]
pub(crate) struct SharedArgs {
    /// The Bazel program
    #[arg(short = 'b', long = "bazelPath", value_name = "PATH")]
    pub(crate) bazel_path: Option<PathBuf>,
    /// Startup options, with spaces between; also `-so`
    #[arg(long = "bazelStartupOptions", value_name = "OPTIONS", allow_hyphen_values = true)]
    pub(crate) startup_options: Vec<String>,
    /// The file of edges between targets
    #[arg(short = 'd', long = "depEdgesFile", value_name = "FILE")]
    pub(crate) edges: Option<PathBuf>,
    /// List only these of SourceFile, GeneratedFile and Rule; also `-tt`
    #[arg(long = "targetType", value_name = "TYPES", value_delimiter = ',')]
    pub(crate) types: Vec<TargetType>,
    /// Accepted and ignored, since `//external` is never listed
    #[arg(long = "excludeExternalTargets")]
    exclude_external_targets: bool,
}

#[derive(Args)]
pub(crate) struct GenerateArgs {
    /// Where to write the hashes [default: standard output]
    pub(crate) output: Option<PathBuf>,
    /// The top folder of the workspace
    #[arg(short = 'w', long = "workspacePath", value_name = "DIR")]
    pub(crate) workspace: PathBuf,
    #[command(flatten)]
    pub(crate) shared: SharedArgs,
    /// Flags for Bazel, with spaces between; also `-co`
    #[arg(long = "bazelCommandOptions", value_name = "FLAGS", allow_hyphen_values = true)]
    pub(crate) command_options: Vec<String>,
    /// Follow only the branches that one configuration takes
    #[arg(long = "useCquery")]
    pub(crate) use_cquery: bool,
    /// The flags of that configuration, with spaces between
    #[arg(long = "cqueryCommandOptions", value_name = "FLAGS", allow_hyphen_values = true)]
    pub(crate) cquery_options: Vec<String>,
    /// With `--useCquery`, list only what this names
    #[arg(long = "cqueryExpression", value_name = "QUERY")]
    pub(crate) cquery_expression: Option<String>,
    /// Leave out what this names
    #[arg(long = "excludeTargetsQuery", value_name = "QUERY")]
    pub(crate) exclude_query: Option<String>,
    /// A list of files, one on each line, that are part of every hash
    #[arg(short = 's', long = "seed-filepaths", value_name = "FILE")]
    pub(crate) seeds: Option<PathBuf>,
    /// Attributes that are part of no hash
    #[arg(long = "ignoredRuleHashingAttributes", value_name = "NAMES", value_delimiter = ',')]
    pub(crate) ignored_attributes: Vec<String>,
    /// Targets with one of these tags are always impacted
    #[arg(long = "alwaysAffectedTags", value_name = "TAGS", value_delimiter = ',')]
    pub(crate) always_affected_tags: Vec<String>,
    /// Put the type before each hash
    #[arg(long = "includeTargetType")]
    pub(crate) include_target_type: bool,
    /// If a package does not load, list the rest, all as impacted
    #[arg(short = 'k', long = "keep_going")]
    pub(crate) keep_going: bool,
    /// Accepted and ignored, since git gives the hash of every source
    #[arg(
        short = 'm',
        long = "modified-filepaths",
        visible_alias = "contentHashPath",
        value_name = "FILE"
    )]
    known_files: Vec<PathBuf>,
    /// Accepted and ignored, since every repository is hashed target by target
    #[arg(
        long = "fineGrainedHashExternalRepos",
        visible_alias = "fineGrainedHashExternalReposFile",
        value_name = "NAMES"
    )]
    fine_grained: Vec<String>,
}

#[derive(Args)]
pub(crate) struct ImpactedArgs {
    /// The hashes of the base; also `-sh`
    #[arg(long = "startingHashes", value_name = "FILE")]
    pub(crate) start: PathBuf,
    /// The hashes of the head; also `-fh`
    #[arg(long = "finalHashes", value_name = "FILE")]
    pub(crate) end: PathBuf,
    /// Where to write the targets [default: standard output]
    #[arg(short = 'o', long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) shared: SharedArgs,
    /// Accepted and ignored, since this step needs no Bazel
    #[arg(short = 'w', long = "workspacePath", value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Accepted and ignored, for the same reason
    #[arg(long = "noBazelrc")]
    no_bazelrc: bool,
}
