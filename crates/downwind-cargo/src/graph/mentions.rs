//! Turns the paths that a source mentions into edges.

use downwind_core::graph::{EdgeKind, Site};
use downwind_core::repo::FileId;
use downwind_schema::path::RepoPath;

use super::floating::Floating;
use super::readings::{Reading, is_vague};
use super::sources::{Source, Visit};
use super::{Builder, Role};
use crate::scan::{Anchor, Confidence, Language, Mention};
use crate::workspace::{MANIFEST, TargetKind};

/// Who mentions a path, and where.
#[derive(Clone)]
pub(super) struct Reader {
    pub(super) index: usize,
    pub(super) role: Role,
    pub(super) site: Site,
}

impl Reader {
    /// The edge to a folder that stands for an unknown path in it.
    pub(super) fn widening(&self, is_compiled_in: bool) -> EdgeKind {
        let link = if is_compiled_in || self.role == Role::BuildScript {
            EdgeKind::FolderAtBuild
        } else {
            EdgeKind::FolderAtRun
        };
        link(self.site.clone())
    }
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
                let Some(path) = self.link_reading(&reader, &reading, mention) else {
                    // git may ignore it.
                    let is_compiled = mention.anchor == Anchor::IncludedSource;
                    pending.extend(is_compiled.then(|| reading.visit(reader.role, Language::Rust)));
                    continue;
                };
                self.link_built_package(&reader, source, &path);
                if !matches!(
                    mention.anchor,
                    Anchor::SourceFolder | Anchor::IncludedSource | Anchor::Foreign
                ) {
                    self.note_named(&reader, &path);
                }
                pending.extend(self.onward_visits(&reader, reading, &path, mention));
            }
            self.note_floating(&reader, mention);
        }
        self.add_manifest_files(index, source, pending);
        self.add_words(index, source);
        pending.extend(self.visits_by_word(index, source));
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
        // A manifest counts only by its meaning, and a test may read its text.
        for word in source.facts.words.iter().filter(|word| &*word.text == MANIFEST) {
            if source.role_at(word.place) == Role::Test {
                let set = self.set_at(&self.crates[index].folder.child(MANIFEST));
                self.draft.link(
                    self.crates[index].tests,
                    set,
                    EdgeKind::NamedPath(source.site(word.place)),
                );
            }
        }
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
            self.draft.link(self.crates[index].node(role), set, EdgeKind::NamedPath(site));
            if word.contains('.') {
                self.claim(set);
            }
        }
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
            && (path.file_name() == MANIFEST.as_bytes() || path == krate.folder);
        let stays_inside = path.is_within(&krate.folder) && links.is_empty() && !opens_manifest;
        let is_all_own = || !krate.shares_folder || self.files.tree.at_or_below(&path).all(is_own);
        if stays_inside && is_at_run_time && is_all_own() || widens && self.is_declared(reader) {
            return Some(path);
        }
        let link = if widens {
            reader.widening(mention.in_macro || mention.place.in_template)
        } else {
            EdgeKind::NamedPath(reader.site.clone())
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
            let node = krate.node(reader.role);
            let site = reader.site.clone();
            let mention = mention.clone();
            let mention = Mention { in_macro: mention.in_macro || is_compiled_in, ..mention };
            self.floating.push(Floating::Path { node, site, mention, is_compiled_in });
        }
    }
}
