//! Lets tasks share the log's records of downloaded crates' scripts. Tests and tasks use the same runs
//! of those, and either may be the first to start one.

use downwind_core::step::{InputProbe, Step};
use downwind_schema::digest::Digest;

use super::step_log::{BuildStep, StepLog, id_of_downloaded_script};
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

    /// What a run was seen to use, and the digest of the variables that a task had set for it. `None` if
    /// the unit is no run, or was not watched.
    pub(crate) fn get(&self, unit: &UnitFolders) -> Option<(&Step, Option<Digest>)> {
        let marker = ScriptFiles::of(&unit.out_dir).marker;
        let built = self.log.get(&marker, FileVersion::at(&marker)?)?;
        Some((&built.step, built.set_variables))
    }

    /// Takes in the step that has just made a unit, if that is a run.
    pub(crate) fn insert(&mut self, unit: &UnitFolders, step: Step, set_variables: Option<Digest>) {
        let marker = ScriptFiles::of(&unit.out_dir).marker;
        let Some(version) = FileVersion::at(&marker) else { return };
        let built = BuildStep::new(id_of_downloaded_script(&unit.package), step);
        self.log.insert(&marker, version, BuildStep { set_variables, ..built });
        self.has_changed = true;
    }

    pub(crate) fn save(&mut self) {
        if self.has_changed {
            self.log.save();
        }
    }
}
