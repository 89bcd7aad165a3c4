//! Turns the traces of some steps into their inputs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use downwind_core::step::{ABSENT, InputProbe};
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;
use downwind_schema::reads::PathState;
use downwind_schema::steps::{Input, InputKind, Look, Place};
use downwind_trace::{Seen, Stamp, Trace, Traces};
use foldhash::{HashMap, HashSet};

use super::observation::{Observation, StepKind};
use super::pathless::{names_searched_upwards, port_states, repository_inputs, variable_inputs};
use super::places::{Area, Places};
use super::probe::{Probe, state_of, state_of_fact};
use super::scratch::{claims, is_scratch, is_written_blindly, may_need, was_vacant};
use super::writers::Writers;

/// More would make every look-up of the step slow.
pub(super) const MOST_PATHS: usize = 50_000;
const SHARED_FILE_REMEDY: &str = "give each of them files of its own";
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
    writers: Writers<'a>,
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
    /// The names that it has looked for in every folder above the checkout.
    searched_upwards: BTreeSet<&'a [u8]>,
    /// The paths that it has written, and the folders above those.
    written_in: HashSet<&'a Path>,
    /// The paths that it has used in the repository's own folder, each with whether it has read that.
    state_paths: Vec<(&'a [u8], bool)>,
}

impl<'a> Interpreter<'a> {
    pub(super) fn new(
        probe: &'a Probe<'a>,
        places: &'a Places<'a>,
        traces: &'a Traces,
        state: &'a InputProbe<'a>,
        kind: &'a dyn Fn(&str) -> StepKind,
    ) -> Self {
        Self {
            probe,
            places,
            traces,
            state,
            kind,
            writers: Writers::new(traces, kind),
            looked_at: HashMap::default(),
            providers: BTreeMap::new(),
        }
    }

    pub(super) fn observe(mut self) -> BTreeMap<String, Observation> {
        let kind = self.kind;
        let mut observations = BTreeMap::new();
        for (name, trace) in &self.traces.steps {
            let observation = Observation::of_gaps(trace);
            let step = StepReader {
                name,
                trace,
                kind: kind(name),
                observation,
                other_inputs: BTreeSet::new(),
                searched_upwards: names_searched_upwards(trace, self.places.checkout),
                written_in: trace.written.iter().flat_map(|path| path.ancestors()).collect(),
                state_paths: Vec::new(),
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

        for (path, &seen) in &trace.seen {
            self.add_seen(&mut step, path, seen);
        }
        self.add_writes(&mut step);
        if step.kind == StepKind::Run {
            self.check_presumed_folders(&mut step);
            self.check_unrecorded_changes(&mut step);
            step.other_inputs.extend(self.ensured_folders(trace));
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
                self.add_path(step, path, Look::Kind, None);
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
                    self.add_needed_scratch(step, path, seen);
                } else if area == Area::Temporary && was_vacant(trace, path, seen) {
                    self.add_vacancy(step, path);
                }
            }
            // The build system knows what its own steps have made there.
            (Area::Output, _)
                if step.kind == StepKind::Run
                    && !self.writers.is_built(path)
                    && self.is_anothers_work(step, path, seen) => {}
            (Area::Output, _) => step.observation.outputs.push((path.to_owned(), seen)),
            (_, Seen::Whole(PathState::Folder)) if self.places.checkout.starts_with(path) => {}
            (_, Seen::Whole(PathState::Absent)) if is_searched_upwards(step) => {}
            _ if self.is_anothers_work(step, path, seen) => {}
            _ => self.add_sight(step, path, seen),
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
                return self.add_unsteady(step, path, "appeared");
            }
            // A second look at the same path is not recorded.
            Seen::Whole(found @ (PathState::Folder | PathState::Link(_)))
                if !is_own && self.look(path, Look::Kind).0 != Some(state_of(found)) =>
            {
                return self.add_unsteady(step, path, "changed");
            }
            Seen::Whole(found) => (Look::Kind, Some(state_of(found))),
            Seen::File { stamp, .. } if self.look(path, Look::Content).1 == Some(stamp) => {
                (Look::Content, None)
            }
            Seen::File { .. } => match step.trace.overwritten.get(path) {
                Some(&before) => (Look::Content, Some(state_of(before))),
                None if self.is_rewritten_alike(path) => (Look::Content, None),
                None => {
                    return self.add_unsteady(step, path, "changed");
                }
            },
        };
        self.add_path(step, path, look, first_state);
    }

    /// The input still ties the step to whichever check writes there.
    fn add_unsteady(&mut self, step: &mut StepReader<'a>, path: &'a Path, event: &str) {
        step.observation.add_hole(format!("{} {event} while it ran", path.display()), RUN_AGAIN);
        self.add_path(step, path, Look::Content, Some(ABSENT));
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
        let Some(maker) = self.writers.of(path).find(is_maker) else {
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
        let (look, found) = match seen {
            Seen::Whole(listing @ PathState::Listing(_)) => (Look::Entries, listing),
            Seen::Whole(other) => (Look::Kind, other),
            Seen::File { .. } => (Look::Kind, PathState::Present),
        };
        let name = self.places.name(path);
        match self.writers.other_check(path, step.name) {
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

    /// No input shows the permissions of a folder, nor ties a check to what another writes among the
    /// repository's own files.
    fn check_unrecorded_changes(&self, step: &mut StepReader<'a>) {
        let trace = step.trace;
        let others = self.traces.steps.iter().filter(|(name, _)| *name != step.name);
        let permitted = others.flat_map(|(_, other)| other.permitted.difference(&trace.permitted));
        let is_in_checkout = |folder: &&PathBuf| self.places.area(folder) == Area::Checkout;
        if let Some(folder) =
            permitted.filter(is_in_checkout).find(|folder| trace.seen.contains_key(*folder))
        {
            let cause =
                format!("it uses {}, whose permissions another check sets", folder.display());
            step.observation.add_hole(cause, "have it set them itself");
        }
        // git refreshes its index for a mere question.
        let mut written = trace.written.iter().filter(|_| trace.git_calls.is_empty());
        if let Some(file) = written.find(|path| matches!(self.places.area(path), Area::State(_))) {
            step.observation.add_hole(
                format!("it changes {}", file.display()),
                "give it a repository of its own",
            );
        }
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

    /// A check that writes into a folder of another's making would fail without that one.
    fn check_presumed_folders(&mut self, step: &mut StepReader<'a>) {
        for folder in step.trace.presumed.difference(&step.trace.ensured) {
            if let Some((_, maker)) = self.writers.other_check(folder, step.name) {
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
        let trace = step.trace;
        // A file that it has given a second name may have been written by that.
        let mut touched: Vec<&PathBuf> =
            trace.overwritten.keys().filter(|path| !self.writers.has(path)).collect();
        touched.retain(|path| !trace.written.contains(*path) && !self.is_rewritten_alike(path));
        for path in trace.written.iter().chain(touched) {
            let area = self.places.area(path);
            let was_there = matches!(
                step.trace.seen.get(path),
                Some(Seen::File { .. } | Seen::Whole(PathState::Present))
            );
            let leaves_trace = match step.kind {
                StepKind::Run => was_there || step.trace.has_left(path),
                StepKind::Build => path.symlink_metadata().is_ok(),
            };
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
            // A later step may have put back what this one has changed.
            if before.is_some() && self.is_rewritten_alike(path) {
                self.add_path(step, path, Look::Content, before);
            } else {
                // Its readers must run with it. A look at the file after all tests may not show what they find.
                if step.kind == StepKind::Run {
                    step.other_inputs
                        .insert(InputKind::Generated(tracked.as_bytes().to_vec()).into());
                }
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
            && !self.writers.has(path)
        {
            step.observation
                .add_hole(format!("{} changed while it ran", path.display()), RUN_AGAIN);
        }
    }
}
