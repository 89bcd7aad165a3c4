//! Reads of a program only what a digest needs.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use object::read::ReadCache;
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, elf};

/// Where the parts of an ELF file are.
#[derive(Debug, Default)]
pub struct Layout {
    /// How many bytes of machine code it has. The cost of a digest goes by that.
    pub code_size: u64,
    /// Debug information, in the order of the file. It is often most of the file.
    debug_sections: Vec<Range<u64>>,
}

impl Layout {
    /// Reads only the headers. `None` if it is no 64-bit ELF file.
    pub fn of(file: &File) -> Option<Self> {
        let file = ReadCache::new(file);
        let header = elf::FileHeader64::<Endianness>::parse(&file).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.sections(endian, &file).ok()?;
        let mut layout = Self::default();
        for section in sections.iter() {
            let Some((start, size)) = section.file_range(endian) else { continue };
            let flags = section.sh_flags(endian);
            if flags.contains(elf::SHF_EXECINSTR) {
                layout.code_size = layout.code_size.saturating_add(size);
            } else if !flags.contains(elf::SHF_ALLOC)
                && sections.section_name(endian, section).ok()?.starts_with(b".debug_")
            {
                layout.debug_sections.push(start..start.checked_add(size)?);
            }
        }
        layout.debug_sections.sort_by_key(|section| section.start);
        Some(layout)
    }

    /// The file's bytes, with zeros for its debug information. Those take no memory.
    pub fn read(&self, mut file: &File) -> io::Result<Vec<u8>> {
        let size = file.metadata()?.len();
        let mut bytes = vec![0; size.try_into().map_err(io::Error::other)?];
        let mut start = 0;
        for gap in self.debug_sections.iter().chain([&(size..size)]) {
            let part = bytes
                .get_mut(start as usize..gap.start as usize)
                .ok_or(io::ErrorKind::InvalidData)?;
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(part)?;
            start = gap.end;
        }
        Ok(bytes)
    }
}
