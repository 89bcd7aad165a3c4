//! What downloaded crates are built from, besides their own sources.
//!
//! Cargo may have built them long ago, and they are not built again just to be watched. So their
//! inputs are those that rustc and their build scripts name, and what a script has used if it ran under the watch.
//! Only those with [a macro that reads](reading_macros) are built again, and then count by what they used.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use downwind_core::graph::{External, NodeId};
use downwind_core::step::{InputStates, Step};
use downwind_engine::watch::Watcher;
use downwind_schema::steps::{Hole, Input, InputKind, Look, Place, StepId};
use downwind_trace::{Trace, Traces};
use foldhash::{HashMap, HashSet};

use crate::graph::is_locked;
use crate::outputs::build_reads::{self, BuildReads};
use crate::outputs::built::{Built, Script};
use crate::outputs::layout::Originals;
use crate::outputs::product::{
    Download, FileVersion, Product, ProductKind, Source, name_and_version, title,
};
use crate::outputs::script_files::ScriptFiles;
use crate::run::call::context::JobContext;
use crate::run::call::roles;
use crate::run::target_folder::reading_macros;

/// What Cargo sets for each crate.
const CARGOS_VARIABLES: [&str; 2] = ["CARGO*", "OUT_DIR"];
/// What a script's compilers and shells read only for themselves. It counts if the script names it.
const DISREGARDED_VARIABLES: [&str; 7] =
    ["HOME", "LANG", "LC_*", "MAKEFLAGS", "PATH", "RUSTUP_*", "TERM"];

/// All that some downloaded crates, and the crates below them, bring into a step.
#[derive(Clone, Default)]
pub(super) struct Closure {
    pub(super) states: InputStates,
    /// The steps of the crates below them that can be edited, as a patched one can.
    pub(super) after: BTreeSet<StepId>,
    pub(super) has_macro: bool,
    /// Why they may bring in more.
    hole: Option<Hole>,
}

pub(super) struct Downloads<'a> {
    context: &'a JobContext<'a>,
    /// By name and version, what each crate of the build brings in by itself.
    own: HashMap<String, Closure>,
    /// The nodes of the lockfile, by the same.
    nodes: HashMap<&'a str, Vec<NodeId>>,
    closures: HashMap<String, Closure>,
}

impl Closure {
    pub(super) fn add_to(self, step: &mut Step) {
        if !self.states.is_empty() {
            step.include(&Step::new(self.states, None));
        }
        step.after.extend(self.after);
        step.hole = step.hole.take().or(self.hole);
    }

    fn include(&mut self, other: &Self) {
        self.states.extend(other.states.clone());
        self.after.extend(other.after.iter().cloned());
        self.has_macro |= other.has_macro;
        self.hole = self.hole.take().or_else(|| other.hole.clone());
    }
}

pub(crate) fn unexamined_download() -> Hole {
    Hole::new(
        "the inputs of a third-party crate cannot be examined",
        "keep the lockfile up to date, and what build scripts name readable",
    )
}

/// Whether an input counts that a downloaded crate's script or macro was seen to use.
pub(super) fn counts_for_download(input: &Input, trace: &Trace) -> bool {
    match input.kind() {
        Some(InputKind::Variable(name)) => {
            let name = String::from_utf8_lossy(&name);
            !is_one_of(&name, &CARGOS_VARIABLES) && !is_one_of(&name, &DISREGARDED_VARIABLES)
        }
        // A tool's own cache changes with each run, and would have the crate built again every time.
        Some(InputKind::Path(Place::Machine, look, path)) => {
            let path = downwind_os::path_of_bytes(&path);
            let is_listed =
                |written: &Path| look == Look::Entries && written.parent() == Some(path);
            !trace.written.iter().any(|written| path.starts_with(written) || is_listed(written))
        }
        Some(InputKind::Path(.., path)) => !path.starts_with(b"../"),
        kind => matches!(
            kind,
            Some(
                InputKind::Repository(_)
                    | InputKind::Program(_)
                    | InputKind::Library(_)
                    | InputKind::OutputPlaces
            )
        ),
    }
}

fn is_one_of(name: &str, patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| External::names(pattern, name))
}

impl<'a> Downloads<'a> {
    /// `watched` has what scripts and macros were seen to use, by the first file of their product.
    pub(super) fn new(
        context: &'a JobContext<'a>,
        watcher: &Watcher<'_>,
        built: &Built<'_>,
        watched: &dyn Fn(&Path) -> Option<Step>,
    ) -> Self {
        let mut own: HashMap<String, Closure> = HashMap::default();
        let mut add = |package_id: &str, reads: BuildReads, seen: Option<Step>, is_macro: bool| {
            // A relative path leads into the crate's own folder.
            let paths: Vec<PathBuf> =
                reads.paths.into_iter().filter(|path| path.is_absolute()).collect();
            let variables: Vec<String> = reads
                .variables
                .into_iter()
                .filter(|name| !is_one_of(name, &CARGOS_VARIABLES))
                .collect();
            let states = watcher.declared_anywhere(&paths, &variables);
            let closure = own.entry(title(package_id)).or_default();
            let seen = seen.unwrap_or_default();
            let unexamined = states.is_none().then(unexamined_download);
            closure.states.extend(states.into_iter().flatten());
            closure.states.extend(seen.inputs().map(|(input, state)| (input.clone(), *state)));
            closure.hole = closure.hole.take().or(seen.hole).or(unexamined);
            closure.has_macro |= is_macro;
        };
        let mut originals = Originals::new(&context.folders);
        for download in &built.downloads {
            add(
                &download.package_id,
                build_reads::of_rustc(&download.files, &mut originals),
                download.files.first().and_then(|file| watched(file)),
                download.is_macro,
            );
        }
        let is_local = |package_id: &str| {
            built.products.iter().any(|product| product.package_id == package_id)
        };
        for script in built.scripts.iter().filter(|script| !is_local(&script.package_id)) {
            add(
                &script.package_id,
                build_reads::of_script(&script.out_dir),
                watched(&ScriptFiles::of(&script.out_dir).marker),
                false,
            );
        }
        let libraries = built.products.iter().filter(|product| {
            matches!(product.kind, ProductKind::Library | ProductKind::SharedLibrary)
        });
        for library in libraries {
            let closure = own.entry(title(&library.package_id)).or_default();
            closure.after.insert(library.step.clone());
        }

        let mut nodes: HashMap<&str, Vec<NodeId>> = HashMap::default();
        for (id, node) in context.job.snapshot.nodes().iter().enumerate() {
            if let Some(label) = node.label.as_deref().filter(|_| is_locked(node)) {
                nodes.entry(label).or_default().push(id);
            }
        }
        Self { context, own, nodes, closures: HashMap::default() }
    }

    /// What these crates bring in, with all below them.
    pub(super) fn closure(&mut self, titles: &BTreeSet<String>) -> Closure {
        let mut all = Closure::default();
        for title in titles {
            if !self.closures.contains_key(title) {
                self.closures.insert(title.clone(), self.closure_of(title));
            }
            all.include(&self.closures[title]);
        }
        all
    }

    fn closure_of(&self, title: &str) -> Closure {
        let nodes = self.context.job.snapshot.nodes();
        let Some(roots) = self.nodes.get(title) else {
            return Closure { hole: Some(unexamined_download()), ..Closure::default() };
        };
        let mut closure = Closure::default();
        let mut seen: BTreeSet<NodeId> = roots.iter().copied().collect();
        let mut pending = roots.clone();
        while let Some(node) = pending.pop().map(|id| &nodes[id]) {
            let label = node.label.as_deref().unwrap_or_default();
            if is_locked(node) {
                pending.extend(node.edges.iter().map(|edge| edge.to).filter(|to| seen.insert(*to)));
                self.own.get(label).into_iter().for_each(|own| closure.include(own));
            } else {
                // A crate of the repository is labelled by its name alone.
                let of_package =
                    self.own.iter().filter(|(title, _)| title.split(' ').next() == Some(label));
                closure.after.extend(of_package.flat_map(|(_, own)| own.after.iter().cloned()));
            }
        }
        closure
    }
}

/// The products of downloaded crates whose steps count, each with the name of its trace. The traces of
/// the other downloads are dropped.
pub(super) fn select_traces(
    context: &JobContext<'_>,
    built: &Built<'_>,
    traces: &mut Traces,
) -> Vec<(Product, Option<String>)> {
    let mut selected = Vec::new();
    for run in downloaded_runs(built) {
        let files = run.files.first().and_then(|(marker, _)| ScriptFiles::of_marker(marker));
        selected.push((run, files.map(|files| roles::of_script(&files.out_dir))));
    }
    // With a compiler cache, every crate that rests on a macro has a hole anyway.
    if !context.has_compiler_cache() {
        let mut originals = Originals::new(&context.folders);
        for build in builds_with_reading_macros(context, built) {
            let dep_info = originals.dep_info(&build.paths());
            selected.push((build, dep_info.map(|file| roles::of_download(&file))));
        }
    }
    let names: HashSet<&String> = selected.iter().flat_map(|(_, name)| name).collect();
    traces.steps.retain(|name, _| !roles::is_of_download(name) || names.contains(name));
    // The C compilers and shells that such a step starts would tie it to every variable.
    for (_, trace) in traces.steps.iter_mut().filter(|(name, _)| names.contains(name)) {
        trace.lister = None;
        trace.libc_variables.clear();
    }
    selected
}

/// The runs of the build scripts of downloaded crates, as products.
fn downloaded_runs(built: &Built<'_>) -> Vec<Product> {
    let local: HashSet<&String> =
        built.products.iter().map(|product| &product.package_id).collect();
    let product = |script: &Script| {
        let marker = ScriptFiles::of(&script.out_dir).marker;
        Product {
            package_id: script.package_id.clone(),
            source: Source::Folder(PathBuf::new()),
            kind: ProductKind::ScriptRun,
            step: StepId::new(
                StepId::OTHERS,
                &format!("build script of {}", title(&script.package_id)),
            ),
            is_macro: false,
            files: vec![(marker.clone(), FileVersion::at(&marker))],
            is_fresh: true,
        }
    };
    built.scripts.iter().filter(|script| !local.contains(&script.package_id)).map(product).collect()
}

/// The builds of downloaded crates in which a macro may read, as products.
fn builds_with_reading_macros(context: &JobContext<'_>, built: &Built<'_>) -> Vec<Product> {
    let users = reading_macros::users(context);
    let is_user = |download: &&Download| users.contains(name_and_version(&download.package_id).0);
    let product = |download: &Download| Product {
        package_id: download.package_id.clone(),
        source: Source::Folder(PathBuf::new()),
        kind: ProductKind::Library,
        step: StepId::new(StepId::OTHERS, &format!("macros in {}", title(&download.package_id))),
        is_macro: download.is_macro,
        files: download.files.iter().map(|file| (file.clone(), FileVersion::at(file))).collect(),
        is_fresh: download.is_fresh,
    };
    built.downloads.iter().filter(is_user).map(product).collect()
}
