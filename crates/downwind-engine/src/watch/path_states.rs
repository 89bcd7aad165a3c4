//! Gives each path that a step has seen the state that it had then.

use std::path::Path;

use downwind_core::step::ABSENT;
use downwind_schema::digest::Digest;
use downwind_schema::reads::PathState;
use downwind_schema::steps::Look;
use downwind_trace::{Seen, Stamp, Traces};
use foldhash::HashMap;

use super::places::Places;
use super::probe::{Probe, state_of};
use super::step_reader::StepReader;

/// The remedy for a file that has changed under a step.
pub(super) const LEAVE_ALONE: &str = "leave it alone during a run";

/// The state of a path, and the stamp if it is a file whose content was looked at.
type StateAndStamp = (Option<Digest>, Option<Stamp>);

pub(super) struct PathStates<'a> {
    probe: &'a Probe<'a>,
    places: &'a Places<'a>,
    traces: &'a Traces,
    /// Many steps look at the same paths.
    looked_at: HashMap<(&'a Path, Look), StateAndStamp>,
}

impl<'a> PathStates<'a> {
    pub(super) fn new(probe: &'a Probe<'a>, places: &'a Places<'a>, traces: &'a Traces) -> Self {
        Self { probe, places, traces, looked_at: HashMap::default() }
    }

    pub(super) fn add_sight(&mut self, step: &mut StepReader<'a>, path: &'a Path, seen: Seen) {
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
        step.observation.add_hole(format!("{} {event} while it ran", path.display()), LEAVE_ALONE);
        self.add_path(step, path, Look::Content, Some(ABSENT));
    }

    /// Without a state, it takes the one that the path has now.
    pub(super) fn add_path(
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
    pub(super) fn is_rewritten_alike(&mut self, path: &'a Path) -> bool {
        let steps = self.traces.steps.values();
        let writers = steps
            .filter(|trace| trace.written.contains(path) || trace.overwritten.contains_key(path));
        let before: Vec<_> = writers.map(|trace| trace.overwritten.get(path).copied()).collect();
        let now = self.look(path, Look::Content).0;
        !before.is_empty() && before.into_iter().all(|before| before.map(state_of) == now)
    }
}
