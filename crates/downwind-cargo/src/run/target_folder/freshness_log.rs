//! What each output in a target folder was built from, as the scan has it. It serves the builds
//! that are not watched.
//!
//! Cargo rebuilds on modification time. An older file moved over a source, or an edit to a file
//! that a build script reads without watching it, leaves a stale binary that Cargo calls fresh.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use downwind_engine::backend::Purpose;
use downwind_schema::digest::{Digest, Encoder};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::outputs::layout::Originals;
use crate::outputs::product::{FileVersion, Product, ProductKind, Source};
use crate::outputs::script_files::ScriptFiles;
use crate::outputs::{disk, local_crates};
use crate::run::call::context::JobContext;
use crate::tool_variables;

const FILE: &str = "downwind/built-from-1.json";
/// A binary has one path for all the sets of features that it is built with.
pub(crate) const MOST_VARIANTS: usize = 4;
/// Stands for the node of a crate that is known by its folder alone.
const NO_NODE: &str = "";

/// A file's modification time and size. Any other build changes them, and moving the folder does not.
pub(crate) type LoggedStamp = (i64, i64, u64);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Entry {
    stamp: LoggedStamp,
    /// The key of the node that it is built from.
    node: String,
    /// `None` if the content is not known. Such an entry is not saved, and so holds for this job only.
    content: Option<Digest>,
}

pub(crate) struct FreshnessLog<'a> {
    context: &'a JobContext<'a>,
    environment: Digest,
    /// By path from the target folder, so that the folder can be moved.
    entries: BTreeMap<PathBuf, Vec<Entry>>,
}

impl<'a> FreshnessLog<'a> {
    /// Reads the log, and at once removes the outputs that the job needs and that are out of date.
    pub(crate) fn open(context: &'a JobContext<'a>) -> Self {
        let target = &context.folders.target;
        let text = fs::read(target.join(FILE)).unwrap_or_default();
        let environment =
            tool_variables::of_build_scripts(&context.folder, &context.unit, &context.config);
        let entries = serde_json::from_slice(&text).unwrap_or_default();
        let mut log = Self { context, environment, entries };
        log.entries.retain(|path, _| target.join(path).exists());
        if let Purpose::Tests(_) = context.job.purpose {
            log.remove_outdated();
        }
        log
    }

    fn remove_outdated(&self) {
        let folders = &self.context.folders;
        let needed = self.context.needed_nodes();
        let mut originals = Originals::new(folders);
        for file in self.entries.keys().map(|path| folders.target.join(path)) {
            let is_needed = self.current(&file).is_some_and(|entry| needed.contains(&*entry.node));
            if is_needed && self.is_outdated(&file) {
                remove(&file, &mut originals);
            }
        }
    }

    /// Whether a file is known to be built from other content than the checkout has now.
    pub(crate) fn is_outdated(&self, file: &Path) -> bool {
        self.current(file).is_some_and(|entry| {
            entry.node != NO_NODE && entry.content != self.content_of_node(&entry.node)
        })
    }

    fn current(&self, file: &Path) -> Option<&Entry> {
        let stamp = stamp(FileVersion::at(file)?);
        self.entries.get(self.context.folders.key(file))?.iter().find(|entry| entry.stamp == stamp)
    }

    /// Notes what has just been built, and gives the fresh products that may be stale.
    pub(crate) fn review<'p>(&mut self, products: &'p [Product]) -> Vec<&'p Product> {
        let mut stale = Vec::new();
        let mut of_folders = HashMap::default();
        let mut originals = Originals::new(&self.context.folders);
        for product in products {
            let Some((file, Some(version))) = product.files.first() else { continue };
            let (node, content) = match &product.source {
                Source::Node(key) => (&**key, self.content_of_node(key)),
                Source::Folder(folder) => {
                    let content = of_folders.entry(folder);
                    (NO_NODE, *content.or_insert_with(|| self.content_of_folder(folder)))
                }
            };
            // `cargo build` announces a library by its plain name, and `cargo test` by rustc's.
            let mut names = vec![(file.clone(), *version)];
            if let Some(original) = originals.of(file)
                && let Some(current) = FileVersion::at(&original)
            {
                let is_linked = FileVersion::at(file) == Some(current);
                names.push((original, if is_linked { *version } else { current }));
            }
            let entry_of = |(path, version): &(PathBuf, FileVersion)| {
                let entry = Entry { stamp: stamp(*version), node: node.to_owned(), content };
                (self.context.folders.key(path).to_owned(), entry)
            };
            let entries: Vec<(PathBuf, Entry)> = names.iter().map(entry_of).collect();
            let is_known = |(key, entry): &(PathBuf, Entry)| {
                self.entries.get(key).is_some_and(|known| known.contains(entry))
            };
            if product.is_fresh && !entries.iter().any(is_known) {
                stale.push(product);
                continue;
            }
            for (key, entry) in entries {
                let known = self.entries.entry(key).or_default();
                known.retain(|other| other.stamp != entry.stamp);
                known.insert(0, entry);
                known.truncate(MOST_VARIANTS);
            }
        }
        // Whoever built a library behind downwind's back may have run its build script too.
        let libraries: HashSet<&String> = stale
            .iter()
            .filter(|product| {
                matches!(
                    product.kind,
                    ProductKind::BuildScript | ProductKind::Library | ProductKind::SharedLibrary
                )
            })
            .map(|product| &product.package_id)
            .collect();
        stale.retain(|product| product.kind != ProductKind::BuildScript);
        stale.extend(products.iter().filter(|product| {
            product.kind == ProductKind::BuildScript
                && product.is_fresh
                && libraries.contains(&product.package_id)
        }));
        stale
    }

    /// Keeps the entries whose inputs were not written during the job. A log that is lost only costs a rebuild.
    pub(crate) fn save(&self) {
        let job = self.context.job;
        let is_disturbed = (job.disturbed)();
        let is_sure = |entry: &&Entry| {
            let is_unchanged = entry.node == NO_NODE
                || job.snapshot.find(&entry.node).is_some_and(|node| !is_disturbed[node]);
            entry.content.is_some() && is_unchanged
        };
        let kept: BTreeMap<&PathBuf, Vec<&Entry>> = self
            .entries
            .iter()
            .map(|(path, entries)| (path, entries.iter().filter(is_sure).collect()))
            .collect();
        let path = self.context.folders.target.join(FILE);
        if !kept.is_empty() {
            let _ = disk::replace_file(&path, &kept);
        }
    }

    fn content_of_node(&self, node: &str) -> Option<Digest> {
        let inputs = (self.context.job.content)(self.context.job.snapshot.find(node)?)?;
        Some(Encoder::new("built from").digest(&inputs).digest(&self.environment).finish())
    }

    fn content_of_folder(&self, folder: &Path) -> Option<Digest> {
        let context = self.context;
        let mut skipped = context.folders.all();
        skipped.push(context.checkout);
        local_crates::digest(context.memo, folder, &skipped, context.start)
    }
}

pub(crate) fn stamp(version: FileVersion) -> LoggedStamp {
    (version.modified.seconds, version.modified.nanoseconds, version.size)
}

/// Makes Cargo build a file again, with its incremental cache left in place.
pub(crate) fn remove(file: &Path, originals: &mut Originals<'_>) {
    if let Some(run) = ScriptFiles::of_marker(file) {
        return run.remove();
    }
    // Cargo checks for the original, and would only link it again.
    if let Some(original) = originals.of(file) {
        let _ = fs::remove_file(original);
    }
    let _ = fs::remove_file(file);
}
