//! The symbol tables of a file that is read piece by piece.

use std::fs::File;

use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::{SectionHeader, SectionTable};
use object::{LittleEndian as LE, ReadCache};

pub(crate) type Data<'a> = &'a ReadCache<File>;
pub(crate) type Sections<'a> = SectionTable<'a, FileHeader64<LE>, Data<'a>>;

/// A symbol table with its names.
pub(crate) struct Symbols<'a> {
    pub(crate) all: &'a [Sym64<LE>],
    names: &'a [u8],
}

impl<'a> Symbols<'a> {
    /// Reads the names in one piece, since a test binary has hundreds of thousands.
    pub(crate) fn of(
        sections: &Sections<'a>,
        data: Data<'a>,
        kind: elf::SectionType,
    ) -> Option<Self> {
        let Some(table) = sections.iter().find(|section| section.sh_type(LE) == kind) else {
            return Some(Self { all: &[], names: &[] });
        };
        let names = sections.section(table.link(LE)).ok()?.data(LE, data).ok()?;
        Some(Self { all: table.data_as_array(LE, data).ok()?, names })
    }

    pub(crate) fn name(&self, symbol: &Sym64<LE>) -> &'a [u8] {
        let rest = self.names.get(symbol.st_name.get(LE) as usize..).unwrap_or_default();
        &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
    }

    pub(crate) fn demangled(&self, symbol: &Sym64<LE>) -> String {
        format!("{:#}", rustc_demangle::demangle(&String::from_utf8_lossy(self.name(symbol))))
    }

    pub(crate) fn functions(&self) -> impl Iterator<Item = &'a Sym64<LE>> + use<'a> {
        self.all.iter().filter(|symbol| symbol.st_type() == elf::STT_FUNC)
    }

    pub(crate) fn functions_at(
        &self,
        address: u64,
    ) -> impl Iterator<Item = &'a Sym64<LE>> + use<'a> {
        self.functions().filter(move |symbol| {
            address.wrapping_sub(symbol.st_value.get(LE)) < symbol.st_size.get(LE)
        })
    }

    /// The names of those that other files define.
    pub(crate) fn imports(&self) -> impl Iterator<Item = String> {
        let undefined = self.all.iter().filter(|symbol| symbol.st_shndx.get(LE) == elf::SHN_UNDEF);
        undefined.map(|symbol| String::from_utf8_lossy(self.name(symbol)).into_owned())
    }

    /// Whether rustc has compiled the file, and it has kept its symbols.
    pub(crate) fn are_of_rust(&self) -> bool {
        memchr::memmem::find(self.names, b"rust_eh_personality").is_some()
    }
}

/// The names of the shared libraries that a file needs, in the loader's order.
pub(crate) fn libraries(sections: &Sections<'_>, data: Data<'_>) -> Option<Vec<String>> {
    let entries = sections.dynamic_table(LE, data).ok()?;
    let needed = entries.iter().filter(|entry| entry.tag == elf::DT_NEEDED);
    needed
        .map(|entry| Some(String::from_utf8_lossy(entries.string(entry).ok()?).into_owned()))
        .collect()
}
