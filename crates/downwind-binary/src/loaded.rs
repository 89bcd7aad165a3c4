//! The plain digest: every byte that is loaded, at its address.

use downwind_schema::digest::{Digest, Encoder};
use object::{Object, ObjectSection};

use crate::image::{BUILD_ID, Elf, encode_segments, is_loaded};

pub(crate) fn digest(elf: &Elf<'_>) -> Option<Digest> {
    let mut encoder = Encoder::new("loaded sections");
    encode_segments(elf, encoder.number(elf.entry()));
    let sections: Vec<_> = elf
        .sections()
        .filter(|section| is_loaded(section) && section.name() != Ok(BUILD_ID))
        .collect();
    for section in &sections {
        encoder.bytes(section.name_bytes().ok()?).number(section.address()).number(section.size());
        encoder.digest(&Digest::of("section", section.data().ok()?));
    }
    // A file can be stripped of its list of sections.
    (!sections.is_empty()).then(|| encoder.finish())
}
