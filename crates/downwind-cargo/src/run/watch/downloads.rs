//! What downloaded crates are built from, besides their own sources.
//!
//! Cargo may have built them long ago, and they are not built again just to be watched. So their
//! inputs are those that rustc and their build scripts name, and what a script has used if it ran under the watch.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use downwind_core::graph::{External, NodeId};
use downwind_core::step::{InputStates, Step};
use downwind_engine::watch::Watcher;
use downwind_schema::steps::{Hole, Input, InputKind, Look, Place, StepId};
use downwind_trace::Trace;
use foldhash::{HashMap, HashSet};

use crate::outputs::build_reads::{self, BuildReads};
use crate::outputs::built::Built;
use crate::outputs::built::Script;
use crate::outputs::layout::Originals;
use crate::outputs::product::FileVersion;
use crate::outputs::product::Product;
use crate::outputs::product::Source;
use crate::outputs::product::{ProductKind, title};
use crate::outputs::script_files::ScriptFiles;
use crate::run::call::context::JobContext;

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
    /// Some input cannot be examined, or the lockfile lacks a crate.
    pub(super) is_incomplete: bool,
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
        if self.is_incomplete {
            step.hole.get_or_insert_with(|| {
                Hole::new(
                    "the inputs of a third-party crate cannot be examined",
                    "keep the lockfile up to date, and what build scripts name readable",
                )
            });
        }
    }

    fn include(&mut self, other: &Self) {
        self.states.extend(other.states.clone());
        self.after.extend(other.after.iter().cloned());
        self.has_macro |= other.has_macro;
        self.is_incomplete |= other.is_incomplete;
    }
}

/// Whether an input counts that a downloaded crate's script was seen to use.
pub(super) fn counts_for_script(input: &Input, trace: &Trace) -> bool {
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
            Some(InputKind::Repository(_) | InputKind::Program(_) | InputKind::Library(_))
        ),
    }
}

fn is_one_of(name: &str, patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| External::names(pattern, name))
}

impl<'a> Downloads<'a> {
    /// `watched` has what scripts were seen to use, by their `OUT_DIR`.
    pub(super) fn new(
        context: &'a JobContext<'a>,
        watcher: &Watcher<'_>,
        built: &Built<'_>,
        watched: &dyn Fn(&Path) -> Option<InputStates>,
    ) -> Self {
        let mut own: HashMap<String, Closure> = HashMap::default();
        let mut add =
            |package_id: &str, reads: BuildReads, seen: Option<InputStates>, is_macro: bool| {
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
                closure.is_incomplete |= states.is_none();
                closure.states.extend(states.into_iter().chain(seen).flatten());
                closure.has_macro |= is_macro;
            };
        let mut originals = Originals::new(&context.folders);
        for download in &built.downloads {
            add(
                &download.package_id,
                build_reads::of_rustc(&download.files, &mut originals),
                None,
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
                watched(&script.out_dir),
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
            if let Some(label) = node.label.as_deref().filter(|_| is_locked(&node.key)) {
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
            return Closure { is_incomplete: true, ..Closure::default() };
        };
        let mut closure = Closure::default();
        let mut seen: BTreeSet<NodeId> = roots.iter().copied().collect();
        let mut pending = roots.clone();
        while let Some(node) = pending.pop().map(|id| &nodes[id]) {
            let label = node.label.as_deref().unwrap_or_default();
            if is_locked(&node.key) {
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

fn is_locked(node_key: &str) -> bool {
    node_key.starts_with("locked ")
}

/// The runs of the build scripts of downloaded crates, as products.
pub(super) fn downloaded_runs(built: &Built<'_>) -> Vec<Product> {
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
