//! What build scripts write in the target folder beside their `OUT_DIR`, and which of them use it.
//!
//! A script may pass on what an earlier build has left there. Only a run without that shows whether it does.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use downwind_schema::reads::PathState;
use downwind_trace::{Seen, Trace, Traces};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::stale_programs;
use crate::graph::Part;
use crate::outputs::built::{Built, Script};
use crate::outputs::disk::{self, change_time};
use crate::outputs::layout::{self, Originals};
use crate::outputs::script_files::ScriptFiles;
use crate::run::call::context::JobContext;
use crate::run::call::roles;
use crate::workspace::{Package, TargetKind};

/// Paths are from the target folder.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ScriptOutputs {
    /// The files and folders of build scripts, each with the scripts that were running when it was written.
    of_scripts: BTreeMap<PathBuf, Vec<ScriptRun>>,
    /// For each of those, the `OUT_DIR` of every script that has found it there.
    #[serde(default)]
    users: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
    /// The files that a script has found although a clean build makes them after it, each with its `OUT_DIR`.
    #[serde(skip)]
    premature: Vec<(PathBuf, PathBuf)>,
    /// Those that this job has withdrawn. A script that runs in every call finds them again.
    #[serde(skip)]
    settled: BTreeSet<PathBuf>,
}

/// What must be hidden before the build is repeated.
pub(super) struct Withdrawn {
    /// Of scripts, which may never make them again.
    pub(super) files: Vec<PathBuf>,
    /// Of Cargo.
    pub(super) programs: Vec<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
struct ScriptRun {
    package: String,
    is_in_workspace: bool,
    out_dir: PathBuf,
    ended: Option<SystemTime>,
}

impl ScriptOutputs {
    pub(super) fn forget_missing(&mut self, target: &Path) {
        self.of_scripts.retain(|path, _| disk::is_present(&target.join(path)));
        self.users.retain(|path, _| self.of_scripts.contains_key(path));
    }

    /// Takes in the scripts that one call of Cargo has run.
    pub(super) fn note(&mut self, context: &JobContext<'_>, built: &Built<'_>, traces: &Traces) {
        let runs = built.scripts.iter().map(|script| (script, ScriptFiles::of(&script.out_dir)));
        let runs: Vec<(&Script, ScriptFiles)> =
            runs.filter(|(script, _)| end_of(script) >= Some(context.start)).collect();
        if runs.is_empty() {
            return;
        }
        let mut originals = Originals::new(&context.folders);
        let entries = stale_programs::output_folders(context)
            .into_iter()
            .flat_map(|folder| disk::entries(&folder));
        let mut foreign: BTreeSet<PathBuf> =
            entries.filter(|entry| !layout::has_cargos_name(entry)).collect();
        // Only a watch shows what they write elsewhere in the target folder.
        let profiles = stale_programs::profile_folders(&context.folders);
        let of_scripts = runs
            .iter()
            .filter_map(|(script, _)| traces.steps.get(&roles::of_script(&script.out_dir)));
        let written = of_scripts
            .flat_map(|trace| &trace.written)
            .filter_map(|path| path.strip_prefix(&context.places().output).ok());
        let written = written.map(|inside| context.folders.target.join(inside));
        foreign.extend(
            written.filter(|path| !profiles.iter().any(|profile| path.starts_with(profile))),
        );
        for file in
            foreign.iter().flat_map(|entry| WalkDir::new(entry).follow_root_links(false)).flatten()
        {
            let Ok(metadata) = file.metadata() else { continue };
            if change_time(&metadata) < context.start {
                continue;
            }
            let writers: Vec<ScriptRun> = runs
                .iter()
                .filter(|(_, files)| files.was_running_at(change_time(&metadata)))
                .map(|(script, _)| ScriptRun::of(context, built, script))
                .collect();
            if !metadata.is_dir()
                && file.path().to_str().is_some()
                && !writers.is_empty()
                && !built.files.contains(file.path())
                && !stale_programs::is_cargos(file.path(), &mut originals)
            {
                // A script that has run again no longer shows that it was running then.
                let known =
                    self.of_scripts.entry(context.folders.key(file.path()).to_owned()).or_default();
                known.retain(|run| {
                    run.ended >= Some(context.start)
                        && writers.iter().all(|writer| writer.out_dir != run.out_dir)
                });
                known.extend(writers);
            }
        }
        for (script, _) in &runs {
            if let Some(trace) = traces.steps.get(&roles::of_script(&script.out_dir)) {
                let run = ScriptRun::of(context, built, script);
                self.note_folders(context, &run, trace, &profiles);
                self.note_uses(context, &run, trace, &profiles);
            }
        }
    }

    /// Notes the folders that a script has made, or made sure of. To write a file into one is neither.
    fn note_folders(
        &mut self,
        context: &JobContext<'_>,
        run: &ScriptRun,
        trace: &Trace,
        profiles: &BTreeSet<PathBuf>,
    ) {
        for folder in trace.written.iter().chain(&trace.ensured).filter(|path| path.is_dir()) {
            let Ok(inside) = folder.strip_prefix(&context.places().output) else { continue };
            let is_own = trace.written.contains(folder)
                && !layout::is_cargos_place(&context.folders.target.join(inside), profiles);
            if is_own && inside.to_str().is_some() {
                self.of_scripts.insert(inside.to_owned(), Vec::new());
            }
            for around in inside.ancestors() {
                if let Some(runs) = self.of_scripts.get_mut(around) {
                    *runs = vec![run.clone()];
                }
            }
        }
    }

    fn note_uses(
        &mut self,
        context: &JobContext<'_>,
        run: &ScriptRun,
        trace: &Trace,
        profiles: &BTreeSet<PathBuf>,
    ) {
        for (path, seen) in
            trace.seen.iter().filter(|(_, seen)| **seen != Seen::Whole(PathState::Absent))
        {
            let Ok(inside) = path.strip_prefix(&context.places().output) else { continue };
            let writers = self.of_scripts.get(inside);
            if writers.is_some() {
                self.users.entry(inside.to_owned()).or_default().insert(run.out_dir.clone());
            }
            if !matches!(seen, Seen::File { .. }) || self.settled.contains(inside) {
                continue;
            }
            let is_later = |package: &Package| depends_on(context, package, &run.package);
            let is_premature = match writers {
                Some(writers) => writers.iter().all(|writer| {
                    let makers = context.workspace.members_named([&*writer.package].into_iter());
                    writer.package != run.package && makers.into_iter().any(is_later)
                }),
                None => makers_of_program(context, inside, profiles).any(is_later),
            };
            if is_premature {
                self.premature.push((inside.to_owned(), run.out_dir.clone()));
            }
        }
    }

    /// Forgets the files whose script has run again without writing them, and those that came too early.
    /// Cargo will run each script again that has made or used one.
    pub(super) fn withdraw(&mut self, context: &JobContext<'_>, built: &Built<'_>) -> Withdrawn {
        let mut out_dirs = BTreeSet::new();
        let mut tops = BTreeSet::new();
        let mut programs = Vec::new();
        for (path, out_dir) in std::mem::take(&mut self.premature) {
            out_dirs.insert(out_dir);
            self.settled.insert(path.clone());
            if self.of_scripts.contains_key(&path) {
                tops.insert(path);
            } else {
                programs.push(path);
            }
        }
        for (path, runs) in &self.of_scripts {
            if built.succeeded && runs.iter().any(|run| run.is_superseded(context, built)) {
                tops.insert(path.clone());
            }
        }

        let mut files = Vec::new();
        let is_withdrawn = |path: &PathBuf, _: &mut Vec<ScriptRun>| {
            path.ancestors().any(|around| tops.contains(around))
        };
        for (path, runs) in self.of_scripts.extract_if(.., is_withdrawn) {
            out_dirs.extend(self.users.remove(&path).into_iter().flatten());
            for run in runs {
                out_dirs.extend(run.successors(built).iter().map(|script| script.out_dir.clone()));
                out_dirs.insert(run.out_dir);
            }
            files.push(path);
        }
        for out_dir in out_dirs {
            ScriptFiles::of(&context.folders.target.join(out_dir)).remove();
        }
        Withdrawn { files, programs }
    }
}

impl ScriptRun {
    fn of(context: &JobContext<'_>, built: &Built<'_>, script: &Script) -> Self {
        Self {
            package: script.package_name().to_owned(),
            is_in_workspace: built.package_of(&script.package_id).is_some(),
            out_dir: context.folders.key(&script.out_dir).to_owned(),
            ended: end_of(script),
        }
    }

    /// The runs of the same package's script that a build uses.
    fn successors<'b>(&self, built: &'b Built<'_>) -> Vec<&'b Script> {
        built.scripts.iter().filter(|script| script.package_name() == self.package).collect()
    }

    /// Whether the script has run again, or it or its package is gone.
    fn is_superseded(&self, context: &JobContext<'_>, built: &Built<'_>) -> bool {
        // A second run within this job has the same sources, and a script may rerun in every call.
        if self.ended >= Some(context.start) {
            return false;
        }
        let successors = self.successors(built);
        if !successors.is_empty() {
            return successors.into_iter().all(|script| end_of(script) != self.ended);
        }
        let mut packages = context.workspace.packages.iter();
        self.is_in_workspace
            && !packages
                .any(|package| package.name == self.package && package.has(TargetKind::BuildScript))
    }
}

fn end_of(script: &Script) -> Option<SystemTime> {
    disk::modified(&ScriptFiles::of(&script.out_dir).marker)
}

/// Whether a package's programs are built from the package with this name.
fn depends_on(context: &JobContext<'_>, package: &Package, other: &str) -> bool {
    let snapshot = context.job.snapshot;
    let reached = snapshot.reachable(snapshot.find(&Part::Binaries.key(package)));
    reached.into_iter().any(|node| snapshot.nodes()[node].label.as_deref() == Some(other))
}

/// The members that have a binary which Cargo would put at this path from the target folder.
fn makers_of_program<'c>(
    context: &'c JobContext<'_>,
    path: &'c Path,
    profiles: &BTreeSet<PathBuf>,
) -> impl Iterator<Item = &'c Package> {
    let is_in_profile =
        context.folders.target.join(path).parent().is_some_and(|it| profiles.contains(it));
    context.workspace.members().filter(move |package| {
        let mut binaries =
            package.targets.iter().filter(|target| target.kind == TargetKind::Binary);
        is_in_profile && binaries.any(|binary| path.ends_with(&binary.name))
    })
}
