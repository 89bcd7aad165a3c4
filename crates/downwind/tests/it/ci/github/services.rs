//! Stand-ins for GitHub's cache and artifact services.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use downwind_testkit::{Repo, Run};

/// An entry is visible to the ref that saved it, and to all if that is the default branch.
pub struct Cache {
    repo: Repo,
    /// The oldest is first.
    entries: Vec<Entry>,
}

struct Entry {
    reference: String,
    key: String,
    /// GitHub restores only for the very paths that were saved.
    paths: Vec<PathBuf>,
    archive: PathBuf,
}

/// The artifacts of one run, over all its attempts.
pub struct Artifacts {
    repo: Repo,
    folders: BTreeMap<String, PathBuf>,
}

impl Cache {
    pub fn new(repo: &Repo) -> Self {
        Self { repo: repo.clone(), entries: Vec::new() }
    }

    pub fn save(&mut self, reference: &str, key: &str, paths: &[PathBuf]) {
        let present: Vec<&PathBuf> = paths.iter().filter(|path| path.exists()).collect();
        if present.is_empty()
            || self.entries.iter().any(|it| it.reference == reference && it.key == key)
        {
            return;
        }
        let archive = self.repo.scratch_folder().join("cache.tar");
        Run::of(self.repo.command("tar").args(["--posix", "-cPf"]).arg(&archive).args(present))
            .assert_success();
        let (reference, key) = (reference.to_owned(), key.to_owned());
        self.entries.push(Entry { reference, key, paths: paths.to_vec(), archive });
    }

    /// Gives the key of the newest entry that starts with the first of `keys` that any does.
    pub fn restore(&self, reference: &str, keys: &[&str], paths: &[PathBuf]) -> Option<String> {
        let entry = [reference, "refs/heads/main"].into_iter().find_map(|reference| {
            let visible = self
                .entries
                .iter()
                .rev()
                .filter(|it| it.reference == reference && it.paths == paths);
            keys.iter().find_map(|key| visible.clone().find(|entry| entry.key.starts_with(key)))
        })?;
        Run::of(self.repo.command("tar").arg("-xPf").arg(&entry.archive)).assert_success();
        Some(entry.key.clone())
    }
}

impl Artifacts {
    pub fn new(repo: &Repo) -> Self {
        Self { repo: repo.clone(), folders: BTreeMap::new() }
    }

    /// Gives whether there was anything. Files lose their modes and their times.
    pub fn upload(&mut self, name: &str, path: &Path) -> bool {
        if !path.exists() {
            return false;
        }
        let folder = self.repo.scratch_folder();
        self.copy(&if path.is_dir() { path.join(".") } else { path.to_owned() }, &folder);
        self.folders.insert(name.to_owned(), folder);
        true
    }

    /// Gives whether there is such an artifact.
    pub fn download(&self, name: &str, to: &Path) -> bool {
        self.folders.get(name).map(|folder| self.copy(&folder.join("."), to)).is_some()
    }

    /// Each gets a folder of its name, unless it is the only one.
    pub fn download_matching(&self, pattern: &str, to: &Path) {
        let start = pattern.strip_suffix('*').unwrap();
        let names: Vec<&String> =
            self.folders.keys().filter(|name| name.starts_with(start)).collect();
        for name in &names {
            self.download(name, &if names.len() == 1 { to.to_owned() } else { to.join(name) });
        }
    }

    fn copy(&self, from: &Path, to: &Path) {
        fs::create_dir_all(to).unwrap();
        Run::of(self.repo.command("cp").args(["-R", "--no-preserve=all"]).arg(from).arg(to))
            .assert_success();
    }
}
