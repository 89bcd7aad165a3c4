//! What one step has used, as far as no build system is needed to tell.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use downwind_core::step::{InputStates, Step};
use downwind_schema::steps::Hole;
use downwind_trace::{Seen, Trace};

/// What a step is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    /// It builds. What it leaves, later steps may use.
    Build,
    /// It runs a check. It may be skipped, so no other step may need what it leaves.
    Run,
}

/// The inputs of one step.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// All that it has used, but for the build's output.
    pub states: InputStates,
    /// What it has found in the build's output. Only the build system knows where that came from.
    pub outputs: Vec<(PathBuf, Seen)>,
    /// The names of the build steps that made other files which it has read.
    pub makers: BTreeSet<String>,
    /// A service that may have read files for it.
    pub service: Option<String>,
    /// Any other reason why it may have used more.
    pub hole: Option<Hole>,
    /// The files under version control that it has changed, each with its earlier state if that is known.
    pub changed_sources: BTreeMap<PathBuf, InputStates>,
}

impl Observation {
    /// With no inputs yet, and with what the watch could not see.
    pub(super) fn of_gaps(trace: &Trace) -> Self {
        Self { service: trace.services.first().cloned(), hole: hole_of(trace), ..Self::default() }
    }

    /// Keeps the first hole.
    pub fn add_hole(&mut self, cause: impl Into<String>, remedy: &str) {
        self.hole.get_or_insert_with(|| Hole::new(cause, remedy));
    }

    /// The step, which names no nodes and no earlier steps yet.
    pub fn into_step(self) -> Step {
        let of_service = self.service.map(|service| {
            Hole::new(
                format!("it talks to the service at {service}, which may read files for it"),
                format!(
                    "if that reads none that matter, add {service:?} to `services` under `[trust]`"
                ),
            )
        });
        Step::new(self.states, self.hole.or(of_service))
    }
}

fn hole_of(trace: &Trace) -> Option<Hole> {
    if let Some(cause) = &trace.disturbance {
        let hole = Hole::new(cause, "it runs unwatched, so keep that in a check of its own");
        return Some(Hole { is_unwatchable: true, ..hole });
    }
    trace.blind_spot.as_ref().map(|cause| Hole::new(cause, "keep that in a check of its own"))
}
