//! Tells whether the tests of one program can affect each other through their process.
//!
//! What one test leaves on the heap, another can reach only through a static. Beside those, the process
//! has a few settings, such as its variables and its working folder.

use std::fs::File;

use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, ReadCache, SectionIndex};

use crate::symbols::{Sections, Symbols, libraries};

/// The starts of the names of the statics that every Rust program has. `std::` alone would also take in
/// those of `tests/std.rs`.
const RUNTIME_STATICS: &[&str] = &[
    "DW.ref.",
    "__dso_handle",
    "__rust_no_alloc_shim",
    "_rust_extern_with_linkage",
    "completed.",
    "memchr::arch::",
    "std::alloc::",
    "std::backtrace",
    "std::hash::",
    "std::io::",
    "std::panic",
    "std::rt::",
    "std::sync::",
    "std::sys::",
    "std::thread::",
    "std_detect::",
];
/// Any other library may have statics of its own.
const RUNTIME_LIBRARIES: &[&str] =
    &["ld-linux", "libc.so", "libdl.so", "libgcc_s.so", "libm.so", "libpthread.so", "librt.so"];
/// The C library's functions that change the process, or load more code into it.
const SETTERS: &[&str] = &[
    "clearenv",
    "dlopen",
    "fchdir",
    "putenv",
    "rand",
    "setenv",
    "setlocale",
    "setrlimit",
    "setrlimit64",
    "umask",
    "unsetenv",
];
/// Every test binary imports `chdir` for its children, so only the standard library's own functions tell.
const FOLDER_SETTERS: [&str; 2] = ["chdir", "set_current_dir"];

/// Whether a program has a static that can change, or can change a setting of its process. It is also
/// true of a file that cannot be examined.
pub fn has_process_state(file: File) -> bool {
    find_process_state(file).unwrap_or(true)
}

fn find_process_state(file: File) -> Option<bool> {
    let data = &ReadCache::new(file);
    let sections = FileHeader64::<LE>::parse(data).ok()?.sections(LE, data).ok()?;
    let dynamic = Symbols::of(&sections, data, elf::SHT_DYNSYM)?;
    let is_of_runtime = |name: &String| starts_with_any(name, RUNTIME_LIBRARIES);
    if dynamic.imports().any(|name| SETTERS.contains(&&*name))
        || !libraries(&sections, data)?.iter().all(is_of_runtime)
    {
        return Some(true);
    }
    let own = Symbols::of(&sections, data, elf::SHT_SYMTAB).filter(Symbols::are_of_rust)?;
    let is_own_static = |symbol: &Sym64<LE>| {
        is_variable(&sections, symbol)
            && !starts_with_any(own.demangled(symbol).trim_start_matches('<'), RUNTIME_STATICS)
    };
    let sets_folder = |symbol: &Sym64<LE>| {
        let name = String::from_utf8_lossy(own.name(symbol));
        FOLDER_SETTERS.iter().any(|setter| name.contains(setter))
    };
    let is_defined = |symbol: &&Sym64<LE>| symbol.st_shndx.get(LE) != elf::SHN_UNDEF;
    Some(own.all.iter().any(is_own_static) || own.functions().filter(is_defined).any(sets_folder))
}

/// Whether a symbol names memory that the program's code can write.
fn is_variable(sections: &Sections<'_>, symbol: &Sym64<LE>) -> bool {
    let Ok(section) = sections.section(SectionIndex(symbol.st_shndx.get(LE).0.into())) else {
        return false;
    };
    // Only the loader writes into these.
    let name = sections.section_name(LE, section).unwrap_or_default();
    let is_relocated_constant = name.starts_with(b".data.rel.ro") || name.ends_with(b"_array");
    symbol.st_size.get(LE) > 0
        && section.sh_flags(LE).contains(elf::SHF_WRITE)
        && !is_relocated_constant
}

fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}
