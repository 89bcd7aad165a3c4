//! Turns the traces of some steps into their inputs.

use std::collections::BTreeMap;
use std::path::Path;

use bstr::ByteSlice;
use downwind_core::step::{ABSENT, InputProbe};
use downwind_schema::reads::PathState;
use downwind_schema::steps::{Input, InputKind, Look, Place};
use downwind_trace::{Seen, Stamp, Traces};

use super::earlier_build;
use super::observation::{Observation, StepKind};
use super::path_states::{LEAVE_ALONE, PathStates};
use super::pathless::{port_states, repository_inputs, variable_inputs};
use super::places::{Area, Places};
use super::probe::{Probe, state_of, state_of_fact};
use super::scratch::{claims, is_scratch, may_need, was_vacant};
use super::sharing::Sharing;
use super::step_reader::StepReader;
use super::writers::Writers;
use super::writes::Writes;

/// More would make every look-up of the step slow.
pub(super) const MOST_PATHS: usize = 50_000;

/// Gives the observation of each step. `kind` tells the kind of a step by its name.
pub(super) fn interpret(
    probe: &Probe<'_>,
    places: &Places<'_>,
    traces: &Traces,
    state: &InputProbe<'_>,
    kind: &dyn Fn(&str) -> StepKind,
) -> BTreeMap<String, Observation> {
    let writers = &Writers::new(traces, kind);
    let mut interpreter = Interpreter {
        probe,
        places,
        traces,
        state,
        writers,
        path_states: PathStates::new(probe, places, traces),
        sharing: Sharing::new(places, traces, writers),
    };
    let mut observations = BTreeMap::new();
    for (name, trace) in &traces.steps {
        let step = StepReader::new(name, trace, kind(name), places.checkout);
        observations.insert(name.clone(), interpreter.read(step));
    }
    interpreter.sharing.mark_providers(&mut observations, kind);
    observations
}

struct Interpreter<'a> {
    probe: &'a Probe<'a>,
    places: &'a Places<'a>,
    traces: &'a Traces,
    state: &'a InputProbe<'a>,
    writers: &'a Writers<'a>,
    path_states: PathStates<'a>,
    sharing: Sharing<'a>,
}

impl<'a> Interpreter<'a> {
    fn read(&mut self, mut step: StepReader<'a>) -> Observation {
        let trace = step.trace;
        if trace.seen.len() > MOST_PATHS {
            step.observation.add_hole(format!("it uses over {MOST_PATHS} paths"), "split it up");
            return step.observation;
        }

        for (path, &seen) in &trace.seen {
            self.add_seen(&mut step, path, seen);
        }
        let writes = Writes { probe: self.probe, places: self.places, writers: self.writers };
        writes.add(&mut step, &mut self.path_states);
        if step.kind == StepKind::Run {
            self.sharing.check_presumed_folders(&mut step);
            self.sharing.check_permissions(&mut step);
            step.other_inputs.extend(trace.asks_for_terminal.then(|| InputKind::Terminal.into()));
            step.other_inputs.extend(claims(trace, &self.traces.prepared, self.places));
        }

        step.other_inputs.extend(
            step.searched_upwards.iter().map(|name| InputKind::Above(name.to_vec()).into()),
        );
        step.other_inputs.extend(repository_inputs(self.probe, trace, step.state_paths));
        step.other_inputs.extend(variable_inputs(self.probe, trace));
        step.observation.states.extend(port_states(trace));
        for input in step.other_inputs {
            match (self.state)(&input) {
                Some(state) => drop(step.observation.states.insert(input, state)),
                None => step.observation.add_hole(
                    format!("it uses {input}, which cannot be examined"),
                    "make that readable",
                ),
            }
        }
        step.observation
    }

    /// What a path counts as depends on the kind of place that it is in.
    fn add_seen(&mut self, step: &mut StepReader<'a>, path: &'a Path, seen: Seen) {
        let trace = step.trace;
        let area = self.places.area(path);
        let is_scratch = |step: &StepReader<'_>| is_scratch(trace, &step.written_in, path, seen);
        let is_presumed = || trace.presumed.contains(path) && !trace.ensured.contains(path);
        let is_searched_upwards = |step: &StepReader<'_>| {
            path.file_name()
                .is_some_and(|name| step.searched_upwards.contains(name.as_encoded_bytes()))
                && path.parent().is_some_and(|folder| {
                    self.places.checkout.parent().is_some_and(|above| above.starts_with(folder))
                })
        };
        // The build system knows which of its own folders it has seen to.
        if area != Area::Output && matches!(seen, Seen::File { is_opened: true, .. }) {
            let hole = &mut step.observation.hole;
            *hole = hole.take().or_else(|| earlier_build::hole(self.places.tools, path, seen));
        }
        match (area, seen) {
            (Area::State(inner), _) => {
                self.check_state_file(step, path, seen);
                let is_read = matches!(
                    seen,
                    Seen::File { is_opened: true, .. }
                        | Seen::Whole(PathState::Listing(_) | PathState::Absent)
                );
                step.state_paths.push((inner.as_os_str().as_encoded_bytes(), is_read));
            }
            // The toolchain's version stands for its files, but not for which tools are installed.
            (Area::Toolchain, _)
                if step.kind == StepKind::Run && path.with_file_name("").ends_with("bin") =>
            {
                self.path_states.add_path(step, path, Look::Kind, None);
            }
            (Area::Toolchain, _) => {}
            // An earlier run may have made a folder that this one takes for granted.
            (Area::Output, Seen::Whole(PathState::Folder)) if is_presumed() => {
                step.observation.outputs.push((path.to_owned(), seen));
            }
            (Area::Temporary, Seen::Whole(PathState::Folder))
                if is_presumed()
                    && step.kind == StepKind::Run
                    && !self.places.is_temporary_root(path) =>
            {
                // By its absolute name alone, which holds wherever the checkout is.
                let name = path.as_os_str().as_encoded_bytes();
                let input = Input::path(Place::Machine, Look::Kind, name);
                step.observation.states.insert(input, state_of(PathState::Folder));
            }
            (Area::Output | Area::Temporary, _) if is_scratch(step) => {
                if step.kind == StepKind::Run && may_need(trace, self.places, path, seen) {
                    self.sharing.add_needed_scratch(step, path, seen);
                } else if area == Area::Temporary && was_vacant(trace, path, seen) {
                    self.add_vacancy(step, path);
                }
            }
            // The build system knows what its own steps have made there.
            (Area::Output, _)
                if step.kind == StepKind::Run
                    && !self.writers.is_built(path)
                    && self.sharing.is_anothers_work(step, &mut self.path_states, path, seen) => {}
            (Area::Output, _) => step.observation.outputs.push((path.to_owned(), seen)),
            (_, Seen::Whole(PathState::Folder)) if self.places.checkout.starts_with(path) => {}
            (_, Seen::Whole(PathState::Absent)) if is_searched_upwards(step) => {}
            _ if self.sharing.is_anothers_work(step, &mut self.path_states, path, seen) => {}
            _ => {
                self.path_states.add_sight(step, path, seen);
                self.add_permissions(step, path, area, seen);
            }
        }
        if !matches!(area, Area::State(_) | Area::Output) {
            self.add_searches(step, path, area);
        } else if area == Area::Output
            && step.kind == StepKind::Run
            && path.parent().is_some_and(|it| self.places.is_searched(it))
        {
            // The program may not be built yet when a skip is decided, so no search would find it.
            step.other_inputs.insert(Input::variable("PATH"));
        }
    }

    /// A file's permissions count with its content, and those of a folder apart. The usual ones are left out
    /// in the checkout, where a check may walk thousands of folders.
    fn add_permissions(&self, step: &mut StepReader<'a>, path: &Path, area: Area<'_>, seen: Seen) {
        let is_folder = matches!(seen, Seen::Whole(PathState::Folder | PathState::Listing(_)));
        let is_unusual = || path.metadata().is_ok_and(|it| downwind_os::is_restricted(&it));
        if is_folder
            && step.kind == StepKind::Run
            && !step.trace.permitted.contains(path)
            && !self.places.checkout.starts_with(path)
            && (area != Area::Checkout || is_unusual())
        {
            step.other_inputs.insert(InputKind::Permissions(self.places.name(path)).into());
        }
    }

    /// A program or a library that was found by its name may be found elsewhere next time.
    fn add_searches(&self, step: &mut StepReader<'a>, path: &Path, area: Area<'_>) {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return };
        let name = name.as_encoded_bytes();
        if self.places.is_searched(folder) {
            step.other_inputs.insert(InputKind::Program(name.to_vec()).into());
        } else if area == Area::Machine && name.contains_str(".so") {
            step.other_inputs.insert(InputKind::Library(name.to_vec()).into());
        }
    }

    /// Nothing clears the temporary folder between runs, so the step may find another's files there next time.
    fn add_vacancy(&self, step: &mut StepReader<'a>, path: &Path) {
        let left = self.probe.tree_digest(path).unwrap_or(ABSENT);
        let name =
            [left.to_string().as_bytes(), b" ", path.as_os_str().as_encoded_bytes()].concat();
        step.observation.states.insert(InputKind::Vacancy(name).into(), state_of_fact(true));
    }

    /// The repository's state is asked for after the step, so it must not have moved meanwhile.
    fn check_state_file(&self, step: &mut StepReader<'a>, path: &Path, seen: Seen) {
        if let Seen::File { stamp, is_opened: true } = seen
            && Stamp::at(path) != Some(stamp)
            && !self.writers.has(path)
        {
            step.observation
                .add_hole(format!("{} changed while it ran", path.display()), LEAVE_ALONE);
        }
    }
}
