//! Finds the units of downloaded crates that show a use of files which the lockfile does not stand for.
//!
//! Cargo follows such a file by its time or not at all, so only a watch can tell which version of it
//! went into the unit.

use std::fs::File;
use std::path::{Component, Path, PathBuf};

use downwind_engine::watch::Watcher;
use foldhash::{HashMap, HashSet};

use crate::outputs::fingerprints::UnitFolders;
use crate::outputs::product::FileVersion;
use crate::outputs::{build_reads, disk};
use crate::run::call::context::JobContext;

/// The name and size of a member of an archive.
type NativeObject = (String, u64);

pub(crate) struct OutsideFiles<'a> {
    context: &'a JobContext<'a>,
    watcher: &'a Watcher<'a>,
    /// By package, the `OUT_DIR` of each run of its script.
    out_dirs: HashMap<String, Vec<PathBuf>>,
}

impl<'a> OutsideFiles<'a> {
    pub(crate) fn new(
        context: &'a JobContext<'a>,
        watcher: &'a Watcher<'a>,
        units: &[UnitFolders],
    ) -> Self {
        let mut out_dirs: HashMap<String, Vec<PathBuf>> = HashMap::default();
        for run in units.iter().filter(|unit| unit.is_run()) {
            out_dirs.entry(run.package.clone()).or_default().push(run.out_dir.clone());
        }
        Self { context, watcher, out_dirs }
    }

    /// Whether the run of a script with this `OUT_DIR` has named one to Cargo.
    pub(crate) fn are_named_by_script(&self, out_dir: &Path) -> bool {
        build_reads::of_script(out_dir).paths.iter().any(|path| self.is_outside(path))
    }

    /// Whether a call of rustc has named one among its sources, or copied a static library out of one.
    pub(crate) fn are_used_by_compiler(&self, unit: &UnitFolders) -> bool {
        let sources = unit.dep_info().map(|list| build_reads::of_dep_info(&list).paths);
        sources.iter().flatten().any(|path| self.is_outside(path)) || self.bundles_one(unit)
    }

    /// The rlib shows that, however rustc was told of the library.
    fn bundles_one(&self, unit: &UnitFolders) -> bool {
        let Some(rlib) = unit.rlib() else { return false };
        let Some(bundled) = self.native_objects(&rlib) else { return true };
        if bundled.is_empty() {
            return false;
        }
        let out_dirs = self.out_dirs.get(&unit.package).into_iter().flatten();
        let own: HashSet<NativeObject> = out_dirs
            .flat_map(|out_dir| build_reads::library_folders(out_dir))
            .filter(|folder| !self.is_outside(folder))
            .flat_map(|folder| disk::entries(&folder))
            .filter(|file| file.extension().is_some_and(|it| it == "a") && !self.is_outside(file))
            .flat_map(|library| self.native_objects(&library).unwrap_or_default())
            .collect();
        !bundled.iter().all(|object| own.contains(object))
    }

    fn native_objects(&self, archive: &Path) -> Option<Vec<NativeObject>> {
        let FileVersion { modified, size, .. } = FileVersion::at(archive)?;
        let key = format!("native objects {} {modified:?} {size}", archive.display());
        let read = || downwind_binary::native_objects(File::open(archive).ok()?);
        self.context.memo.get_or_make(key.as_bytes(), read)
    }

    /// A relative path leads into the crate's own folder.
    fn is_outside(&self, path: &Path) -> bool {
        let tools = self.watcher.tools();
        let is_in =
            |path: &Path, folders: &[PathBuf]| folders.iter().any(|it| path.starts_with(it));
        let leads_up = path.components().any(|part| part == Component::ParentDir);
        if path.is_relative() || !leads_up && is_in(path, &tools.caches) {
            return false;
        }
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let is_built = is_in(&real, &tools.outputs) && !self.watcher.is_beside_outputs(&real);
        !is_built && !is_in(&real, &tools.caches) && !is_in(&real, &tools.toolchain)
    }
}
