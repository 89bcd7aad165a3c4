//! What each output in a target folder was built from.
//!
//! Cargo rebuilds on modification time. An older file moved over a source, or an edit to a file
//! that a build script reads without watching it, leaves a stale binary that Cargo calls fresh.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use downwind_core::{Digest, Encoder};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::call::Context;
use super::leftovers;
use crate::conditions;
use crate::graph::Part;
use crate::workspace::Package;

const FILE: &str = "downwind/built-from-1.json";
/// A binary has one path for all the sets of features that it is built with.
const MOST_VARIANTS: usize = 4;

/// One thing that Cargo built, or found built, for a package of the repository.
pub(super) struct Output<'a> {
    pub(super) package: &'a Package,
    pub(super) package_id: String,
    pub(super) part: Part,
    pub(super) is_build_script: bool,
    pub(super) files: Vec<PathBuf>,
    pub(super) is_fresh: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Entry {
    /// The file's modification time and size. Any other build changes them.
    stamp: (i64, i64, u64),
    /// The key of the node that it is built from.
    node: String,
    /// `None` holds for this job only.
    content: Option<Digest>,
}

pub(super) struct Ledger<'a> {
    context: &'a Context<'a>,
    environment: Digest,
    /// By path from the target folder, so that the folder can be moved.
    entries: BTreeMap<PathBuf, Vec<Entry>>,
}

impl<'a> Ledger<'a> {
    /// Reads the ledger, and at once removes the outputs that the job needs and that are out of date.
    pub(super) fn open(context: &'a Context<'a>) -> Self {
        let text = fs::read(context.folders.target.join(FILE)).unwrap_or_default();
        let environment =
            conditions::of_build_scripts(&context.folder, &context.unit, &context.config);
        let mut ledger = Self {
            context,
            environment,
            entries: serde_json::from_slice(&text).unwrap_or_default(),
        };
        let snapshot = context.job.snapshot;
        let targets = context
            .job
            .suites
            .iter()
            .filter_map(|suite| Some(snapshot.target(&suite.target)?.node));
        let needed = HashSet::from_iter(
            snapshot.reachable(targets).into_iter().map(|node| &*snapshot.nodes()[node].key),
        );
        ledger.entries.retain(|path, _| context.folders.target.join(path).exists());
        let is_for_tests = matches!(context.job.purpose, downwind_engine::Purpose::Tests(_));
        for (path, entries) in ledger.entries.iter().filter(|_| is_for_tests) {
            let file = context.folders.target.join(path);
            let current = entries.iter().find(|entry| Some(entry.stamp) == stamp(&file));
            if current.is_some_and(|entry| {
                needed.contains(&*entry.node) && entry.content != ledger.content(&entry.node)
            }) {
                remove(&file);
            }
        }
        ledger
    }

    /// Notes what has just been built, and gives the fresh outputs that may be stale.
    pub(super) fn review<'o>(&mut self, outputs: &'o [Output<'a>]) -> Vec<&'o Output<'a>> {
        let mut stale = Vec::new();
        for output in outputs {
            let Some((file, stamp)) =
                output.files.first().and_then(|file| Some((file, stamp(file)?)))
            else {
                continue;
            };
            let node = output.part.key(output.package);
            let entry = Entry { stamp, content: self.content(&node), node };
            let path = file.strip_prefix(&self.context.folders.target).unwrap_or(file);
            let known = self.entries.entry(path.to_owned()).or_default();
            if !output.is_fresh {
                known.insert(0, entry);
                known.truncate(MOST_VARIANTS);
            } else if !known.contains(&entry) {
                stale.push(output);
            }
        }
        // Whoever built a library behind downwind's back may have run its build script too.
        let libraries = Vec::from_iter(
            stale
                .iter()
                .filter(|output| output.part == Part::Library)
                .map(|output| &output.package_id),
        );
        let scripts = outputs.iter().filter(|output| {
            output.is_build_script && output.is_fresh && libraries.contains(&&output.package_id)
        });
        stale.retain(|output| !output.is_build_script);
        stale.extend(scripts);
        stale
    }

    /// Keeps the entries whose inputs held still. A ledger that is lost only costs a rebuild.
    pub(super) fn save(&self) {
        let (job, is_disturbed) = (self.context.job, (self.context.job.disturbed)());
        let is_sure = |entry: &&Entry| {
            entry.content.is_some()
                && job.snapshot.find(&entry.node).is_some_and(|node| !is_disturbed[node])
        };
        let kept = BTreeMap::from_iter(
            self.entries
                .iter()
                .map(|(path, entries)| (path, Vec::from_iter(entries.iter().filter(is_sure)))),
        );
        let path = self.context.folders.target.join(FILE);
        let write = |folder: &Path| -> io::Result<()> {
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec(&kept)?)?;
            file.persist(&path).map(drop).map_err(|error| error.error)
        };
        let _ = path.parent().filter(|_| !kept.is_empty()).map(write);
    }

    fn content(&self, node: &str) -> Option<Digest> {
        let inputs = (self.context.job.content)(self.context.job.snapshot.find(node)?)?;
        Some(Encoder::new("built from").digest(&inputs).digest(&self.environment).finish())
    }
}

impl Output<'_> {
    /// Makes Cargo build it again, with its incremental cache left in place.
    pub(super) fn remove(&self) {
        self.files.iter().for_each(|file| remove(file));
    }
}

fn stamp(file: &Path) -> Option<(i64, i64, u64)> {
    fs::metadata(file)
        .ok()
        .map(|metadata| (metadata.mtime(), metadata.mtime_nsec(), metadata.len()))
}

/// A binary is a hard link to the file that Cargo checks for, beside it or in `deps`.
fn remove(file: &Path) {
    leftovers::remove_with(file);
    if let Some(linked) = fs::metadata(file).ok().filter(|metadata| metadata.nlink() > 1) {
        let folders = [file.with_file_name(""), file.with_file_name("deps")];
        let neighbours = folders.into_iter().flat_map(fs::read_dir).flatten().flatten();
        for twin in
            neighbours.filter(|entry| std::os::unix::fs::DirEntryExt::ino(entry) == linked.ino())
        {
            let _ = fs::remove_file(twin.path());
        }
    }
    let _ = fs::remove_file(file);
}
