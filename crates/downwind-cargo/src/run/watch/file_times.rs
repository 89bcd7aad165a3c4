//! Keeps Cargo from building again what only the times of files call stale.
//!
//! A checkout gives every source a new time. Where the log shows that the content is the same, the
//! time that Cargo holds against it moves forward. Sources keep their times, since other target
//! folders go by them. Nothing becomes fresh that is stale by content, so plain Cargo stays right.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use downwind_core::step::{InputSet, Step};
use downwind_engine::watch::Watcher;
use downwind_schema::digest::Digest;
use downwind_schema::steps::Look;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::outputs::build_reads;
use crate::outputs::disk::modified;
use crate::run::call::context::JobContext;

/// The files whose times Cargo compares, to tell whether one unit is fresh.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TimedFiles {
    /// The unit is stale if a source is newer than this.
    pub(super) reference: PathBuf,
    pub(super) sources: Sources,
    pub(super) outputs: Vec<PathBuf>,
    /// It is also stale if one of these outputs of other units is newer than its own.
    pub(super) dependencies: Vec<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Sources {
    /// Those that rustc has listed in this dep-info file.
    Listed(PathBuf),
    /// What a build script has named, and the digest of that when it ran. The script need not have
    /// read it, and its author still wants a change there to run it again.
    Named { paths: Vec<PathBuf>, digest: Digest },
    /// The step must run whenever Cargo says so, as when it writes outside Cargo's folders: a fresh
    /// checkout lacks those files.
    Unknown,
}

/// A step whose outputs are as the log has them, and whose inputs have the same content now.
#[derive(Clone, Copy)]
pub(super) struct CurrentUnit<'a> {
    pub(super) step: &'a Step,
    pub(super) files: &'a TimedFiles,
}

impl TimedFiles {
    /// With `change` applied to every path.
    pub(super) fn with_paths(&self, change: impl Fn(&Path) -> PathBuf) -> Self {
        let all = |paths: &[PathBuf]| paths.iter().map(|path| change(path)).collect();
        Self {
            reference: change(&self.reference),
            sources: match &self.sources {
                Sources::Listed(dep_info) => Sources::Listed(change(dep_info)),
                other => other.clone(),
            },
            outputs: all(&self.outputs),
            dependencies: all(&self.dependencies),
        }
    }

    /// Whether no unit before it has been built since it was.
    pub(super) fn is_in_order(&self) -> bool {
        let built = self.built_at();
        let is_earlier = |file: &PathBuf| modified(file).is_some_and(|time| Some(time) <= built);
        built.is_some() && self.dependencies.iter().all(is_earlier)
    }

    pub(super) fn built_at(&self) -> Option<SystemTime> {
        self.outputs.iter().map(|file| modified(file)).max()?
    }

    pub(super) fn is_script_run(&self) -> bool {
        self.outputs.contains(&self.reference)
    }
}

impl Sources {
    /// Of a script whose run has just written `reference`.
    pub(super) fn named(watcher: &Watcher<'_>, paths: Vec<PathBuf>, reference: &Path) -> Self {
        match digest_of(watcher, &paths) {
            // The digest may be of an edit that the script has not seen.
            Some(digest) if !has_newer(&paths, reference) => Self::Named { paths, digest },
            _ => Self::Unknown,
        }
    }
}

/// The time of the file system that holds Cargo's folders. It must be taken before any content is
/// looked at, so that a later edit is newer.
pub(super) fn now(context: &JobContext<'_>) -> io::Result<SystemTime> {
    tempfile::tempfile_in(&context.folders.build)?.metadata()?.modified()
}

/// Makes Cargo take these units for fresh, and gives the outputs that have got a new time for that.
/// A time that cannot be set only costs a rebuild.
pub(super) fn renew(
    context: &JobContext<'_>,
    watcher: &Watcher<'_>,
    units: &[CurrentUnit<'_>],
    now: SystemTime,
) -> HashSet<PathBuf> {
    let mut touched_runs = Vec::new();
    for &CurrentUnit { step, files } in units {
        match &files.sources {
            Sources::Listed(dep_info) => {
                if are_only_touched(context, watcher, (step, dep_info), &files.reference) {
                    set_time(&files.reference, now);
                }
            }
            Sources::Named { paths, .. } if has_newer(paths, &files.reference) => {
                touched_runs.push(files);
            }
            Sources::Named { .. } | Sources::Unknown => {}
        }
    }
    let outputs = outputs_behind(watcher, units, touched_runs);
    outputs.iter().for_each(|output| set_time(output, now));
    outputs
}

/// Whether some of rustc's sources are newer than `reference`, and all of those are as the step saw them.
fn are_only_touched(
    context: &JobContext<'_>,
    watcher: &Watcher<'_>,
    (step, dep_info): (&Step, &Path),
    reference: &Path,
) -> bool {
    let Some(built) = modified(reference) else { return false };
    let sources = build_reads::of_dep_info(dep_info).paths.into_iter();
    let mut newer = sources
        .map(|source| context.folder.join(source))
        .filter(|source| modified(source).is_none_or(|time| time > built))
        .peekable();
    let is_same = |source: PathBuf| {
        let states = source.canonicalize().ok().and_then(|real| watcher.at(&real, Look::Content));
        states
            .is_some_and(|now| now.iter().all(|(input, state)| step.state_of(input) == Some(state)))
    };
    newer.peek().is_some() && newer.all(is_same)
}

/// The file that stands for a script's run is also its output, so all that is built after the run
/// needs the new time too. That must not hide another reason to build it again.
fn outputs_behind<'u>(
    watcher: &Watcher<'_>,
    units: &[CurrentUnit<'u>],
    mut pending: Vec<&'u TimedFiles>,
) -> HashSet<PathBuf> {
    let mut users: HashMap<&PathBuf, Vec<&TimedFiles>> = HashMap::default();
    for unit in units {
        for dependency in &unit.files.dependencies {
            users.entry(dependency).or_default().push(unit.files);
        }
    }
    let mut seen = HashSet::default();
    let mut outputs = HashSet::default();
    while let Some(files) = pending.pop() {
        if !seen.insert(&files.reference) || !files.is_in_order() {
            continue;
        }
        let has_same_sources = match &files.sources {
            Sources::Named { paths, digest } => digest_of(watcher, paths) == Some(*digest),
            // The time of rustc's outputs is not held against its sources.
            Sources::Listed(_) | Sources::Unknown => !files.is_script_run(),
        };
        if has_same_sources {
            outputs.extend(files.outputs.iter().cloned());
            pending.extend(files.outputs.iter().filter_map(|output| users.get(output)).flatten());
        }
    }
    outputs
}

fn digest_of(watcher: &Watcher<'_>, paths: &[PathBuf]) -> Option<Digest> {
    Some(InputSet::new(watcher.declared(paths, &[])?).digest())
}

/// For Cargo, a folder is as new as anything in it.
fn has_newer(paths: &[PathBuf], reference: &Path) -> bool {
    let built = modified(reference);
    let mut entries = paths.iter().flat_map(|path| WalkDir::new(path).follow_links(true)).flatten();
    entries.any(|entry| modified(entry.path()) > built)
}

pub(super) fn set_time(file: &Path, time: SystemTime) {
    let _ = File::open(file).and_then(|file| file.set_modified(time));
}
