//! What a program or a library loads, and what it can do with the environment apart from calling `getenv`.

use std::fs::{File, Metadata};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use foldhash::HashMap;

use super::libc_variables;
use crate::disk::Stamp;
use crate::scope::Scope;

/// The kernel's own limit on the line that names an interpreter.
const LONGEST_FIRST_LINE: u64 = 256;

/// Compilers, linkers and their drivers. They hold code that copies the environment, and use it only
/// to start each other.
const COMPILERS: &[&str] = &[
    "ar",
    "as",
    "c++",
    "cc",
    "cc1",
    "cc1plus",
    "clang",
    "clang++",
    "clippy-driver",
    "collect2",
    "g++",
    "gcc",
    "ld",
    "lld",
    "mold",
    "objcopy",
    "ranlib",
    "rustc",
    "rustdoc",
    "rustup",
    "sccache",
    "strip",
    "wild",
];
/// What they ask for only to share out cores. `PATH` shows in what they find.
const FOR_JOBS: &[&str] = &["CARGO_MAKEFLAGS", "MAKEFLAGS", "MFLAGS", "PATH"];
/// What they ask for only to show messages.
pub(super) const FOR_MESSAGES: &[&str] = &[
    "CLICOLOR",
    "CLICOLOR_FORCE",
    "COLORTERM",
    "COLUMNS",
    "GCC_COLORS",
    "GCC_URLS",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_CTYPE",
    "LC_MESSAGES",
    "NO_COLOR",
    "RUST_BACKTRACE",
    "RUST_LIB_BACKTRACE",
    "TERM",
    "TERM_URLS",
];
/// The C library's own files, without their endings and versions.
const C_LIBRARIES: [&str; 7] =
    ["libc", "libdl", "libm", "libpthread", "libresolv", "librt", "libutil"];
/// The starts of the names of its other files, and of those that come with rustc.
const RUNTIME_LIBRARIES: [&str; 5] =
    ["ld-linux", "libLLVM", "libnss_", "librustc_driver-", "libstd-"];

/// The programs whose calls are read in a way of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ProgramKind {
    Compiler,
    Git,
    Other,
}

/// What the file of a program or a library shows.
#[derive(Default)]
pub(super) struct CodeFacts {
    /// It may read any variable unheard.
    pub(super) can_list: bool,
    /// What the C library may read for it.
    pub(super) through_libc: Vec<&'static str>,
    /// It is a program into which the recorder can be loaded.
    pub(super) takes_recorder: bool,
    /// The libraries that it needs, in the loader's order.
    pub(super) libraries: Vec<String>,
    /// The kernel reads this file for it.
    pub(super) loader: Option<PathBuf>,
    /// It can load a library in a way that binds that straight to the C library's `getenv`.
    pub(super) loads_plugins: bool,
    pub(super) calls_getenv: bool,
}

impl ProgramKind {
    /// By names such as `x86_64-linux-gnu-gcc-12`, `ld.lld` and `rust-lld`.
    /// What the user's build has made is no tool, whatever its name.
    pub(super) fn of(program: &Path, scope: &Scope) -> Self {
        if scope.outputs.iter().any(|folder| program.starts_with(folder)) {
            return Self::Other;
        }
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let unversioned =
            name.trim_end_matches(|character: char| character.is_ascii_digit() || character == '.');
        let name = unversioned.strip_suffix('-').unwrap_or(&name);
        let name = name.split_once('.').map_or(name, |(stem, _)| stem);
        let is_named = |compiler: &&str| {
            name.strip_suffix(compiler).is_some_and(|prefix| {
                matches!(prefix, "" | "llvm-" | "rust-")
                    || prefix.ends_with('-') && prefix.contains("-linux-")
            })
        };
        if COMPILERS.iter().any(is_named) {
            Self::Compiler
        } else if name == "git" {
            Self::Git
        } else {
            Self::Other
        }
    }

    /// Whether such a program's interest in a variable says nothing about its step. Outside a build, its
    /// messages may be what a test checks.
    pub(super) fn disregards(self, variable: &[u8], is_of_build: bool) -> bool {
        let is_among = |names: &[&str]| names.iter().any(|name| name.as_bytes() == variable);
        self == Self::Compiler && (is_among(FOR_JOBS) || is_of_build && is_among(FOR_MESSAGES))
    }

    /// Whether a file that such a program opens may be code that runs in it, and is not known.
    pub(super) fn may_load(self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().as_bytes();
        let is_library = name.ends_with(b".so") || name.windows(4).any(|part| part == b".so.");
        // A linker opens every library that it links, and a compiler loads only macros.
        let is_macro = || {
            name.rsplit(|&byte| byte == b'-')
                .next()
                .is_some_and(|end| end.len() == "0123456789abcdef.so".len())
        };
        is_library
            && !is_c_library(name)
            && !RUNTIME_LIBRARIES.iter().any(|start| name.starts_with(start.as_bytes()))
            && (self != Self::Compiler || is_macro())
    }
}

/// Whether this is the name of one of the C library's own files.
pub(super) fn is_c_library(name: &[u8]) -> bool {
    let mut endings = C_LIBRARIES.iter().filter_map(|stem| name.strip_prefix(stem.as_bytes()));
    endings.any(|ending| ending.starts_with(b".so") || ending.starts_with(b"-2."))
}

impl CodeFacts {
    pub(super) fn of_compiler() -> Self {
        Self { takes_recorder: true, ..Self::default() }
    }
}

/// Reading a large binary takes a while, so the answer is kept for as long as this process lives.
pub(super) fn code_facts(path: &Path, file: &Metadata, is_program: bool) -> Arc<CodeFacts> {
    type Known = HashMap<(u64, Stamp, bool), Arc<CodeFacts>>;
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (file.dev(), Stamp::of(file), is_program);
    if let Some(answer) = known().get(&key) {
        return answer.clone();
    }
    let answer = Arc::new(examine(path, is_program));
    known().insert(key, answer.clone());
    answer
}

fn examine(path: &Path, is_program: bool) -> CodeFacts {
    let Some(access) = File::open(path).ok().and_then(downwind_binary::environment_access) else {
        // A linker script can have the name of a library.
        return CodeFacts { can_list: is_program || is_elf(path), ..CodeFacts::default() };
    };
    let imports = |name: &str| access.imports.iter().any(|import| import == name);
    // The `main` of a C program is given the list. A program with its own `getenv` is not heard.
    let asks_libc = imports("getenv") || imports("rust_eh_personality");
    let is_opaque = is_program && !(access.is_rust && access.has_glibc_loader && asks_libc);
    CodeFacts {
        can_list: is_opaque || access.can_list || libc_variables::reads_any_for(&access.imports),
        through_libc: libc_variables::read_for(&access.imports),
        // A shared AddressSanitizer stops the program unless it is the first library.
        takes_recorder: access.has_glibc_loader && !imports("__asan_init"),
        loads_plugins: imports("dlopen") || imports("dlmopen"),
        calls_getenv: imports("getenv") || imports("secure_getenv"),
        loader: access.loader.as_deref().map(|path| downwind_os::path_of_bytes(path).to_owned()),
        libraries: access.libraries,
    }
}

fn first_bytes(path: &Path) -> Option<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(LONGEST_FIRST_LINE).read_to_end(&mut start).ok()?;
    Some(start)
}

fn is_elf(path: &Path) -> bool {
    first_bytes(path).is_some_and(|start| start.starts_with(b"\x7fELF"))
}

/// The program that a script names in its first line.
pub(super) fn interpreter(script: &Path) -> Option<PathBuf> {
    let start = first_bytes(script)?;
    let name =
        start.strip_prefix(b"#!")?.trim_ascii_start().split(u8::is_ascii_whitespace).next()?;
    Some(std::ffi::OsStr::from_bytes(name).into())
}

/// Whether starting the program would give a thread rights that it lacks.
pub(super) fn is_privileged(path: &Path, file: &Metadata, thread: u32) -> bool {
    let sets_user = file.mode() & libc::S_ISUID != 0;
    let sets_group = file.mode() & libc::S_ISGID != 0;
    let has_capabilities =
        rustix::fs::getxattr(path, "security.capability", &mut [0; 0][..]).is_ok();
    if !sets_user && !sets_group && !has_capabilities {
        return false;
    }
    std::fs::metadata(format!("/proc/{thread}")).is_ok_and(|caller| {
        sets_user && caller.uid() != file.uid()
            || sets_group && caller.gid() != file.gid()
            || has_capabilities && caller.uid() != 0
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_is_known_under_its_usual_names() {
        let kind = |name| ProgramKind::of(Path::new(name), &Scope::default());
        for name in
            ["cc", "cc1", "x86_64-linux-gnu-gcc-12", "ld.lld", "rust-lld", "clang-18", "collect2"]
        {
            assert_eq!(kind(name), ProgramKind::Compiler, "{name}");
        }
        for name in ["tar", "build", "my-cc", "rustc-wrapper", "ld-4f1c0b3a9d2e7f60", "cargo"] {
            assert_eq!(kind(name), ProgramKind::Other, "{name}");
        }
    }
}
