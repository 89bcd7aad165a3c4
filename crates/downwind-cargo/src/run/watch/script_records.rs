//! Lets tasks share the log's records of downloaded crates' scripts. Tests and tasks use the same runs
//! of those, and either may be the first to start one.

use downwind_core::step::{InputProbe, InputStates, Step};
use downwind_engine::watch::Watcher;
use downwind_schema::steps::StepId;

use super::download_steps::bundled_libraries;
use super::step_log::{BuildStep, StepLog};
use crate::outputs::fingerprints::UnitFolders;
use crate::outputs::product::FileVersion;
use crate::outputs::script_files::ScriptFiles;

pub(crate) struct ScriptRecords<'a> {
    log: StepLog<'a>,
    has_changed: bool,
}

impl<'a> ScriptRecords<'a> {
    pub(crate) fn new(log: StepLog<'a>) -> Self {
        Self { log, has_changed: false }
    }

    /// Whether a unit is a run that was watched, and whose inputs have changed since.
    pub(crate) fn is_outdated(&self, unit: &UnitFolders, probe: &InputProbe<'_>) -> bool {
        let marker = ScriptFiles::of(&unit.out_dir).marker;
        FileVersion::at(&marker).is_some_and(|version| {
            self.log.get(&marker, version).is_some()
                && self.log.with_same_inputs(&marker, version, probe).is_none()
        })
    }

    /// What a run was seen to use. There is nothing if the unit is none, or was not watched.
    pub(crate) fn inputs(&self, unit: &UnitFolders) -> InputStates {
        let marker = ScriptFiles::of(&unit.out_dir).marker;
        let logged = FileVersion::at(&marker).and_then(|version| self.log.get(&marker, version));
        let inputs = logged.into_iter().flat_map(|built| built.step.inputs());
        inputs.map(|(input, state)| (input.clone(), *state)).collect()
    }

    /// Takes in the step that has just made a unit, if that is a run.
    pub(crate) fn insert(&mut self, unit: &UnitFolders, step: &Step, watcher: &Watcher<'_>) {
        let marker = ScriptFiles::of(&unit.out_dir).marker;
        let Some(version) = FileVersion::at(&marker) else { return };
        let mut step = step.clone();
        step.include(&Step::new(bundled_libraries(&marker, watcher), None));
        let id = StepId::new(StepId::OTHERS, &format!("build script of {}", unit.package));
        self.log.insert(&marker, version, BuildStep::new(id, step));
        self.has_changed = true;
    }

    pub(crate) fn save(&mut self) {
        if self.has_changed {
            self.log.save();
        }
    }
}
