//! Applies the invalidator registry: the inputs whose change widens the selection.

use downwind_core::registry::{self, RULES, Recognised, Rule};
use downwind_core::{Boundary, FileId, Link, RepoPath, Site, Watch, ci_scripts, inert};
use foldhash::HashSet;

use super::{Builder, Evidence};
use crate::error::Error;
use crate::scan::Language;
use crate::workspace::places;

impl Builder<'_> {
    pub(super) fn add_watches(&mut self) -> Result<(), Error> {
        let (tree, workspace, settings) =
            (self.files.tree, self.subject.workspace, self.subject.settings);
        self.watch_root_keys();
        for path in &workspace.config.cargo_files {
            self.watch_path(&registry::CARGO_CONFIG, path);
        }
        for rule in [&registry::TOOLCHAIN, &registry::NEXTEST_CONFIG, &registry::DOWNWIND_CONFIG] {
            places(rule, &workspace.folder).for_each(|(path, _)| self.watch_path(rule, &path));
        }
        settings
            .config_file
            .iter()
            .for_each(|path| self.watch_path(&registry::DOWNWIND_CONFIG, path));
        let config = &workspace.config;
        for (rule, paths) in [
            (&registry::CARGO_CONFIG, &config.named_by_cargo),
            (&registry::NEXTEST_CONFIG, &config.named_by_nextest),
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
        for file in settings.global_inputs.files(tree) {
            self.watch_path(&registry::GLOBAL_INPUT, &tree[file].path);
        }
        self.note_unmatched(None, &settings.global_inputs);
        self.watch_sqlx();
        self.watch_ci_files()?;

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
        for (file, entry) in tree.entries().iter().enumerate() {
            let is_inert = || {
                inert::is_prose(&entry.path)
                    || inert::is_ci_file(&entry.path)
                    || settings.inert.matches(&entry.path)
            };
            if !self.is_claimed[file] && !is_inert() {
                self.watch(&registry::UNOWNED_FILE, file, Boundary::All);
            }
        }
        Ok(())
    }

    fn watch_root_keys(&mut self) {
        let workspace = self.subject.workspace;
        let watch = |rule, detail: &str, digest| Watch {
            rule,
            path: workspace.manifest(),
            detail: Some(detail.to_owned()),
            digest,
            boundary: Boundary::All,
        };
        for (key, meaning) in &workspace.root_keys {
            let lists = |rule: &&&Rule| matches!(rule.recognised, Recognised::RootKeys(keys) if keys.contains(&&**key));
            let rule = RULES.iter().find(lists).copied().unwrap_or(&registry::ROOT_OTHER);
            if rule.evidence.is_none() {
                self.draft.watches.push(watch(rule, key, *meaning));
            }
        }
        if let Evidence::Lost(cause, digest) = self.subject.evidence {
            self.draft.watches.push(watch(&registry::RESOLUTION, cause, digest));
        }
    }

    /// Offline query data is read by the macros of whichever crates use sqlx.
    fn watch_sqlx(&mut self) {
        let (tree, rule) = (self.files.tree, &registry::SQLX);
        let uses_sqlx = |index: &usize| {
            self.crates[*index]
                .package
                .dependencies
                .iter()
                .any(|dependency| dependency.name.starts_with("sqlx"))
        };
        let users = Vec::from_iter((0..self.crates.len()).filter(uses_sqlx));
        for (path, _) in
            places(rule, &self.subject.workspace.folder).filter(|(path, _)| tree.contains(path))
        {
            let set = self.set_at(&path);
            self.claim(set);
            users.iter().for_each(|&user| {
                self.draft.link(self.crates[user].library, set, Link::Invalidator(rule))
            });
            let boundary =
                if users.is_empty() { Boundary::All } else { Boundary::Linked(rule.scope) };
            tree.at_or_below(&path).for_each(|file| self.watch(rule, file, boundary));
        }
    }

    /// A CI file that runs downwind sets the flags and the environment of every test.
    fn watch_ci_files(&mut self) -> Result<(), Error> {
        let tree = self.files.tree;
        let is_ci_file = |file: &FileId| {
            inert::is_ci_file(&tree[*file].path) && !inert::is_prose(&tree[*file].path)
        };
        for file in (0..tree.entries().len()).filter(is_ci_file) {
            if !self.subject.settings.inert.matches(&tree[file].path) && self.runs_downwind(file)? {
                self.watch(&registry::CI_CONFIG, file, Boundary::All);
            }
        }
        Ok(())
    }

    fn runs_downwind(&self, file: FileId) -> Result<bool, Error> {
        let tree = self.files.tree;
        let mut seen = HashSet::from_iter([file]);
        let mut pending = vec![file];
        while let Some(file) = pending.pop() {
            let facts = self.files.contents.facts(Language::Script, &tree[file])?;
            if facts.runs_downwind {
                return Ok(true);
            }
            let called =
                facts.words.iter().flat_map(|word| ci_scripts::called(tree, word.text.as_bytes()));
            pending.extend(called.filter(|file| seen.insert(*file)));
        }
        Ok(false)
    }

    /// Watches the files at a path, and whatever their links lead to.
    fn watch_path(&mut self, rule: &'static Rule, path: &RepoPath) {
        let place = self.files.follow(&RepoPath::root(), path.as_bytes());
        let Some(path) = place.path else { return };
        if *rule != registry::DOWNWIND_CONFIG {
            self.note_if_unversioned(None, &path);
        }
        for file in self.files.tree.at_or_below(&path).chain(place.links) {
            self.watch(rule, file, Boundary::All);
        }
    }

    fn watch(&mut self, rule: &'static Rule, file: FileId, boundary: Boundary) {
        let entry = &self.files.tree[file];
        let digest = entry.digest();
        self.is_claimed[file] = true;
        self.draft.watches.push(Watch {
            rule,
            path: entry.path.clone(),
            detail: None,
            digest,
            boundary,
        });
    }
}
