//! Tells in which kind of place a path is, and names it so that another checkout finds its own.

use std::path::{Path, PathBuf};

use downwind_schema::steps::{Input, Look, Place};

use super::variables::Variables;

/// The state of the machine, which is no input. So is what the kernel shows in `/dev`, `/proc` and
/// `/sys`. The loader's cache counts by where it says that each library is.
const MACHINE_STATE: &[&str] = &[
    "/etc/group",
    "/etc/hostname",
    "/etc/hosts",
    LOADER_CACHE,
    "/etc/machine-id",
    "/etc/mtab",
    "/etc/passwd",
    "/etc/resolv.conf",
    "/run/nscd",
    "/run/resolvconf",
    "/run/systemd",
];
pub(super) const LOADER_CACHE: &str = "/etc/ld.so.cache";
const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// Where a build system keeps its own files. No path has a link in it.
#[derive(Clone, Debug, Default)]
pub struct ToolFolders {
    /// Where it writes. Inputs in the first are named from there.
    pub outputs: Vec<PathBuf>,
    /// The files that its version stands for.
    pub toolchain: Vec<PathBuf>,
    /// What it downloads or keeps for itself, and what so is no input.
    pub caches: Vec<PathBuf>,
    /// The name of a folder among its outputs that only the tool itself reads, to tell what is fresh.
    pub freshness_folder: Option<&'static str>,
    /// The name of the file in there that stands for the product with this name.
    pub freshness_file: Option<fn(&Path) -> String>,
    /// Where a build of the tests puts programs and libraries under their plain names.
    pub product_folders: Vec<PathBuf>,
    /// Where it has tests keep their own files.
    pub scratch_folders: Vec<PathBuf>,
}

/// The kinds of place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Area<'p> {
    /// The repository's own state, with the path from the top of its folder.
    State(&'p Path),
    Toolchain,
    Output,
    Checkout,
    Temporary,
    Machine,
}

pub(super) struct Places<'a> {
    pub(super) checkout: &'a Path,
    pub(super) tools: &'a ToolFolders,
    state_folders: Vec<PathBuf>,
    temporary: Vec<PathBuf>,
    /// The folders on `PATH`.
    searched: Vec<PathBuf>,
    /// The folders that variables name, and that do not hold the checkout.
    named: Vec<PathBuf>,
    home: Vec<PathBuf>,
}

fn real(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    paths.into_iter().filter_map(|path| path.canonicalize().ok()).collect()
}

/// Compares bytes, which is several times as fast as comparing the names in two paths.
fn rest_within<'p>(path: &'p Path, folder: &Path) -> Option<&'p [u8]> {
    let folder = folder.as_os_str().as_encoded_bytes();
    match path.as_os_str().as_encoded_bytes().strip_prefix(folder)? {
        rest if rest.is_empty() || folder == b"/" => Some(rest),
        rest => rest.strip_prefix(b"/"),
    }
}

impl<'a> Places<'a> {
    pub(super) fn new(
        checkout: &'a Path,
        state_folders: Vec<PathBuf>,
        tools: &'a ToolFolders,
        variables: &Variables,
    ) -> Self {
        let usual = TEMPORARY_FOLDERS.map(PathBuf::from);
        let mut named = real(variables.named_paths());
        named.retain(|folder| !checkout.starts_with(folder));
        Self {
            checkout,
            tools,
            state_folders,
            temporary: real(variables.temporary_folders().into_iter().chain(usual)),
            searched: real(variables.paths("PATH")),
            named,
            home: real(variables.paths("HOME")),
        }
    }

    /// What a trace need not record.
    pub(super) fn ignored(&self) -> Vec<PathBuf> {
        MACHINE_STATE.iter().map(PathBuf::from).chain(self.tools.caches.iter().cloned()).collect()
    }

    /// Where one folder holds another, the inner one counts.
    pub(super) fn area<'p>(&self, path: &'p Path) -> Area<'p> {
        let own_state = self.checkout.join(".git");
        for folder in self.state_folders.iter().chain([&own_state]) {
            if let Some(rest) = rest_within(path, folder) {
                return Area::State(downwind_os::path_of_bytes(rest));
            }
        }
        let depth = |folders: &[PathBuf]| {
            let around = folders.iter().filter(|folder| rest_within(path, folder).is_some());
            around.map(|folder| folder.as_os_str().len()).max()
        };
        let in_checkout = rest_within(path, self.checkout).map(|_| self.checkout.as_os_str().len());
        let areas = [
            (Some(0), Area::Machine),
            (depth(&self.temporary), Area::Temporary),
            (depth(&self.tools.toolchain), Area::Toolchain),
            (in_checkout, Area::Checkout),
            (depth(&self.tools.outputs), Area::Output),
        ];
        areas.into_iter().max_by_key(|(depth, _)| *depth).map_or(Area::Machine, |(_, area)| area)
    }

    pub(super) fn is_temporary_root(&self, folder: &Path) -> bool {
        self.temporary.iter().any(|root| root == folder)
    }

    /// Whether the system or the build provides a path, so that no check is to answer for it.
    pub(super) fn is_provided(&self, path: &Path) -> bool {
        let ToolFolders { product_folders, scratch_folders, .. } = self.tools;
        let mut folders = product_folders.iter().chain(scratch_folders).chain(&self.temporary);
        folders.any(|folder| folder.starts_with(path))
            || self.checkout.starts_with(path)
            || product_folders.iter().any(|folder| path.starts_with(folder))
    }

    /// The name of a path as the inputs without a state have it: from the build's output or the
    /// checkout, or else absolute.
    pub(super) fn name(&self, path: &Path) -> Vec<u8> {
        let mut folders =
            self.tools.outputs.first().map(PathBuf::as_path).into_iter().chain([self.checkout]);
        let inside = folders.find_map(|folder| rest_within(path, folder));
        inside.unwrap_or(path.as_os_str().as_encoded_bytes()).to_vec()
    }

    pub(super) fn is_searched(&self, folder: &Path) -> bool {
        self.searched.iter().any(|searched| searched.as_os_str() == folder.as_os_str())
    }

    /// The inputs that stand for a path. One near the checkout may have been reached from there or
    /// by its absolute name, so it gets both.
    pub(super) fn inputs(&self, path: &Path, look: Look) -> Vec<Input> {
        if let Some(rest) = self.tools.outputs.first().and_then(|folder| rest_within(path, folder))
        {
            return vec![Input::path(Place::Output, look, rest)];
        } else if let Some(rest) = rest_within(path, self.checkout) {
            return vec![Input::path(Place::Checkout, look, rest)];
        }
        let mut inputs =
            vec![Input::path(Place::Machine, look, path.as_os_str().as_encoded_bytes())];
        let is_found_otherwise =
            self.named.iter().any(|folder| rest_within(path, folder).is_some())
                || self
                    .home
                    .iter()
                    .any(|home| rest_within(path, home).is_some_and(|rest| rest.starts_with(b".")));
        let mut above =
            self.checkout.ancestors().filter(|folder| folder.parent().is_some()).enumerate();
        if !is_found_otherwise
            && let Some((levels, rest)) =
                above.find_map(|(levels, folder)| Some((levels, rest_within(path, folder)?)))
        {
            inputs.push(Input::path(
                Place::Checkout,
                look,
                ["../".repeat(levels).as_bytes(), rest].concat(),
            ));
        }
        inputs
    }
}
