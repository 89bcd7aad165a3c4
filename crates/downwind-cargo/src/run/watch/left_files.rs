//! What build scripts and macros leave in the checkout, or in the target folder beside their own outputs.
//!
//! A full run has those files when its tests start. So where one is missing, its step runs again, even
//! if all tests of its package can be skipped.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use downwind_core::step::{ABSENT, InputStates};
use downwind_engine::watch::Watcher;
use downwind_schema::digest::Digest;
use downwind_schema::steps::{Input, InputKind, Look, Place, StepId};
use downwind_trace::Trace;

use crate::outputs::disk::is_present;
use crate::run::call::context::JobContext;

/// The files that the steps of a build have left, each with its state and its step.
#[derive(Default)]
pub(super) struct LeftFiles(BTreeMap<Input, (Digest, StepId)>);

impl LeftFiles {
    pub(super) fn add(&mut self, step: &StepId, files: &InputStates) {
        self.0.extend(files.iter().map(|(input, state)| (input.clone(), (*state, step.clone()))));
    }

    /// Those of one member's steps. Each in the target folder is also named as left, for the tests that work there.
    pub(super) fn of_group(&self, group: &str) -> InputStates {
        let mut states = InputStates::new();
        for (input, (state, _)) in self.0.iter().filter(|(_, (_, step))| step.group() == group) {
            states.insert(input.clone(), *state);
            if let Some(InputKind::Path(Place::Output, _, name)) = input.kind() {
                states.insert(InputKind::LeftOutput(name).into(), ABSENT);
            }
        }
        states
    }

    /// The steps that have made any of these inputs, or a folder above one.
    pub(super) fn makers(&self, inputs: &InputStates) -> impl Iterator<Item = &StepId> {
        let mut makers = Vec::new();
        for input in inputs.keys().filter(|_| !self.0.is_empty()) {
            let Some(InputKind::Path(place, _, name)) = input.kind() else { continue };
            for around in downwind_os::path_of_bytes(&name).ancestors() {
                let left = Input::path(place, Look::Content, around.as_os_str().as_encoded_bytes());
                makers.extend(self.0.get(&left).map(|(_, step)| step));
            }
        }
        makers.into_iter()
    }
}

/// The paths outside these folders that a step has written, and that are still there.
pub(super) fn written_outside<'t>(
    context: &JobContext<'_>,
    trace: &'t Trace,
    folders: &[&Path],
) -> Vec<&'t PathBuf> {
    let folders: Vec<PathBuf> =
        folders.iter().map(|folder| context.places().real(folder)).collect();
    let is_outside = |path: &&PathBuf| !folders.iter().any(|folder| path.starts_with(folder));
    trace.written.iter().filter(is_outside).filter(|path| is_present(path)).collect()
}

/// The states of those of the paths that are in the checkout or the target folder. Elsewhere tools
/// keep their caches, which change all the time.
pub(super) fn states(
    context: &JobContext<'_>,
    watcher: &Watcher<'_>,
    paths: Vec<&PathBuf>,
) -> InputStates {
    let places = context.places();
    let is_own = |path: &&PathBuf| {
        let is_tools = watcher.tools().caches.iter().any(|cache| path.starts_with(cache));
        !is_tools && (places.source(path).is_some() || path.starts_with(&places.output))
    };
    let paths: Vec<PathBuf> = paths.into_iter().filter(is_own).cloned().collect();
    let below = watcher.declared(&paths, &[]);
    let tops = paths.iter().filter_map(|path| watcher.at(path, Look::Content));
    tops.chain(below).flatten().collect()
}

/// Removes those of a step's files that are in the target folder, and still as it left them. Its next
/// run may not make them.
pub(super) fn remove_from_target_folder(
    context: &JobContext<'_>,
    watcher: &Watcher<'_>,
    left: &InputStates,
) {
    for (input, state) in left {
        if let Some(InputKind::Path(Place::Output, _, name)) = input.kind()
            && watcher.state(input) == Some(*state)
        {
            let _ = fs::remove_file(context.folders.target.join(downwind_os::path_of_bytes(&name)));
        }
    }
}
