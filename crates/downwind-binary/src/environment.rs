//! Tells how a program or a shared library can get at its environment.
//!
//! A call of `getenv` names its variable, and can be heard. Code that takes the whole list names
//! none. Every Rust test binary holds such code, since the standard library copies the list for a
//! child process. So the machine code is searched for any other user of the list.

use std::fs::File;

use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, ReadCache};

use crate::symbols::{Data, Sections, Symbols, libraries};
use crate::users::users;

/// The names of the C library's pointer to the list.
const LIST_SYMBOLS: [&[u8]; 3] = [b"environ", b"_environ", b"__environ"];
/// The standard library's functions that hand the list to their caller.
const LISTING_FUNCTIONS: [&str; 4] = [
    "std::env::vars",
    "std::env::vars_os",
    "std::sys::env::unix::env",
    "std::sys::pal::unix::os::env",
];
/// The modules in which it copies the list for a child process, and shows it to nobody.
const SPAWNING_MODULES: [&str; 3] =
    ["std::sys::process::", "std::sys::pal::unix::process::", "std::sys_common::process::"];
/// Longer names are of generic functions, which none of those above is.
const LONGEST_LISTING_NAME: usize = 100;

/// What the file alone shows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EnvironmentAccess {
    /// Its code can read variables without naming them to the C library's `getenv`.
    pub can_list: bool,
    /// It is a program that glibc's loader starts, and that so takes a preloaded library.
    pub has_glibc_loader: bool,
    /// The path of its loader, whichever that is.
    pub loader: Option<Vec<u8>>,
    /// It was compiled by rustc, and has its symbols.
    pub is_rust: bool,
    /// The symbols that it takes from other files.
    pub imports: Vec<String>,
    /// The names of those files, in the loader's order.
    pub libraries: Vec<String>,
}

/// `None` unless it is an x86-64 ELF file with sections.
pub fn environment_access(file: File) -> Option<EnvironmentAccess> {
    let data = &ReadCache::new(file);
    let header = FileHeader64::<LE>::parse(data).ok()?;
    if header.e_machine(LE) != elf::EM_X86_64 {
        return None;
    }
    let sections = header.sections(LE, data).ok().filter(|sections| !sections.is_empty())?;
    let dynamic = Symbols::of(&sections, data, elf::SHT_DYNSYM)?;
    let own = Symbols::of(&sections, data, elf::SHT_SYMTAB)?;

    let loader =
        sections.section_by_name(LE, b".interp").and_then(|(_, name)| name.data(LE, data).ok());
    let is_rust = own.are_of_rust();
    let names_list = dynamic.all.iter().any(|symbol| LIST_SYMBOLS.contains(&dynamic.name(symbol)));
    // The tests of a macro take the standard library from a shared one.
    let imports_listing = dynamic.all.iter().any(|symbol| is_listing_function(&dynamic, symbol));
    Some(EnvironmentAccess {
        can_list: imports_listing
            || names_list && (!is_rust || has_other_user(&sections, data, &dynamic, &own)),
        has_glibc_loader: loader.is_some_and(|name| name.ends_with(b"/ld-linux-x86-64.so.2\0")),
        loader: loader.and_then(|name| name.strip_suffix(b"\0")).map(<[u8]>::to_vec),
        is_rust,
        imports: dynamic.imports().collect(),
        libraries: libraries(&sections, data)?,
    })
}

fn is_listing_function(symbols: &Symbols<'_>, symbol: &Sym64<LE>) -> bool {
    let name = symbols.name(symbol);
    name.len() <= LONGEST_LISTING_NAME
        && name.windows(4).any(|part| part == b"3env")
        && LISTING_FUNCTIONS.contains(&&*symbols.demangled(symbol))
}

/// Whether the code at an address only lists for its caller, or for a child process.
fn passes_list_on(symbols: &Symbols<'_>, address: u64) -> bool {
    symbols.functions_at(address).any(|symbol| {
        let name = symbols.demangled(symbol);
        // With one scheme of mangling, a method's name starts with its type in brackets.
        let path = name.trim_start_matches('<');
        LISTING_FUNCTIONS.contains(&path)
            || SPAWNING_MODULES.iter().any(|module| path.starts_with(module))
    })
}

/// Whether anything but the standard library's spawning code refers to the list, or to a function
/// that hands it out.
fn has_other_user(
    sections: &Sections<'_>,
    data: Data<'_>,
    dynamic: &Symbols<'_>,
    own: &Symbols<'_>,
) -> bool {
    let listing = own.functions().filter(|symbol| is_listing_function(own, symbol));
    let functions: Vec<u64> = listing.map(|symbol| symbol.st_value.get(LE)).collect();
    let is_list = |symbol: &Sym64<LE>| LIST_SYMBOLS.contains(&dynamic.name(symbol));
    let users = users((sections, data), dynamic, is_list, &functions);
    users.is_none_or(|users| !users.into_iter().all(|address| passes_list_on(own, address)))
}
