//! The inputs that come of what a step has written. A skip must leave the machine as a run would.

use std::path::{Path, PathBuf};

use downwind_schema::path::RepoPath;
use downwind_schema::reads::PathState;
use downwind_schema::steps::{Input, InputKind, Look};
use downwind_trace::{Seen, Trace};

use super::observation::StepKind;
use super::path_states::PathStates;
use super::places::{Area, Places};
use super::probe::{Probe, state_of, state_of_fact};
use super::scratch::is_written_blindly;
use super::step_reader::StepReader;
use super::writers::Writers;

pub(super) struct Writes<'a> {
    pub(super) probe: &'a Probe<'a>,
    pub(super) places: &'a Places<'a>,
    pub(super) writers: &'a Writers<'a>,
}

impl<'a> Writes<'a> {
    pub(super) fn add(&self, step: &mut StepReader<'a>, states: &mut PathStates<'a>) {
        let trace = step.trace;
        // A file that it has given a second name may have been written by that.
        let mut touched: Vec<&PathBuf> =
            trace.overwritten.keys().filter(|path| !self.writers.has(path)).collect();
        touched.retain(|path| !trace.written.contains(*path) && !states.is_rewritten_alike(path));
        for path in trace.written.iter().chain(touched) {
            match self.places.area(path) {
                Area::Checkout => self.add_in_checkout(step, states, path),
                _ if step.kind == StepKind::Build => {}
                Area::Temporary | Area::Machine => add_on_machine(step, path),
                // No input ties a check to what another writes there. git refreshes its index for a mere question.
                Area::State(_) if trace.git_calls.is_empty() => step.observation.add_hole(
                    format!("it changes {}", path.display()),
                    "give it a repository of its own",
                ),
                Area::State(_) | Area::Output | Area::Toolchain => {}
            }
        }
        if step.kind == StepKind::Run {
            step.other_inputs.extend(self.ensured_folders(trace));
        }
    }

    /// A tracked file must come out as it was, and is then an input.
    fn add_in_checkout(
        &self,
        step: &mut StepReader<'a>,
        states: &mut PathStates<'a>,
        path: &'a Path,
    ) {
        let Some(name) = self.probe.repository.inside(path) else { return };
        let generated = InputKind::Generated(name.as_bytes().to_vec());
        if self.probe.tree.find(&name).is_none() {
            // Somebody may commit it, and it then must come out as it was.
            if leaves_trace(step, path) {
                step.other_inputs.insert(generated.into());
            } else if !step.trace.seen.contains_key(path) {
                // It has removed the file again, and could not make it where a folder is.
                states.add_path(step, path, Look::Kind, None);
            }
            return;
        }
        let before = step.trace.overwritten.get(path).copied().map(state_of);
        // A later step may have put back what this one has changed.
        if before.is_some() && states.is_rewritten_alike(path) {
            return states.add_path(step, path, Look::Content, before);
        }
        // Its readers must run with it. A look at the file after all tests may not show what they find.
        if step.kind == StepKind::Run {
            step.other_inputs.insert(generated.into());
        }
        let inputs = self.places.inputs(path, Look::Content).into_iter();
        let earlier_states = inputs.filter_map(|input| Some((input, before?))).collect();
        step.observation.changed_sources.insert(path.to_owned(), earlier_states);
        step.observation.add_hole(
            format!("it changes {name}"),
            "commit what it writes, or have git ignore that file",
        );
    }

    /// The folders that a check has found, and that it would have made and left on a fresh machine.
    fn ensured_folders(&self, trace: &Trace) -> Vec<Input> {
        let as_left = |folder: &PathBuf| {
            let name = self.places.name(folder);
            let is_tracked = || !self.probe.tree.below(&RepoPath::new(&name)).is_empty();
            match self.places.area(folder) {
                _ if self.places.is_provided(folder) => None,
                Area::Output => Some(InputKind::LeftOutput(name).into()),
                Area::Checkout if is_tracked() => None,
                Area::Checkout | Area::Temporary => Some(InputKind::Generated(name).into()),
                Area::State(_) | Area::Toolchain | Area::Machine => None,
            }
        };
        trace.ensured.iter().filter_map(as_left).collect()
    }
}

fn add_on_machine(step: &mut StepReader<'_>, path: &Path) {
    let name = || path.as_os_str().as_encoded_bytes().to_vec();
    if leaves_trace(step, path) {
        step.other_inputs.insert(InputKind::Generated(name()).into());
    }
    if is_written_blindly(step.trace, path) {
        step.observation.states.insert(InputKind::Writable(name()).into(), state_of_fact(true));
    }
}

/// Whether a later step could tell that the path has been written.
fn leaves_trace(step: &StepReader<'_>, path: &Path) -> bool {
    let was_there = matches!(
        step.trace.seen.get(path),
        Some(Seen::File { .. } | Seen::Whole(PathState::Present))
    );
    match step.kind {
        StepKind::Run => was_there || step.trace.has_left(path),
        StepKind::Build => path.symlink_metadata().is_ok(),
    }
}
