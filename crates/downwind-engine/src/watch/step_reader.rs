//! What is known of one step while its trace is read.

use std::collections::BTreeSet;
use std::path::Path;

use downwind_schema::steps::Input;
use downwind_trace::Trace;
use foldhash::HashSet;

use super::observation::{Observation, StepKind};
use super::pathless::names_searched_upwards;

pub(super) struct StepReader<'a> {
    pub(super) name: &'a str,
    pub(super) trace: &'a Trace,
    pub(super) kind: StepKind,
    pub(super) observation: Observation,
    /// Those that need no path to tell their state.
    pub(super) other_inputs: BTreeSet<Input>,
    /// The names that it has looked for in every folder above the checkout.
    pub(super) searched_upwards: BTreeSet<&'a [u8]>,
    /// The paths that it has written, and the folders above those.
    pub(super) written_in: HashSet<&'a Path>,
    /// The paths that it has used in the repository's own folder, each with whether it has read that.
    pub(super) state_paths: Vec<(&'a [u8], bool)>,
}

impl<'a> StepReader<'a> {
    pub(super) fn new(name: &'a str, trace: &'a Trace, kind: StepKind, checkout: &Path) -> Self {
        Self {
            name,
            trace,
            kind,
            observation: Observation::of_gaps(trace),
            other_inputs: BTreeSet::new(),
            searched_upwards: names_searched_upwards(trace, checkout),
            written_in: trace.written.iter().flat_map(|path| path.ancestors()).collect(),
            state_paths: Vec::new(),
        }
    }
}
