//! Which of the units in a target folder the latest builds have used.
//!
//! Cargo removes nothing, so after each change of a version, a feature or a flag the folder also
//! holds the units that were built before it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use downwind_engine::backend::Purpose;
use downwind_schema::steps::StepId;
use serde::{Deserialize, Serialize};

use crate::outputs::built::Built;
use crate::outputs::folders::Folders;
use crate::outputs::layout::{self, Originals};
use crate::outputs::product::{Product, name_and_version, title};
use crate::outputs::{disk, fingerprints};
use crate::run::call::build_call::BuildCall;

const FILE: &str = "downwind/used-1.json";
/// What no build has used for this long is of a crate that is gone, or of a call that is no longer made.
const LONGEST_UNUSED: Duration = Duration::from_hours(30 * 24);

/// One call of Cargo.
#[derive(Serialize, Deserialize)]
struct Build {
    /// Tells it from the calls that build the same targets in another way.
    purpose: String,
    at: SystemTime,
    /// By the steps of the workspace's members, of which those are left that no later call has had.
    steps: Hashes,
    /// By the name and version of each other crate.
    others: Hashes,
}

/// The hashes of some units, in groups.
pub(crate) type Hashes = BTreeMap<String, BTreeSet<String>>;

/// A record that is lost only costs a rebuild after the next trim.
pub(crate) fn record(call: &BuildCall<'_>, built: &Built<'_>) {
    let mut originals = Originals::new(&call.folders);
    let mut build = Build {
        purpose: purpose(call),
        at: call.start,
        steps: Hashes::new(),
        others: Hashes::new(),
    };
    for product in &built.products {
        let group = match product.step.group() {
            StepId::OTHERS => build.others.entry(title(&product.package_id)),
            _ => build.steps.entry(product.step.as_str().to_owned()),
        };
        group.or_default().extend(hash_of(product, &mut originals));
    }
    let downloads = built
        .downloads
        .iter()
        .filter_map(|download| Some((&download.package_id, download.files.first()?)));
    let scripts =
        built.scripts.iter().filter(|script| built.package_of(&script.package_id).is_none());
    for (package_id, path) in
        downloads.chain(scripts.map(|script| (&script.package_id, &script.out_dir)))
    {
        build
            .others
            .entry(title(package_id))
            .or_default()
            .extend(layout::unit_hash(path).map(str::to_owned));
    }

    add(&call.folders, build);
}

/// The same for the command of a task. `steps` groups the units so that a later call replaces them.
pub(crate) fn record_task(folders: &Folders, task: &str, steps: Hashes) {
    add(
        folders,
        Build { purpose: task.to_owned(), at: SystemTime::now(), steps, others: Hashes::new() },
    );
}

fn add(folders: &Folders, build: Build) {
    let mut builds = load(folders);
    for earlier in builds.iter_mut().filter(|earlier| earlier.purpose == build.purpose) {
        earlier.steps.retain(|step, _| !build.steps.contains_key(step));
    }
    builds.push(build);
    builds.retain(|build| !build.steps.is_empty());
    let _ = disk::replace_file(&folders.target.join(FILE), &builds);
}

/// The hashes of the units that are still in use. `is_locked` tells that of a crate, by its name and version.
pub(super) fn hashes(folders: &Folders, is_locked: impl Fn(&str) -> bool) -> BTreeSet<String> {
    let mut hashes = BTreeSet::new();
    for Build { steps, mut others, .. } in load(folders) {
        others.retain(|title, _| is_locked(title));
        hashes.extend(steps.into_values().chain(others.into_values()).flatten());
    }
    hashes
}

fn load(folders: &Folders) -> Vec<Build> {
    let text = fs::read(folders.target.join(FILE)).unwrap_or_default();
    let mut builds: Vec<Build> = serde_json::from_slice(&text).unwrap_or_default();
    builds.retain(|build| build.at.elapsed().unwrap_or_default() < LONGEST_UNUSED);
    builds
}

fn purpose(call: &BuildCall<'_>) -> String {
    let name = match call.job.purpose {
        Purpose::Tests(unit) | Purpose::Task(unit) => format!("tests of {}", unit.name),
        Purpose::CompileChecks => {
            let packages: Vec<&str> = call.members.iter().map(|package| &*package.name).collect();
            format!("binaries of {}", packages.join(" "))
        }
    };
    let words = [
        vec![name, call.profile_folder().to_owned()],
        call.args.platforms.clone(),
        call.args.feature_flags(|_| true),
    ];
    words.concat().join(" ")
}

fn hash_of(product: &Product, originals: &mut Originals<'_>) -> Option<String> {
    let paths = product.paths();
    let package = name_and_version(&product.package_id).0;
    let with_hash: PathBuf = match originals.dep_info(&paths) {
        Some(dep_info) => fingerprints::source_list(&dep_info, package)?,
        // The run of a script.
        None => paths.into_iter().next()?,
    };
    layout::unit_hash(&with_hash).map(str::to_owned)
}
