//! Inputs that builds and runs have shown.
//!
//! They account for no file, since others who were never watched may read the same one.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use downwind_core::graph::{EdgeKind, External, Fact, NodeId};
use downwind_schema::digest::Encoder;
use downwind_schema::learned::{LearnedInput, LearnedKind};
use downwind_schema::path::RepoPath;

use super::{Builder, Evidence};

/// Starts the key of the node that holds the names in a folder.
pub(crate) const NAMES_IN: &str = "names in ";

impl Builder<'_> {
    pub(super) fn add_lessons(&mut self) {
        let settings = self.subject.settings;
        let remembered = self.subject.learned_inputs.difference(&settings.learned_inputs);
        for learned_input in &settings.learned_inputs {
            self.add_lesson(learned_input, true);
        }
        let used: Vec<_> = remembered.filter(|it| self.add_lesson(it, false)).collect();
        self.draft.notes.extend(LearnedInput::reminder(used));
    }

    /// Whether its package is there.
    fn add_lesson(&mut self, learned_input: &LearnedInput, is_in_config: bool) -> bool {
        let krate = self.crates.iter().find(|krate| krate.package.name == learned_input.package);
        let parts = krate.map(|krate| (krate.library, krate.tests));
        let from = match (&learned_input.input, parts) {
            (LearnedKind::Variable(name), _) => {
                self.add_build_variable(
                    &learned_input.package,
                    name,
                    parts.map(|(library, _)| library),
                );
                return true;
            }
            (_, None) => return false,
            (LearnedKind::Input(_), Some((library, _))) => library,
            (LearnedKind::TestInput(_) | LearnedKind::Program(_), Some((_, tests))) => tests,
        };
        // A node of their own keeps these edges apart from any that the scan has to the same files.
        let place = if is_in_config { "config" } else { "the store" };
        let (node, is_new) =
            self.draft.node(&format!("learned in {place} for {}", self.draft[from].key));
        if is_new {
            self.draft[node].origin = self.draft[from].origin.clone();
            self.draft.link(from, node, EdgeKind::Learned { is_in_config });
        }
        match (&learned_input.input, learned_input.input.path()) {
            (LearnedKind::Program(name), _) => self.depend_on_outputs(node, name),
            (_, Some((folder, true))) => self.depend_on_names(node, &folder),
            (_, Some((path, false))) => self.depend_on_place(node, path),
            (_, None) => {}
        }
        true
    }

    /// Only a resolved snapshot is ever fingerprinted, and only that has third-party crates.
    fn add_build_variable(&mut self, package: &str, name: &str, library: Option<NodeId>) {
        let Evidence::Resolved(_) = self.subject.evidence else { return };
        let third_party = self.third_party.get(package).into_iter().flatten().copied();
        for reader in library.into_iter().chain(third_party) {
            self.draft.externals.push((Some(reader), External::Variable(name.into())));
        }
    }

    fn depend_on_place(&mut self, node: NodeId, path: RepoPath) {
        // A test may make such a file where it is missing.
        if self.is_unversioned(&path) {
            self.draft.unversioned.push(path.clone());
            self.draft.externals.push((Some(node), External::Ignored(path.clone())));
        }
        let set = self.set_at(&path);
        self.draft.link(node, set, EdgeKind::Part);
    }

    fn depend_on_names(&mut self, node: NodeId, folder: &RepoPath) {
        let (names, is_new) = self.draft.node(&format!("{NAMES_IN}{folder}"));
        if is_new {
            let tree = self.files.tree;
            let below = tree.below(folder).filter_map(|file| tree[file].path.relative_to(folder));
            // A folder keeps its `/`.
            let children = below.map(|path| path.find_byte(b'/').map_or(path, |end| &path[..=end]));
            let digest = Encoder::new("names")
                .list(
                    &children.into_iter().collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>(),
                )
                .finish();
            self.draft[names].facts.push(Fact {
                name: "the list of files".into(),
                path: folder.clone(),
                digest,
            });
            self.draft[names].origin = folder.clone();
        }
        self.draft.link(node, names, EdgeKind::Part);
    }
}
