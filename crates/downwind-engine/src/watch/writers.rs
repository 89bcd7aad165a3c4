//! Which steps of a trace have written each path.

use std::path::Path;

use downwind_trace::Traces;
use foldhash::HashMap;

use super::observation::StepKind;

pub(super) struct Writers<'a> {
    /// What was prepared for every step is left out.
    by_path: HashMap<&'a Path, Vec<&'a str>>,
    /// Tells the kind of a step by its name.
    kind: &'a dyn Fn(&str) -> StepKind,
}

impl<'a> Writers<'a> {
    pub(super) fn new(traces: &'a Traces, kind: &'a dyn Fn(&str) -> StepKind) -> Self {
        let mut by_path: HashMap<&Path, Vec<&str>> = HashMap::default();
        for (name, trace) in &traces.steps {
            for path in trace.written.difference(&traces.prepared) {
                by_path.entry(path).or_default().push(name);
            }
        }
        Self { by_path, kind }
    }

    /// Whether a step has written this very path.
    pub(super) fn has(&self, path: &Path) -> bool {
        self.by_path.contains_key(path)
    }

    /// Those of the path, or else of the nearest folder above it that has any.
    pub(super) fn of(&self, path: &Path) -> impl Iterator<Item = &'a str> {
        path.ancestors().find_map(|place| self.by_path.get(place)).into_iter().flatten().copied()
    }

    /// Whether only the steps of a build have written a path.
    pub(super) fn is_built(&self, path: &Path) -> bool {
        self.of(path).all(|writer| (self.kind)(writer) == StepKind::Build)
    }

    /// A check other than `step` that has written the path or a folder above it, with what it has written.
    pub(super) fn other_check<'p>(
        &self,
        path: &'p Path,
        step: &str,
    ) -> Option<(&'p Path, &'a str)> {
        let is_other_check =
            |writer: &&str| *writer != step && (self.kind)(writer) == StepKind::Run;
        path.ancestors().find_map(|place| {
            Some((place, self.by_path.get(place)?.iter().copied().find(is_other_check)?))
        })
    }
}
