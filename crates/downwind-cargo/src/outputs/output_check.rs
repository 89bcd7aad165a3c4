//! Notices outputs that another build replaces while tests use them. Plain Cargo takes no lock for that.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use downwind_schema::digest::Digest;

use super::folders::Folders;
use super::layout::Originals;
use super::product::{FileVersion, Product};
use super::script_files::ScriptFiles;
use super::timings::Timings;

#[derive(Default)]
pub(crate) struct OutputCheck {
    files: BTreeMap<PathBuf, Tracked>,
    /// The last report on a call, so that it is not taken for the next call's.
    known_timings: Option<FileVersion>,
}

struct Tracked {
    product: Product,
    /// A program has one path for all the sets of features that this job's calls build it with.
    own_versions: Vec<FileVersion>,
    /// The content of a file that Cargo copies anew in each call, since it cannot link it.
    copied: Option<Digest>,
    is_replaced: bool,
}

/// What a job has left in Cargo's folders, for probes of them after the job. Paths are real.
#[derive(Default)]
pub(crate) struct KnownOutputs {
    /// For a file or an `OUT_DIR`, the file that stands for it, and the job's versions of that.
    witnesses: BTreeMap<PathBuf, (PathBuf, Vec<FileVersion>)>,
    /// What tests do not get to see.
    hidden: Vec<PathBuf>,
}

impl OutputCheck {
    /// Takes what a build has made, or what the freshness log shows to be current, as this job's own.
    pub(crate) fn track(&mut self, folders: &Folders, products: &[Product]) {
        let mut originals = Originals::new(folders);
        for product in products {
            for (path, version) in &product.files {
                let mut copied = None;
                if let Some(original) = originals.of(path) {
                    let own = FileVersion::at(&original);
                    if own != FileVersion::at(path) {
                        copied = content(path);
                    }
                    self.add(
                        &original,
                        product,
                        if copied.is_some() { own } else { *version },
                        None,
                    );
                }
                self.add(path, product, *version, copied);
            }
        }
        self.known_timings = FileVersion::at(&Timings::path(folders));
    }

    fn add(
        &mut self,
        path: &Path,
        product: &Product,
        version: Option<FileVersion>,
        copied: Option<Digest>,
    ) {
        let tracked = self.files.entry(path.to_owned()).or_insert_with(|| Tracked {
            product: product.clone(),
            own_versions: Vec::new(),
            copied,
            is_replaced: false,
        });
        tracked.own_versions.extend(version);
    }

    /// Checks every file. Each call of Cargo that runs tests also builds, and builds some crates
    /// every time. So a file may change if the call's report says that it was built there.
    pub(crate) fn review(&mut self, folders: &Folders) {
        let timings =
            Timings::read(folders).filter(|timings| timings.version != self.known_timings);
        for (path, tracked) in &mut self.files {
            let version = FileVersion::at(path);
            if version.is_some_and(|version| tracked.own_versions.contains(&version)) {
                continue;
            }
            let is_rebuilt = timings.as_ref().is_some_and(|timings| {
                timings.has_built(&tracked.product) && !timings.is_older_than(path)
            });
            let copied = if tracked.copied.is_some() { content(path) } else { None };
            match version {
                Some(version) if is_rebuilt || copied.is_some() && copied == tracked.copied => {
                    tracked.own_versions.push(version);
                    tracked.copied = copied;
                }
                _ => tracked.is_replaced = true,
            }
        }
        if let Some(timings) = timings {
            self.known_timings = timings.version;
        }
    }

    pub(crate) fn replaced(&self) -> Vec<(&Path, &Product)> {
        let replaced = self.files.iter().filter(|(_, tracked)| tracked.is_replaced);
        replaced.map(|(path, tracked)| (&**path, &tracked.product)).collect()
    }

    pub(crate) fn known(&self, hidden: &[PathBuf]) -> KnownOutputs {
        let mut witnesses = BTreeMap::new();
        for (path, tracked) in &self.files {
            let place = match ScriptFiles::of_marker(path) {
                Some(run) => run.out_dir,
                None => path.clone(),
            };
            witnesses.insert(real(&place), (path.clone(), tracked.own_versions.clone()));
        }
        KnownOutputs { witnesses, hidden: hidden.iter().map(|path| real(path)).collect() }
    }
}

impl KnownOutputs {
    pub(crate) fn is_hidden(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| path.starts_with(hidden))
    }

    pub(crate) fn is_replaced(&self, path: &Path) -> bool {
        let mut witnesses = path.ancestors().filter_map(|place| self.witnesses.get(place));
        witnesses
            .any(|(file, own)| FileVersion::at(file).is_none_or(|version| !own.contains(&version)))
    }
}

fn content(path: &Path) -> Option<Digest> {
    Digest::of_stream(File::open(path).ok()?).ok()
}

/// Resolves the links in the path of the folder only, since the file itself may be gone.
fn real(path: &Path) -> PathBuf {
    match (path.with_file_name("").canonicalize(), path.file_name()) {
        (Ok(folder), Some(name)) => folder.join(name),
        _ => path.to_owned(),
    }
}
