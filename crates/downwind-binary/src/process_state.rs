//! Tells whether the tests of one program can affect each other through their process.
//!
//! What one test leaves on the heap, another can reach only through a static. All else that a process
//! has, the program changes through the C library or through a few functions of the standard library.

use std::fs::File;

use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, ReadCache, SectionIndex};

use crate::runtime::{is_harmless_import, needs_only_runtime, starts_with_any};
use crate::symbols::{Sections, Symbols};
use crate::users::users;

const RUNTIME_CRATES: &[&str] = &["alloc::", "core::", "std::", "test::"];
/// The starts of the names in the standard library and the harness that are known to be harmless.
const RUNTIME_NAMES: &[&str] = &[
    "DW.ref.",
    "__dso_handle",
    "__rust",
    "_rust_extern_with_linkage",
    "_start",
    "completed.",
    "core::ptr::drop_in_place",
    "memchr::arch::",
    "std::alloc::",
    "std::backtrace",
    "std::env::",
    "std::fs::",
    "std::hash::",
    "std::io::",
    "std::net::",
    "std::os::",
    "std::panic",
    "std::path::",
    "std::process::",
    "std::rt::",
    "std::sync::",
    "std::sys::",
    "std::thread::",
    "std::time::",
    "std_detect::",
    "test::cli::",
    "test::console::",
    "test::helpers::",
    "test::run_test",
    "test::spawn_test",
    "test::term::",
    "test::test_main",
];
/// The standard library's functions that change the process, by their last names.
const SETTERS: [&str; 9] = [
    "chdir",
    "remove_var",
    "set_current_dir",
    "set_hook",
    "set_var",
    "setenv",
    "take_hook",
    "unsetenv",
    "update_hook",
];

/// Whether a test binary has a static that can change, or code of its own that may change its process.
/// It is also true of a file that cannot be examined.
pub fn has_process_state(file: File) -> bool {
    find_process_state(file).unwrap_or(true)
}

fn find_process_state(file: File) -> Option<bool> {
    let data = &ReadCache::new(file);
    let sections = FileHeader64::<LE>::parse(data).ok()?.sections(LE, data).ok()?;
    let dynamic = Symbols::of(&sections, data, elf::SHT_DYNSYM)?;
    let own = Symbols::of(&sections, data, elf::SHT_SYMTAB).filter(Symbols::are_of_rust)?;
    let namesake = Namesake::of(&own);
    let is_of_runtime = |symbol: &Sym64<LE>| {
        let name = own.demangled(symbol);
        is_name_of_runtime(&name)
            && !namesake.as_ref().is_some_and(|it| it.may_own(&name, own.name(symbol)))
    };
    if own.all.iter().any(|symbol| is_variable(&sections, symbol) && !is_of_runtime(symbol))
        || !needs_only_runtime(&sections, data)?
    {
        return Some(true);
    }

    let may_change_process = |import: &Sym64<LE>| !is_harmless_import(&dynamic, import);
    let is_setter = |function: &&Sym64<LE>| {
        let name = own.demangled(function);
        let path = name.split("::<").next().unwrap_or_default();
        path.starts_with("std::")
            && path.rsplit("::").next().is_some_and(|last| SETTERS.contains(&last))
    };
    let setters: Vec<u64> =
        own.functions().filter(is_setter).map(|setter| setter.st_value.get(LE)).collect();
    let users = users((&sections, data), &dynamic, may_change_process, &setters)?;
    Some(!users.into_iter().all(|address| own.functions_at(address).any(is_of_runtime)))
}

/// A method is named `<Type as Trait>::method`, and any crate can give a trait of its own to any type.
fn is_name_of_runtime(name: &str) -> bool {
    let of_trait = name.strip_prefix('<').and_then(|rest| rest.split_once(" as "));
    starts_with_any(name.trim_start_matches(['<', '&']), RUNTIME_NAMES)
        && of_trait.is_none_or(|(_, rest)| starts_with_any(rest, RUNTIME_CRATES))
}

/// A crate such as `tests/test.rs`, whose items can have the very names of the runtime's.
struct Namesake {
    /// One of [`RUNTIME_CRATES`].
    path: &'static str,
    /// The start of its mangled names, which tells their scheme.
    scheme: Vec<u8>,
}

impl Namesake {
    fn of(symbols: &Symbols<'_>) -> Option<Self> {
        symbols.functions().find_map(|function| {
            let name = symbols.demangled(function);
            let path =
                RUNTIME_CRATES.iter().find(|path| name.strip_prefix(**path) == Some("main"))?;
            Some(Self { path, scheme: symbols.name(function).get(..2)?.to_vec() })
        })
    }

    /// Where the runtime is mangled alike, all of it may be this crate's.
    fn may_own(&self, name: &str, mangled: &[u8]) -> bool {
        name.contains(self.path) && mangled.starts_with(&self.scheme)
    }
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
