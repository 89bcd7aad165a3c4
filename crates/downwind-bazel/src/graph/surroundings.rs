//! Sorts the files and variables around a graph into those that are watched, read or premises.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::ByteSlice;
use downwind_schema::path::RepoPath;

use super::inquiry::Inquiry;
use super::model::{Model, Role, path_digest};
use super::place::Place;
use super::premises::{Machine, Premise, Premises};
use super::reads::Reads;
use super::{rc_files, wrapper};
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

pub(super) struct Surroundings<'a> {
    inquiry: &'a Inquiry<'a>,
    place: &'a Place<'a>,
    watched: BTreeSet<(Role, RepoPath)>,
    read: BTreeSet<RepoPath>,
    premises: BTreeSet<Premise>,
}

impl<'a> Surroundings<'a> {
    pub(super) fn new(inquiry: &'a Inquiry<'a>) -> Self {
        let variables = LAUNCH_VARIABLES.map(|name| Premise::Variable(name.to_owned()));
        let launch = [Premise::Program, Premise::AtHome(".bazeliskrc".into())];
        let premises = variables.into_iter().chain(launch).collect();
        let (watched, read) = Default::default();
        Self { inquiry, place: inquiry.place, watched, read, premises }
    }

    /// Notes a path whose content Bazel has used.
    pub(super) fn add_read(&mut self, path: &Path) {
        let place = self.place;
        let tree = self.place.site.tree;
        let plain = place.inside(path).filter(|path| tree.get(path).is_some_and(|it| it.is_file()));
        if let Some(plain) = plain {
            self.read.insert(plain);
            return;
        }
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        match place.inside(&real) {
            Some(inside) if tree.contains(&inside) => drop(self.read.insert(inside)),
            // Bazel looks for many files that are not there, and git would show one that appears.
            Some(inside) => {
                self.premises.extend(real.is_file().then_some(Premise::InCheckout(inside)))
            }
            None if place.is_bazels(&real) => {}
            None => drop(self.premises.insert(Premise::outside(real))),
        }
    }

    /// Fills in all but the graph.
    pub(super) fn complete(mut self, model: Model, reads: Option<Reads>) -> Model {
        let Inquiry { bazel, survey, .. } = self.inquiry;
        let place = self.place;
        let tree = place.site.tree;
        let workspace = place.site.on_disk(place.site.workspace);
        for file in reads.iter().flat_map(|reads| &reads.files) {
            self.add_read(file);
        }
        let variables = reads.iter().flat_map(|reads| &reads.variables);
        self.premises.extend(variables.cloned().map(Premise::Variable));
        // A dump that lacks one of these is from a server that keeps no such state, or is in a new format.
        let mut definers = model.vertices.iter().flat_map(|vertex| vertex.defined_in.first());
        let is_read = |path: &RepoPath| {
            self.read.contains(path) || !tree.get(path).is_some_and(|entry| entry.is_file())
        };
        let knows_reads = reads.is_some() && definers.all(is_read);

        let named = survey.options.all("rc_source").filter(|path| *path != "client");
        for path in rc_files::find(bazel, &workspace, named.map(PathBuf::from)) {
            self.watch(Role::Rc, &path);
        }
        for name in BAZEL_VERSION.patterns() {
            self.watch(Role::Version, &workspace.join(name));
        }
        if let Some(program) = wrapper::program_in(place.site.root, bazel) {
            self.watch(Role::Version, &place.site.on_disk(&program));
        }
        let (present, absent): (Vec<_>, Vec<_>) =
            survey.named_paths().into_iter().partition(|path| path.is_file());
        present.iter().for_each(|path| self.watch(Role::OptionFile, path));
        let absent = absent.iter().filter_map(|path| place.inside(path));
        self.watch_definitions(&workspace, knows_reads);

        let version = fs::read(workspace.join(".bazelversion")).unwrap_or_default();
        let version = env::var("USE_BAZEL_VERSION").map_or(version, String::into_bytes);
        let machine = Machine { checkout: place.site.root, program: &bazel.program };
        self.read.extend(self.watched.iter().map(|(_, path)| path.clone()));
        let model = Model { variables: survey.inherited_variables(), ..model };
        let of_repositories = reads.iter().flat_map(|reads| &reads.variables).map(String::as_str);
        let used = model.variables_of_actions().chain(of_repositories);
        let is_wrapped = wrapper::is_wrapped(bazel, survey, place.site, used);
        let model = Model { is_wrapped, ..model };
        Model {
            identity: model.identity_under(survey, place),
            version: survey.version.clone(),
            forbids_reuse: survey.forbids_reuse(),
            watched: self.watched.into_iter().collect(),
            absent_option_files: absent.map(|path| path_digest(&path)).collect(),
            reads: knows_reads.then(|| self.read.into_iter().collect()),
            premises: Premises::take(self.premises, machine),
            is_floating: FLOATING_VERSIONS.iter().any(|word| version.contains_str(word)),
            ..model
        }
    }

    /// The files that define repositories, as far as this Bazel has a use for them.
    fn watch_definitions(&mut self, workspace: &Path, knows_reads: bool) {
        let is_module = |path: &&RepoPath| path.file_name().ends_with(b".MODULE.bazel");
        let all = self.place.site.tree.entries().iter().map(|entry| &entry.path);
        let included =
            all.filter(is_module).map(|path| (Role::Module, self.place.site.on_disk(path)));
        let own = [
            (Role::Module, "MODULE.bazel"),
            (Role::Workspace, "WORKSPACE"),
            (Role::Workspace, "WORKSPACE.bazel"),
            (Role::Workspace, "WORKSPACE.bzlmod"),
        ];
        let own = own.map(|(role, name)| (role, workspace.join(name)));
        for (role, path) in included.chain(own).collect::<Vec<_>>() {
            let real = path.canonicalize().ok().and_then(|real| self.place.inside(&real));
            if !knows_reads || real.is_none_or(|real| self.read.contains(&real)) {
                self.watch(role, &path);
            }
        }
    }

    /// Watches a path, and the file that it leads to.
    fn watch(&mut self, role: Role, path: &Path) {
        for path in [Ok(path.to_owned()), path.canonicalize()].into_iter().flatten() {
            let Some(inside) = self.place.inside(&path) else {
                let is_bazels = self.place.is_bazels(&path);
                self.premises.extend((!is_bazels).then(|| Premise::outside(path)));
                continue;
            };
            if !self.place.site.tree.contains(&inside) {
                self.premises.insert(Premise::InCheckout(inside.clone()));
            }
            self.watched.insert((role, inside));
        }
    }
}
