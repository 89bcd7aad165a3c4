//! The libraries that build scripts put where every test of a build searches first.
//!
//! Cargo adds each script's folders to the loader's path of all tests, and to the linker's of all doctests.
//! So one crate's copy of a library hides the system's from crates that do not depend on it.

use std::path::{Path, PathBuf};

use downwind_core::step::{ABSENT, InputStates};
use downwind_schema::steps::{InputKind, Place};
use foldhash::HashSet;

use crate::graph::Part;
use crate::outputs::build_reads::searched_folder;
use crate::outputs::built::{Built, Script};
use crate::outputs::disk;
use crate::run::call::context::JobContext;
use crate::workspace::Package;

/// The scripts of a build that name a folder with libraries, each with those.
pub(super) struct OfferedLibraries<'b>(Vec<(&'b Script, Vec<PathBuf>)>);

impl<'b> OfferedLibraries<'b> {
    pub(super) fn of(context: &JobContext<'_>, built: &'b Built<'_>) -> Self {
        let places = context.places();
        // A folder of the machine is searched in any case.
        let is_own = |folder: &PathBuf| {
            folder.starts_with(&places.output) || places.source(folder).is_some()
        };
        let of_script = |script: &'b Script| {
            let folders = script.linked_paths.iter().map(|value| searched_folder(value));
            let folders =
                folders.map(|folder| places.real(&context.folder.join(folder))).filter(is_own);
            let files = folders.flat_map(|folder| disk::entries(&folder));
            let libraries: Vec<PathBuf> = files.filter(|file| is_library(file)).collect();
            (!libraries.is_empty()).then_some((script, libraries))
        };
        Self(built.scripts.iter().filter_map(of_script).collect())
    }

    /// The inputs for those that come with a package's tests. `left` has what its own build leaves in the
    /// target folder, which is searched too.
    pub(super) fn inputs(
        &self,
        context: &JobContext<'_>,
        package: &Package,
        left: &InputStates,
    ) -> InputStates {
        let mut libraries: Vec<PathBuf> = Vec::new();
        for input in left.keys() {
            if let Some(InputKind::Path(Place::Output, _, name)) = input.kind() {
                libraries.extend(
                    Some(downwind_os::path_of_bytes(&name).to_owned()).filter(|it| is_library(it)),
                );
            }
        }
        if !self.0.is_empty() {
            let snapshot = context.job.snapshot;
            let reached = snapshot.reachable(snapshot.find(&Part::Tests.key(package)));
            let labels: HashSet<&str> = reached
                .into_iter()
                .filter_map(|node| snapshot.nodes()[node].label.as_deref())
                .collect();
            let offered = self.0.iter().filter(|(script, _)| script.is_among(&labels));
            libraries.extend(offered.flat_map(|(_, libraries)| libraries.clone()));
        }
        let names = libraries.iter().filter_map(|library| library.file_name());
        names
            .map(|name| {
                (InputKind::OfferedLibrary(name.as_encoded_bytes().to_vec()).into(), ABSENT)
            })
            .collect()
    }
}

fn is_library(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".a") || name.ends_with(".so") || name.contains(".so.")
}
