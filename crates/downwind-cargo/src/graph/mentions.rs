//! Turns the paths that a source mentions into edges.

use downwind_core::{FileId, Link, RepoPath, Site};

use super::floating::Floating;
use super::sources::{Source, Visit};
use super::{Builder, Role};
use crate::scan::{Anchor, Confidence, Language, Mention};
use crate::workspace::{MANIFEST, TargetKind};

/// A way to read a mention.
pub(super) struct Reading {
    pub(super) folder: RepoPath,
    pub(super) path: String,
    /// The mention may well mean something else, so the files stay unaccounted for.
    pub(super) is_guess: bool,
}

/// Who mentions a path, and where.
#[derive(Clone)]
pub(super) struct Reader {
    pub(super) index: usize,
    pub(super) role: Role,
    pub(super) site: Site,
}

impl Reader {
    /// The edge to a folder that stands for an unknown path in it.
    pub(super) fn widening(&self, is_compiled_in: bool) -> Link {
        let link = if is_compiled_in || self.role == Role::BuildScript {
            Link::Widens
        } else {
            Link::Roams
        };
        link(self.site.clone())
    }
}

/// Whether a path names nothing but folders above its start.
pub(super) fn is_vague(path: &str) -> bool {
    path.split('/').all(|component| matches!(component, "" | ".." | "*"))
}

/// Whether code is taken at its word for a path like `..`, which would bring in whole folders
/// above the crate. Shipped code handles many paths that are not the repository's.
fn is_believed(mention: &Mention, is_shipped: bool) -> bool {
    let needed = if is_shipped { Confidence::Likely } else { Confidence::Possible };
    !is_vague(&mention.path) || mention.confidence >= needed
}

impl Builder<'_> {
    pub(super) fn add_mentions(&mut self, index: usize, source: &Source, pending: &mut Vec<Visit>) {
        for mention in &source.facts.mentions {
            let reader = Reader {
                index,
                role: source.role_at(mention.place),
                site: source.site(mention.place),
            };
            if !is_believed(mention, self.is_shipped(index, reader.role)) {
                continue;
            }
            for reading in self.readings(&reader, source, mention) {
                let Some(path) = self.link_reading(&reader, &reading, mention) else { continue };
                self.link_built_package(&reader, source, &path);
                pending.extend(self.onward_visits(&reader, reading, &path, mention));
            }
            self.note_floating(&reader, mention);
        }
        self.add_manifest_files(index, source, pending);
        self.add_words(index, source);
        if source.role < Role::Test && !source.facts.words.is_empty() {
            let node = self.crates[index].node(source.role);
            self.floating.push(Floating::Words {
                node,
                path: source.path.clone(),
                facts: source.facts.clone(),
            });
        }
    }

    /// Follows the variables in which Cargo passes on a path from the manifest.
    fn add_manifest_files(&mut self, index: usize, source: &Source, pending: &mut Vec<Visit>) {
        let krate = &self.crates[index];
        for variable in &source.facts.variables {
            let path = match &*variable.text {
                "CARGO_PKG_README" => krate.package.readme.as_deref().or(Some("README.md")),
                "CARGO_PKG_LICENSE_FILE" => krate.package.license_file.as_deref(),
                _ => None,
            };
            pending.extend(path.map(|path| Visit {
                folder: krate.folder.clone(),
                path: path.into(),
                role: source.role_at(variable.place),
                language: Language::Markdown,
                owns_folder: true,
                site: Some(source.site(variable.place)),
            }));
        }
    }

    /// A single word matters only where the crate's folder holds files that are not its own, or
    /// where a build script names one that would otherwise be left to the tests.
    fn add_words(&mut self, index: usize, source: &Source) {
        if self.crates[index].shares_folder || source.role == Role::BuildScript {
            for word in &source.facts.words {
                self.link_word(
                    index,
                    source.role_at(word.place),
                    &word.text,
                    source.site(word.place),
                );
            }
        }
    }

    pub(super) fn link_word(&mut self, index: usize, role: Role, word: &str, site: Site) {
        let Some(path) = self.files.follow(&self.crates[index].folder, word).path else { return };
        let mut files = self.files.tree.at_or_below(&path);
        let is_new = |file: FileId| self.owners[file] != Some(index) || role == Role::BuildScript;
        // Tools mention `Cargo.toml` for their users' projects.
        if !word.starts_with("Cargo.") && files.any(is_new) {
            let set = self.set_at(&path);
            self.draft.link(self.crates[index].node(role), set, Link::Names(site));
            if word.contains('.') {
                self.claim(set);
            }
        }
    }

    /// The folders that a mention can start from.
    fn readings(&self, reader: &Reader, source: &Source, mention: &Mention) -> Vec<Reading> {
        let (package, workspace) =
            (&self.crates[reader.index].folder, &self.subject.workspace.folder);
        let from = |folder: &RepoPath| Reading {
            folder: folder.clone(),
            path: mention.path.to_string(),
            is_guess: false,
        };
        let (climbs, vague) = (mention.path.starts_with(".."), is_vague(&mention.path));
        let is_specific =
            !vague && !climbs && mention.path.trim_end_matches("/*").contains(['/', '.']);
        let mut readings = match &mention.anchor {
            Anchor::Package => vec![from(package)],
            Anchor::SourceFolder | Anchor::IncludedSource => vec![from(&source.folder)],
            Anchor::Workspace => vec![from(workspace)],
            Anchor::WorkingFolder | Anchor::Unknown => vec![from(package)],
            Anchor::MacroArgument if vague => vec![from(package)],
            Anchor::MacroArgument => {
                let [sources, templates] = ["src", "templates"].map(|name| package.child(name));
                vec![from(package), from(&source.folder), from(&sources), from(&templates)]
            }
            Anchor::Foreign if self.is_declared(reader) => return Vec::new(),
            Anchor::Foreign => {
                let guess = |folder| Reading { is_guess: true, ..from(folder) };
                // Cargo itself reads a manifest's paths from the manifest's folder.
                let is_manifest = source.path.file_name() == MANIFEST.as_bytes();
                let folders =
                    [&source.folder, package].into_iter().take(if is_manifest { 1 } else { 2 });
                let stays_apart = |reading: &Reading| {
                    self.destination(reading).is_some_and(|(path, _)| !package.is_within(&path))
                };
                return folders.map(guess).filter(stays_apart).collect();
            }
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

    /// Adds the edge for one reading, and returns the path that it leads to.
    pub(super) fn link_reading(
        &mut self,
        reader: &Reader,
        reading: &Reading,
        mention: &Mention,
    ) -> Option<RepoPath> {
        let Some((path, links)) = self.destination(reading) else {
            let is_meant =
                mention.confidence == Confidence::Sure || mention.path.starts_with("../");
            if is_meant && !reading.is_guess && !mention.upward {
                let path =
                    self.files.follow(&reading.folder, reading.path.trim_end_matches('*')).path?;
                self.note_if_unversioned(Some(self.crates[reader.index].node(reader.role)), &path);
            }
            return None;
        };
        let node = self.crates[reader.index].node(reader.role);
        let holds_crate = self.crates[reader.index].folder.is_within(&path);
        if !holds_crate && !reading.is_guess {
            self.note_ignored_below(Some(node), &path);
        }
        let krate = &self.crates[reader.index];
        let widens = holds_crate || reading.path.ends_with('*');
        // A bare relative path leads into the crate's own folder only while its own tests run.
        let is_at_run_time = matches!(mention.anchor, Anchor::WorkingFolder | Anchor::Unknown)
            && reader.role != Role::BuildScript;
        let is_own = |file: FileId| self.owners[file] == Some(reader.index);
        // The manifest counts only by its meaning, unless a test reads its text.
        let opens_manifest = reader.role == Role::Test
            && mention.confidence == Confidence::Sure
            && path.file_name() == MANIFEST.as_bytes();
        let stays_inside = path.is_within(&krate.folder) && links.is_empty() && !opens_manifest;
        let is_all_own = || !krate.shares_folder || self.files.tree.at_or_below(&path).all(is_own);
        if stays_inside && is_at_run_time && is_all_own() || widens && self.is_declared(reader) {
            return Some(path);
        }
        let link = if widens {
            reader.widening(mention.in_macro || mention.place.in_template)
        } else {
            Link::Names(reader.site.clone())
        };
        if holds_crate || reading.is_guess {
            self.draft[node].files.extend(links);
            let set = self.set_at(&path);
            self.draft.link(node, set, link);
        } else {
            self.link_files(node, &path, links, link);
        }
        Some(path)
    }

    /// Whether config lists the inputs of the code in this role, which replaces any widening.
    pub(super) fn is_declared(&self, reader: &Reader) -> bool {
        let krate = &self.crates[reader.index];
        krate.has_listed_inputs || reader.role == Role::Test && krate.has_listed_test_inputs
    }

    /// Keeps a mention whose meaning depends on which crate runs or expands the code.
    fn note_floating(&mut self, reader: &Reader, mention: &Mention) {
        let krate = &self.crates[reader.index];
        let floats = match mention.anchor {
            Anchor::WorkingFolder | Anchor::Unknown => true,
            Anchor::Workspace | Anchor::Variable(_) | Anchor::Foreign => false,
            _ => mention.place.in_template,
        };
        let is_replaced =
            (is_vague(&mention.path) || mention.path.ends_with('*')) && self.is_declared(reader);
        if floats && !is_replaced && matches!(reader.role, Role::Library | Role::Binary) {
            let is_compiled_in =
                mention.place.in_template || krate.package.has(TargetKind::ProcMacro);
            let (node, site, mention) =
                (krate.node(reader.role), reader.site.clone(), mention.clone());
            let mention = Mention { in_macro: mention.in_macro || is_compiled_in, ..mention };
            self.floating.push(Floating::Path { node, site, mention, is_compiled_in });
        }
    }
}
