//! What downloaded crates are built from, besides their own sources.
//!
//! Cargo may have built them long ago, and they are not built again just to be watched. So their
//! inputs are those that rustc and their build scripts name, and what a script has used if it ran under the watch.
//! Only those that reach outside their download are built again, and then count by what they used.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use downwind_core::graph::NodeId;
use downwind_core::step::{InputStates, Step};
use downwind_engine::watch::Watcher;
use downwind_schema::steps::{Hole, StepId};
use foldhash::HashMap;

use super::download_steps::is_set_by_cargo;
use crate::graph::is_locked;
use crate::outputs::build_reads::{self, BuildReads};
use crate::outputs::built::Built;
use crate::outputs::layout::Originals;
use crate::outputs::product::{ProductKind, title};
use crate::outputs::script_files::ScriptFiles;
use crate::run::call::context::JobContext;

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
            let variables: Vec<String> =
                reads.variables.into_iter().filter(|name| !is_set_by_cargo(name)).collect();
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
