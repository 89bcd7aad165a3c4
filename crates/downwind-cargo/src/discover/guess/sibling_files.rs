//! A path that one function names can lead another to what is around it: the expected output beside
//! an input, or the package that Cargo builds in a folder.

use bstr::ByteSlice;
use downwind_core::repo::{FileId, Tree};
use downwind_schema::path::RepoPath;

use super::programs;
use crate::discover::finding::{Findings, Input, Method};
use crate::discover::source::{Referrer, Source};
use crate::inventory::{Crate, Inventory, Role};
use crate::scan::{Anchor, PathRef};
use crate::workspace::{DependencyKind, MANIFEST};

pub(in crate::discover) struct SiblingFiles<'a> {
    /// What tests, build scripts and helpers name in other folders than their crate's.
    named: Vec<(Referrer<'a>, RepoPath)>,
    /// For each crate, by role.
    operations: Vec<[PathOperations; 4]>,
}

/// What code does with paths whose origin the scan does not know.
#[derive(Clone, Copy, Default)]
struct PathOperations {
    changes_ending: bool,
    takes_parent: bool,
    runs_cargo: bool,
}

impl<'a> SiblingFiles<'a> {
    pub(in crate::discover) fn new(crate_count: usize) -> Self {
        Self { named: Vec::new(), operations: vec![Default::default(); crate_count] }
    }

    /// Records that `path_ref` leads to `path`.
    pub(in crate::discover) fn record_path(
        &mut self,
        referrer: &Referrer<'a>,
        path_ref: &PathRef,
        path: &RepoPath,
    ) {
        // The path of an included file, or one in another language, reaches no Rust function.
        if matches!(
            path_ref.anchor,
            Anchor::SourceFolder | Anchor::IncludedSource | Anchor::Foreign
        ) {
            return;
        }
        let krate = referrer.krate;
        let may_be_unowned = krate.shares_folder || !path.is_within(&krate.folder);
        if may_be_unowned && !krate.folder.is_within(path) && !referrer.is_shipped() {
            self.named.push((referrer.clone(), path.clone()));
        }
    }

    pub(in crate::discover) fn record_operations(&mut self, krate: &Crate<'_>, sources: &[Source]) {
        let by_role = &mut self.operations[krate.index];
        for source in sources {
            let role = |place| source.role_at(place) as usize;
            for &place in &source.facts.new_endings {
                by_role[role(place)].changes_ending = true;
            }
            for &place in &source.facts.unresolved_parents {
                by_role[role(place)].takes_parent = true;
            }
            for start in source.facts.starts.iter().filter(|start| start.program.is_any_binary()) {
                by_role[role(start.place)].runs_cargo = true;
            }
        }
    }

    pub(in crate::discover) fn find(&self, inventory: &Inventory<'_>) -> Findings {
        let tree = inventory.tree;
        let mut findings = Findings::default();
        for (referrer, path) in &self.named {
            let operations = self.operations_of(inventory, referrer);
            let folder = path.parent();
            let is_file = tree.find(path).is_some() && path.file_name() != MANIFEST.as_bytes();
            let may_widen =
                !referrer.krate.folder.is_within(&folder) && !referrer.has_declared_inputs();
            if is_file && operations.takes_parent && may_widen {
                let input = Input::guessed(folder, referrer.folder_edge());
                findings.add(Method::SiblingFile, referrer.node(), input);
            }
            if is_file && operations.changes_ending {
                for file in with_same_stem(tree, path) {
                    let input = Input::guessed(tree[file].path.clone(), referrer.named_edge());
                    findings.add(Method::SiblingFile, referrer.node(), input);
                }
            }
            if operations.runs_cargo {
                programs::find_package_at(inventory, referrer, path, &mut findings);
            }
        }
        findings
    }

    /// The operations of the referrer's own code and of its helpers. Its crate's library may change
    /// a path's ending for it too.
    fn operations_of(&self, inventory: &Inventory<'_>, referrer: &Referrer<'_>) -> PathOperations {
        let of = |krate: &Crate<'_>, role: Role| self.operations[krate.index][role as usize];
        let kind = match referrer.role {
            Role::BuildScript => DependencyKind::Build,
            _ => DependencyKind::Dev,
        };
        let mut operations = of(referrer.krate, referrer.role);
        operations.changes_ending |= of(referrer.krate, Role::Library).changes_ending;
        for helper in inventory.helpers_of(referrer.krate, kind) {
            let of_helper = of(helper, Role::Library);
            operations.changes_ending |= of_helper.changes_ending;
            operations.takes_parent |= of_helper.takes_parent;
            operations.runs_cargo |= of_helper.runs_cargo;
        }
        operations
    }
}

/// The files whose path differs only in its endings: for `a.tar.gz`, also `a.out` and `a`.
fn with_same_stem(tree: &Tree, path: &RepoPath) -> impl Iterator<Item = FileId> {
    let name = path.file_name();
    // The dots that start a hidden file's name belong to its stem.
    let stem_length = match name.find_not_byteset(b".") {
        Some(start) => name[start..].find_byte(b'.').map_or(name.len(), |length| start + length),
        None => 0,
    };
    let stem = path.parent().child(&name[..stem_length]);
    tree.starting_with(&[stem.as_bytes(), b"."].concat()).chain(tree.find(&stem))
}
