//! The places that a mention may mean, and what is there.

use downwind_core::repo::FileId;
use downwind_schema::path::RepoPath;

use super::mentions::Reader;
use super::sources::{Source, Visit};
use super::{Builder, Role};
use crate::scan::{Anchor, Confidence, Language, Mention};
use crate::workspace::MANIFEST;

/// A way to read a mention.
pub(super) struct Reading {
    pub(super) folder: RepoPath,
    pub(super) path: String,
    /// The mention may well mean something else, so the files stay unaccounted for.
    pub(super) is_guess: bool,
}

impl Reading {
    pub(super) fn visit(self, role: Role, language: Language) -> Visit {
        let path = self.path.into_bytes();
        Visit { folder: self.folder, path, role, language, owns_folder: true, site: None }
    }
}

/// Whether a path names nothing but folders above its start.
pub(super) fn is_vague(path: &str) -> bool {
    path.split('/').all(|component| matches!(component, "" | ".." | "*"))
}

impl Builder<'_> {
    /// The folders that a mention can start from.
    pub(super) fn readings(
        &self,
        reader: &Reader,
        source: &Source,
        mention: &Mention,
    ) -> Vec<Reading> {
        let package = &self.crates[reader.index].folder;
        let workspace = &self.subject.workspace.folder;
        let from = |folder: &RepoPath| Reading {
            folder: folder.clone(),
            path: mention.path.to_string(),
            is_guess: false,
        };
        let climbs = mention.path.starts_with("..");
        let vague = is_vague(&mention.path);
        let is_specific =
            !vague && !climbs && mention.path.trim_end_matches("/*").contains(['/', '.']);
        let is_markdown = source.path.file_name().ends_with(b".md");
        let mut readings = match &mention.anchor {
            Anchor::Package => vec![from(package)],
            // Before edition 2024, a doctest's paths start at the source that includes its file.
            Anchor::SourceFolder | Anchor::IncludedSource if is_markdown => {
                vec![from(&source.folder), from(&package.child("src"))]
            }
            Anchor::SourceFolder | Anchor::IncludedSource => vec![from(&source.folder)],
            Anchor::Workspace => vec![from(workspace)],
            Anchor::WorkingFolder | Anchor::Unknown => vec![from(package)],
            Anchor::MacroArgument if vague => vec![from(package)],
            Anchor::MacroArgument => {
                let [sources, templates] = ["src", "templates"].map(|name| package.child(name));
                vec![from(package), from(&source.folder), from(&sources), from(&templates)]
            }
            Anchor::Foreign => return self.foreign_readings(reader, source, mention),
            Anchor::Variable(name) => self.variable_readings(name, package, &mention.path),
        };
        // Macros run in the workspace's folder, and helpers hand it to tests.
        let is_anchored = matches!(
            mention.anchor,
            Anchor::Package | Anchor::SourceFolder | Anchor::IncludedSource | Anchor::Workspace
        );
        if !is_anchored
            && is_specific
            && (mention.path.contains('/') || mention.anchor != Anchor::WorkingFolder)
        {
            readings.push(Reading { is_guess: !mention.path.contains('/'), ..from(workspace) });
        }
        let may_start_elsewhere = match reader.role {
            _ if is_markdown => true,
            _ if mention.place.in_template => mention.anchor != Anchor::Package,
            Role::Test | Role::BuildScript => !is_anchored,
            Role::Library | Role::Binary => mention.anchor == Anchor::MacroArgument,
        };
        let leads_somewhere = |reading: &Reading| self.destination(reading).is_some();
        if mention.upward {
            let tops = readings.iter().flat_map(|reading| reading.folder.ancestors());
            return tops.filter(|top| !vague || top.is_root()).map(|top| from(&top)).collect();
        }
        if climbs && !vague && may_start_elsewhere && !readings.iter().any(leads_somewhere) {
            let path = mention.path.trim_start_matches("../");
            readings.extend(source.folder.ancestors().map(|folder| Reading {
                folder,
                path: path.to_owned(),
                is_guess: true,
            }));
        }
        readings
    }

    fn foreign_readings(
        &self,
        reader: &Reader,
        source: &Source,
        mention: &Mention,
    ) -> Vec<Reading> {
        let package = &self.crates[reader.index].folder;
        let is_own = || {
            self.files
                .tree
                .find(&source.path)
                .is_some_and(|it| self.owners[it] == Some(reader.index))
        };
        let is_local = !mention.path.starts_with("..")
            && self.is_shipped(reader.index, reader.role)
            && is_own();
        if is_local {
            return Vec::new();
        }
        // Cargo itself reads a manifest's paths from the manifest's folder.
        let is_manifest = source.path.file_name() == MANIFEST.as_bytes();
        let own = source.folder.ancestors().take(if mention.upward { usize::MAX } else { 1 });
        let guess = |folder| Reading { folder, path: mention.path.to_string(), is_guess: true };
        let counts = |reading: &Reading| {
            let is_faint_climb =
                mention.path.starts_with("..") && mention.confidence == Confidence::Faint;
            self.destination(reading).is_some_and(|(path, _)| match self.is_declared(reader) {
                true => self.files.tree.find(&path).is_some(),
                false => !package.is_within(&path) || !is_faint_climb && !source.is_for_people(),
            })
        };
        own.chain((!is_manifest).then(|| package.clone())).map(guess).filter(counts).collect()
    }

    fn variable_readings(&self, name: &str, package: &RepoPath, path: &str) -> Vec<Reading> {
        let reading = |folder: &RepoPath, path: String| Reading {
            folder: folder.clone(),
            path,
            is_guess: false,
        };
        let variables = &self.subject.workspace.config.variables;
        match variables.iter().find(|(other, ..)| other == name) {
            Some((_, Some(folder), value)) => vec![reading(folder, format!("{value}/{path}"))],
            Some((_, None, value)) if !value.is_empty() && !value.starts_with('/') => {
                vec![reading(package, format!("{value}/{path}"))]
            }
            // CI systems and scripts put the checkout's folder in such variables.
            _ if matches!(name, "GITHUB_WORKSPACE" | "CI_PROJECT_DIR") => {
                vec![reading(&RepoPath::root(), path.to_owned())]
            }
            _ if name.ends_with("WORKSPACE_DIR") || name.ends_with("WORKSPACE_ROOT") => {
                vec![reading(&self.subject.workspace.folder, path.to_owned())]
            }
            // A build script, or a default value, may have put the package's folder there.
            _ if path.starts_with("..") && !is_vague(path) => {
                vec![Reading { is_guess: true, ..reading(package, path.to_owned()) }]
            }
            _ => Vec::new(),
        }
    }

    /// What a reading leads to, and through which links. `None` if there is nothing there.
    pub(super) fn destination(&self, reading: &Reading) -> Option<(RepoPath, Vec<FileId>)> {
        let known = reading.path.strip_suffix('*').unwrap_or(&reading.path);
        let place = self.files.follow(&reading.folder, known);
        // A folder above the repository holds all of it.
        let path = place
            .path
            .or_else(|| (is_vague(known) && place.links.is_empty()).then(RepoPath::root))?;
        let tree = self.files.tree;
        // Code may add the ending later.
        let with_ending = || {
            let may_lack_one = known.starts_with("../") && !path.file_name().contains(&b'.');
            (may_lack_one && tree.contains(&path.parent())).then_some(())?;
            let mut found = tree.starting_with(&[path.as_bytes(), b"."].concat());
            let first = found.next()?;
            Some(if found.is_empty() { tree[first].path.clone() } else { path.parent() })
        };
        // A name in brackets that no file has is a glob's set of characters.
        let before_brackets = || {
            let folder = &known[..known[..known.find('[')?].rfind('/')?];
            let folder =
                self.files.follow(&reading.folder, folder).path.filter(|_| !is_vague(folder));
            folder.filter(|folder| tree.contains(folder))
        };
        let path = if self.exists(&path) || !place.links.is_empty() {
            Some(path)
        } else {
            with_ending().or_else(before_brackets)
        };
        Some((path?, place.links))
    }
}
