//! The first question to Bazel: which options apply, and does every package load?

use std::path::PathBuf;
use std::sync::Arc;

use super::bazel::Bazel;
use super::exit;
use super::invocation::{Invocation, Targets};
use super::options::Options;
use crate::client::events::Events;
use crate::client::version;
use crate::error::Error;

/// What Bazel makes of the user's arguments, before it analyses anything.
pub(crate) struct Preflight {
    pub(crate) options: Options,
    pub(crate) workspace: PathBuf,
    /// The tests that the patterns and filters leave. Some may prove incompatible.
    pub(crate) candidates: Vec<Arc<str>>,
    /// Where the user has Bazel write its build events.
    pub(crate) own_events_file: Option<PathBuf>,
    pub(crate) version: String,
    /// The user's flags as Bazel got them, if a wrapper has changed the arguments.
    pub(crate) flags_from_wrapper: Option<Vec<String>>,
    /// What became of the candidates, if they have been analysed too.
    pub(crate) analysis: Option<Events>,
}

/// How far Bazel is to go.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    Loading,
    Analysis,
}

impl Preflight {
    /// `scope` holds flags that follow the user's, such as one that widens the candidates.
    pub(crate) fn run(bazel: &mut Bazel, scope: &[&str]) -> Result<Self, Error> {
        Self::ask(bazel, scope, Depth::Loading)
    }

    /// The same, with the analysis in the same call unless some candidate fails it.
    pub(crate) fn run_with_analysis(bazel: &mut Bazel, scope: &[&str]) -> Result<Self, Error> {
        match Self::ask(bazel, scope, Depth::Analysis) {
            Err(Error::Loading(_)) => Self::run(bazel, scope),
            preflight => preflight,
        }
    }

    fn ask(bazel: &mut Bazel, scope: &[&str], depth: Depth) -> Result<Self, Error> {
        let stop = if depth == Depth::Loading { "--noanalyze" } else { "--nobuild" };
        // With `--keep_going`, a package that does not parse would drop out without an event.
        let flags = [&[stop, "--nokeep_going"], scope].concat();
        let reply = Invocation::new(bazel)?.ask(flags, Targets::Patterns)?;
        match reply.code() {
            Some(exit::SUCCESS | exit::NO_TESTS) => {}
            // Where analysis and execution are not merged, `--noanalyze` always counts as a failure.
            Some(exit::BUILD_FAILED) if reply.only_did_not_start() => {}
            Some(exit::BUILD_FAILED) if reply.found_no_targets() => {
                return Err(Error::NoTargets(reply.messages()));
            }
            Some(exit::BUILD_FAILED) => return Err(Error::Loading(reply.messages())),
            Some(exit::BAD_COMMAND_LINE)
                if reply.messages().contains("--target_pattern_file")
                    && bazel.args.drop_default() =>
            {
                return Self::ask(bazel, scope, depth);
            }
            Some(exit::BAD_COMMAND_LINE) => {
                // An old Bazel refuses some of downwind's own flags.
                version::ask(bazel)?.as_deref().map_or(Ok(()), version::check)?;
                return Err(reply.unexpected());
            }
            _ => return Err(reply.unexpected()),
        }
        let mut events = reply.events?;
        version::check(&events.started.build_tool_version)?;
        if !events.expanded {
            return Err(Error::Events("they do not list the targets".to_owned()));
        }
        let candidates = events.targets.keys().cloned().collect();
        let options = Options::new(std::mem::take(&mut events.command_line), bazel.folder.clone());
        // downwind's first flag is lost if the user's last one took it as a value.
        let is_intact = options.switch("announce_rc") == Some(false);
        let of_rc = options.patterns.strip_prefix(&bazel.args.patterns[..]);
        let is_no_flag =
            |added: &&[String]| !added.iter().any(|pattern| bazel.args.flags.contains(pattern));
        // A pattern that was taken for the value of a flag shows up as one that an rc file added.
        let Some(of_rc) = of_rc.filter(|added| is_intact && is_no_flag(added)) else {
            return Err(Error::Usage(
                "the flags for Bazel cannot be told apart from the target patterns".to_owned(),
                "write each flag as `--name=value`, and put patterns before `--`",
            ));
        };
        bazel.args.rc_has_patterns = !of_rc.is_empty();
        if of_rc.iter().any(|pattern| !pattern.starts_with('-')) && bazel.args.drop_default() {
            return Self::ask(bazel, scope, depth);
        }
        // The last such flag is downwind's own, so the user's is the one before.
        let mut files = events.flags.iter().filter_map(|flag| {
            flag.strip_prefix("--build_event_json_file")?.strip_prefix(['=', ' '])
        });
        let workspace = PathBuf::from(&events.started.workspace_directory);
        let own_events_file = files.nth_back(1).filter(|path| !path.is_empty());
        let own_events_file = own_events_file.map(|path| workspace.join(path));
        let version = events.started.build_tool_version.clone();
        let flags_from_wrapper = events.flags_from_wrapper.take();
        let analysis = (depth == Depth::Analysis).then_some(events);
        Ok(Self {
            options,
            workspace,
            candidates,
            own_events_file,
            version,
            flags_from_wrapper,
            analysis,
        })
    }
}
