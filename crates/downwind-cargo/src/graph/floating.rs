//! Paths in a library that mean something else for each of its users.
//!
//! A test runs in its own crate's folder, so a helper that opens `../data` reads a different file
//! for each crate that calls it. The same holds for build scripts, and for what a macro expands to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_core::graph::{EdgeKind, NodeId, Site};
use downwind_schema::path::RepoPath;
use foldhash::{HashMap, HashSet};

use super::mentions::Reader;
use super::readings::Reading;
use super::{Builder, Crate, Role};
use crate::scan::{Facts, Mention};
use crate::workspace::{DependencyKind, Origin};

pub(super) enum Floating {
    Path { node: NodeId, site: Site, mention: Mention, is_compiled_in: bool },
    Words { node: NodeId, path: RepoPath, facts: Arc<Facts> },
}

/// For each node, those that can run its code, and whether they do so in a build script.
struct Users(Vec<Vec<(NodeId, bool)>>);

impl Users {
    /// Every node that reaches one of `nodes`, and whether it does so through its build script.
    fn of(&self, nodes: impl Iterator<Item = NodeId>) -> Vec<(NodeId, bool)> {
        let mut pending: Vec<_> = nodes.into_iter().collect();
        let mut found = HashSet::default();
        while let Some(node) = pending.pop() {
            pending.extend(
                self.0[node].iter().filter(|user| found.insert(**user)).map(|(user, _)| user),
            );
        }
        let mut found: Vec<_> = found.into_iter().collect();
        found.sort_unstable();
        found
    }
}

impl Builder<'_> {
    pub(super) fn spread_floating_paths(&mut self) {
        let floating = std::mem::take(&mut self.floating);
        let users = self.users();
        let mut parts: HashMap<NodeId, (usize, Role)> = HashMap::default();
        for (index, krate) in self.crates.iter().enumerate() {
            parts.extend(
                [Role::Library, Role::Binary, Role::Test]
                    .map(|role| (krate.node(role), (index, role))),
            );
        }

        // Equal paths spread together, which keeps the work small when many crates share one.
        let mut climbing: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for item in &floating {
            if let Floating::Path { node, site, mention, is_compiled_in } = item
                && (mention.path.starts_with("..") || mention.upward)
            {
                climbing
                    .entry((&mention.path, mention.upward, mention.in_macro, *is_compiled_in))
                    .or_default()
                    .push((*node, site, mention));
            }
        }
        for ((.., is_compiled_in), origins) in climbing {
            let (_, site, mention) = origins[0];
            if !self.can_lead_elsewhere(mention, origins.iter().map(|(node, ..)| parts[node].0)) {
                continue;
            }
            for (user, in_build_script) in users.of(origins.iter().map(|(node, ..)| *node)) {
                let Some(&(index, role)) = parts.get(&user) else { continue };
                if is_compiled_in || in_build_script || role == Role::Test {
                    let role = if in_build_script { Role::BuildScript } else { role };
                    self.link_floating(&Reader { index, role, site: site.clone() }, mention);
                }
            }
        }
        self.spread_into_own_folders(&floating);
        self.note_floating_ignored(&floating);
    }

    /// A path that does not climb stays in the user's own folder. That is covered, unless the folder
    /// holds other files too, or a build script reads what is otherwise left to the tests.
    fn spread_into_own_folders(&mut self, floating: &[Floating]) {
        let mut by_node: HashMap<NodeId, Vec<&Floating>> = HashMap::default();
        for item @ (Floating::Path { node, .. } | Floating::Words { node, .. }) in floating {
            by_node.entry(*node).or_default().push(item);
        }
        for index in 0..self.crates.len() {
            let Crate { library, tests, shares_folder, package, .. } = self.crates[index];
            let has_build_helper = package.dependencies.iter().any(|it| {
                it.kind == DependencyKind::Build && matches!(it.origin, Origin::Folder(_))
            });
            let edges = self.draft[library].edges.iter();
            let in_build =
                edges.filter(|it| has_build_helper && it.kind == EdgeKind::BuildDependency);
            let users = [
                (Role::BuildScript, self.reached(in_build.map(|edge| edge.to))),
                (Role::Test, self.reached(shares_folder.then_some(tests))),
            ];
            for (role, used) in users {
                let used = used.into_iter().filter(|node| *node != library);
                for item in used.filter_map(|node| by_node.get(&node)).flatten() {
                    self.link_in_own_folder(index, role, item);
                }
            }
        }
    }

    /// These nodes and all that they lead to, in order.
    fn reached(&self, roots: impl IntoIterator<Item = NodeId>) -> BTreeSet<NodeId> {
        let mut pending = roots.into_iter().collect::<Vec<_>>();
        let mut reached = BTreeSet::new();
        while let Some(node) = pending.pop() {
            if reached.insert(node) {
                pending.extend(self.draft[node].edges.iter().map(|edge| edge.to));
            }
        }
        reached
    }

    fn link_in_own_folder(&mut self, index: usize, role: Role, item: &Floating) {
        match item {
            Floating::Path { site, mention, is_compiled_in, .. } => {
                let role = if *is_compiled_in { role.min(Role::Library) } else { role };
                self.link_floating(&Reader { index, role, site: site.clone() }, mention);
            }
            Floating::Words { path, facts, .. } => {
                for word in facts.words.iter().filter(|word| !word.place.test_only) {
                    let site = Site { path: path.clone(), line: word.place.line };
                    self.link_word(index, role, &word.text, site);
                }
            }
        }
    }

    fn link_floating(&mut self, reader: &Reader, mention: &Mention) {
        let folder = &self.crates[reader.index].folder;
        for folder in folder.ancestors().take(if mention.upward { usize::MAX } else { 1 }) {
            self.link_reading(
                reader,
                &Reading { folder, path: mention.path.to_string(), is_guess: false },
                mention,
            );
        }
    }

    /// Whether, from some crate's folder, the path leads to anything that its origins lack.
    fn can_lead_elsewhere(&self, mention: &Mention, origins: impl Iterator<Item = usize>) -> bool {
        let steps = mention.path.split('/').take_while(|component| *component == "..").count();
        let start = |index: usize| self.crates[index].folder.ancestors().nth(steps);
        let mut own: HashSet<_> = origins.map(start).collect();
        if own.len() > 1 {
            own.clear();
        }
        let rest = mention.path.trim_start_matches("../").trim_start_matches("..");
        let mut others =
            (0..self.crates.len()).map(start).filter(|folder| own.insert(folder.clone()));
        mention.upward
            || others.any(|folder| {
                self.destination(&Reading {
                    folder: folder.unwrap_or_default(),
                    path: rest.to_owned(),
                    is_guess: false,
                })
                .is_some()
            })
    }

    fn users(&self) -> Users {
        let mut users = vec![Vec::new(); self.draft.nodes().len()];
        for (user, node) in self.draft.nodes().iter().enumerate() {
            for edge in &node.edges {
                users[edge.to].push((user, edge.kind == EdgeKind::BuildDependency));
            }
        }
        Users(users)
    }
}
