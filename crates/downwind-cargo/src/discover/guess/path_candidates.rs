//! The places that a path in a source may mean, and what is there.

use downwind_core::repo::FileId;
use downwind_schema::path::RepoPath;

use crate::discover::source::{Referrer, Source, Visit};
use crate::inventory::{Inventory, Role};
use crate::scan::{Anchor, Confidence, Language, PathRef, is_vague};
use crate::workspace::MANIFEST;

/// A [`PathRef`] with one of the folders that it may start from.
pub(in crate::discover) struct PathCandidate {
    pub(super) folder: RepoPath,
    pub(super) path: String,
    /// The source may well mean something else, so the files stay unaccounted for.
    pub(super) is_guess: bool,
}

impl PathCandidate {
    pub(super) fn new(folder: RepoPath, path: &str) -> Self {
        Self { folder, path: path.to_owned(), is_guess: false }
    }

    fn guess(folder: RepoPath, path: &str) -> Self {
        Self { is_guess: true, ..Self::new(folder, path) }
    }

    pub(in crate::discover) fn into_visit(self, role: Role, language: Language) -> Visit {
        Visit::new(self.folder, self.path.into_bytes(), role, language)
    }

    /// What it leads to, and through which links. `None` if there is nothing there.
    pub(super) fn destination(&self, inventory: &Inventory<'_>) -> Option<(RepoPath, Vec<FileId>)> {
        let known = self.path.strip_suffix('*').unwrap_or(&self.path);
        let destination = inventory.files.follow(&self.folder, known);
        let is_linked = !destination.links.is_empty();
        let path = match destination.path {
            Some(path) => path,
            // A folder above the repository holds all of it.
            None if is_vague(known) && !is_linked => RepoPath::root(),
            None => return None,
        };
        if is_linked || inventory.exists(&path) {
            return Some((path, destination.links));
        }
        let path = with_any_ending(inventory, known, &path)
            .or_else(|| folder_before_brackets(inventory, &self.folder, known))?;
        Some((path, Vec::new()))
    }
}

/// Code may add the ending later, so `../data/x` means `../data/x.json`. If several files have that
/// stem, it means their folder.
fn with_any_ending(inventory: &Inventory<'_>, written: &str, path: &RepoPath) -> Option<RepoPath> {
    let tree = inventory.tree;
    let may_lack_ending = written.starts_with("../") && !path.file_name().contains(&b'.');
    if !may_lack_ending || !tree.contains(&path.parent()) {
        return None;
    }
    let mut found = tree.starting_with(&[path.as_bytes(), b"."].concat());
    let first = found.next()?;
    Some(if found.is_empty() { tree[first].path.clone() } else { path.parent() })
}

/// A name in brackets that no file has is a glob's set of characters, so `data/[ab].txt` means `data`.
fn folder_before_brackets(
    inventory: &Inventory<'_>,
    start: &RepoPath,
    written: &str,
) -> Option<RepoPath> {
    let (before_bracket, _) = written.split_once('[')?;
    let (folder, _) = before_bracket.rsplit_once('/')?;
    if is_vague(folder) {
        return None;
    }
    inventory.files.follow(start, folder).path.filter(|folder| inventory.tree.contains(folder))
}

/// The candidates for a path in `source`.
pub(in crate::discover) fn of(
    inventory: &Inventory<'_>,
    referrer: &Referrer<'_>,
    source: &Source,
    path_ref: &PathRef,
) -> Vec<PathCandidate> {
    let package = &referrer.krate.folder;
    let workspace = &inventory.workspace.folder;
    let PathRef { anchor, path, .. } = path_ref;
    let from = |folder: &RepoPath| PathCandidate::new(folder.clone(), path);
    let climbs = path.starts_with("..");
    let vague = is_vague(path);
    let is_markdown = source.path.file_name().ends_with(b".md");
    let mut candidates = match anchor {
        Anchor::Package | Anchor::WorkingFolder | Anchor::Unknown => vec![from(package)],
        // Before edition 2024, a doctest's paths start at the source that includes its file.
        Anchor::SourceFolder | Anchor::IncludedSource if is_markdown => {
            vec![from(&source.folder), from(&package.child("src"))]
        }
        Anchor::SourceFolder | Anchor::IncludedSource => vec![from(&source.folder)],
        Anchor::Workspace => vec![from(workspace)],
        Anchor::MacroArgument if vague => vec![from(package)],
        Anchor::MacroArgument => vec![
            from(package),
            from(&source.folder),
            from(&package.child("src")),
            from(&package.child("templates")),
        ],
        Anchor::Foreign => return of_foreign(inventory, referrer, source, path_ref),
        Anchor::Variable(name) => of_variable(inventory, name, package, path).into_iter().collect(),
    };

    // Macros run in the workspace's folder, and helpers hand that folder to tests.
    let is_anchored = matches!(
        anchor,
        Anchor::Package | Anchor::SourceFolder | Anchor::IncludedSource | Anchor::Workspace
    );
    let is_specific = !vague && !climbs && path.trim_end_matches("/*").contains(['/', '.']);
    if !is_anchored && is_specific && (path.contains('/') || *anchor != Anchor::WorkingFolder) {
        candidates.push(PathCandidate { is_guess: !path.contains('/'), ..from(workspace) });
    }

    if path_ref.upward {
        // Of the folders that a vague path may mean, the root holds all others.
        return candidates
            .iter()
            .flat_map(|candidate| candidate.folder.ancestors())
            .filter(|folder| !vague || folder.is_root())
            .map(|folder| from(&folder))
            .collect();
    }

    // A path that climbs to nothing starts from some other folder, so its tail is looked for in
    // each folder above the source.
    let may_start_elsewhere = match referrer.role {
        _ if is_markdown => true,
        _ if path_ref.place.in_template => *anchor != Anchor::Package,
        Role::Test | Role::BuildScript => !is_anchored,
        Role::Library | Role::Binary => *anchor == Anchor::MacroArgument,
    };
    let leads_somewhere = |candidate: &PathCandidate| candidate.destination(inventory).is_some();
    if climbs && !vague && may_start_elsewhere && !candidates.iter().any(leads_somewhere) {
        let tail = path.trim_start_matches("../");
        candidates
            .extend(source.folder.ancestors().map(|folder| PathCandidate::guess(folder, tail)));
    }
    candidates
}

/// The candidates for a path in a file that is not Rust.
fn of_foreign(
    inventory: &Inventory<'_>,
    referrer: &Referrer<'_>,
    source: &Source,
    path_ref: &PathRef,
) -> Vec<PathCandidate> {
    let package = &referrer.krate.folder;
    let climbs = path_ref.path.starts_with("..");
    let is_own_source = || {
        inventory.tree.find(&source.path).is_some_and(|file| inventory.owns(referrer.krate, file))
    };
    // Such a path stays among the crate's own files.
    if !climbs && referrer.is_shipped() && is_own_source() {
        return Vec::new();
    }
    let mut folders: Vec<RepoPath> = if path_ref.upward {
        source.folder.ancestors().collect()
    } else {
        vec![source.folder.clone()]
    };
    // Cargo reads a manifest's paths from the manifest's folder alone.
    if source.path.file_name() != MANIFEST.as_bytes() {
        folders.push(package.clone());
    }
    let is_faint_climb = climbs && path_ref.confidence == Confidence::Faint;
    let may_hold_crate = !is_faint_climb && !source.is_standalone_script();
    let counts = |candidate: &PathCandidate| match candidate.destination(inventory) {
        None => false,
        Some((path, _)) if referrer.has_declared_inputs() => inventory.tree.find(&path).is_some(),
        Some((path, _)) => may_hold_crate || !package.is_within(&path),
    };
    folders
        .into_iter()
        .map(|folder| PathCandidate::guess(folder, &path_ref.path))
        .filter(counts)
        .collect()
}

/// The candidate for a path that starts at the value of the variable `name`.
fn of_variable(
    inventory: &Inventory<'_>,
    name: &str,
    package: &RepoPath,
    path: &str,
) -> Option<PathCandidate> {
    let workspace = inventory.workspace;
    let candidate = match workspace.config.variables.iter().find(|(other, ..)| other == name) {
        Some((_, Some(folder), value)) => {
            PathCandidate::new(folder.clone(), &format!("{value}/{path}"))
        }
        Some((_, None, value)) if !value.is_empty() && !value.starts_with('/') => {
            PathCandidate::new(package.clone(), &format!("{value}/{path}"))
        }
        // CI systems and scripts put the checkout's folder in such variables.
        _ if matches!(name, "GITHUB_WORKSPACE" | "CI_PROJECT_DIR") => {
            PathCandidate::new(RepoPath::root(), path)
        }
        _ if name.ends_with("WORKSPACE_DIR") || name.ends_with("WORKSPACE_ROOT") => {
            PathCandidate::new(workspace.folder.clone(), path)
        }
        // A build script, or a default value, may have put the package's folder there.
        _ if path.starts_with("..") && !is_vague(path) => {
            PathCandidate::guess(package.clone(), path)
        }
        _ => return None,
    };
    Some(candidate)
}
