//! A path that one function names can lead another to what is around it: the expected output beside
//! an input, or the package that Cargo builds in a folder.

use bstr::ByteSlice;
use downwind_core::graph::EdgeKind;
use downwind_schema::path::RepoPath;

use super::mentions::Reader;
use super::sources::Source;
use super::{Builder, Role};
use crate::workspace::{DependencyKind, MANIFEST};

/// What code does with paths whose origin the scan does not know.
#[derive(Clone, Copy, Default)]
struct Habits {
    changes_endings: bool,
    climbs: bool,
    runs_cargo: bool,
}

#[derive(Default)]
pub(super) struct Neighbours {
    /// What tests, build scripts and helpers name in other folders than their crate's.
    named: Vec<(Reader, RepoPath)>,
    /// For each crate that has been read, by role.
    habits: Vec<[Habits; 4]>,
}

impl Habits {
    fn or(self, other: Self) -> Self {
        Self {
            changes_endings: self.changes_endings || other.changes_endings,
            climbs: self.climbs || other.climbs,
            runs_cargo: self.runs_cargo || other.runs_cargo,
        }
    }
}

impl Builder<'_> {
    pub(super) fn note_named(&mut self, reader: &Reader, path: &RepoPath) {
        let krate = &self.crates[reader.index];
        let is_apart = krate.shares_folder || !path.is_within(&krate.folder);
        if is_apart && !krate.folder.is_within(path) && !self.is_shipped(reader.index, reader.role)
        {
            self.neighbours.named.push((reader.clone(), path.clone()));
        }
    }

    pub(super) fn note_habits(&mut self, sources: &[Source]) {
        let mut habits = [Habits::default(); 4];
        for source @ Source { facts, .. } in sources {
            let role = |place| source.role_at(place) as usize;
            facts.new_endings.iter().for_each(|&it| habits[role(it)].changes_endings = true);
            facts.blind_climbs.iter().for_each(|&it| habits[role(it)].climbs = true);
            for start in facts.starts.iter().filter(|it| it.program.is_any_binary()) {
                habits[role(start.place)].runs_cargo = true;
            }
        }
        self.neighbours.habits.push(habits);
    }

    pub(super) fn link_neighbours(&mut self) {
        let tree = self.files.tree;
        for (reader, path) in std::mem::take(&mut self.neighbours.named) {
            let habits = self.habits(&reader);
            let krate = &self.crates[reader.index];
            let node = krate.node(reader.role);
            let folder = path.parent();
            let is_file = tree.find(&path).is_some() && path.file_name() != MANIFEST.as_bytes();
            let may_widen = !krate.folder.is_within(&folder) && !self.is_declared(&reader);
            if is_file && habits.climbs && may_widen {
                let set = self.set_at(&folder);
                self.draft.link(node, set, reader.widening(false));
            }
            if is_file && habits.changes_endings {
                let stem = path.file_name().split_str(".").find(|it| !it.is_empty());
                let end = stem.and_then(|it| Some(path.file_name().find(it)? + it.len()));
                let stem = folder.child(&path.file_name()[..end.unwrap_or_default()]);
                let namesakes = tree.starting_with(&[stem.as_bytes(), b"."].concat());
                for file in namesakes.chain(tree.find(&stem)) {
                    let set = self.set_at(&tree[file].path);
                    self.draft.link(node, set, EdgeKind::NamedPath(reader.site.clone()));
                }
            }
            if habits.runs_cargo {
                self.link_package_at(&reader, &path);
            }
        }
    }

    /// Those of the reader's own code and its helpers. Its library may find a file's namesake too.
    fn habits(&self, reader: &Reader) -> Habits {
        let of = |index: usize, role: Role| self.neighbours.habits[index][role as usize];
        let kind = match reader.role {
            Role::BuildScript => DependencyKind::Build,
            _ => DependencyKind::Dev,
        };
        let changes_endings = of(reader.index, Role::Library).changes_endings;
        let own = of(reader.index, reader.role).or(Habits { changes_endings, ..Habits::default() });
        let helpers = self.helpers_of(reader.index, kind);
        helpers.map(|helper| of(helper, Role::Library)).fold(own, Habits::or)
    }
}
