//! Sorts the files and variables around a graph into invalidators, reads and preconditions.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::ByteSlice;
use downwind_schema::path::RepoPath;

use super::graph::{InvalidatorRole, Model, path_digest};
use super::preconditions::{Machine, ModelPreconditions, Precondition};
use super::{effective_options, rc_files, wrapper};
use crate::client::bazel::Bazel;
use crate::client::preflight::Preflight;
use crate::error::Error;
use crate::model::server::Server;
use crate::query::layout::DiskLayout;
use crate::query::server_reads::ServerReads;
use crate::rules::BAZEL_VERSION;

/// These choose the Bazel that a launcher starts, or more rc files.
const LAUNCH_VARIABLES: [&str; 5] = [
    "BAZELISK_BASE_URL",
    "BAZELISK_SKIP_WRAPPER",
    "BAZELRC",
    "USE_BAZEL_FALLBACK_VERSION",
    "USE_BAZEL_VERSION",
];

/// A `.bazelversion` with one of these in it names another Bazel from day to day.
const FLOATING_VERSIONS: [&str; 5] = ["latest", "last_", "rolling", ".x", ".*"];

pub(crate) struct InputClassifier<'a> {
    bazel: &'a Bazel,
    preflight: &'a Preflight,
    layout: &'a DiskLayout<'a>,
    invalidator_files: BTreeSet<(InvalidatorRole, RepoPath)>,
    read: BTreeSet<RepoPath>,
    preconditions: BTreeSet<Precondition>,
    /// A file of the checkout that has been used for a copy whose own is different.
    foreign_file: Option<PathBuf>,
}

impl<'a> InputClassifier<'a> {
    pub(super) fn new(
        bazel: &'a Bazel,
        preflight: &'a Preflight,
        layout: &'a DiskLayout<'a>,
    ) -> Self {
        let variables = LAUNCH_VARIABLES.map(|name| Precondition::Variable(name.to_owned()));
        let launch = [Precondition::Program, Precondition::AtHome(".bazeliskrc".into())];
        let preconditions = variables.into_iter().chain(launch).collect();
        Self {
            bazel,
            preflight,
            layout,
            invalidator_files: BTreeSet::new(),
            read: BTreeSet::new(),
            preconditions,
            foreign_file: None,
        }
    }

    /// Notes a path whose content Bazel has used.
    pub(super) fn add_read(&mut self, path: &Path) {
        let layout = self.layout;
        let tree = self.layout.work_tree.tree;
        let plain =
            layout.inside(path).filter(|path| tree.get(path).is_some_and(|entry| entry.is_file()));
        if let Some(plain) = plain {
            self.read.insert(plain);
            return;
        }
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        match layout.inside(&real) {
            Some(inside) if tree.contains(&inside) => {
                self.read.insert(inside);
            }
            // Bazel looks for many files that are not there, and git would show one that appears.
            Some(inside) => {
                if real.is_file() {
                    self.preconditions.insert(Precondition::InCheckout(inside));
                }
            }
            None if layout.is_made_by_bazel(&real) => {}
            None => {
                self.preconditions.insert(Precondition::outside(real));
            }
        }
    }

    /// Fills in all but the graph.
    pub(crate) fn complete(mut self, model: Model, reads: Option<ServerReads>) -> Model {
        let Self { bazel, preflight, layout, .. } = self;
        let tree = layout.work_tree.tree;
        let workspace = layout.work_tree.on_disk(layout.work_tree.workspace);
        for file in reads.iter().flat_map(ServerReads::files) {
            self.add_read(file);
        }
        let variables = reads.iter().flat_map(|reads| &reads.variables);
        self.preconditions.extend(variables.cloned().map(Precondition::Variable));
        // Bazel must have read each BUILD file. A dump that lacks one is from a server that keeps no
        // such state, or is in a new format.
        let mut build_files = model.vertices.iter().flat_map(|vertex| vertex.defined_in.first());
        let is_read = |path: &RepoPath| {
            self.read.contains(path) || !tree.get(path).is_some_and(|entry| entry.is_file())
        };
        let knows_reads = reads.is_some() && build_files.all(is_read);

        let named = preflight.options.all("rc_source").filter(|path| *path != "client");
        for path in rc_files::find(bazel, &workspace, named.map(PathBuf::from)) {
            self.add_invalidator(InvalidatorRole::Rc, &path);
        }
        for name in BAZEL_VERSION.patterns() {
            self.add_invalidator(InvalidatorRole::Version, &workspace.join(name));
        }
        if let Some(program) = wrapper::program_in(layout.work_tree.root, bazel) {
            self.add_invalidator(InvalidatorRole::Version, &layout.work_tree.on_disk(&program));
        }
        let (present, absent): (Vec<_>, Vec<_>) =
            effective_options::named_paths(preflight).into_iter().partition(|path| path.is_file());
        for path in &present {
            self.add_invalidator(InvalidatorRole::OptionFile, path);
        }
        let absent = absent.iter().filter_map(|path| layout.inside(path));
        self.add_repository_definitions(&workspace, knows_reads);

        let version = fs::read(workspace.join(".bazelversion")).unwrap_or_default();
        let version = env::var("USE_BAZEL_VERSION").map_or(version, String::into_bytes);
        let machine = Machine { checkout: layout.work_tree.root, program: &bazel.program };
        self.read.extend(self.invalidator_files.iter().map(|(_, path)| path.clone()));
        let model = Model { variables: effective_options::inherited_variables(preflight), ..model };
        let of_repositories = reads.iter().flat_map(|reads| &reads.variables).map(String::as_str);
        let used = model.variables_of_actions().chain(of_repositories);
        let is_wrapped = wrapper::is_wrapped(bazel, preflight, layout.work_tree, used);
        let model = Model { is_wrapped, ..model };
        let foreign =
            self.foreign_file.map(|path| Error::ReachesCheckout(path.display().to_string()).into());
        Model {
            evidence_lost: model.evidence_lost.clone().or(foreign),
            options: model.options_under(preflight, layout),
            server: Some(Server::new(
                layout,
                &preflight.options,
                reads.as_ref().filter(|_| knows_reads),
            )),
            version: preflight.version.clone(),
            forbids_reuse: effective_options::forbids_reuse(preflight),
            invalidator_files: self.invalidator_files.into_iter().collect(),
            absent_option_files: absent.map(|path| path_digest(&path)).collect(),
            reads: knows_reads.then(|| self.read.into_iter().collect()),
            preconditions: ModelPreconditions::record(self.preconditions, machine),
            has_floating_version: FLOATING_VERSIONS.iter().any(|word| version.contains_str(word)),
            ..model
        }
    }

    /// The files that define repositories, as far as this Bazel has a use for them.
    fn add_repository_definitions(&mut self, workspace: &Path, knows_reads: bool) {
        let is_module = |path: &&RepoPath| path.file_name().ends_with(b".MODULE.bazel");
        let all = self.layout.work_tree.tree.entries().iter().map(|entry| &entry.path);
        let included = all
            .filter(is_module)
            .map(|path| (InvalidatorRole::Module, self.layout.work_tree.on_disk(path)));
        let own = [
            (InvalidatorRole::Module, "MODULE.bazel"),
            (InvalidatorRole::Workspace, "WORKSPACE"),
            (InvalidatorRole::Workspace, "WORKSPACE.bazel"),
            (InvalidatorRole::Workspace, "WORKSPACE.bzlmod"),
        ];
        let own = own.map(|(role, name)| (role, workspace.join(name)));
        for (role, path) in included.chain(own).collect::<Vec<_>>() {
            let real = path.canonicalize().ok().and_then(|real| self.layout.inside(&real));
            if !knows_reads || real.is_none_or(|real| self.read.contains(&real)) {
                self.add_invalidator(role, &path);
            }
        }
    }

    /// Makes invalidators of a path and of the file that it leads to.
    fn add_invalidator(&mut self, role: InvalidatorRole, path: &Path) {
        for path in [Ok(path.to_owned()), path.canonicalize()].into_iter().flatten() {
            let Some(inside) = self.layout.inside(&path) else {
                if self
                    .layout
                    .counterpart_in_copy(&path)
                    .is_some_and(|own| fs::read(own).ok() != fs::read(&path).ok())
                {
                    self.foreign_file = Some(path.clone());
                }
                if !self.layout.is_made_by_bazel(&path) {
                    self.preconditions.insert(Precondition::outside(path));
                }
                continue;
            };
            if !self.layout.work_tree.tree.contains(&inside) {
                self.preconditions.insert(Precondition::InCheckout(inside.clone()));
            }
            self.invalidator_files.insert((role, inside));
        }
    }
}
