//! What an ELF file says about its sections, symbols and pointers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use downwind_schema::digest::{Digest, Encoder};
use object::read::elf::{ElfFile64, ElfSection64, ProgramHeader, SectionHeader};
use object::{
    Architecture, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable,
    RelocationFlags, RelocationTarget, SymbolKind, elf,
};

pub(crate) type Elf<'a> = ElfFile64<'a>;

pub(crate) const BUILD_ID: &str = ".note.gnu.build-id";

/// The linker fills these with unrelated things, in an order that means nothing.
const POOLS: &[&str] = &[".bss", ".data", ".data.rel.ro", ".got", ".got.plt", ".rodata"];
/// These are indexes to the others. What they mean is hashed in their place.
const TABLES: &[&str] = &[
    ".dynamic",
    ".dynstr",
    ".dynsym",
    ".eh_frame",
    ".eh_frame_hdr",
    ".gcc_except_table",
    ".gnu.hash",
    ".gnu.version",
    ".gnu.version_r",
    ".hash",
    ".rela.dyn",
    ".rela.plt",
    ".relro_padding",
    BUILD_ID,
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Functions.
    Code,
    /// Constants and statics.
    Pool,
    Table,
    /// A section whose order may matter, such as a list of constructors.
    Whole,
}

pub(crate) struct Section<'a> {
    pub(crate) name: &'a str,
    pub(crate) role: Role,
    pub(crate) range: Range<u64>,
    /// The largest that anything in it asks for.
    pub(crate) alignment: u64,
    /// Empty if it is all zeros.
    bytes: &'a [u8],
}

pub(crate) struct Symbol<'a> {
    pub(crate) name: &'a str,
    pub(crate) range: Range<u64>,
}

/// What the loader writes at an address.
pub(crate) enum Pointer {
    To(u64),
    /// The digest covers the kind of relocation and its symbol.
    Named(Digest),
}

pub(crate) struct Image<'a> {
    pub(crate) elf: &'a Elf<'a>,
    /// By address, none of them empty.
    pub(crate) sections: Vec<Section<'a>>,
    /// Functions and statics, by address. None overlaps another.
    pub(crate) symbols: Vec<Symbol<'a>>,
    pub(crate) pointers: BTreeMap<u64, Pointer>,
    empty_statics: BTreeSet<u64>,
}

pub(crate) fn is_loaded(section: &ElfSection64<'_, '_>) -> bool {
    section.elf_section_header().sh_flags(section.elf_file().endian()).contains(elf::SHF_ALLOC)
}

impl<'a> Image<'a> {
    /// `None` unless every address in the file can be told from a number.
    pub(crate) fn of(elf: &'a Elf<'a>) -> Option<Self> {
        let is_relocatable = elf.kind() == ObjectKind::Dynamic;
        let has_packed_pointers = elf.section_by_name(".relr.dyn").is_some();
        if elf.architecture() != Architecture::X86_64 || !is_relocatable || has_packed_pointers {
            return None;
        }
        let sections = sections(elf)?;
        let symbols = symbols(elf)?;
        let empty =
            elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Data && symbol.size() == 0);
        let empty_statics = empty.map(|symbol| symbol.address()).collect();
        Some(Self { elf, sections, symbols, pointers: pointers(elf)?, empty_statics })
    }

    pub(crate) fn section_at(&self, address: u64) -> Option<&Section<'a>> {
        let after = self.sections.partition_point(|section| section.range.start <= address);
        self.sections[..after].last().filter(|section| section.range.contains(&address))
    }

    pub(crate) fn symbol_at(&self, address: u64) -> Option<&Symbol<'a>> {
        let after = self.symbols.partition_point(|symbol| symbol.range.start <= address);
        self.symbols[..after].last().filter(|symbol| symbol.range.contains(&address))
    }

    /// The largest alignment that what starts at an address may have asked for. The file does not
    /// say which it did ask for.
    pub(crate) fn alignment(&self, address: u64) -> u64 {
        let of_section = self.section_at(address).map_or(0, |section| section.alignment);
        // The size of a Rust type is a multiple of its alignment. C can align a variable further.
        let symbol = self.symbol_at(address).filter(|symbol| {
            symbol.range.start == address && rustc_demangle::try_demangle(symbol.name).is_ok()
        });
        let size = symbol.map_or(0, |symbol| symbol.range.end - symbol.range.start);
        1 << (address | of_section.max(1) | size).trailing_zeros()
    }

    /// Whether a static with no size is at this address.
    pub(crate) fn has_empty_static(&self, address: u64) -> bool {
        self.empty_statics.contains(&address)
    }

    /// The path of the function at an address, with no hash.
    pub(crate) fn name(&self, address: u64) -> String {
        let symbol = self.symbol_at(address);
        symbol
            .map(|symbol| format!("{:#}", rustc_demangle::demangle(symbol.name)))
            .unwrap_or_default()
    }

    /// The bytes of a range within one section, as far as the file has them.
    pub(crate) fn bytes(&self, range: Range<u64>) -> &'a [u8] {
        let within = |section: &Section<'a>| {
            let end = range.end.min(section.range.end);
            let [start, end] = [range.start, end].map(|at| at.wrapping_sub(section.range.start));
            section.bytes.get(start as usize..end as usize)
        };
        self.section_at(range.start).and_then(within).unwrap_or_default()
    }

    /// The address that is stored at an address.
    pub(crate) fn pointee(&self, address: u64) -> Option<u64> {
        match self.pointers.get(&address)? {
            Pointer::To(target) => Some(*target),
            Pointer::Named(_) => None,
        }
    }

    /// The address in a slot of the global offset table, which no code overwrites.
    pub(crate) fn linked(&self, slot: u64) -> Option<u64> {
        self.section_at(slot).filter(|section| section.name == ".got").and(self.pointee(slot))
    }

    /// Whether two addresses make a trait object of a static with no size. Such a static shares
    /// its address with whatever the linker has put next.
    pub(crate) fn is_empty_object(&self, data: u64, vtable: u64) -> bool {
        let layout =
            || self.bytes(vtable.saturating_add(8)..vtable.saturating_add(24)).as_chunks().0;
        self.empty_statics.contains(&data)
            && matches!(layout(), [[0, 0, 0, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0, 0, 0]])
            && self.pointers.range(vtable + 8..vtable + 24).next().is_none()
    }

    /// What it asks of the loader, apart from addresses.
    pub(crate) fn encode_linkage(&self, encoder: &mut Encoder) -> Option<()> {
        let endian = self.elf.endian();
        let file = self.elf.data();
        encode_segments(self.elf, encoder);
        // These bound the alignment of each static, constant and thread-local.
        for section in self.elf.sections().filter(is_loaded) {
            encoder.bytes(section.name_bytes().ok()?).number(section.align());
        }
        let table = self.elf.elf_section_table();
        let dynamic = table.dynamic_table(endian, file).ok()?;
        for entry in &dynamic {
            if entry.is_string() {
                encoder.number(entry.tag.0 as u64).bytes(dynamic.string(entry).ok()?);
            } else if matches!(entry.tag, elf::DT_FLAGS | elf::DT_FLAGS_1) {
                encoder.number(entry.tag.0 as u64).number(entry.val);
            }
        }
        let versions = table.versions(endian, file).ok()?.unwrap_or_default();
        let mut symbols = Vec::new();
        for symbol in self.elf.dynamic_symbols() {
            let version = versions.version(versions.version_index(endian, symbol.index()).index());
            let version = version.ok()?.map(|version| version.name()).unwrap_or_default();
            symbols.push((symbol.name_bytes().ok()?, version, symbol.is_weak()));
        }
        symbols.sort_unstable();
        for (name, version, is_weak) in symbols {
            encoder.bytes(name).bytes(version).number(is_weak.into());
        }
        Some(())
    }

    /// The addresses at which others can enter it, by name.
    pub(crate) fn entries(&self) -> Vec<u64> {
        let exports = self.elf.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
        let exports: BTreeMap<_, _> =
            exports.map(|symbol| (symbol.name_bytes().ok(), symbol.address())).collect();
        [self.elf.entry()].into_iter().chain(exports.into_values()).collect()
    }
}

fn sections<'a>(elf: &'a Elf<'a>) -> Option<Vec<Section<'a>>> {
    let mut sections = Vec::new();
    for section in elf.sections().filter(|section| is_loaded(section) && section.size() > 0) {
        let name = section.name().ok()?;
        let role = match name {
            // It takes no addresses, and only its size matters.
            ".tbss" => continue,
            _ if section.kind() == object::SectionKind::Text => Role::Code,
            _ if POOLS.contains(&name) => Role::Pool,
            _ if TABLES.contains(&name) => Role::Table,
            _ => Role::Whole,
        };
        let range = section.address()..section.address().checked_add(section.size())?;
        sections.push(Section {
            name,
            role,
            range,
            alignment: section.align(),
            bytes: section.data().ok()?,
        });
    }
    sections.sort_by_key(|section| section.range.start);
    sections.is_sorted_by(|a, b| a.range.end <= b.range.start).then_some(sections)
}

fn symbols<'a>(elf: &'a Elf<'a>) -> Option<Vec<Symbol<'a>>> {
    let mut symbols = Vec::new();
    for symbol in elf.symbols().filter(|symbol| symbol.size() > 0 && symbol.is_definition()) {
        if matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data) {
            let range = symbol.address()..symbol.address().checked_add(symbol.size())?;
            symbols.push(Symbol { name: symbol.name().ok()?, range });
        }
    }
    symbols.sort_by_key(|symbol| {
        (symbol.range.start, std::cmp::Reverse(symbol.range.end), symbol.name)
    });
    symbols.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    (!symbols.is_empty()).then_some(symbols)
}

fn pointers(elf: &Elf<'_>) -> Option<BTreeMap<u64, Pointer>> {
    let mut pointers = Vec::new();
    let symbols = elf.dynamic_symbol_table()?;
    for (at, relocation) in elf.dynamic_relocations()? {
        let RelocationFlags::Elf { r_type } = relocation.flags() else { return None };
        let addend = relocation.addend() as u64;
        let name = match relocation.target() {
            _ if relocation.has_implicit_addend() => return None,
            _ if r_type == elf::R_X86_64_RELATIVE => {
                pointers.push((at, Pointer::To(addend)));
                continue;
            }
            _ if r_type == elf::R_X86_64_IRELATIVE => return None,
            RelocationTarget::Symbol(index) => {
                symbols.symbol_by_index(index).ok()?.name_bytes().ok()?
            }
            _ => &[],
        };
        let mut encoder = Encoder::new("relocation");
        let digest = encoder.number(r_type.0.into()).bytes(name).number(addend).finish();
        pointers.push((at, Pointer::Named(digest)));
    }
    Some(pointers.into_iter().collect())
}

/// What the loader is told of rights, alignment and the stack.
pub(crate) fn encode_segments(elf: &Elf<'_>, encoder: &mut Encoder) {
    let endian = elf.endian();
    let segments = elf.elf_program_headers();
    encoder.number(segments.len() as u64);
    for segment in segments {
        let kind = segment.p_type(endian);
        let stack = if kind == object::elf::PT_GNU_STACK { segment.p_memsz(endian) } else { 0 };
        encoder.number(kind.0.into()).number(segment.p_flags(endian).0.into()).number(stack);
        encoder.number(segment.p_align(endian));
    }
}

/// Without the zeros at the end, which may be padding.
pub(crate) fn trimmed(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}
