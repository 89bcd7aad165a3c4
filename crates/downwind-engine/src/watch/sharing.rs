//! Finds what one step of a trace has used of another's work.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use downwind_schema::reads::PathState;
use downwind_schema::steps::{Input, InputKind, Look, Place};
use downwind_trace::{Seen, Stamp, Traces};

use super::observation::{Observation, StepKind};
use super::path_states::PathStates;
use super::places::{Area, Places};
use super::probe::state_of;
use super::step_reader::StepReader;
use super::writers::Writers;

const SHARED_FILE_REMEDY: &str = "give each of them files of its own";

pub(super) struct Sharing<'a> {
    places: &'a Places<'a>,
    traces: &'a Traces,
    writers: &'a Writers<'a>,
    /// The folders of the checkout whose permissions any step has set.
    permitted: BTreeSet<&'a Path>,
    /// The steps that have made a file which a check has read, each with that file.
    providers: BTreeMap<&'a str, &'a Path>,
}

impl<'a> Sharing<'a> {
    pub(super) fn new(
        places: &'a Places<'a>,
        traces: &'a Traces,
        writers: &'a Writers<'a>,
    ) -> Self {
        let folders =
            traces.steps.values().flat_map(|trace| &trace.permitted).map(PathBuf::as_path);
        let permitted = folders.filter(|folder| places.area(folder) == Area::Checkout).collect();
        Self { places, traces, writers, permitted, providers: BTreeMap::new() }
    }

    /// Whether a file is one that another step has made. A build then depends on that step. A
    /// check cannot, since the other may be skipped.
    pub(super) fn is_anothers_work(
        &mut self,
        step: &mut StepReader<'a>,
        states: &mut PathStates<'a>,
        path: &'a Path,
        seen: Seen,
    ) -> bool {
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
        if states.is_rewritten_alike(path) {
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
            states.add_path(step, path, Look::Content, None);
            self.providers.insert(maker, path);
        }
        true
    }

    /// Notes that something was at a path before a check used it for its own files.
    pub(super) fn add_needed_scratch(
        &mut self,
        step: &mut StepReader<'a>,
        path: &'a Path,
        seen: Seen,
    ) {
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

    /// A check that writes into a folder of another's making would fail without that one.
    pub(super) fn check_presumed_folders(&mut self, step: &mut StepReader<'a>) {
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

    /// No input ties a check to another that sets the permissions of a folder.
    pub(super) fn check_permissions(&self, step: &mut StepReader<'a>) {
        let trace = step.trace;
        let is_set_for_it = |folder: &&&Path| {
            trace.seen.contains_key(**folder) && !trace.permitted.contains(**folder)
        };
        if let Some(folder) = self.permitted.iter().find(is_set_for_it) {
            let cause =
                format!("it uses {}, whose permissions another check sets", folder.display());
            step.observation.add_hole(cause, "have it set them itself");
        }
    }

    /// A check whose file another has used must never be skipped either.
    pub(super) fn mark_providers(
        self,
        observations: &mut BTreeMap<String, Observation>,
        kind: &dyn Fn(&str) -> StepKind,
    ) {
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
    }
}
