//! What a built program is, whatever it was built from.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Mutex;

use bstr::ByteSlice;
use downwind_binary::DigestOptions;
use downwind_core::key::Parts;
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::ids::Suite;
use downwind_schema::reads::PathState;
use downwind_trace::Stamp;
use foldhash::HashSet;

use super::call::Call;
use super::compiler::Built;
use super::places::Places;
use crate::graph::Part;
use crate::memo::Memo;
use crate::workspace::{Package, TargetKind};

/// Each thread holds a whole binary in memory.
const MOST_THREADS: usize = 8;

/// `None` if the file is no program, or is not the one with this stamp.
fn digest(memo: &Memo, path: &Path, stamp: Stamp, leeway: DigestOptions) -> Option<Digest> {
    let mut key = Encoder::new("program");
    key.bytes(path.as_os_str().as_encoded_bytes()).list(&stamp.0.map(u64::to_le_bytes));
    let key = key.number(leeway.panic_lines.into()).number(leeway.is_unoptimised.into()).finish().0;
    memo.get(&key).or_else(|| {
        let digest = downwind_binary::digest(&std::fs::read(path).ok()?, leeway)?;
        (Stamp::at(path) == Some(stamp)).then(|| memo.put(&key, &digest))?;
        Some(digest)
    })
}

/// A program that a test starts or loads. The test may compare its messages with expected ones.
pub(super) fn program(
    memo: &Memo,
    path: &Path,
    stamp: Stamp,
    is_unoptimised: bool,
) -> Option<PathState> {
    digest(memo, path, stamp, DigestOptions { panic_lines: false, is_unoptimised })
        .map(PathState::Program)
}

/// Looks again at what a test has read.
pub(super) fn look(
    memo: &Memo,
    places: &Places,
    name: &str,
    like: &PathState,
) -> Option<PathState> {
    let path = places.path(name)?;
    match like {
        // A digest tells how it was made, so only the right way can match.
        PathState::Program(_) => [true, false]
            .into_iter()
            .filter_map(|is_unoptimised| program(memo, &path, Stamp::at(&path)?, is_unoptimised))
            .find(|found| found == like),
        _ => downwind_trace::found_at(&path, like).ok(),
    }
}

/// The parts that tell each of these binaries from others, where they still have these stamps.
pub(super) fn of_binaries(
    call: &Call<'_>,
    built: &Built<'_>,
    binaries: Vec<(&Suite, Stamp)>,
) -> Vec<(Suite, Parts)> {
    let task = |(suite, stamp): (&Suite, Stamp)| {
        let package = *call.workspace.members_named([&*suite.target].into_iter()).first()?;
        let leeway = DigestOptions {
            panic_lines: true,
            is_unoptimised: !is_optimised(call, built, package),
        };
        Some((
            suite.clone(),
            built.executables.get(suite)?,
            stamp,
            leeway,
            surroundings(call, built, package),
        ))
    };
    let tasks = Mutex::new(binaries.into_iter().filter_map(task).collect::<Vec<_>>());
    let memo = call.memo;
    let libraries = library_path(call, built);
    let work = || {
        let mut found = Vec::new();
        while let Some((suite, path, stamp, leeway, package)) =
            tasks.lock().ok().and_then(|mut it| it.pop())
        {
            let name = Digest::of("suite", &*suite.name);
            let parts = |binary| {
                [
                    ("binary", binary),
                    ("package", package),
                    ("library path", libraries),
                    ("suite", name),
                ]
            };
            let parts = digest(memo, path, stamp, leeway).map(parts);
            found.extend(
                parts.map(|parts| (suite, parts.map(|(name, it)| (name.into(), it)).into())),
            );
        }
        found
    };
    let threads =
        std::thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MOST_THREADS);
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap_or_default()).collect()
    })
}

/// Whether any code of the repository that a package's tests use is optimised.
fn is_optimised(call: &Call<'_>, built: &Built<'_>, package: &Package) -> bool {
    let optimised = built
        .optimised
        .iter()
        .flat_map(|package| [Part::Library.key(package), Part::Tests.key(package)]);
    let snapshot = call.job.snapshot;
    let optimised = optimised.into_iter().collect::<HashSet<_>>();
    let is_used = || {
        let used = snapshot
            .find(&Part::Tests.key(package))
            .map(|it| snapshot.narrowly_reachable(it, |_| true));
        used.is_none_or(|used| {
            used.iter().any(|&node| optimised.contains(&*snapshot.nodes()[node].key))
        })
    };
    built.has_optimising_flags || !optimised.is_empty() && is_used()
}

/// What Cargo makes the working folder and the variables of a package's tests from.
fn surroundings(call: &Call<'_>, built: &Built<'_>, package: &Package) -> Digest {
    let mut encoder = Encoder::new("package");
    let programs = package.targets.iter().filter(|target| target.kind == TargetKind::Binary);
    encoder.bytes(package.folder.as_bytes()).digest(&package.description);
    encoder.list(package.readme.as_slice());
    encoder.list(&programs.map(|target| &target.name).collect::<Vec<_>>());
    let root = call.checkout.as_os_str().as_encoded_bytes();
    let scripts: Vec<_> = built
        .scripts
        .iter()
        .filter(|script| {
            built.package_of(&script.package_id).is_some_and(|it| it.name == package.name)
        })
        .collect();
    for (name, value) in scripts.iter().flat_map(|script| &script.env).collect::<BTreeSet<_>>() {
        encoder.bytes(name).list(&value.as_bytes().split_str(root).collect::<Vec<_>>());
    }
    encoder.list(&output_names(call, scripts.iter().map(|script| &*script.out_dir))).finish()
}

/// The folders that build scripts put on the loader's path, if there is anything to load in them.
fn library_path(call: &Call<'_>, built: &Built<'_>) -> Digest {
    let has_library = |folder: &&Path| {
        let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        entries.any(|entry| entry.file_name().as_encoded_bytes().contains_str(".so"))
    };
    let named = built.scripts.iter().flat_map(|script| &script.linked_paths);
    let folders = named.map(|it| Path::new(it.split_once('=').map_or(&**it, |(_, path)| path)));
    let folders = folders.filter(|folder| folder.starts_with(&call.folders.build));
    Encoder::new("library path").list(&output_names(call, folders.filter(has_library))).finish()
}

/// Cargo gives a build script a new folder when its dependencies change, and leaves the old one as
/// it is. So unchanged reads in that do not show what a test would read now.
fn output_names<'p>(call: &Call<'_>, folders: impl Iterator<Item = &'p Path>) -> Vec<&'p [u8]> {
    let name = |folder: &'p Path| {
        folder.strip_prefix(&call.folders.build).unwrap_or(folder).as_os_str().as_encoded_bytes()
    };
    folders.map(name).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>()
}
