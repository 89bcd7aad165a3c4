//! A temporary folder, and the cleared environment of the commands that run in it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs};

use tempfile::TempDir;

use crate::{journal, registry, search_path};

const GIT_CONFIG: &str = r#"[user]
name = Fixture
email = fixture@example.invalid
[init]
defaultBranch = main
[protocol]
allow = never
[protocol "file"]
allow = always
[uploadpack]
allowFilter = true
allowAnySHA1InWant = true
[maintenance]
auto = false
[gc]
auto = 0
"#;

#[derive(Debug)]
pub(crate) struct Sandbox {
    root: PathBuf,
    serial: AtomicU32,
    _deleted_on_drop: TempDir,
}

impl Sandbox {
    /// With `DOWNWIND_TEST_KEEP` set, the folder is printed and left behind for inspection.
    pub(crate) fn new() -> Self {
        let keep = env::var_os("DOWNWIND_TEST_KEEP").is_some();
        let folder =
            tempfile::Builder::new().prefix("fixture-").disable_cleanup(keep).tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        if keep {
            eprintln!("keeping {}", root.display());
        }
        let sandbox = Self { root, serial: AtomicU32::new(0), _deleted_on_drop: folder };
        write_file(&sandbox.path("home/.gitconfig"), GIT_CONFIG);
        fs::create_dir(sandbox.path("tmp")).unwrap();
        registry::install(&sandbox);
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// A number that this sandbox has not given out before.
    pub(crate) fn next_serial(&self) -> u32 {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) fn unused_path(&self, stem: &str) -> PathBuf {
        self.path(&format!("{stem}-{}", self.next_serial()))
    }

    pub(crate) fn cargo_home(&self) -> PathBuf {
        self.path("cargo-home")
    }

    pub(crate) fn cache(&self) -> PathBuf {
        self.path("home/.cache")
    }

    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", search_path::inherited())
            .env("HOME", self.path("home"))
            .env("XDG_CACHE_HOME", self.cache())
            .env("TMPDIR", self.path("tmp"))
            .env("CARGO_HOME", self.cargo_home())
            .env("CARGO_NET_OFFLINE", "true")
            .env("CARGO_INCREMENTAL", "0")
            // Reading the system's certificates takes half the time of a short call of Cargo.
            .env("SSL_CERT_FILE", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", &self.root)
            .env("RUSTUP_AUTO_INSTALL", "0")
            .env(journal::VARIABLE, journal::path(self));
        let default_rustup_home = || env::home_dir().map(|home| home.join(".rustup").into());
        if let Some(rustup_home) = env::var_os("RUSTUP_HOME").or_else(default_rustup_home) {
            command.env("RUSTUP_HOME", rustup_home);
        }
        // The second lets coverage tools follow the binary under test.
        for name in ["RUSTUP_TOOLCHAIN", "LLVM_PROFILE_FILE"] {
            command.envs(env::var_os(name).map(|value| (name, value)));
        }
        command
    }
}

/// Writes a file, and the folders above it.
pub(crate) fn write_file(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
}
