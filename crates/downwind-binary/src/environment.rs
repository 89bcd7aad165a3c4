//! Tells how a program or a shared library can get at its environment.
//!
//! A call of `getenv` names its variable, and can be heard. Code that takes the whole list names
//! none. Every Rust test binary holds such code, since the standard library copies the list for a
//! child process. So the machine code is searched for any other user of the list.

use std::fs::File;
use std::ops::Range;

use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, ReadCache};

use crate::symbols::{Data, Sections, Symbols, libraries};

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
            || names_list && (!is_rust || has_other_user(&sections, data, &dynamic, &own)?),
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
    let holds_address = |symbol: &&Sym64<LE>| {
        address.wrapping_sub(symbol.st_value.get(LE)) < symbol.st_size.get(LE)
    };
    symbols.functions().filter(holds_address).any(|symbol| {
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
) -> Option<bool> {
    let listing = own.functions().filter(|symbol| is_listing_function(own, symbol));
    let functions: Vec<u64> = listing.map(|symbol| symbol.st_value.get(LE)).collect();
    let offset_table = sections.section_by_name(LE, b".got").map(|(_, section)| addresses(section));

    let mut targets = functions.clone();
    let mut has_slot = false;
    for section in sections.iter().filter(|section| section.sh_type(LE) == elf::SHT_RELA) {
        for relocation in section.data_as_array::<elf::Rela64<LE>, _>(LE, data).ok()? {
            let symbol = dynamic.all.get(relocation.r_sym(LE, false) as usize)?;
            let is_list = LIST_SYMBOLS.contains(&dynamic.name(symbol));
            let pointee = symbol.st_value.get(LE).wrapping_add_signed(relocation.r_addend.get(LE));
            if !is_list && !functions.contains(&pointee) {
                continue;
            }
            // A pointer in other data can reach any code.
            let slot = relocation.r_offset.get(LE);
            if !offset_table.as_ref().is_some_and(|table| table.contains(&slot)) {
                return Some(true);
            }
            has_slot |= is_list;
            targets.push(slot);
        }
    }
    // Code at a fixed address has no relocations, so its references cannot all be found.
    let is_relocatable = FileHeader64::<LE>::parse(data).ok()?.e_type(LE) == elf::ET_DYN;
    if !has_slot || !is_relocatable {
        return Some(true);
    }

    let is_code =
        |section: &&elf::SectionHeader64<LE>| section.sh_flags(LE).contains(elf::SHF_EXECINSTR);
    for section in sections.iter().filter(is_code) {
        let users = references(section.data(LE, data).ok()?, section.sh_addr(LE), &targets);
        if !users.into_iter().all(|address| passes_list_on(own, address)) {
            return Some(true);
        }
    }
    Some(false)
}

fn addresses(section: &elf::SectionHeader64<LE>) -> Range<u64> {
    section.sh_addr(LE)..section.sh_addr(LE).saturating_add(section.sh_size(LE))
}

/// The addresses of the four-byte distances in `code` that lead to one of `targets`. Instructions
/// are not decoded, so other bytes can pass for one. That only makes a program seem to list.
fn references(code: &[u8], start: u64, targets: &[u64]) -> Vec<u64> {
    // One look at this table rules out nearly every position.
    let mut is_possible = vec![false; 1 << 16];
    for &target in targets {
        is_possible[usize::from(target as u16)] = true;
    }
    let mut found = Vec::new();
    for (position, distance) in code.array_windows::<4>().enumerate() {
        let address = start.wrapping_add(position as u64);
        let target =
            address.wrapping_add(4).wrapping_add_signed(i32::from_le_bytes(*distance).into());
        if is_possible[usize::from(target as u16)] && targets.contains(&target) {
            found.push(address);
        }
    }
    found
}
