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
/// The starts of the names of the code that comes with the compiler.
const RUNTIME_NAMES: &[&str] = &["__rust", "core::ptr::drop_in_place", "std::"];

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
    let may_read = |import: &Sym64<LE>| !is_harmless_import(&dynamic, import);
    let users = users((&sections, data), &dynamic, may_read, &readers)?;
    let is_of_runtime = |function: &Sym64<LE>| is_name_of_runtime(&own.demangled(function));
    Some(!users.into_iter().all(|address| own.functions_at(address).any(is_of_runtime)))
}

/// With one scheme of mangling, a method's name starts with its type in brackets.
fn is_reader(name: &str) -> bool {
    let path = name.trim_start_matches('<').split("::<").next().unwrap_or_default();
    let method = path.rsplit("::").next().unwrap_or_default();
    starts_with_any(path, READING_MODULES)
        || path.starts_with("std::path::Path") && READING_METHODS.contains(&method)
}

/// Any crate can give a trait of its own to a type of the standard library.
fn is_name_of_runtime(name: &str) -> bool {
    let of_trait = name.split_once(" as ").map(|(_, rest)| rest);
    starts_with_any(name.trim_start_matches(['<', '&']), RUNTIME_NAMES)
        && of_trait.is_none_or(|rest| starts_with_any(rest, &["core::", "std::"]))
}
