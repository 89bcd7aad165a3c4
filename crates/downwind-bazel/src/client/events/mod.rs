//! What Bazel's build events say about one call, read as a stream.

pub(crate) mod wire;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use downwind_core::repo::limits;

use crate::error::Error;
use crate::text::repaired_json;
use wire::{Event, Id, Subject};

/// The code of an action that no allowed strategy can run.
pub(crate) const NO_STRATEGY: &str = "NO_USABLE_STRATEGY_FOUND";

/// What the events of one command add up to.
#[derive(Default)]
pub(crate) struct Events {
    pub(crate) started: wire::Started,
    /// The command line with rc files and configs expanded. It holds secrets.
    pub(crate) command_line: wire::CommandLine,
    /// Every flag in order, with those that a later one overrides. It holds secrets.
    pub(crate) flags: Vec<String>,
    /// What the client sent to the server. It holds secrets.
    words: Vec<String>,
    /// The user's flags as the client got them, if a wrapper has changed the arguments.
    pub(crate) flags_from_wrapper: Option<Vec<String>>,
    /// Whether the patterns were expanded, though perhaps with packages left out.
    pub(crate) expanded: bool,
    /// The targets that the patterns name.
    pub(crate) targets: BTreeMap<Arc<str>, TargetEvents>,
    /// The actions that failed or were denied. [`TargetEvents::blockers`] points into it.
    pub(crate) actions: Vec<FailedAction>,
    /// Bazel's message for each label that failed to analyse.
    pub(crate) analysis_errors: HashMap<String, String>,
    /// Why the call as a whole failed, if Bazel says.
    failure: String,
    action_numbers: HashMap<String, usize>,
}

/// What became of one target.
#[derive(Default)]
pub(crate) struct TargetEvents {
    /// It was analysed, and is no test.
    pub(crate) is_other_rule: bool,
    /// It cannot be built for the platform, so Bazel left it out.
    pub(crate) is_incompatible: bool,
    pub(crate) tags: Vec<String>,
    /// What its BUILD file declares.
    pub(crate) configured: wire::Configured,
    /// The checksum of each configuration in which it was analysed.
    pub(crate) configurations: Vec<String>,
    /// If analysis failed, the labels to blame.
    pub(crate) unanalysed: Option<Vec<Culprit>>,
    pub(crate) is_built: bool,
    /// If it was not built, Bazel's message.
    pub(crate) unbuilt: Option<String>,
    /// The actions that kept it from being built.
    pub(crate) blockers: BTreeSet<usize>,
    /// How many shards were announced, counting each run apart.
    pub(crate) shards: usize,
    /// Whether more than one run was announced.
    pub(crate) is_repeated: bool,
    /// Each attempt that was reported, by run and shard.
    pub(crate) attempts: BTreeMap<(u32, u32), Vec<wire::TestResult>>,
    /// One for each configuration.
    pub(crate) summaries: Vec<wire::TestSummary>,
}

/// A label behind an analysis failure.
pub(crate) struct Culprit {
    pub(crate) label: String,
    pub(crate) was_loaded: bool,
}

/// An action that did not complete.
pub(crate) struct FailedAction {
    pub(crate) label: Arc<str>,
    /// Empty if Bazel names the action and says no more.
    pub(crate) mnemonic: Arc<str>,
    pub(crate) detail: wire::FailureDetail,
}

impl TargetEvents {
    /// Whether `bazel test` would run it, or fail over it.
    pub(crate) fn is_in_universe(&self) -> bool {
        !self.is_other_rule && !self.is_incompatible
    }
}

impl Events {
    /// It is an error if the stream is not whole.
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        match Self::read_beginning(path)? {
            (events, true) => Ok(events),
            (_, false) => Err(Error::Events("they end before the last message".to_owned())),
        }
    }

    /// The events so far, and whether they are whole.
    pub(crate) fn read_beginning(path: &Path) -> Result<(Self, bool), Error> {
        let file = File::open(path).map_err(|error| Error::Events(error.to_string()))?;
        let mut events = Self::default();
        let mut finished = false;
        let mut closed = false;
        for (index, line) in limits::MESSAGE.lines(BufReader::new(file)).enumerate() {
            let line = line.map_err(|error| Error::Events(error.to_string()))?;
            let event = parse(&line).ok_or_else(|| {
                Error::Events(format!("line {} is cut short or damaged", index + 1))
            })?;
            finished |= event.finished.is_some();
            closed |= event.last_message;
            events.add(event);
        }
        Ok((events, finished && closed))
    }

    /// The arguments that Bazel's client got after the command's name. They follow its own.
    pub(crate) fn arguments(&self) -> Option<&[String]> {
        let last_own = self.words.iter().position(|word| word.starts_with("--client_cwd="))?;
        Some(&self.words[last_own + 1..])
    }

    /// The first line of the message that best says why the call failed.
    pub(crate) fn failure(&self) -> Option<&str> {
        let is_real = |action: &&FailedAction| action.detail.spawn.code != NO_STRATEGY;
        let of_actions = self.actions.iter().filter(is_real).map(|action| &action.detail.message);
        [&self.failure].into_iter().chain(of_actions).find_map(|message| message.lines().next())
    }

    pub(crate) fn add(&mut self, event: Event) {
        let Event { id, children, aborted, .. } = event;
        if let Some(started) = event.started {
            self.started = started;
        } else if let Some(finished) = event.finished {
            self.failure = finished.failure_detail.message;
        } else if let Some(parsed) = event.options_parsed {
            self.flags = parsed.cmd_line;
        } else if let Some(line) = event.unstructured_command_line {
            self.words = line.args;
        } else if let Some(line) = event.structured_command_line {
            if line.command_line_label == "canonical" {
                self.command_line = line;
            }
        } else if id.pattern.is_some() && aborted.is_none() {
            self.expanded = true;
            for subject in children.into_iter().filter_map(|child| child.target_configured) {
                self.targets.entry(subject.label.into()).or_default();
            }
        } else if let Some(subject) = id.target_configured {
            self.add_configured(&subject, children, event.configured, aborted);
        } else if let Some(subject) = id.target_completed {
            self.add_completed(&subject, children, event.completed, aborted);
        } else if let Some((subject, aborted)) = id.configured_label.zip(aborted) {
            self.analysis_errors.insert(subject.label, aborted.description);
        } else if let Some((subject, action)) = id.action_completed.zip(event.action) {
            if !action.success {
                let number = self.action_number(subject);
                self.actions[number].mnemonic = action.r#type.into();
                self.actions[number].detail = action.failure_detail;
            }
        } else if let Some((subject, result)) = id.test_result.zip(event.test_result) {
            let attempts = &mut self.target(&subject).attempts;
            attempts.entry((subject.run, subject.shard)).or_default().push(result);
        } else if let Some((subject, summary)) = id.test_summary.zip(event.test_summary) {
            self.target(&subject).summaries.push(summary);
        }
    }

    fn add_configured(
        &mut self,
        subject: &Subject,
        children: Vec<Id>,
        configured: Option<wire::Configured>,
        aborted: Option<wire::Aborted>,
    ) {
        let target = self.target(subject);
        if let Some(configured) = configured
            && subject.aspect.is_empty()
        {
            target.is_other_rule = configured.test_size.is_none();
            target.configured = configured;
            let completions = children.iter().filter_map(|child| child.target_completed.as_ref());
            target
                .configurations
                .extend(completions.map(|subject| subject.configuration.id.clone()));
        }
        if aborted.is_some_and(|aborted| aborted.reason.ends_with("_FAILURE")) {
            target.unanalysed.get_or_insert_default().extend(culprits(children));
        }
    }

    fn add_completed(
        &mut self,
        subject: &Subject,
        mut children: Vec<Id>,
        completed: Option<wire::Completed>,
        aborted: Option<wire::Aborted>,
    ) {
        let actions = children.iter_mut().filter_map(|child| child.action_completed.take());
        let blockers: Vec<_> = actions.map(|action| self.action_number(action)).collect();
        let is_own = subject.aspect.is_empty();
        let target = self.target(subject);
        target.blockers.extend(blockers);
        target.shards += children.iter().filter(|child| child.test_result.is_some()).count();
        let mut announced = children.iter().filter_map(|child| child.test_result.as_ref());
        target.is_repeated |= announced.any(|attempt| attempt.run > 1);
        if let Some(completed) = completed {
            target.tags.extend(completed.tag);
            target.is_built |= completed.success && is_own;
            if !completed.success {
                target.unbuilt = Some(completed.failure_detail.message);
            }
        }
        match aborted.as_ref().map(|aborted| &*aborted.reason) {
            Some("SKIPPED") if is_own => target.is_incompatible = true,
            Some("ANALYSIS_FAILURE" | "LOADING_FAILURE") => {
                target.unanalysed.get_or_insert_default().extend(culprits(children));
            }
            _ => {}
        }
    }

    fn target(&mut self, subject: &Subject) -> &mut TargetEvents {
        self.targets.entry(subject.label.as_str().into()).or_default()
    }

    /// An action may be named before or after it is reported.
    fn action_number(&mut self, action: Subject) -> usize {
        *self.action_numbers.entry(action.primary_output).or_insert_with(|| {
            let label = action.label.into();
            let mnemonic = "".into();
            self.actions.push(FailedAction { label, mnemonic, detail: Default::default() });
            self.actions.len() - 1
        })
    }
}

/// Gives no reason, since the parser's own message could quote a secret.
pub(crate) fn parse(line: &[u8]) -> Option<Event> {
    serde_json::from_str(&repaired_json(&String::from_utf8_lossy(line))).ok()
}

fn culprits(children: Vec<Id>) -> impl Iterator<Item = Culprit> {
    children.into_iter().filter_map(|child| {
        let was_loaded = child.configured_label.is_some();
        let subject = child.configured_label.or(child.unconfigured_label)?;
        Some(Culprit { label: subject.label, was_loaded })
    })
}
