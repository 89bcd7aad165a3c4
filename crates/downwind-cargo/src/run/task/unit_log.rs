//! What the units that tasks have built were seen to be built from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downwind_core::step::{InputProbe, InputSet, InputStates, Step};
use downwind_schema::digest::{Digest, Encoder};
use serde::{Deserialize, Serialize};

use crate::outputs::disk;
use crate::outputs::fingerprints::UnitFolders;
use crate::outputs::product::FileVersion;
use crate::run::call::context::JobContext;
use crate::run::target_folder::freshness_log::{LoggedStamp, stamp};
use crate::run::target_folder::log_copies;
use crate::tool_variables;

const FILE: &str = "downwind/task-units-1.json";

#[derive(Default, Serialize, Deserialize)]
struct LogFile {
    /// The inputs outside the checkout, which most units have in common, by their digest.
    shared: BTreeMap<Digest, InputStates>,
    /// By the folder of the unit's fingerprint, from the target folder.
    units: BTreeMap<PathBuf, Entry>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    /// Of the unit's hash file.
    stamp: LoggedStamp,
    /// Covers what no input shows.
    conditions: Digest,
    /// Covers the variables that it has read, and that the command has set.
    set_variables: Option<Digest>,
    own: InputStates,
    shared: Digest,
}

pub(super) struct UnitLog<'a> {
    context: &'a JobContext<'a>,
    /// Covers the checkout's path, and the variables that Cargo's config sets.
    environment: Digest,
    file: LogFile,
}

impl<'a> UnitLog<'a> {
    pub(super) fn open(context: &'a JobContext<'a>) -> Self {
        let target = &context.folders.target;
        let mut file = LogFile::default();
        for part in log_copies::read_log::<LogFile>(&context.folders, FILE) {
            file.shared.extend(part.shared);
            file.units.extend(part.units);
        }
        file.units.retain(|folder, _| target.join(folder).exists());
        let variables =
            tool_variables::of_build_scripts(&context.folder, &context.unit, &context.config);
        let checkout = context.checkout.as_os_str().as_encoded_bytes();
        let environment = Encoder::new("built in").digest(&variables).bytes(checkout).finish();
        Self { context, environment, file }
    }

    /// The folders of the fingerprints that it knows.
    pub(super) fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.file.units.keys().map(|folder| self.context.folders.target.join(folder))
    }

    pub(super) fn has(&self, unit: &UnitFolders) -> bool {
        self.file.units.contains_key(self.key(unit))
    }

    /// The inputs of a unit, if it is as the log has it and they are the same now.
    pub(super) fn current(&self, unit: &UnitFolders, probe: &InputProbe<'_>) -> Option<Step> {
        let entry = self.file.units.get(self.key(unit))?;
        let now = stamp(FileVersion::at(&unit.hash_file()?)?);
        let (seconds, _, size) = entry.stamp;
        let step = Step {
            own: InputSet::new(entry.own.clone()),
            shared: Arc::new(InputSet::new(self.file.shared.get(&entry.shared)?.clone())),
            ..Step::default()
        };
        // A CI system's cache may keep only the whole seconds of a file's time.
        let is_current = (now == entry.stamp || now == (seconds, 0, size))
            && entry.conditions == self.conditions(unit)
            && step.inputs().all(|(input, state)| probe(input) == Some(*state));
        is_current.then_some(step)
    }

    /// A step with a hole is left out, and so is built again by the next call.
    pub(super) fn insert(
        &mut self,
        unit: &UnitFolders,
        step: &Step,
        set_variables: Option<Digest>,
    ) {
        let version = unit.hash_file().and_then(|file| FileVersion::at(&file));
        let Some(version) = version.filter(|_| step.hole.is_none()) else { return };
        let entry = Entry {
            stamp: stamp(version),
            conditions: self.conditions(unit),
            set_variables,
            own: step.own.states().clone(),
            shared: step.shared.digest(),
        };
        self.file.shared.entry(entry.shared).or_insert_with(|| step.shared.states().clone());
        self.file.units.insert(self.key(unit).to_owned(), entry);
    }

    /// Puts a [copy](log_copies) of a downloaded crate's entry into its own folder.
    pub(super) fn copy_entry(&self, unit: &UnitFolders) {
        let Some((key, entry)) = self.file.units.get_key_value(self.key(unit)) else { return };
        let Some(shared) = self.file.shared.get(&entry.shared) else { return };
        let part = LogFile {
            shared: [(entry.shared, shared.clone())].into(),
            units: [(key.clone(), entry.clone())].into(),
        };
        log_copies::write(unit, FILE, &part);
    }

    pub(super) fn save(&mut self) {
        let LogFile { shared, units } = &mut self.file;
        shared.retain(|digest, _| units.values().any(|entry| entry.shared == *digest));
        let _ = disk::replace_file(&self.context.folders.target.join(FILE), &self.file);
    }

    /// What [`Self::insert`] was given. The tests set no variable for the units that they build.
    pub(super) fn set_variables(&self, unit: &UnitFolders) -> Option<Digest> {
        self.file.units.get(self.key(unit))?.set_variables
    }

    /// Cargo sets variables from the manifest.
    fn conditions(&self, unit: &UnitFolders) -> Digest {
        let mut encoder = Encoder::new("conditions");
        encoder.digest(&self.environment);
        let packages = self.context.workspace.packages.iter();
        for package in packages.filter(|package| package.name == unit.package) {
            encoder.digest(&package.variables_digest(&self.context.workspace.packages));
        }

        encoder.finish()
    }

    fn key<'u>(&self, unit: &'u UnitFolders) -> &'u Path {
        self.context.folders.key(&unit.fingerprint)
    }
}
