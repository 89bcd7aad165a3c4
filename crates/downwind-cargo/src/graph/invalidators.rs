//! Applies the invalidator registry: the inputs whose change widens the selection.

use downwind_core::graph::{Boundary, EdgeKind, Invalidator, Recognised, Rule, Site};
use downwind_core::repo::FileId;
use downwind_schema::path::RepoPath;

use super::{Builder, Evidence};
use crate::workspace::places;

impl Builder<'_> {
    pub(super) fn add_invalidators(&mut self) {
        let tree = self.files.tree;
        let workspace = self.subject.workspace;
        self.watch_root_keys();
        for path in &workspace.config.cargo_files {
            self.watch_path(&crate::rules::CARGO_CONFIG, path);
        }
        for rule in [&crate::rules::TOOLCHAIN, &crate::rules::NEXTEST_CONFIG] {
            places(rule, &workspace.folder).for_each(|(path, _)| self.watch_path(rule, &path));
        }
        let config = &workspace.config;
        for (rule, paths) in [
            (&crate::rules::CARGO_CONFIG, &config.named_by_cargo),
            (&crate::rules::NEXTEST_CONFIG, &config.named_by_nextest),
        ] {
            paths
                .iter()
                .filter(|path| tree.contains(path))
                .for_each(|path| self.watch_path(rule, path));
        }
        for program in &config.programs {
            for index in 0..self.crates.len() {
                self.link_program(
                    self.crates[index].tests,
                    program,
                    Site { path: workspace.manifest(), line: 0 },
                );
            }
        }
        self.watch_sqlx();

        for path in [workspace.manifest(), workspace.lockfile()] {
            // Resolution covers these for fingerprints, by meaning.
            let is_unversioned = self.is_unversioned(&path);
            self.draft.unversioned.extend(is_unversioned.then(|| path.clone()));
            let place = self.files.follow(&RepoPath::root(), path.as_bytes()).path;
            place
                .and_then(|path| tree.find(&path))
                .into_iter()
                .for_each(|file| self.is_claimed[file] = true);
        }
        self.draft.unowned_files =
            (0..tree.entries().len()).filter(|&file| !self.is_claimed[file]).collect();
    }

    fn watch_root_keys(&mut self) {
        let workspace = self.subject.workspace;
        let watch = |rule, detail: &str, digest| Invalidator {
            rule,
            path: workspace.manifest(),
            detail: Some(detail.to_owned()),
            digest,
            boundary: Boundary::All,
        };
        for (key, meaning) in &workspace.root_keys {
            let lists = |rule: &&&Rule| matches!(rule.recognised, Recognised::RootKeys(keys) if keys.contains(&&**key));
            let rule =
                crate::rules::ALL.iter().find(lists).copied().unwrap_or(&crate::rules::ROOT_OTHER);
            if rule.evidence.is_none() {
                self.draft.invalidators.push(watch(rule, key, *meaning));
            }
        }
        if let Evidence::Lost(cause, digest) = self.subject.evidence {
            self.draft.invalidators.push(watch(&crate::rules::RESOLUTION, cause, digest));
        }
    }

    /// Offline query data is read by the macros of whichever crates use sqlx.
    fn watch_sqlx(&mut self) {
        let tree = self.files.tree;
        let rule = &crate::rules::SQLX;
        let uses_sqlx = |index: &usize| {
            self.crates[*index]
                .package
                .dependencies
                .iter()
                .any(|dependency| dependency.name.starts_with("sqlx"))
        };
        let users: Vec<_> = (0..self.crates.len()).filter(uses_sqlx).collect();
        for (path, _) in
            places(rule, &self.subject.workspace.folder).filter(|(path, _)| tree.contains(path))
        {
            let set = self.set_at(&path);
            self.claim(set);
            users.iter().for_each(|&user| {
                self.draft.link(self.crates[user].library, set, EdgeKind::Invalidator(rule))
            });
            let boundary =
                if users.is_empty() { Boundary::All } else { Boundary::Linked(rule.scope) };
            tree.at_or_below(&path).for_each(|file| self.watch(rule, file, boundary));
        }
    }

    /// Watches the files at a path, and whatever their links lead to.
    fn watch_path(&mut self, rule: &'static Rule, path: &RepoPath) {
        let place = self.files.follow(&RepoPath::root(), path.as_bytes());
        let Some(path) = place.path else { return };
        self.note_if_unversioned(None, &path);
        for file in self.files.tree.at_or_below(&path).chain(place.links) {
            self.watch(rule, file, Boundary::All);
        }
    }

    fn watch(&mut self, rule: &'static Rule, file: FileId, boundary: Boundary) {
        let entry = &self.files.tree[file];
        let digest = entry.digest();
        self.is_claimed[file] = true;
        self.draft.invalidators.push(Invalidator {
            rule,
            path: entry.path.clone(),
            detail: None,
            digest,
            boundary,
        });
    }
}
