//! Builds a git repository that holds a Cargo workspace.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::sandbox::Sandbox;
use crate::{Crate, Repo};

/// What becomes of a fixture's `Cargo.lock`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lockfile {
    /// Committed.
    #[default]
    Tracked,
    /// On disk, and listed in `.gitignore`.
    Ignored,
    /// On disk, and neither committed nor ignored.
    Untracked,
    /// Not there.
    Absent,
}

/// The description of a fixture. Paths are relative to the workspace root.
#[derive(Clone, Debug, Default)]
pub struct Workspace {
    crates: Vec<Crate>,
    published: Vec<Crate>,
    files: Vec<(String, String)>,
    symlinks: Vec<(String, String)>,
    manifest_tail: String,
    member_glob: Option<String>,
    folder: String,
    lockfile: Lockfile,
    unverified: bool,
}

impl Workspace {
    /// A workspace with no crates yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a crate, in place of any other of that name.
    pub fn with(mut self, package: Crate) -> Self {
        self.crates.retain(|other| other.name != package.name);
        self.crates.push(package);
        self
    }

    /// Adds a third-party crate to the registry.
    pub fn published(mut self, package: Crate) -> Self {
        self.published.push(package);
        self
    }

    /// Adds a file.
    pub fn file(mut self, path: &str, content: &str) -> Self {
        self.files.push((path.into(), content.into()));
        self
    }

    /// Adds a symbolic link.
    pub fn symlink(mut self, path: &str, target: &str) -> Self {
        self.symlinks.push((path.into(), target.into()));
        self
    }

    /// Adds TOML after the keys of `[workspace]`: more such keys, or whole tables.
    pub fn manifest(mut self, toml: &str) -> Self {
        self.manifest_tail += &format!("{toml}\n");
        self
    }

    /// Lists the members by a glob rather than one by one.
    pub fn member_glob(self, glob: &str) -> Self {
        Self { member_glob: Some(glob.into()), ..self }
    }

    /// Puts the workspace in a folder below the repository root.
    pub fn below(self, folder: &str) -> Self {
        Self { folder: folder.into(), ..self }
    }

    /// Chooses what becomes of the lockfile.
    pub fn lockfile(self, lockfile: Lockfile) -> Self {
        Self { lockfile, ..self }
    }

    /// Exempts it from fixture verification, as too large or as not meant to pass.
    pub fn unverified(self) -> Self {
        Self { unverified: true, ..self }
    }

    /// Commits the workspace on `main`, and switches to a new branch, `feature`.
    pub fn build(&self) -> Repo {
        let sandbox = Arc::new(Sandbox::new());
        let repo = Repo::init(sandbox.path("repo"), sandbox).at(&self.folder);
        for package in &self.published {
            repo.publish(package);
        }
        let ignored = if self.lockfile == Lockfile::Ignored { "Cargo.lock\n" } else { "" };
        repo.write(".gitignore", format!("/target\n{ignored}"));
        for (path, content) in self.render() {
            repo.write(path, content);
        }
        for (path, target) in &self.symlinks {
            repo.symlink(path, target);
        }
        repo.update_lockfile("--workspace");
        if !self.unverified {
            repo.verify_passing();
        }
        if matches!(self.lockfile, Lockfile::Absent | Lockfile::Untracked) {
            repo.remove("Cargo.lock");
        }
        repo.commit();
        if self.lockfile == Lockfile::Untracked {
            repo.update_lockfile("--workspace");
        }
        repo.git("switch --create feature");
        repo
    }

    /// The content of every regular file.
    pub fn render(&self) -> BTreeMap<String, String> {
        let mut files = BTreeMap::new();
        for package in &self.crates {
            for (path, content) in package.render(&|dep| self.way_to(dep, package)) {
                files.insert(Path::new(&package.folder).join(path).display().to_string(), content);
            }
        }
        *files.entry("Cargo.toml".into()).or_default() += &self.workspace_table();
        files.extend(self.files.iter().cloned());
        files
    }

    fn workspace_table(&self) -> String {
        let folders = |is_member: bool| -> Vec<&str> {
            let crates = self.crates.iter().filter(|package| package.is_member == is_member);
            crates.map(|package| &*package.folder).filter(|folder| !folder.is_empty()).collect()
        };
        let members = self.member_glob.as_deref().map_or_else(|| folders(true), |glob| vec![glob]);
        format!(
            "[workspace]\nresolver = \"2\"\nmembers = {members:?}\nexclude = {:?}\n{}",
            folders(false),
            self.manifest_tail
        )
    }

    fn way_to(&self, name: &str, from: &Crate) -> String {
        let to = self.crates.iter().find(|package| package.name == name);
        let to = to.unwrap_or_else(|| panic!("{} depends on unknown crate {name}", from.name));
        let from: Vec<&str> = from.folder.split_terminator('/').collect();
        let to: Vec<&str> = to.folder.split_terminator('/').collect();
        let shared = from.iter().zip(&to).take_while(|(left, right)| left == right).count();
        [&vec![".."; from.len() - shared], &to[shared..]].concat().join("/")
    }
}
