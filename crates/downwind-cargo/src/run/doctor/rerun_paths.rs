//! Compares a build script's `rerun-if-changed` paths with what it reads.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use downwind_core::repo::Tree;
use downwind_schema::doctor::Finding;
use downwind_schema::path::RepoPath;
use downwind_schema::reads::PathState;
use downwind_trace::{Seen, Trace};

use crate::outputs::build_reads::{self, BuildReads};
use crate::outputs::built::Script;
use crate::outputs::places::Places;
use crate::workspace::{MANIFEST, Package, TargetKind, Workspace};

/// The paths are too wide if at least this many of their files are unused, and twice as many as are used.
const FEWEST_UNUSED: usize = 3;
/// More files in one named folder would change no verdict.
const MOST_FILES: usize = 100_000;

pub(super) struct RerunAudit<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) tree: &'a Tree,
    pub(super) places: &'a Places,
}

/// The files that a script has opened or asked about, and the folders that it has listed.
#[derive(Default)]
struct Usage {
    files: BTreeSet<RepoPath>,
    folders: BTreeSet<RepoPath>,
}

impl RerunAudit<'_> {
    pub(super) fn finding(
        &self,
        package: &Package,
        script: &Script,
        trace: Option<&Trace>,
    ) -> Option<Finding> {
        let Package { name, folder, .. } = package;
        let BuildReads { paths, variables } = build_reads::of_script(&script.out_dir);
        let on_disk = |path: &PathBuf| self.places.checkout.join(&*folder.to_text()).join(path);
        if let Some(path) = paths.iter().find(|path| !on_disk(path).exists()) {
            let summary = format!("the build script of {name} reruns in every build");
            let fix = "print that line only if the path exists, or watch the folder above it";
            let path = downwind_os::redact_output(&path.to_string_lossy());
            let evidence = format!("it watches {path}, which does not exist");
            return Some(
                Finding::new("missing-watch", name, summary, fix).with_evidence([evidence]),
            );
        }
        let is_default = paths.is_empty() && variables.is_empty();
        let places: Vec<_> = paths.iter().flat_map(|path| on_disk(path).canonicalize()).collect();
        let roots = places.iter().filter_map(|place| self.places.source(place));
        let mut roots: BTreeSet<_> = roots.collect();
        if is_default {
            roots.insert(folder.clone());
        }
        let covered = if is_default {
            self.files_of(package)
        } else {
            places.iter().flat_map(|place| self.files_below(place)).collect()
        };
        let used = trace.map(|trace| self.usage(trace)).unwrap_or_default();
        // Naming a file is a claim to use it.
        let is_needed = |path: &RepoPath| {
            used.files.contains(path)
                || used.folders.contains(&path.parent())
                || roots.contains(path)
        };
        let unused: Vec<_> =
            covered.iter().filter(|path| !is_needed(path) && !is_source(package, path)).collect();
        let is_wide = trace.is_some() && unused.len() >= FEWEST_UNUSED.max(2 * used.files.len());
        let (id, fault) = if is_default {
            ("default-watch", "watches the whole crate, since it names nothing")
        } else if is_wide {
            ("wide-watch", "watches far more than it uses")
        } else {
            return None;
        };
        let mut evidence = vec![format!(
            "files that it watches: {}, in {}",
            covered.len(),
            Finding::some_of(&roots)
        )];
        evidence.push(match trace {
            Some(_) => format!("files of the repository that it reads: {}", used.files.len()),
            None => "what it reads cannot be seen here".to_owned(),
        });
        if trace.is_some() && !unused.is_empty() {
            evidence.push(format!("it reruns for nothing on {}", Finding::some_of(&unused)));
        }
        let fix = if trace.is_some() {
            used.fix(folder)
        } else {
            "print `cargo::rerun-if-changed=PATH` for each file that it reads".to_owned()
        };
        let finding = Finding::new(id, name, format!("the build script of {name} {fault}"), fix);
        let finding = finding.with_evidence(evidence).with_figure("watched_files", covered.len());
        Some(finding.with_figure("used_files", used.files.len()))
    }

    /// By default Cargo leaves out ignored files and other packages.
    fn files_of(&self, package: &Package) -> BTreeSet<RepoPath> {
        let folders = self.workspace.packages.iter().map(|other| &other.folder);
        let nested: Vec<_> = folders
            .filter(|folder| **folder != package.folder && folder.is_within(&package.folder))
            .collect();
        let files = self.tree.below(&package.folder).map(|file| self.tree[file].path.clone());
        files.filter(|path| !nested.iter().any(|folder| path.is_within(folder))).collect()
    }

    /// In a folder that a script names, Cargo checks every file.
    fn files_below(&self, place: &Path) -> impl Iterator<Item = RepoPath> {
        let entries = walkdir::WalkDir::new(place).into_iter().flatten().take(MOST_FILES);
        entries.filter(|entry| !entry.file_type().is_dir()).filter_map(|entry| {
            RepoPath::root().join(entry.path().strip_prefix(&self.places.checkout).ok()?.to_str()?)
        })
    }

    fn usage(&self, trace: &Trace) -> Usage {
        let mut usage = Usage::default();
        for (place, seen) in &trace.seen {
            if trace.written.contains(place) {
                continue;
            }
            let path = self.places.source(place);
            match seen {
                Seen::File { .. } => usage.files.extend(path),
                Seen::Whole(PathState::Listing(_)) => usage.folders.extend(path),
                Seen::Whole(_) => {}
            }
        }
        usage
    }
}

impl Usage {
    fn fix(&self, package_folder: &RepoPath) -> String {
        let singly = self.files.iter().filter(|path| !self.folders.contains(&path.parent()));
        let paths: Vec<_> =
            self.folders.iter().chain(singly).map(|path| path.spelt_from(package_folder)).collect();
        let listed = if self.folders.is_empty() {
            ""
        } else {
            ", and move what it does not need out of the folders that it lists"
        };
        if paths.is_empty() {
            "print `cargo::rerun-if-changed=build.rs`, and no wider path".to_owned()
        } else {
            format!(
                "print `cargo::rerun-if-changed=PATH` only for {}{listed}",
                Finding::some_of(paths)
            )
        }
    }
}

/// Whether a change to a file rebuilds the crate in any case.
fn is_source(package: &Package, path: &RepoPath) -> bool {
    let mut scripts =
        package.targets.iter().filter(|target| target.kind == TargetKind::BuildScript);
    scripts.any(|script| script.source.as_ref() == Some(path))
        || *path == package.folder.child(MANIFEST)
        || path.is_within(&package.folder.child("src")) && path.as_bytes().ends_with(b".rs")
}
