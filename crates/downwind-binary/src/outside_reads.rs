//! Tells whether a procedural macro can learn anything but the tokens that it is given.
//!
//! Every macro holds code that opens files and reads variables, since the standard library prints
//! backtraces. So the machine code is searched for any other user of such functions.

use std::fs::File;

use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::FileHeader;
use object::{LittleEndian as LE, ReadCache};

use crate::runtime::{is_harmless_import, needs_only_runtime, starts_with_any};
use crate::symbols::Symbols;
use crate::users::users;

/// The standard library's modules through which a program reaches its surroundings.
const READING_MODULES: &[&str] = &[
    "std::env::",
    "std::fs::",
    "std::net::",
    "std::os::",
    "std::process::Command",
    "std::sys::env::",
    "std::sys::fs::",
    "std::sys::net::",
    "std::sys::process::",
];
/// The methods of `Path` that look at the disk.
const READING_METHODS: [&str; 10] = [
    "canonicalize",
    "exists",
    "is_dir",
    "is_file",
    "is_symlink",
    "metadata",
    "read_dir",
    "read_link",
    "symlink_metadata",
    "try_exists",
];
/// The starts of the names of the standard library's code that calls those for a backtrace, or for its
/// caller. No closure of a macro's own can be inlined there, as it can be into `OnceLock`.
const RUNTIME_CALLERS: &[&str] = &[
    "std::backtrace",
    "std::io::default_read_to_end",
    "std::panic::get_backtrace_style",
    "std::panicking::default_hook",
    "std::path::",
    "std::sys::backtrace::BacktraceLock",
    "std::sys::backtrace::_print",
    "std::sys::backtrace::output_filename",
    "std::sys::helpers::",
    "std::sys::pal::",
    "std::sys::paths::",
];
/// The starts of the names of imports for locks, memory, threads and messages. They tell a macro nothing.
const SILENT_IMPORTS: &[&str] = &[
    "__cxa_thread_atexit",
    "__xpg_strerror_r",
    "abort",
    "calloc",
    "gettid",
    "mmap",
    "munmap",
    "posix_memalign",
    "pthread_",
    "syscall",
    "write",
];

/// Whether a macro's own code may use a file, a variable, a program or the network. It is also true of
/// a file that cannot be examined.
pub fn may_read_outside(file: File) -> bool {
    find_outside_reads(file).unwrap_or(true)
}

fn find_outside_reads(file: File) -> Option<bool> {
    let data = &ReadCache::new(file);
    let sections = FileHeader64::<LE>::parse(data).ok()?.sections(LE, data).ok()?;
    let dynamic = Symbols::of(&sections, data, elf::SHT_DYNSYM)?;
    let own = Symbols::of(&sections, data, elf::SHT_SYMTAB).filter(Symbols::are_of_rust)?;
    if !needs_only_runtime(&sections, data)? {
        return Some(true);
    }

    let readers = own.functions().filter(|function| is_reader(&own.demangled(function)));
    let readers: Vec<u64> = readers.map(|reader| reader.st_value.get(LE)).collect();
    let may_read = |import: &Sym64<LE>| {
        !is_harmless_import(&dynamic, import)
            && !starts_with_any(&String::from_utf8_lossy(dynamic.name(import)), SILENT_IMPORTS)
    };
    let users = users((&sections, data), &dynamic, may_read, &readers)?;
    let is_of_runtime = |function: &Sym64<LE>| is_name_of_runtime(&own.demangled(function));
    Some(!users.into_iter().all(|address| own.functions_at(address).any(is_of_runtime)))
}

/// With one scheme of mangling, a method's name starts with its type in brackets.
fn is_reader(name: &str) -> bool {
    let path = name.trim_start_matches(['<', '&']).split("::<").next().unwrap_or_default();
    let method = path.rsplit("::").next().unwrap_or_default();
    starts_with_any(path, READING_MODULES)
        || path.starts_with("std::path::Path") && READING_METHODS.contains(&method)
}

fn is_name_of_runtime(name: &str) -> bool {
    let path = name.trim_start_matches(['<', '&']);
    // Any crate can give a trait of its own to a type of the standard library.
    let has_own_trait = name
        .split_once(" as ")
        .is_some_and(|(_, rest)| !starts_with_any(rest, &["core::", "std::"]));
    // The seed of a hash map may come from a device, which is opened once.
    let is_for_seed = name.contains("std::sys::random::");
    is_for_seed || !has_own_trait && (is_reader(name) || starts_with_any(path, RUNTIME_CALLERS))
}
