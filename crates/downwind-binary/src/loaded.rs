//! The plain digest: every byte that is loaded, at its address.

use downwind_schema::digest::{Digest, Encoder};
use object::read::elf::ProgramHeader;
use object::{Object, ObjectSection};

use crate::image::{BUILD_ID, Elf, is_loaded};

pub(crate) fn digest(elf: &Elf<'_>) -> Option<Digest> {
    let mut encoder = Encoder::new("loaded sections");
    encode_segments(elf, encoder.number(elf.entry()));
    let sections = elf.sections().filter(|it| is_loaded(it) && it.name() != Ok(BUILD_ID));
    let sections: Vec<_> = sections.into_iter().collect();
    for section in &sections {
        encoder.bytes(section.name_bytes().ok()?).number(section.address()).number(section.size());
        encoder.digest(&Digest::of("section", section.data().ok()?));
    }
    // A file can be stripped of its list of sections.
    (!sections.is_empty()).then(|| encoder.finish())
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
