//! The `PATH` that fixtures see.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use crate::Run;

const NEXTEST: &str = "cargo-nextest";

/// The test runner that downwind is to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    /// cargo-nextest, which is installed and asked for.
    Nextest,
    /// `cargo test`, on a machine without nextest.
    Cargo,
}

/// The toolchain's own folder comes first: rustup's proxies are slow to start, and would try to
/// honour the toolchain files of fixtures.
static FOLDERS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let sysroot = Run::of(Command::new("rustc").args(["--print", "sysroot"]));
    let toolchain = Path::new(sysroot.assert_success().stdout.trim()).join("bin");
    let inherited = env::var_os("PATH").unwrap_or_default();
    std::iter::once(toolchain).chain(env::split_paths(&inherited)).collect()
});

pub(crate) fn inherited() -> OsString {
    env::join_paths(FOLDERS.iter()).unwrap()
}

/// A `PATH` on which downwind finds `runner`. Stand-in folders are made below `scratch`.
pub(crate) fn offering(runner: Runner, scratch: &Path) -> OsString {
    let has_nextest = |folder: &PathBuf| folder.join(NEXTEST).exists();
    if runner == Runner::Nextest {
        assert!(FOLDERS.iter().any(has_nextest), "this test needs {NEXTEST} on PATH");
        return inherited();
    }
    // Dropping the whole folder could take git or the linker with it.
    let folders = FOLDERS.iter().enumerate().map(|(index, folder)| {
        if has_nextest(folder) {
            mirror_without_nextest(folder, scratch.join(index.to_string()))
        } else {
            folder.clone()
        }
    });
    env::join_paths(folders).unwrap()
}

fn mirror_without_nextest(folder: &Path, mirror: PathBuf) -> PathBuf {
    fs::create_dir_all(&mirror).unwrap();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.file_name() != NEXTEST {
            downwind_os::symlink(entry.path(), mirror.join(entry.file_name())).unwrap();
        }
    }
    mirror
}
