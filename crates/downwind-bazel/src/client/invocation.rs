//! One Bazel command.
//!
//! Loading and analysis go through `test`, also where nothing is to be tested. `build` would not read the `test` lines
//! of rc files, and the difference in flags would make Bazel discard its analysis.

use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use downwind_os::ScratchFolder;

use super::bazel::Bazel;
use super::events::Events;
use super::exit;
use super::messages::without_secrets;
use crate::error::Error;

/// Keeps a call that only asks from reporting to anyone, and from touching the checkout.
const UNOBTRUSIVE: [&str; 10] = [
    // First, since the preflight notices if the user's last flag takes it as a value.
    "--noannounce_rc",
    "--color=no",
    "--curses=no",
    "--bes_backend=",
    "--build_event_binary_file=",
    "--build_event_text_file=",
    // Converting paths uploads the files.
    "--nobuild_event_json_file_path_conversion",
    "--experimental_convenience_symlinks=ignore",
    "--test_summary=none",
    "--build_tests_only",
];

/// Keeps a query from reporting to anyone, whatever rc files say.
pub(crate) const UNREPORTED: [&str; 6] = [
    "--color=no",
    "--curses=no",
    "--bes_backend=",
    "--build_event_binary_file=",
    "--build_event_json_file=",
    "--build_event_text_file=",
];

/// Lets each command reuse the analysis of the one before, whatever rc files say.
pub(crate) const KEEP_STATE: [&str; 3] =
    ["--keep_state_after_build", "--track_incremental_state", "--nodiscard_analysis_cache"];

/// No test both has and lacks a tag.
pub(crate) const MATCH_NO_TEST: &str = "--test_tag_filters=downwind,-downwind";

const MOST_MESSAGES: usize = 8;
const NOT_STARTED: &str = "Unable to run tests";
/// Errors that only sum up others.
const ROUTINE: [&str; 3] = [NOT_STARTED, "did NOT complete", "while computing transitive closure"];

/// The targets that a command is given.
#[derive(Clone, Copy)]
pub(crate) enum Targets<'a> {
    /// The user's patterns.
    Patterns,
    /// Exactly these labels.
    Labels(&'a [Arc<str>]),
}

/// A command that has not started yet.
pub(crate) struct Invocation<'a> {
    bazel: &'a Bazel,
    /// Only its owner can enter it, since build events hold the whole environment.
    scratch: ScratchFolder,
}

/// The outcome of a command whose output the user does not see.
pub(crate) struct Reply {
    status: ExitStatus,
    stderr: Vec<u8>,
    pub(crate) events: Result<Events, Error>,
}

impl<'a> Invocation<'a> {
    pub(crate) fn new(bazel: &'a Bazel) -> Result<Self, Error> {
        Ok(Self { bazel, scratch: ScratchFolder::new()? })
    }

    /// A place for a file that lasts as long as this call.
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The user's command, with `flags` last so that they win.
    pub(crate) fn command(&self, flags: &[String], targets: Targets<'_>) -> Result<Command, Error> {
        let Bazel { program, folder, startup_options, args } = self.bazel;
        let mut command = Command::new(program);
        command.current_dir(folder).args(startup_options).arg("test");
        // Bazel does not read this variable itself.
        if downwind_os::wants_no_colour() {
            command.arg("--color=no");
        }
        command.args(&args.flags).args(flags);
        command.arg("--build_event_json_file_upload_mode=wait_for_upload_complete");
        match targets {
            // A wrapper may add flags at the end, which `--` would turn into patterns.
            Targets::Patterns => {
                let has_negative = args.patterns.iter().any(|pattern| pattern.starts_with('-'));
                command.args(has_negative.then_some("--")).args(&args.patterns)
            }
            // In a pattern file, `#` starts a comment and spaces at the end are dropped. Bazel also
            // refuses one beside other patterns.
            Targets::Labels(labels)
                if args.rc_has_patterns
                    || labels.iter().any(|label| label.contains(['#', ' '])) =>
            {
                command.arg("--target_pattern_file=").args(labels.iter().map(|label| &**label))
            }
            Targets::Labels(labels) => {
                let file = self.file("targets");
                std::fs::write(&file, labels.join("\n"))?;
                command.arg(format!("--target_pattern_file={}", file.display()))
            }
        };
        Ok(command)
    }

    /// Runs the command out of the user's sight.
    pub(crate) fn ask(
        &self,
        flags: impl IntoIterator<Item = impl Into<String>>,
        targets: Targets<'_>,
    ) -> Result<Reply, Error> {
        let events = self.file("events.json");
        let mut all = Vec::from(UNOBTRUSIVE.map(str::to_owned));
        all.push(format!("--build_event_json_file={}", events.display()));
        all.extend(flags.into_iter().map(Into::into));
        let mut command = self.command(&all, targets)?;
        let output = downwind_os::capture_chunks(&mut command, &[], None, &mut |_| {})?;
        let mut events = Events::read(&events);
        if let Ok(events) = &mut events {
            self.bazel.check_origin(events)?;
            let given: Vec<String> = command
                .get_args()
                .skip(self.bazel.startup_options.len() + 1)
                .map(|word| word.to_string_lossy().into_owned())
                .collect();
            let got = events.arguments().unwrap_or_default();
            let own = without(&given, &self.bazel.args.flags);
            events.flags_from_wrapper = (got != given).then(|| without(got, &own));
        }
        Ok(Reply { status: output.status, stderr: output.stderr, events })
    }

    /// The flags that a wrapper adds to `command`, which is a query. With no expression, it ends at once.
    pub(crate) fn flags_added_to(&self, command: &str) -> Result<Vec<String>, Error> {
        let file = self.file("events.json");
        let mut given = Vec::from(UNREPORTED.map(str::to_owned));
        given.push(format!("--build_event_json_file={}", file.display()));
        self.read(&[&[command.to_owned()], &given[..]].concat(), &mut |_| {})?;
        let (events, _) = Events::read_beginning(&file)?;
        Ok(without(events.arguments().unwrap_or_default(), &given))
    }

    /// Runs a command that answers on its standard output. `words` follow the startup options.
    pub(crate) fn read(
        &self,
        words: &[String],
        stdout: &mut dyn FnMut(&[u8]),
    ) -> Result<Reply, Error> {
        let mut command = Command::new(&self.bazel.program);
        command.current_dir(&self.bazel.folder).args(&self.bazel.startup_options).args(words);
        let output = downwind_os::capture_chunks(&mut command, &[], None, stdout)?;
        Ok(Reply { status: output.status, stderr: output.stderr, events: Ok(Events::default()) })
    }
}

impl Reply {
    pub(crate) fn code(&self) -> Option<i32> {
        self.status.code()
    }

    /// The error for a call that ended in a way that the caller has no use for.
    pub(crate) fn unexpected(&self) -> Error {
        match self.code() {
            Some(exit::BAD_COMMAND_LINE) => Error::Refused(self.messages()),
            Some(exit::REMOTE_ERROR) => Error::Cache(self.messages()),
            _ => Error::Stopped { status: self.status.to_string(), messages: self.messages() },
        }
    }

    /// Whether the patterns were expanded, and Bazel's only complaint is that nothing was built.
    pub(crate) fn only_did_not_start(&self) -> bool {
        let text = String::from_utf8_lossy(&self.stderr);
        let is_expanded = self.events.as_ref().is_ok_and(|events| events.expanded);
        is_expanded && text.contains(NOT_STARTED) && errors(&text).next().is_none()
    }

    /// Whether a pattern such as `//...` has no package below it.
    pub(crate) fn found_no_targets(&self) -> bool {
        errors(&String::from_utf8_lossy(&self.stderr))
            .any(|line| line.contains("no targets found beneath"))
    }

    /// Whether two targets would write the same output, or one inside the other.
    pub(crate) fn has_conflict(&self) -> bool {
        let signs = ["is generated by these conflicting actions", "is a prefix of"];
        errors(&String::from_utf8_lossy(&self.stderr))
            .any(|line| signs.iter().any(|sign| line.contains(sign)))
    }

    /// Bazel's first errors, or else the last lines that it printed.
    pub(crate) fn messages(&self) -> String {
        let text = String::from_utf8_lossy(&self.stderr);
        let mut lines: Vec<_> = errors(&text).take(MOST_MESSAGES).collect();
        if lines.is_empty() {
            lines.extend(self.events.iter().filter_map(Events::failure));
        }
        if lines.is_empty() {
            lines.extend(text.lines().rev().take(MOST_MESSAGES));
            lines.reverse();
        }
        lines.into_iter().map(without_secrets).collect::<Vec<_>>().join("\n")
    }
}

/// `words`, less the last occurrence of each of `others`.
pub(crate) fn without(words: &[String], others: &[String]) -> Vec<String> {
    let mut rest = words.to_vec();
    for other in others {
        if let Some(position) = rest.iter().rposition(|word| word == other) {
            rest.remove(position);
        }
    }
    rest
}

/// The errors that say more than that something failed.
fn errors(stderr: &str) -> impl Iterator<Item = &str> {
    let is_error = |line: &&str| line.starts_with("ERROR: ") || line.contains("FATAL");
    let is_routine = |line: &str| ROUTINE.iter().any(|words| line.contains(words));
    stderr.lines().filter(is_error).filter(move |line| !is_routine(line))
}
