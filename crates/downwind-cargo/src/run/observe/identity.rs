//! What a built program is, whatever it was built from.

use std::collections::BTreeSet;
use std::fs::File;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use downwind_binary::{DigestOptions, Layout};
use downwind_core::key::Parts;
use downwind_engine::storage::Memo;
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::ids::Suite;
use downwind_schema::reads::PathState;
use downwind_trace::Stamp;
use foldhash::HashSet;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::graph::Part;
use crate::outputs::build_reads::searched_folder;
use crate::outputs::built::Built;
use crate::outputs::disk;
use crate::run::call::build_call::BuildCall;
use crate::workspace::{Package, TargetKind};

/// Each thread holds a whole binary in memory.
const MOST_THREADS: usize = 8;
/// About how much machine code a digest gets through in a millisecond.
const CODE_PER_MS: u64 = 10_000;
/// A digest that takes no longer is always made.
const NEGLIGIBLE_MS: u64 = 125;

/// All that a thread needs to identify one test binary.
struct Task {
    suite: Suite,
    path: PathBuf,
    stamp: Stamp,
    options: DigestOptions,
    package: Digest,
}

/// `None` if the file is no program, or is not the one with this stamp.
fn digest(memo: &Memo, path: &Path, stamp: Stamp, options: DigestOptions) -> Option<Digest> {
    let mut key = Encoder::new("program");
    key.bytes(path.as_os_str().as_encoded_bytes()).list(&stamp.0.map(u64::to_le_bytes));
    let key =
        key.number(options.panic_lines.into()).number(options.is_unoptimised.into()).finish().0;
    memo.get_or_make(&key, || {
        let file = File::open(path).ok()?;
        let digest = downwind_binary::digest(&Layout::of(&file)?.read(&file).ok()?, options)?;
        (Stamp::at(path) == Some(stamp)).then_some(digest)
    })
}

/// Whether a digest of a test binary is likely to save more than it costs. About half of all digests
/// match an earlier one, and only those save the time of the tests.
pub(super) fn pays(binary: &Path, test_ms: impl FnOnce() -> Option<u64>) -> bool {
    let layout = File::open(binary).ok().and_then(|file| Layout::of(&file));
    pays_for_code(layout.map_or(0, |layout| layout.code_size), test_ms)
}

fn pays_for_code(code_size: u64, test_ms: impl FnOnce() -> Option<u64>) -> bool {
    let cost_ms = code_size / CODE_PER_MS;
    cost_ms <= NEGLIGIBLE_MS || test_ms().is_none_or(|ms| ms >= 2 * cost_ms)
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

/// The parts that tell each of these binaries from others, where they still have these stamps.
pub(super) fn of_binaries(
    call: &BuildCall<'_>,
    built: &Built<'_>,
    binaries: Vec<(&Suite, Stamp)>,
) -> Vec<(Suite, Parts)> {
    let task = |(suite, stamp): (&Suite, Stamp)| {
        let package = *call.workspace.members_named([&*suite.target].into_iter()).first()?;
        let is_unoptimised = !is_optimised(call, built, package);
        Some(Task {
            suite: suite.clone(),
            path: built.executables.get(suite)?.clone(),
            stamp,
            options: DigestOptions { panic_lines: true, is_unoptimised },
            package: package_environment(call, built, package),
        })
    };
    let tasks: Vec<Task> = binaries.into_iter().filter_map(task).collect();
    if tasks.is_empty() {
        return Vec::new();
    }
    let memo = call.memo;
    let libraries = library_path(call, built);
    let identify = |task: Task| {
        let parts = Parts::from([
            ("binary".into(), digest(memo, &task.path, task.stamp, task.options)?),
            ("package".into(), task.package),
            ("library path".into(), libraries),
            ("suite".into(), Digest::of("suite", &*task.suite.name)),
        ]);
        Some((task.suite, parts))
    };
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    match ThreadPoolBuilder::new().num_threads(cores.min(MOST_THREADS)).build() {
        Ok(pool) => pool.install(|| tasks.into_par_iter().filter_map(identify).collect()),
        Err(_) => tasks.into_iter().filter_map(identify).collect(),
    }
}

/// Whether any code of the repository that a package's tests use is optimised.
fn is_optimised(call: &BuildCall<'_>, built: &Built<'_>, package: &Package) -> bool {
    let optimised = built
        .optimised
        .iter()
        .flat_map(|package| [Part::Library.key(package), Part::Tests.key(package)]);
    let snapshot = call.job.snapshot;
    let optimised = optimised.collect::<HashSet<_>>();
    let is_used = || {
        let used = snapshot.find(&Part::Tests.key(package)).map(|node| snapshot.reachable([node]));
        used.is_none_or(|used| {
            used.iter().any(|&node| optimised.contains(&*snapshot.nodes()[node].key))
        })
    };
    built.has_optimising_flags || !optimised.is_empty() && is_used()
}

/// What Cargo makes the working folder and the variables of a package's tests from.
fn package_environment(call: &BuildCall<'_>, built: &Built<'_>, package: &Package) -> Digest {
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
            built.package_of(&script.package_id).is_some_and(|owner| owner.name == package.name)
        })
        .collect();
    for (name, value) in scripts.iter().flat_map(|script| &script.env).collect::<BTreeSet<_>>() {
        encoder.bytes(name).list(&value.as_bytes().split_str(root).collect::<Vec<_>>());
    }
    encoder.list(&output_names(call, scripts.iter().map(|script| &*script.out_dir))).finish()
}

/// The folders that build scripts put on the loader's path, if there is anything to load in them.
fn library_path(call: &BuildCall<'_>, built: &Built<'_>) -> Digest {
    let has_library = |folder: &&Path| {
        disk::entries(folder)
            .any(|file| file.file_name().unwrap_or_default().as_encoded_bytes().contains_str(".so"))
    };
    let named = built.scripts.iter().flat_map(|script| &script.linked_paths);
    let folders = named.map(|value| searched_folder(value));
    let folders = folders.filter(|folder| folder.starts_with(&call.folders.build));
    Encoder::new("library path").list(&output_names(call, folders.filter(has_library))).finish()
}

/// Cargo gives a build script a new folder when its dependencies change, and leaves the old one as
/// it is. So unchanged reads in the old folder do not show what a test would read now.
fn output_names<'p>(
    call: &BuildCall<'_>,
    folders: impl Iterator<Item = &'p Path>,
) -> Vec<&'p [u8]> {
    let name = |folder: &'p Path| {
        folder.strip_prefix(&call.folders.build).unwrap_or(folder).as_os_str().as_encoded_bytes()
    };
    folders.map(name).collect::<BTreeSet<_>>().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_binary_whose_tests_are_known_to_be_quick_gets_no_digest() {
        let (small, large) = (1 << 20, 30 << 20);
        assert!(!pays_for_code(large, || Some(3_000)));
        assert!(pays_for_code(large, || Some(60_000)));
        assert!(pays_for_code(large, || None));
        assert!(pays_for_code(small, || Some(1)));
    }
}
