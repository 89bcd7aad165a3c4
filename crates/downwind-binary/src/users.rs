//! Finds the code of an x86-64 file that refers to certain imports and functions.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader};

use crate::symbols::{Data, Sections, Symbols};

/// The addresses of the references to the imports that `is_meant` accepts, and to the `functions` at these
/// addresses. `None` if they cannot all be found.
pub(crate) fn users(
    (sections, data): (&Sections<'_>, Data<'_>),
    dynamic: &Symbols<'_>,
    is_meant: impl Fn(&Sym64<LE>) -> bool,
    functions: &[u64],
) -> Option<Vec<u64>> {
    let header = FileHeader64::<LE>::parse(data).ok()?;
    // Code at a fixed address has no relocations.
    if header.e_machine(LE) != elf::EM_X86_64 || header.e_type(LE) != elf::ET_DYN {
        return None;
    }
    let tables = [&b".got"[..], b".got.plt"].map(|name| sections.section_by_name(LE, name));
    let tables: Vec<Range<u64>> =
        tables.into_iter().flatten().map(|(_, table)| addresses(table)).collect();

    let mut targets = functions.to_vec();
    let mut has_slot = false;
    for section in sections.iter().filter(|section| section.sh_type(LE) == elf::SHT_RELA) {
        for relocation in section.data_as_array::<elf::Rela64<LE>, _>(LE, data).ok()? {
            let symbol = dynamic.all.get(relocation.r_sym(LE, false) as usize)?;
            let is_import = is_meant(symbol);
            let pointee = symbol.st_value.get(LE).wrapping_add_signed(relocation.r_addend.get(LE));
            if !is_import && !functions.contains(&pointee) {
                continue;
            }
            // A pointer in other data can reach any code.
            let slot = relocation.r_offset.get(LE);
            if !tables.iter().any(|table| table.contains(&slot)) {
                return None;
            }
            has_slot |= is_import;
            targets.push(slot);
        }
    }

    let is_code =
        |section: &&elf::SectionHeader64<LE>| section.sh_flags(LE).contains(elf::SHF_EXECINSTR);
    let mut users = Vec::new();
    for section in sections.iter().filter(is_code) {
        users.extend(references(section.data(LE, data).ok()?, section.sh_addr(LE), &targets));
    }
    has_slot.then_some(users)
}

fn addresses(section: &elf::SectionHeader64<LE>) -> Range<u64> {
    section.sh_addr(LE)..section.sh_addr(LE).saturating_add(section.sh_size(LE))
}

/// The addresses of the four-byte distances in `code` that lead to one of `targets`. Instructions
/// are not decoded, so other bytes can pass for one. That only adds a user.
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
        if is_possible[usize::from(target as u16)]
            && targets.contains(&target)
            && precedes_distance(&code[..position])
        {
            found.push(address);
        }
    }
    found
}

/// Whether code ends as a call, a jump or an operand relative to the instruction pointer begins.
fn precedes_distance(code: &[u8]) -> bool {
    match code {
        [.., 0xE8 | 0xE9] | [.., 0x0F, 0x80..=0x8F] => true,
        [.., mode] => mode & 0b1100_0111 == 0b0000_0101,
        [] => false,
    }
}
