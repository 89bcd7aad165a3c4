//! Turns the traces of some steps into their inputs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bstr::ByteSlice;
use downwind_core::step::{ABSENT, InputProbe};
use downwind_schema::digest::Digest;
use downwind_schema::reads::PathState;
use downwind_schema::steps::{Hole, Input, InputKind, Look, Place};
use downwind_trace::{Seen, Stamp, Trace, Traces};
use foldhash::{HashMap, HashSet};

use super::observation::{Observation, StepKind};
use super::places::{Area, Places};
use super::probe::{Probe, state_of, state_of_fact};
use super::scratch::{claims, is_scratch, is_written_blindly, may_need, was_vacant};
use crate::repository::StateReads;

/// More would make every look-up of the step slow.
pub(super) const MOST_PATHS: usize = 50_000;
const RUN_AGAIN: &str = "leave it alone during a run";

/// The state of a path, and the stamp if it is a file whose content was looked at.
type StateAndStamp = (Option<Digest>, Option<Stamp>);

pub(super) struct Interpreter<'a> {
    probe: &'a Probe<'a>,
    places: &'a Places<'a>,
    traces: &'a Traces,
    state: &'a InputProbe<'a>,
    /// Tells the kind of a step by its name.
    kind: &'a dyn Fn(&str) -> StepKind,
    /// The steps that have written each path.
    writers: HashMap<&'a Path, Vec<&'a str>>,
    /// Many steps look at the same paths.
    looked_at: HashMap<(&'a Path, Look), StateAndStamp>,
    /// The checks that have made a file which another has read, each with that file.
    providers: BTreeMap<&'a str, &'a Path>,
}

/// One step, while its trace is read.
struct StepReader<'a> {
    name: &'a str,
    trace: &'a Trace,
    kind: StepKind,
    observation: Observation,
    /// Those that need no path to tell their state.
    other_inputs: BTreeSet<Input>,
}

impl<'a> Interpreter<'a> {
    pub(super) fn new(
        probe: &'a Probe<'a>,
        places: &'a Places<'a>,
        traces: &'a Traces,
        state: &'a InputProbe<'a>,
        kind: &'a dyn Fn(&str) -> StepKind,
    ) -> Self {
        let mut writers: HashMap<&Path, Vec<&str>> = HashMap::default();
        for (name, trace) in &traces.steps {
            for path in trace.written.difference(&traces.prepared) {
                writers.entry(path).or_default().push(name);
            }
        }
        Self {
            probe,
            places,
            traces,
            state,
            kind,
            writers,
            looked_at: HashMap::default(),
            providers: BTreeMap::new(),
        }
    }

    pub(super) fn observe(mut self) -> BTreeMap<String, Observation> {
        let kind = self.kind;
        let mut observations = BTreeMap::new();
        for (name, trace) in &self.traces.steps {
            let observation = Observation {
                service: trace.services.first().cloned(),
                hole: hole_of(trace),
                ..Observation::default()
            };
            let step = StepReader {
                name,
                trace,
                kind: kind(name),
                observation,
                other_inputs: BTreeSet::new(),
            };
            observations.insert(name.clone(), self.read(step));
        }
        for (name, path) in self.providers {
            if let Some(provider) =
                observations.get_mut(name).filter(|_| kind(name) == StepKind::Run)
            {
                provider.add_hole(
                    format!("it makes {}, which another check uses", path.display()),
                    SHARED_FILE_REMEDY,
                );
            }
        }
        observations
    }

    fn read(&mut self, mut step: StepReader<'a>) -> Observation {
        let trace = step.trace;
        if trace.seen.len() > MOST_PATHS {
            step.observation.add_hole(format!("it uses over {MOST_PATHS} paths"), "split it up");
            return step.observation;
        }
        let searched_upwards = self.names_searched_upwards(trace);
        let written_in: HashSet<&Path> =
            trace.written.iter().flat_map(|path| path.ancestors()).collect();
        let mut state_paths = Vec::new();
        for (path, &seen) in &trace.seen {
            let area = self.places.area(path);
            let is_scratch = || is_scratch(trace, &written_in, path, seen);
            let is_presumed = || trace.presumed.contains(path) && !trace.ensured.contains(path);
            let is_searched_upwards = || {
                path.file_name()
                    .is_some_and(|name| searched_upwards.contains(name.as_encoded_bytes()))
                    && path.parent().is_some_and(|folder| {
                        self.places.checkout.parent().is_some_and(|above| above.starts_with(folder))
                    })
            };
            match (area, seen) {
                (Area::State(inner), _) => {
                    self.check_state_file(&mut step, path, seen);
                    let is_read = matches!(
                        seen,
                        Seen::File { is_opened: true, .. }
                            | Seen::Whole(PathState::Listing(_) | PathState::Absent)
                    );
                    state_paths.push((inner.as_os_str().as_encoded_bytes(), is_read));
                }
                // The toolchain's version stands for its files, but not for which tools are installed.
                (Area::Toolchain, _)
                    if step.kind == StepKind::Run && path.with_file_name("").ends_with("bin") =>
                {
                    self.add_path(&mut step, path, Look::Kind, None);
                }
                (Area::Toolchain, _) => {}
                // An earlier run may have made a folder that this one takes for granted.
                (Area::Output, Seen::Whole(PathState::Folder)) if is_presumed() => {
                    step.observation.outputs.push((path.clone(), seen));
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
                (Area::Output | Area::Temporary, _) if is_scratch() => {
                    if step.kind == StepKind::Run && may_need(trace, self.places, path, seen) {
                        self.add_needed_scratch(&mut step, path, seen);
                    } else if area == Area::Temporary && was_vacant(trace, path, seen) {
                        self.add_vacancy(&mut step, path);
                    }
                }
                // The build system knows what its own steps have made there.
                (Area::Output, _)
                    if step.kind == StepKind::Run
                        && !self.is_built(path)
                        && self.is_anothers_work(&mut step, path, seen) => {}
                (Area::Output, _) => step.observation.outputs.push((path.clone(), seen)),
                (_, Seen::Whole(PathState::Folder)) if self.places.checkout.starts_with(path) => {}
                (_, Seen::Whole(PathState::Absent)) if is_searched_upwards() => {}
                _ if self.is_anothers_work(&mut step, path, seen) => {}
                _ => self.add_sight(&mut step, path, seen),
            }
            if !matches!(area, Area::State(_) | Area::Output) {
                self.add_searches(&mut step, path, area);
            } else if area == Area::Output
                && step.kind == StepKind::Run
                && path.parent().is_some_and(|it| self.places.is_searched(it))
            {
                // The program may not be built yet when a skip is decided, so no search would find it.
                step.other_inputs.insert(Input::variable("PATH"));
            }
        }
        self.add_writes(&mut step);
        if step.kind == StepKind::Run {
            self.check_presumed_folders(&mut step);
            step.other_inputs.extend(claims(trace, &self.traces.prepared, self.places));
        }

        let other_inputs = &mut step.other_inputs;
        // In a linked worktree `.git` is a file. Only git itself answers the same in both.
        if !state_paths.is_empty() && (trace.git_calls.is_empty() || trace.reads_git_itself) {
            other_inputs.insert(Input::path(Place::Checkout, Look::Kind, ".git"));
        }
        other_inputs.extend(
            searched_upwards.into_iter().map(|name| InputKind::Above(name.to_vec()).into()),
        );
        if state_paths.iter().any(|(path, _)| !path.is_empty()) {
            let reads = StateReads {
                paths: state_paths,
                calls: &trace.git_calls,
                has_other_reader: trace.reads_git_itself,
            };
            let parts = self.probe.repository.state_parts(&reads);
            other_inputs.extend(parts.into_iter().map(|part| InputKind::Repository(part).into()));
        }
        other_inputs
            .extend(trace.variables.iter().map(|name| Input::variable(name.as_encoded_bytes())));
        other_inputs.extend(trace.libc_variables.iter().map(Input::variable));
        if trace.lister.is_some() {
            other_inputs.extend(self.probe.listed_variables().map(Input::variable));
            other_inputs.insert(InputKind::VariableNames.into());
        }
        for (port, &was_served) in &trace.ports {
            let input = InputKind::Port(port.to_string().into()).into();
            step.observation.states.insert(input, state_of_fact(was_served));
        }
        for (name, &was_bound) in &trace.abstract_sockets {
            let input = InputKind::Port([b"@", &name[..]].concat()).into();
            step.observation.states.insert(input, state_of_fact(was_bound));
        }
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

    /// The names that a step has looked for in the folders above the checkout, up to the root.
    fn names_searched_upwards(&self, trace: &'a Trace) -> BTreeSet<&'a [u8]> {
        let Some(parent) = self.places.checkout.parent() else { return BTreeSet::new() };
        let absent = trace.seen.iter().filter(|(_, seen)| **seen == Seen::Whole(PathState::Absent));
        let in_root = absent.filter(|(path, _)| path.parent() == Some(Path::new("/")));
        let names = in_root.filter_map(|(path, _)| path.file_name());
        names
            .filter(|name| trace.seen.contains_key(&parent.join(name)))
            .map(|name| name.as_encoded_bytes())
            .collect()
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

    fn add_sight(&mut self, step: &mut StepReader<'a>, path: &'a Path, seen: Seen) {
        let is_own = step.trace.written.contains(path) || step.trace.removed.contains(path);
        let (look, first_state) = match seen {
            Seen::Whole(found @ PathState::Listing(_)) => (Look::Entries, Some(state_of(found))),
            Seen::Whole(PathState::Present) if !is_own => (Look::Kind, None),
            // It may have been read after another process had made it.
            Seen::Whole(PathState::Absent)
                if !is_own && self.look(path, Look::Kind).0 != Some(ABSENT) =>
            {
                return step
                    .observation
                    .add_hole(format!("{} appeared while it ran", path.display()), RUN_AGAIN);
            }
            // A second look at the same path is not recorded.
            Seen::Whole(found @ (PathState::Folder | PathState::Link(_)))
                if !is_own && self.look(path, Look::Kind).0 != Some(state_of(found)) =>
            {
                return step
                    .observation
                    .add_hole(format!("{} changed while it ran", path.display()), RUN_AGAIN);
            }
            Seen::Whole(found) => (Look::Kind, Some(state_of(found))),
            Seen::File { stamp, .. } if self.look(path, Look::Content).1 == Some(stamp) => {
                (Look::Content, None)
            }
            Seen::File { .. } => match step.trace.overwritten.get(path) {
                Some(&before) => (Look::Content, Some(state_of(before))),
                None if self.is_rewritten_alike(path) => (Look::Content, None),
                None => {
                    return step
                        .observation
                        .add_hole(format!("{} changed while it ran", path.display()), RUN_AGAIN);
                }
            },
        };
        self.add_path(step, path, look, first_state);
    }

    /// Without a state, it takes the one that the path has now.
    fn add_path(
        &mut self,
        step: &mut StepReader<'a>,
        path: &'a Path,
        look: Look,
        state: Option<Digest>,
    ) {
        let Some(state) = state.or_else(|| self.look(path, look).0) else {
            return step.observation.add_hole(
                format!("it uses {}, which cannot be hashed", path.display()),
                "keep that file readable, and below 2 GiB",
            );
        };
        step.observation
            .states
            .extend(self.places.inputs(path, look).into_iter().map(|input| (input, state)));
    }

    fn look(&mut self, path: &'a Path, look: Look) -> StateAndStamp {
        // The stamp is taken last, so that it also vouches for the hash.
        *self.looked_at.entry((path, look)).or_insert_with(|| {
            let state = self.probe.state_at(path, look);
            (state, if look == Look::Content { Stamp::at(path) } else { None })
        })
    }

    /// Whether steps have written or touched a file of the checkout, and left it as it was.
    fn is_rewritten_alike(&mut self, path: &'a Path) -> bool {
        let steps = self.traces.steps.values();
        let writers = steps
            .filter(|trace| trace.written.contains(path) || trace.overwritten.contains_key(path));
        let before: Vec<_> = writers.map(|trace| trace.overwritten.get(path).copied()).collect();
        let now = self.look(path, Look::Content).0;
        !before.is_empty() && before.into_iter().all(|before| before.map(state_of) == now)
    }

    fn writers_of(&self, path: &Path) -> impl Iterator<Item = &'a str> {
        path.ancestors().find_map(|place| self.writers.get(place)).into_iter().flatten().copied()
    }

    /// Whether only the steps of a build have written a path.
    fn is_built(&self, path: &Path) -> bool {
        self.writers_of(path).all(|writer| (self.kind)(writer) == StepKind::Build)
    }

    /// Whether a file is one that another step has made. A build then depends on that step. A
    /// check cannot, since the other may be skipped.
    fn is_anothers_work(&mut self, step: &mut StepReader<'a>, path: &'a Path, seen: Seen) -> bool {
        let Seen::File { stamp, .. } = seen else { return false };
        // An empty file that each step would make, as one for a lock is, tells nothing.
        if stamp.size() == 0 && step.trace.written.contains(path) {
            return false;
        }
        // A build that has only added to a file, or opened it for writing, does not stand for its content.
        let has_made = |writer: &str| {
            path.ancestors().any(|place| self.traces.steps[writer].made.contains(place))
        };
        let is_maker = |writer: &&str| {
            *writer != step.name && (step.kind == StepKind::Run || has_made(writer))
        };
        let Some(maker) = self.writers_of(path).find(is_maker) else {
            return false;
        };
        if self.is_rewritten_alike(path) {
            return false;
        }
        if step.kind == StepKind::Build {
            let is_read_too_early = Stamp::at(path).is_some_and(|now| now != stamp);
            if is_read_too_early && self.places.area(path) == Area::Checkout {
                step.observation.add_hole(
                    format!("it reads {} before the build has written it", path.display()),
                    "commit what the build writes, or have it write into its own folder",
                );
            }
            step.observation.makers.insert(maker.to_owned());
        } else {
            step.observation.add_hole(
                format!("it reads {}, which another check has made", path.display()),
                SHARED_FILE_REMEDY,
            );
            // The input keeps the two in one shard.
            self.add_path(step, path, Look::Content, None);
            self.providers.insert(maker, path);
        }
        true
    }

    /// Nothing clears the temporary folder between runs, so the step may find another's files there next time.
    fn add_vacancy(&self, step: &mut StepReader<'a>, path: &Path) {
        let left = self.probe.tree_digest(path).unwrap_or(ABSENT);
        let name =
            [left.to_string().as_bytes(), b" ", path.as_os_str().as_encoded_bytes()].concat();
        step.observation.states.insert(InputKind::Vacancy(name).into(), state_of_fact(true));
    }

    /// Notes that something was at a path before a check used it for its own files.
    fn add_needed_scratch(&mut self, step: &mut StepReader<'a>, path: &'a Path, seen: Seen) {
        let is_other_check =
            |writer: &&str| *writer != step.name && (self.kind)(writer) == StepKind::Run;
        let made_by_check = path.ancestors().find_map(|place| {
            Some((place, self.writers.get(place)?.iter().copied().find(is_other_check)?))
        });
        let (look, found) = match seen {
            Seen::Whole(listing @ PathState::Listing(_)) => (Look::Entries, listing),
            Seen::Whole(other) => (Look::Kind, other),
            Seen::File { .. } => (Look::Kind, PathState::Present),
        };
        let name = self.places.name(path);
        match made_by_check {
            // Most checks would make the folder themselves, with the very same call.
            Some((top, _)) if matches!(found, PathState::Folder | PathState::Listing(_)) => {
                step.other_inputs.insert(InputKind::Borrowed(self.places.name(top)).into());
            }
            Some((_, maker)) => {
                let cause = format!("it uses {}, which another check has made", path.display());
                step.observation.add_hole(cause, SHARED_FILE_REMEDY);
                self.providers.insert(maker, path);
            }
            None => {
                let place = if name.starts_with(b"/") { Place::Machine } else { Place::Output };
                step.observation.states.insert(Input::path(place, look, name), state_of(found));
            }
        }
    }

    /// A check that writes into a folder of another's making would fail without that one.
    fn check_presumed_folders(&mut self, step: &mut StepReader<'a>) {
        for folder in step.trace.presumed.difference(&step.trace.ensured) {
            let is_other_check =
                |writer: &&str| *writer != step.name && (self.kind)(writer) == StepKind::Run;
            let maker = self.writers_of(folder).find(is_other_check);
            if let Some(maker) = maker {
                let cause =
                    format!("it writes into {}, which another check has made", folder.display());
                step.observation
                    .add_hole(cause, "have each of them make sure that the folder is there");
                self.providers.insert(maker, folder);
            }
        }
    }

    /// A skip must leave the checkout as a run would. So a tracked file that a step writes must
    /// come out as it was, and is then an input.
    fn add_writes(&mut self, step: &mut StepReader<'a>) {
        for path in &step.trace.written {
            let area = self.places.area(path);
            let was_there = matches!(
                step.trace.seen.get(path),
                Some(Seen::File { .. } | Seen::Whole(PathState::Present))
            );
            let leaves_trace =
                was_there && step.kind == StepKind::Run || path.symlink_metadata().is_ok();
            if matches!(area, Area::Temporary | Area::Machine)
                && step.kind == StepKind::Run
                && leaves_trace
            {
                let name = path.as_os_str().as_encoded_bytes();
                step.other_inputs.insert(InputKind::Generated(name.to_vec()).into());
            }
            if matches!(area, Area::Temporary | Area::Machine)
                && step.kind == StepKind::Run
                && is_written_blindly(step.trace, path)
            {
                let input = InputKind::Writable(path.as_os_str().as_encoded_bytes().to_vec());
                step.observation.states.insert(input.into(), state_of_fact(true));
            }
            let Some(tracked) =
                self.probe.repository.inside(path).filter(|_| area == Area::Checkout)
            else {
                continue;
            };
            if self.probe.tree.find(&tracked).is_none() {
                // Somebody may commit it, and it then must come out as it was.
                if leaves_trace {
                    step.other_inputs
                        .insert(InputKind::Generated(tracked.as_bytes().to_vec()).into());
                } else if !step.trace.seen.contains_key(path) {
                    // It has removed the file again, and could not make it where a folder is.
                    self.add_path(step, path, Look::Kind, None);
                }
                continue;
            }
            let before = step.trace.overwritten.get(path).copied().map(state_of);
            if before.is_some() && before == self.look(path, Look::Content).0 {
                self.add_path(step, path, Look::Content, before);
            } else {
                let inputs = self.places.inputs(path, Look::Content).into_iter();
                let states = inputs.filter_map(|input| Some((input, before?))).collect();
                step.observation.changed_sources.insert(path.clone(), states);
                step.observation.add_hole(
                    format!("it changes {tracked}"),
                    "commit what it writes, or have git ignore that file",
                );
            }
        }
    }

    /// The repository's state is asked for after the step, so it must not have moved meanwhile.
    fn check_state_file(&self, step: &mut StepReader<'a>, path: &Path, seen: Seen) {
        if let Seen::File { stamp, is_opened: true } = seen
            && Stamp::at(path) != Some(stamp)
            && !self.writers.contains_key(path)
        {
            step.observation
                .add_hole(format!("{} changed while it ran", path.display()), RUN_AGAIN);
        }
    }
}

const SHARED_FILE_REMEDY: &str = "give each of them files of its own";

fn hole_of(trace: &Trace) -> Option<Hole> {
    if let Some(cause) = &trace.disturbance {
        let hole = Hole::new(cause, "it runs unwatched, so keep that in a check of its own");
        return Some(Hole { is_unwatchable: true, ..hole });
    }
    trace.blind_spot.as_ref().map(|cause| Hole::new(cause, "keep that in a check of its own"))
}
