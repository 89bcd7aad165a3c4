//! A fixture on disk: its files, its git history and the commands that run in it.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use crate::sandbox::{Sandbox, write_file};
use crate::{Args, Crate, Run, Runner, search_path};

/// A view of a repository: a working folder, which paths are relative to, and an environment.
///
/// Views that derive from one another share a sandbox, which is deleted with the last of them.
#[derive(Clone, Debug)]
pub struct Repo {
    pub(crate) sandbox: Arc<Sandbox>,
    folder: PathBuf,
    variables: Vec<(String, OsString)>,
}

/// Views and related repositories.
impl Repo {
    pub(crate) fn init(folder: PathBuf, sandbox: Arc<Sandbox>) -> Self {
        fs::create_dir_all(&folder).unwrap();
        let repo = Self { sandbox, folder, variables: Vec::new() };
        repo.git("init --template=");
        repo
    }

    /// A repository with these files in one commit of `main`. The branch `feature` is checked out.
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let sandbox = Arc::new(Sandbox::new());
        let repo = Self::init(sandbox.path("repo"), sandbox);
        for (path, content) in files {
            repo.write(path, content);
        }
        repo.commit();
        repo.git("switch --create feature");
        repo
    }

    /// The same repository, seen from another folder.
    pub fn at(&self, folder: impl AsRef<Path>) -> Self {
        Self { folder: self.path(folder).components().collect(), ..self.clone() }
    }

    /// The same repository, with one more environment variable.
    pub fn with_env(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut view = self.clone();
        view.variables.push((name.into(), value.as_ref().into()));
        view
    }

    /// The same repository, in an environment that makes `runner` the default.
    pub fn with_runner(&self, runner: Runner) -> Self {
        const PROFILE: &str = "NEXTEST_PROFILE";
        let path = search_path::offering(runner, &self.sandbox.unused_path("bin"));
        let mut view = self.with_env("PATH", path);
        view.variables.retain(|(name, _)| name != PROFILE);
        if runner == Runner::Nextest { view.with_env(PROFILE, "default") } else { view }
    }

    /// A clone, made with the given arguments to `git clone`.
    pub fn cloned(&self, args: impl Args) -> Self {
        let folder = self.sandbox.unused_path("clone");
        let mut clone = self.command("git");
        Run::of(clone.arg("clone").args(args.words()).arg(self.url()).arg(&folder))
            .assert_success();
        self.at(folder)
    }

    /// A linked worktree, on a new branch.
    pub fn worktree(&self) -> Self {
        let folder = self.sandbox.unused_path("worktree");
        self.git(["worktree", "add", folder.to_str().unwrap()]);
        self.at(folder)
    }

    /// Another repository, which holds `package` in one commit: a git dependency or a submodule.
    pub fn upstream(&self, package: &Crate) -> Self {
        let upstream = Self::init(self.sandbox.unused_path(&package.name), self.sandbox.clone());
        for (path, content) in package.render_alone() {
            upstream.write(path, content);
        }
        upstream.commit();
        upstream
    }

    /// A new, empty folder outside the repository.
    pub fn scratch_folder(&self) -> PathBuf {
        let folder = self.sandbox.unused_path("scratch");
        fs::create_dir(&folder).unwrap();
        folder
    }

    /// The `file://` address of the working folder.
    pub fn url(&self) -> String {
        format!("file://{}", self.folder.display())
    }
}

/// Files.
impl Repo {
    /// The working folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The absolute form of `path`.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.join(path)
    }

    /// The content of a file.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Creates or overwrites a file.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        write_file(&self.path(path), content);
    }

    /// Adds lines to the end of a file.
    pub fn append(&self, path: &str, lines: &str) {
        self.write(path, format!("{}{lines}\n", self.read(path)));
    }

    /// Replaces the first `old` in a file, which must hold it.
    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) {
        let content = self.read(path);
        assert!(content.contains(old), "{path} does not hold {old:?}:\n{content}");
        self.write(path, content.replacen(old, new, 1));
    }

    /// Makes a harmless change that is more than a comment: a new item or, outside Rust, a line.
    pub fn edit(&self, path: &str) {
        let serial = self.sandbox.next_serial();
        if path.ends_with(".rs") {
            self.append(path, &format!("const _: u32 = {serial};"));
        } else {
            self.append(path, &format!("edit {serial}"));
        }
    }

    /// Deletes a file or a folder.
    pub fn remove(&self, path: &str) {
        let path = self.path(path);
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
    }

    /// Creates a symbolic link.
    pub fn symlink(&self, path: &str, target: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        downwind_os::symlink(target, path).unwrap();
    }

    /// Every file below the working folder, those of git included, sorted.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        let mut folders = vec![self.folder.clone()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                if entry.file_type().unwrap().is_dir() {
                    folders.push(entry.path());
                } else {
                    files.push(entry.path());
                }
            }
        }
        files.sort();
        files
    }
}

/// Commands.
impl Repo {
    /// A command that will run in the working folder, in the cleared environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.sandbox.command(program);
        command.current_dir(&self.folder).envs(self.variables.iter().cloned());
        command
    }

    /// Runs git, which must succeed, and returns its trimmed output.
    #[track_caller]
    pub fn git(&self, args: impl Args) -> String {
        Run::of(self.command("git").args(args.words())).assert_success().stdout.trim().into()
    }

    /// Commits everything, and returns the commit's id.
    pub fn commit(&self) -> String {
        self.git("add --all");
        let message = format!("Change {}", self.sandbox.next_serial());
        self.git(["commit", "--allow-empty", "--message", &message]);
        self.git("rev-parse HEAD")
    }

    /// Commits everything and moves `main` there, so that it is part of the base.
    pub fn commit_to_base(&self) {
        self.commit();
        self.git("branch --force main HEAD");
    }

    /// Undoes all that is not committed.
    pub fn discard_changes(&self) {
        self.git("reset --hard");
        self.git("clean -d --force");
    }

    /// Deletes an object, such as `main:Cargo.toml`, from git's database.
    pub fn delete_object(&self, name: &str) {
        let id = self.git(["rev-parse", name]);
        let objects = self.git("rev-parse --git-path objects");
        self.remove(&format!("{objects}/{}/{}", &id[..2], &id[2..]));
    }

    /// Runs Cargo.
    pub fn cargo(&self, args: impl Args) -> Run {
        Run::of(self.command("cargo").args(args.words()))
    }

    /// Runs `cargo update`. The argument `--workspace` changes only what the manifests demand.
    #[track_caller]
    pub fn update_lockfile(&self, args: impl Args) {
        // Offline, Cargo refuses even `file://` addresses. The registry is still a local folder.
        let mut cargo = self.command("cargo");
        cargo.env_remove("CARGO_NET_OFFLINE").arg("update").args(args.words());
        let run = Run::of(&mut cargo);
        assert!(run.succeeded(), "bad fixture: it does not resolve\n{run}");
    }
}
