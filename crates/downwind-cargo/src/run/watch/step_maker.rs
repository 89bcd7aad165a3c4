//! Makes the step of a product from its trace, and from what Cargo does for it unwatched.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use downwind_core::graph::{EdgeKind, Node};
use downwind_core::step::Step;
use downwind_engine::watch::{Observation, Watcher};
use downwind_schema::steps::{Hole, StepId};
use downwind_trace::Trace;
use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::index::{Links, OutputIndex, Program};
use super::step_log::{BuildStep, StepLog};
use super::{left_files, output_places};
use crate::outputs::build_reads;
use crate::outputs::built::{Built, Script};
use crate::outputs::layout::Originals;
use crate::outputs::product::{Product, ProductKind, Source, title};
use crate::outputs::script_files::ScriptFiles;
use crate::run::call::context::JobContext;
use crate::run::call::roles;
use crate::workspace::MANIFEST;

/// These decide how rustc divides a crate into objects. Only assembly can tell, as its labels are local to one.
const FOR_INCREMENTAL_BUILDS: [&str; 3] = ["CARGO_BUILD_INCREMENTAL", "CARGO_INCREMENTAL", "CI"];

pub(super) struct StepMaker<'a> {
    pub(super) context: &'a JobContext<'a>,
    pub(super) watcher: &'a Watcher<'a>,
    pub(super) log: &'a StepLog<'a>,
}

impl StepMaker<'_> {
    pub(super) fn step_of(
        &self,
        product: &Product,
        mut observation: Observation,
        trace: &Trace,
        built: &Built<'_>,
        (index, ids): (&OutputIndex<'_>, &HashMap<&str, &StepId>),
    ) -> BuildStep {
        let is_run = product.kind == ProductKind::ScriptRun;
        let program = if is_run { Program::Built } else { Program::Compiler(&trace.arguments) };
        let mut links = index.link(&mut observation, self.watcher, program);
        links.after.extend(
            observation.makers.iter().filter_map(|name| ids.get(&**name)).map(|&id| id.clone()),
        );
        // A script sets flags and variables for its package, which no file shows.
        if !is_run && product.kind != ProductKind::BuildScript {
            let runs = built.products.iter().filter(|run| {
                run.kind == ProductKind::ScriptRun && run.package_id == product.package_id
            });
            links.after.extend(runs.map(|run| run.step.clone()));
        }
        let reads_metadata = || {
            trace.lister.is_some()
                || trace.variables.iter().any(|name| name.as_encoded_bytes().starts_with(b"DEP_"))
        };
        if is_run && reads_metadata() {
            self.link_scripts_of_dependencies(product, built, &mut links);
        } else if let Source::Folder(folder) = &product.source {
            self.add_checked_files(folder, &mut observation);
            self.add_outside_manifests(folder, &mut observation);
        }
        links.after.remove(&product.step);

        let is_served = !is_run
            && !trace
                .written
                .iter()
                .any(|path| path.extension().is_some_and(|ending| ending == "d"));
        if !is_run && self.context.has_compiler_cache() && trace.services.len() == 1 {
            observation.service = None;
        }
        if is_served {
            self.add_named_inputs(product, trace, &mut observation);
        } else if !is_run {
            // The watch takes some reads of `env!` for the compiler's own.
            let mut named =
                build_reads::of_rustc(&product.paths(), &mut Originals::new(&self.context.folders));
            if named.paths.iter().any(|source| has_assembly(&self.context.folder.join(source))) {
                named.variables.extend(FOR_INCREMENTAL_BUILDS.map(str::to_owned));
            }
            observation
                .states
                .extend(self.watcher.declared(&[], &named.variables).into_iter().flatten());
        }
        output_places::add_if_asked(&mut observation, self.watcher, trace);
        let mut step = Step { after: links.after, ..observation.into_step() };
        if let Source::Node(key) = &product.source {
            step.nodes.insert(key.as_str().into());
        }
        let own_run = product.files.first().and_then(|(file, _)| ScriptFiles::of_marker(file));
        let own_folders = match &own_run {
            Some(run) => vec![&*run.out_dir],
            None => index.profiles().collect(),
        };
        let written = left_files::written_outside(self.context, trace, &own_folders);
        let left = left_files::states(self.context, self.watcher, written);
        // No check stands for a crate that is no member, so all that rest on it must.
        if product.step.group() == StepId::OTHERS {
            step.include(&Step::new(left.clone(), None));
        }
        let downloads = links.downloads;
        let package = built.package_of(&product.package_id).filter(|_| reads_description(trace));
        let description = package.map(|package| {
            (package.name.clone(), package.variables_digest(&self.context.workspace.packages))
        });
        let folder = match &product.source {
            Source::Folder(folder) => self.context.places().source(folder),
            Source::Node(_) => None,
        };
        let vendored = folder.map(|folder| {
            let folder = folder.to_text().into_owned();
            let digest = self.log.folder_digest(&folder);
            (folder, digest)
        });
        BuildStep {
            id: product.step.clone(),
            step,
            left,
            description,
            vendored,
            downloads,
            is_served,
            timed_files: None,
            set_variables: None,
        }
    }

    fn link_scripts_of_dependencies(&self, run: &Product, built: &Built<'_>, links: &mut Links) {
        for script in self.scripts_of_dependencies(run, built) {
            let is_its_run = |product: &&Product| {
                product.kind == ProductKind::ScriptRun && product.package_id == script.package_id
            };
            match built.products.iter().find(is_its_run) {
                Some(local) => links.after.insert(local.step.clone()),
                None => links.downloads.insert(title(&script.package_id)),
            };
        }
    }

    /// Cargo hands a script what the scripts of its direct dependencies have printed. There are none
    /// for a product that is no run of a script.
    pub(super) fn scripts_of_dependencies<'b>(
        &self,
        run: &Product,
        built: &'b Built<'_>,
    ) -> Vec<&'b Script> {
        if run.kind != ProductKind::ScriptRun {
            return Vec::new();
        }
        let snapshot = self.context.job.snapshot;
        let own_title = title(&run.package_id);
        let is_own = |node: &&Node| match &run.source {
            Source::Node(key) => *node.key == **key,
            Source::Folder(_) => node.label.as_deref() == Some(&own_title),
        };
        let edges = snapshot.nodes().iter().filter(is_own).flat_map(|node| &node.edges);
        let edges = edges.filter(|edge| edge.kind == EdgeKind::Dependency);
        let labels: HashSet<&str> =
            edges.filter_map(|edge| snapshot.nodes()[edge.to].label.as_deref()).collect();
        built.scripts.iter().filter(|script| script.is_among(&labels)).collect()
    }

    /// Cargo refuses a vendored crate that lacks a file. Those that git has are in the graph.
    fn add_checked_files(&self, folder: &Path, observation: &mut Observation) {
        #[derive(Default, Deserialize)]
        struct Checksums {
            files: BTreeMap<PathBuf, IgnoredAny>,
        }
        let text = fs::read(folder.join(".cargo-checksum.json")).unwrap_or_default();
        let Checksums { files } = serde_json::from_slice(&text).unwrap_or_default();
        let tree = self.context.job.snapshot.tree();
        let is_ignored = |file: &PathBuf| {
            self.context.places().source(file).is_some_and(|path| !tree.contains(&path))
        };
        let ignored: Vec<PathBuf> =
            files.keys().map(|file| folder.join(file)).filter(is_ignored).collect();
        observation.states.extend(self.watcher.declared(&ignored, &[]).into_iter().flatten());
    }

    /// No graph has the manifest of a crate outside the checkout, nor those that it may inherit from.
    fn add_outside_manifests(&self, folder: &Path, observation: &mut Observation) {
        let real = self.context.places().real(folder);
        let manifests =
            real.ancestors().map(|above| above.join(MANIFEST)).filter(|file| file.is_file());
        if !real.starts_with(self.context.checkout) {
            let states = self.watcher.declared(&manifests.collect::<Vec<_>>(), &[]);
            observation.states.extend(states.into_iter().flatten());
        }
    }

    /// Another process has compiled the crate. rustc's list of its inputs is whole unless macros run,
    /// or something is linked. It leaves out only the other file that each module could be in.
    fn add_named_inputs(&self, product: &Product, trace: &Trace, observation: &mut Observation) {
        let mut reads =
            build_reads::of_rustc(&product.paths(), &mut Originals::new(&self.context.folders));
        let alternatives: Vec<PathBuf> =
            reads.paths.iter().filter_map(|path| other_module_file(path)).collect();
        reads.paths.extend(alternatives);
        let paths: Vec<PathBuf> =
            reads.paths.iter().map(|path| self.context.folder.join(path)).collect();
        let bundles_library = roles::values_of(&trace.arguments, "-l")
            .any(|library| library.as_encoded_bytes().starts_with(b"static"));
        let is_plain = product.kind == ProductKind::Library
            && !product.is_macro
            && !bundles_library
            && !paths.is_empty();
        match self.watcher.declared(&paths, &reads.variables).filter(|_| is_plain) {
            Some(states) => observation.states.extend(states),
            None => observation.hole = Some(served_hole()),
        }
    }
}

fn has_assembly(source: &Path) -> bool {
    source.extension().is_some_and(|ending| ending == "rs")
        && fs::read(source).is_ok_and(|text| text.contains_str("asm!"))
}

/// The name and the version are left out, since a new one makes a new unit.
fn reads_description(trace: &Trace) -> bool {
    let mut names = trace.variables.iter().filter_map(|name| name.to_str());
    trace.lister.is_some()
        || names.any(|name| match name.strip_prefix("CARGO_PKG_") {
            Some(field) => field != "NAME" && !field.starts_with("VERSION"),
            None => ["CARGO_BIN_EXE_", "CARGO_MANIFEST_LINKS", "DEP_"]
                .iter()
                .any(|start| name.starts_with(start)),
        })
}

pub(crate) fn served_hole() -> Hole {
    Hole::new(
        "a compiler cache has served it, so its macros or its linker were not watched",
        "unset RUSTC_WRAPPER for downwind, or use `--evidence scanned`",
    )
}

/// `a/mod.rs` for `a.rs`, and the other way round. rustc refuses a module that has both.
fn other_module_file(source: &Path) -> Option<PathBuf> {
    if source.ends_with("mod.rs") {
        Some(source.parent()?.with_extension("rs"))
    } else {
        (source.extension()? == "rs").then(|| source.with_extension("").join("mod.rs"))
    }
}
