//! What each output in a target folder was seen to be built from.
//!
//! Cargo rebuilds on modification time, and knows only the inputs that are named to it. An output
//! that it calls fresh is kept only if this log has it, and all its inputs are the same now.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downwind_core::step::{InputProbe, InputSet, InputStates, Step};
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use downwind_schema::steps::{Hole, Input, InputKind, StepId};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::file_times::TimedFiles;
use crate::outputs::folders::Folders;
use crate::outputs::product::FileVersion;
use crate::outputs::{disk, layout};
use crate::run::call::context::JobContext;
use crate::run::target_folder::freshness_log::{LoggedStamp, MOST_VARIANTS, stamp};
use crate::run::target_folder::{log_copies, stale_programs};
use crate::tool_variables;

const FILE: &str = "downwind/steps-1.json";
/// Starts the name of the step of a downloaded crate's script.
const DOWNLOADED_SCRIPT: &str = "build script of";

/// One call of rustc or one run of a build script.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct BuildStep<S = Step> {
    pub(super) id: StepId,
    pub(super) step: S,
    /// What it has [left](super::left_files) beside its own outputs.
    pub(super) left: InputStates,
    /// The name of its package and its `variables_digest`, if it has read a variable that Cargo
    /// makes from a manifest. Cargo builds again only for those that `env!` has read.
    pub(super) description: Option<(String, Digest)>,
    /// The folder of a vendored crate, and the digest of its tracked files. Cargo holds all of those
    /// against their checksums, but only when it builds.
    pub(super) vendored: Option<(String, Digest)>,
    /// The downloaded crates that it was given, by name and version.
    pub(super) downloads: BTreeSet<String>,
    /// A cache has served it, so that its inputs are only those that rustc names.
    pub(super) is_served: bool,
    /// What Cargo's own check of its freshness goes by.
    pub(super) timed_files: Option<Arc<TimedFiles>>,
    /// Covers the variables that it has read, and that a task's command has set.
    pub(super) set_variables: Option<Digest>,
}

/// The id of the step of a downloaded package's script.
pub(super) fn id_of_downloaded_script(package: &str) -> StepId {
    StepId::new(StepId::OTHERS, &format!("{DOWNLOADED_SCRIPT} {package}"))
}

struct Entry {
    stamp: LoggedStamp,
    /// See [`StepLog::environment_of`].
    environment: Digest,
    built: BuildStep,
}

pub(crate) struct StepLog<'a> {
    context: &'a JobContext<'a>,
    environment: Digest,
    config_variables: Vec<(String, Digest)>,
    /// By path from the target folder, so that the folder can be moved.
    entries: BTreeMap<PathBuf, Vec<Entry>>,
    /// The keys of the downloaded crates' entries that have no [copy](log_copies) yet.
    new_downloads: BTreeSet<PathBuf>,
    /// Each vendored crate has several entries.
    folder_digests: RefCell<HashMap<String, Digest>>,
}

#[derive(Default, Serialize, Deserialize)]
struct LogFile {
    /// The inputs outside the checkout, which most entries have in common with many others.
    shared: Vec<InputStates>,
    entries: Vec<SavedEntry>,
}

#[derive(Serialize, Deserialize)]
struct SavedEntry {
    path: PathBuf,
    stamp: LoggedStamp,
    environment: Digest,
    built: BuildStep<SavedStep>,
}

#[derive(Serialize, Deserialize)]
struct SavedStep {
    own: InputStates,
    /// A position in [`LogFile::shared`].
    shared: usize,
    nodes: BTreeSet<Arc<str>>,
    after: BTreeSet<StepId>,
    hole: Option<Hole>,
}

impl LogFile {
    /// What has a hole in its watch is left out, and so is built again by the next job. A downloaded
    /// script keeps its hole instead, since its run may take minutes.
    fn of<'e>(
        entries: impl IntoIterator<Item = (&'e PathBuf, &'e Vec<Entry>)>,
        folders: &Folders,
    ) -> Self {
        let mut file = Self::default();
        let mut positions: HashMap<Digest, usize> = HashMap::default();
        for (path, entries) in entries {
            for Entry { stamp, environment, built } in
                entries.iter().filter(|entry| !entry.built.is_for_one_job())
            {
                let shared = *positions.entry(built.step.shared.digest()).or_insert_with(|| {
                    file.shared.push(built.step.shared.states().clone());
                    file.shared.len() - 1
                });
                let to_saved = |Step { own, nodes, after, hole, .. }| SavedStep {
                    own: own.states().clone(),
                    shared,
                    nodes,
                    after,
                    hole,
                };
                file.entries.push(SavedEntry {
                    path: path.clone(),
                    stamp: *stamp,
                    environment: *environment,
                    built: built.clone().converted(to_saved, |path| folders.key(path).to_owned()),
                });
            }
        }
        file
    }

    /// Those whose files are still there, each with its path from the target folder.
    fn into_entries(self, folders: &Folders) -> Vec<(PathBuf, Entry)> {
        let target = &folders.target;
        let shared: Vec<Arc<InputSet>> =
            self.shared.into_iter().map(|states| Arc::new(InputSet::new(states))).collect();
        let mut entries = Vec::new();
        for saved in self.entries.into_iter().filter(|saved| target.join(&saved.path).exists()) {
            let SavedEntry { path, stamp, environment, built } = saved;
            let Some(shared) = shared.get(built.step.shared).cloned() else { continue };
            let restore = |SavedStep { own, nodes, after, hole, .. }| Step {
                own: InputSet::new(own),
                shared,
                nodes,
                after,
                hole,
            };
            let built = built.converted(restore, |path| target.join(path));
            entries.push((path, Entry { stamp, environment, built }));
        }
        entries
    }
}

impl<S> BuildStep<S> {
    /// With its step in another form, and `rename` applied to the paths of its files.
    fn converted<T>(
        self,
        convert: impl FnOnce(S) -> T,
        rename: impl Fn(&Path) -> PathBuf,
    ) -> BuildStep<T> {
        BuildStep {
            id: self.id,
            step: convert(self.step),
            left: self.left,
            description: self.description,
            vendored: self.vendored,
            downloads: self.downloads,
            is_served: self.is_served,
            timed_files: self.timed_files.map(|files| Arc::new(files.with_paths(rename))),
            set_variables: self.set_variables,
        }
    }
}

impl BuildStep {
    /// One of which no more is known than its inputs.
    pub(super) fn new(id: StepId, step: Step) -> Self {
        Self {
            id,
            step,
            left: InputStates::new(),
            description: None,
            vendored: None,
            downloads: BTreeSet::new(),
            is_served: false,
            timed_files: None,
            set_variables: None,
        }
    }

    /// The hash by which Cargo tells this unit from the other builds of its target. A downloaded crate
    /// has no timed files, and goes by the `file` that it has made.
    pub(super) fn unit_hash<'s>(&'s self, file: &'s Path) -> Option<&'s str> {
        let reference = self.timed_files.as_ref().map(|files| &*files.reference);
        layout::unit_hash(reference.or(self.is_of_download().then_some(file))?)
    }

    fn is_of_downloaded_script(&self) -> bool {
        self.is_of_download() && self.id.name().starts_with(DOWNLOADED_SCRIPT)
    }

    /// Whether it has a hole, and is never saved.
    fn is_for_one_job(&self) -> bool {
        self.step.hole.is_some() && !self.is_of_downloaded_script()
    }

    fn is_of_download(&self) -> bool {
        self.id.group() == StepId::OTHERS && self.step.nodes.is_empty()
    }
}

impl<'a> StepLog<'a> {
    pub(crate) fn open(context: &'a JobContext<'a>) -> Self {
        let mut entries: BTreeMap<PathBuf, Vec<Entry>> = BTreeMap::new();
        for file in log_copies::read_log::<LogFile>(&context.folders, FILE) {
            for (path, entry) in file.into_entries(&context.folders) {
                entries.entry(path).or_default().push(entry);
            }
        }
        let environment =
            tool_variables::of_build_scripts(&context.folder, &context.unit, &context.config);
        // An output may hold the path of its checkout, and Cargo would keep it for another.
        let checkout = context.checkout.as_os_str().as_encoded_bytes();
        let environment = Encoder::new("built in").digest(&environment).bytes(checkout).finish();
        let config_variables =
            tool_variables::set_by_config(&context.folder, &context.unit, &context.config);
        let (new_downloads, folder_digests) = Default::default();
        Self { context, environment, config_variables, entries, new_downloads, folder_digests }
    }

    /// The step that has made this version of a file, if that is known and its own inputs are the same now.
    pub(super) fn current(
        &self,
        file: &Path,
        version: FileVersion,
        probe: &InputProbe<'_>,
    ) -> Option<&BuildStep> {
        let entry = self.entry(file, version)?;
        self.is_current(entry, probe).then_some(&entry.built)
    }

    /// The same, whichever variables a task's command had set for it.
    pub(super) fn with_same_inputs(
        &self,
        file: &Path,
        version: FileVersion,
        probe: &InputProbe<'_>,
    ) -> Option<&BuildStep> {
        let entry = self.entry(file, version)?;
        self.has_same_inputs(entry, probe).then_some(&entry.built)
    }

    /// The same, whatever its inputs are now.
    pub(super) fn get(&self, file: &Path, version: FileVersion) -> Option<&BuildStep> {
        Some(&self.entry(file, version)?.built)
    }

    /// Every file that is as the log has it, with its step and whether that step's own inputs are the same now.
    pub(super) fn files(&self, probe: &InputProbe<'_>) -> Vec<(PathBuf, &BuildStep, bool)> {
        let mut files = Vec::new();
        for path in self.entries.keys() {
            let file = self.context.folders.target.join(path);
            if let Some(entry) = FileVersion::at(&file).and_then(|now| self.entry(&file, now)) {
                files.push((file, &entry.built, self.is_current(entry, probe)));
            }
        }
        files
    }

    /// The own inputs of each unit that a build of the tests has watched, by its hash, if those are the
    /// same now.
    pub(crate) fn current_units(&self, probe: &InputProbe<'_>) -> HashMap<String, Step> {
        let files = self.files(probe).into_iter();
        let current = files.filter(|(_, built, is_current)| *is_current && !built.is_served);
        let with_hash = |(file, built, _): (PathBuf, &BuildStep, _)| {
            let inputs = built.step.inputs().map(|(input, state)| (input.clone(), *state));
            Some((built.unit_hash(&file)?.to_owned(), Step::new(inputs.collect(), None)))
        };
        current.filter_map(with_hash).collect()
    }

    /// The hashes of the downloaded crates' units of which any version was watched.
    pub(super) fn downloaded_units(&self) -> HashSet<&str> {
        let mut entries = Vec::from_iter(&self.entries);
        entries.retain(|(_, versions)| versions.iter().any(|it| it.built.is_of_download()));
        entries.into_iter().filter_map(|(path, _)| layout::unit_hash(path)).collect()
    }

    /// A CI system's cache may keep only the whole seconds of a file's time.
    fn entry(&self, file: &Path, version: FileVersion) -> Option<&Entry> {
        let entries = self.entries.get(self.context.folders.key(file))?;
        let now = stamp(version);
        entries.iter().find(|Entry { stamp: logged @ (seconds, _, size), .. }| {
            now == *logged || now == (*seconds, 0, *size)
        })
    }

    /// Covers what no input shows: the checkout's path, and the variables that Cargo's config sets.
    /// Most of a build rests on a few downloaded scripts, so those go only by the variables that they read.
    fn environment_of(&self, built: &BuildStep) -> Digest {
        if !built.is_of_downloaded_script() {
            return self.environment;
        }
        let mut encoder = Encoder::new("read from config");
        let lists_all = built.step.state_of(&InputKind::VariableNames.into()).is_some();
        for (name, value) in &self.config_variables {
            if lists_all || built.step.state_of(&Input::variable(name)).is_some() {
                encoder.bytes(name).digest(value);
            }
        }
        encoder.finish()
    }

    fn is_current(&self, entry: &Entry, probe: &InputProbe<'_>) -> bool {
        entry.built.set_variables.is_none() && self.has_same_inputs(entry, probe)
    }

    fn has_same_inputs(&self, entry: &Entry, probe: &InputProbe<'_>) -> bool {
        let step = &entry.built.step;
        let mut inputs = step.inputs().chain(&entry.built.left);
        let is_described_alike = |(name, digest): &(String, Digest)| {
            let mut packages = self.context.workspace.packages.iter();
            packages.any(|package| {
                package.name == *name
                    && package.variables_digest(&self.context.workspace.packages) == *digest
            })
        };
        // To build this job's own step again for its hole would not end.
        entry.built.is_for_one_job()
            || entry.environment == self.environment_of(&entry.built)
                && entry.built.description.as_ref().is_none_or(is_described_alike)
                && entry
                    .built
                    .vendored
                    .iter()
                    .all(|(folder, digest)| self.folder_digest(folder) == *digest)
                && inputs.all(|(input, state)| probe(input) == Some(*state))
    }

    /// Covers the tracked files in a folder of the checkout.
    pub(super) fn folder_digest(&self, folder: &str) -> Digest {
        *self.folder_digests.borrow_mut().entry(folder.to_owned()).or_insert_with(|| {
            let tree = &self.context.job.head.tree;
            let mut encoder = Encoder::new("folder");
            for file in tree.below(&RepoPath::new(folder)) {
                tree[file].encode(&mut encoder);
            }
            encoder.finish()
        })
    }

    pub(super) fn insert(&mut self, file: &Path, version: FileVersion, built: BuildStep) {
        let key = self.context.folders.key(file).to_owned();
        if built.is_of_download() {
            self.new_downloads.insert(key.clone());
        }
        let environment = self.environment_of(&built);
        let entries = self.entries.entry(key).or_default();
        entries.retain(|entry| entry.stamp != stamp(version));
        entries.insert(0, Entry { stamp: stamp(version), environment, built });
        entries.truncate(MOST_VARIANTS);
    }

    pub(super) fn save(&mut self) {
        let folders = &self.context.folders;
        let _ =
            disk::replace_file(&folders.target.join(FILE), &LogFile::of(&self.entries, folders));
        if self.new_downloads.is_empty() {
            return;
        }
        let units = stale_programs::all_units(folders);
        for key in std::mem::take(&mut self.new_downloads) {
            let file = folders.target.join(&key);
            if let Some(unit) = units.iter().find(|unit| unit.has_made(&file)) {
                let part = LogFile::of(self.entries.get_key_value(&key), folders);
                log_copies::write(unit, FILE, &part);
            }
        }
    }
}
