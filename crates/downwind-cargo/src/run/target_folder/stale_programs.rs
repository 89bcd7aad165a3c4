//! The files in Cargo's folders that a test can find by name, and that a clean build would not make.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use downwind_schema::ids::TargetId;

use super::prebuilt::{self, ProgramUsers};
use crate::outputs::built::Built;
use crate::outputs::fingerprints::UnitFolders;
use crate::outputs::folders::Folders;
use crate::outputs::layout::{self, Originals};
use crate::outputs::{build_reads, disk};
use crate::run::call::context::JobContext;
use crate::workspace::{CargoTarget, Package, TargetKind};

/// What is to be done about the programs and libraries that another build has left.
#[derive(Default)]
pub(crate) struct StalePrograms {
    pub(crate) to_hide: Vec<PathBuf>,
    /// The targets whose tests may use one that stays although this job has not built it.
    pub(crate) users: BTreeMap<TargetId, PathBuf>,
}

/// Each `CARGO_TARGET_TMPDIR`.
pub(super) fn temporary_folders(context: &JobContext<'_>) -> BTreeSet<PathBuf> {
    let profiles = profile_folders(&context.folders);
    let folders = profiles.iter().map(|profile| profile.with_file_name("tmp"));
    folders.filter(|folder| !profiles.contains(folder)).collect()
}

/// The folders of a profile in which programs and libraries have names that a test can know.
pub(super) fn program_folders(profile: &Path) -> [PathBuf; 3] {
    [profile.to_owned(), profile.join("examples"), profile.join("deps")]
}

/// Those of all profiles.
pub(super) fn output_folders(context: &JobContext<'_>) -> BTreeSet<PathBuf> {
    profile_folders(&context.folders).iter().flat_map(|profile| program_folders(profile)).collect()
}

/// Looks only at files that are provably Cargo's.
pub(crate) fn programs(
    context: &JobContext<'_>,
    built: &Built<'_>,
    is_outdated: &dyn Fn(&Path) -> bool,
    host: &str,
) -> StalePrograms {
    let mut originals = Originals::new(&context.folders);
    let mut used = built.files.clone();
    let links = built.products.iter().flat_map(|product| &product.files);
    used.extend(links.filter_map(|(link, _)| originals.of(link)));
    let mut stale = StalePrograms::default();
    let mut users = ProgramUsers::new(context, host);
    for profile in profile_folders(&context.folders) {
        let in_build_folder = context.folders.in_build_folder(&profile).unwrap_or(profile.clone());
        let is_in_use = built
            .files
            .iter()
            .any(|file| file.starts_with(&profile) || file.starts_with(&in_build_folder));
        let places = program_folders(&profile);
        for file in places.iter().flat_map(|place| disk::entries(place)) {
            let is_candidate = layout::hash(&file).is_none()
                && file
                    .extension()
                    .is_none_or(|ending| ending != "d" && ending != "o" && ending != "rmeta")
                && !used.contains(&file)
                && fs::symlink_metadata(&file).is_ok_and(|file| file.is_file());
            if !is_candidate {
                continue;
            }
            let is_stale = || is_outdated(&file) || has_newer_source(&file);
            let is_of_other_checkout = || is_from_checkout(context, &file) == Some(false);
            let mut unverified_users = Vec::new();
            let must_hide = match target_of(context, &file) {
                None => !is_another_projects(context, &file, &mut originals),
                Some(_) if is_stale() => true,
                Some((package, target))
                    if is_in_use && is_made_by_full_run(package, target, &file, built) =>
                {
                    false
                }
                Some(_) if is_of_other_checkout() => true,
                // Such as a binary with `required-features`, which the user may have built for the tests.
                Some((package, target)) if is_in_use => {
                    if !target.kind.is_library() {
                        unverified_users = users.in_own_profile(package, &file);
                    }
                    unverified_users.is_empty()
                }
                // Cargo would not rebuild it, so hiding it could fail the tests for good.
                Some((package, _)) => {
                    if !prebuilt::is_surely_current(context, &file) {
                        unverified_users = users.in_other_profile(&profile, package, &file);
                    }
                    false
                }
            };
            if (must_hide || !unverified_users.is_empty()) && is_cargos(&file, &mut originals) {
                stale.users.extend(unverified_users.into_iter().map(|user| (user, file.clone())));
                if must_hide {
                    stale.to_hide.push(file);
                }
            }
        }
    }
    stale
}

/// Such as `debug` and `wasm32-wasip1/release`. Cargo has its lock in each.
pub(crate) fn profile_folders(folders: &Folders) -> BTreeSet<PathBuf> {
    let is_profile = |folder: &Path| {
        // A CI cache may leave out the locks.
        let signs = [".cargo-lock", ".cargo-build-lock", ".cargo-artifact-lock", ".fingerprint"];
        signs.iter().any(|sign| folder.join(sign).exists())
    };
    let mut profiles = BTreeSet::new();
    for folder in folders.all().into_iter().flat_map(disk::entries) {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        if is_profile(&folder) {
            profiles.insert(folder);
        // A tool's own target folder inside this one has Cargo's record of rustc.
        } else if name.contains('-') && !folder.join(".rustc_info.json").exists() {
            profiles.extend(disk::entries(&folder).filter(|inner| is_profile(inner)));
        }
    }
    profiles
}

/// The units of every profile.
pub(crate) fn all_units(folders: &Folders) -> Vec<UnitFolders> {
    profile_folders(folders).iter().flat_map(|profile| UnitFolders::all(profile)).collect()
}

/// The target of the workspace that makes a file of this name.
fn target_of<'a>(context: &JobContext<'a>, file: &Path) -> Option<(&'a Package, &'a CargoTarget)> {
    let stem = file.file_stem()?.to_str()?;
    let is_example = file.parent()?.ends_with("examples");
    let is_shared = file.extension().is_some_and(|ending| ending == "so" || ending == "dylib");
    let makes_it = |target: &&CargoTarget| {
        let crate_name = target.name.replace('-', "_");
        let is_library = file.extension().is_some()
            && (stem == crate_name || stem.strip_prefix("lib") == Some(&crate_name));
        match target.kind {
            TargetKind::Binary => !is_example && stem == target.name,
            TargetKind::Example => is_example && (stem == target.name || is_library),
            TargetKind::Library => !is_example && is_library && !is_shared,
            TargetKind::SharedLibrary | TargetKind::ProcMacro => !is_example && is_library,
            TargetKind::BuildScript | TargetKind::Test | TargetKind::Bench => false,
        }
    };
    let mut packages = context.workspace.packages.iter();
    packages.find_map(|package| Some((package, package.targets.iter().find(makes_it)?)))
}

/// Whether `cargo test` of the whole workspace makes a file that this build has not.
fn is_made_by_full_run(
    package: &Package,
    target: &CargoTarget,
    file: &Path,
    built: &Built<'_>,
) -> bool {
    match target.kind {
        _ if target.is_conditional => false,
        TargetKind::Binary | TargetKind::Example => package.is_built_for_tests(target),
        // Only `cargo build` gives a library a plain name.
        _ if !layout::is_rustcs_own(file) => false,
        // Had the package been built, the file would be among its outputs.
        _ => built.outputs.iter().all(|output| output.package.name != package.name),
    }
}

fn has_newer_source(file: &Path) -> bool {
    let built = disk::modified(file);
    let mut sources = build_reads::of_link(file).into_iter().filter(|path| path.is_absolute());
    sources.any(|source| disk::modified(&source).is_none_or(|changed| Some(changed) > built))
}

/// Another checkout of this repository is no other project.
fn is_another_projects(
    context: &JobContext<'_>,
    file: &Path,
    originals: &mut Originals<'_>,
) -> bool {
    let is_of_workspace = |original: PathBuf| {
        let mut packages = context.workspace.packages.iter();
        packages.any(|package| layout::is_of_package(&original, &package.name))
    };
    is_from_checkout(context, file) == Some(false)
        && !originals.of(file).is_some_and(is_of_workspace)
}

/// Whether the last `cargo build` of a file was of this checkout. `None` if there was none.
pub(super) fn is_from_checkout(context: &JobContext<'_>, file: &Path) -> Option<bool> {
    let sources = build_reads::of_link(file);
    if sources.is_empty() {
        return None;
    }
    let is_own = |source: &PathBuf| {
        let is_output = context.folders.all().iter().any(|folder| source.starts_with(folder));
        // A worktree inside the checkout has a `.git` of its own.
        let top = source.ancestors().find(|folder| folder.join(".git").exists());
        !is_output && top == Some(context.checkout)
    };
    Some(sources.iter().any(is_own))
}

pub(crate) fn is_cargos(file: &Path, originals: &mut Originals<'_>) -> bool {
    if layout::is_rustcs_own(file) {
        return layout::dep_info_beside(file).is_some();
    }
    originals.of(file).is_some() || !build_reads::of_link(file).is_empty()
}
