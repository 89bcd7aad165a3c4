//! A throwaway repository, and views of what the crate says about it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, Mutex};

use downwind_core::repo::{Entry, Mode, ObjectId, Tree};
use downwind_engine::failure::Failure;
use downwind_engine::repository::Repository;
use downwind_git::Git;
use downwind_schema::path::RepoPath;
use tempfile::TempDir;

pub struct Repo {
    pub root: PathBuf,
    scratch: Arc<TempDir>,
}

impl Repo {
    pub fn empty(init_options: &[&str]) -> Self {
        let scratch = Arc::new(TempDir::new().unwrap());
        let repo = Self { root: scratch.path().canonicalize().unwrap().join("repo"), scratch };
        fs::create_dir(&repo.root).unwrap();
        repo.git(&[&["init", "-b", "main"], init_options].concat());
        repo.git(&["config", "uploadpack.allowFilter", "true"]);
        repo
    }

    /// One commit on `main`, in which each file holds its own name.
    pub fn with(files: &[&str]) -> Self {
        let repo = Self::empty(&[]);
        for file in files {
            repo.write(file, file);
        }
        repo.commit();
        repo
    }

    /// Another folder in the same scratch space, by its path from this one's parent.
    pub fn sibling(&self, path: &str) -> Self {
        Self { root: self.root.parent().unwrap().join(path), scratch: Arc::clone(&self.scratch) }
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.root.display())
    }

    pub fn clone_with(&self, options: &[&str]) -> Self {
        self.git(&[&["clone", &self.url(), "../clone"], options].concat());
        self.sibling("clone")
    }

    pub fn try_git(&self, arguments: &[&str]) -> Output {
        let mut command = Command::new("git");
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&self.root);
        for setting in ["user.name=t", "user.email=t@example.test", "protocol.file.allow=always"] {
            command.args(["-c", setting]);
        }
        command.args(arguments).output().unwrap()
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let output = self.try_git(arguments);
        assert!(output.status.success(), "git {arguments:?}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    pub fn path(&self, path: impl AsRef<OsStr>) -> PathBuf {
        self.root.join(Path::new(&path))
    }

    pub fn write(&self, path: impl AsRef<OsStr>, content: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.path(path)).or_else(|_| fs::remove_dir_all(self.path(path))).unwrap();
    }

    pub fn link(&self, path: &str, target: &str) {
        symlink(target, self.path(path)).unwrap();
    }

    pub fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn id(&self, name: &str) -> ObjectId {
        ObjectId::from_hex(self.git(&["rev-parse", name])).unwrap()
    }

    pub fn commit(&self) -> ObjectId {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "-m", "change"]);
        self.id("HEAD")
    }

    /// Adds commits that each rewrite `file`, and gives the last.
    pub fn commits(&self, file: &str, count: usize) -> ObjectId {
        let commit = |number| {
            self.write(file, &format!("{file} {number}"));
            self.commit()
        };
        (0..count).map(commit).reduce(|_, last| last).unwrap()
    }

    pub fn open(&self) -> Git {
        Git::open(&self.root).unwrap()
    }

    /// How the working tree differs from HEAD.
    pub fn changes(&self) -> Vec<String> {
        changes(&self.open(), "HEAD")
    }

    /// Checks the working tree against the commit that git makes of it.
    pub fn assert_matches_commit(&self) {
        let listed = self.open().head(None).unwrap().tree;
        self.commit();
        assert_eq!(listed, self.open().head(Some("HEAD")).unwrap().tree);
    }
}

pub fn changes(git: &Git, since: &str) -> Vec<String> {
    let base = git.head(Some(since)).unwrap().tree;
    let head = git.head(None).unwrap().tree;
    head.changes_since(&base).iter().map(|(path, how)| format!("{how:?} {path}")).collect()
}

pub fn paths(tree: &Tree) -> Vec<String> {
    tree.entries().iter().map(|entry| entry.path.to_string()).collect()
}

pub fn entry<'a>(tree: &'a Tree, path: &str) -> &'a Entry {
    tree.get(&RepoPath::new(path)).unwrap()
}

/// The text of each entry and whether it is settled, having checked that each is visited once.
pub fn read(git: &Git, entries: &[&Entry]) -> Result<Vec<(String, bool)>, Failure> {
    let seen = Mutex::new(BTreeMap::new());
    git.read(entries, &|position, blob| {
        let text = String::from_utf8(blob.bytes.to_vec()).unwrap();
        assert!(seen.lock().unwrap().insert(position, (text, blob.matches_id)).is_none());
    })?;
    let seen = seen.into_inner().unwrap();
    assert!(seen.keys().copied().eq(0..entries.len()));
    Ok(seen.into_values().collect())
}

/// The text of every file, in the tree's order.
pub fn texts(git: &Git, tree: &Tree) -> Vec<String> {
    let files: Vec<_> = tree.entries().iter().filter(|file| file.mode != Mode::Submodule).collect();
    read(git, &files).unwrap().into_iter().map(|(text, _)| text).collect()
}

/// Runs the calling test again in a process with more environment variables, and checks that it
/// passes. True in that process, where the test goes on to its assertions.
pub fn rerun_with(variables: &[(&str, &OsStr)]) -> bool {
    const MARK: &str = "DOWNWIND_GIT_TEST_RERUN";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]);
    let output = command.env(MARK, "1").envs(variables.iter().copied()).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
    false
}
