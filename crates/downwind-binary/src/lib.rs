//! Digests of ELF programs and shared libraries that are equal when the programs behave alike.
//!
//! This crate is internal to downwind and has no stable interface.

mod bounds;
mod code;
mod constants;
mod image;
mod listing;
mod liveness;
mod loaded;
mod panics;
mod pieces;
mod shape;
mod standard;
mod unwinding;

use downwind_schema::digest::Digest;

use image::Image;

/// What a digest may leave out, besides the layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Leeway {
    /// Nobody reads the program's messages, so the line at which a panic is reported is no matter.
    pub panic_lines: bool,
    /// No code that can change is optimised, so a panic's location is easier to tell from data.
    pub is_unoptimised: bool,
}

/// `None` if it is no 64-bit ELF file.
///
/// A position-independent x86-64 file with symbols is hashed as a graph of functions and
/// constants, in which addresses play no part. Any other is hashed by its loaded sections.
pub fn digest(file: &[u8], leeway: Leeway) -> Option<Digest> {
    let elf = image::Elf::parse(file).ok()?;
    Image::of(&elf).and_then(|image| shape::digest(&image, leeway)).or_else(|| loaded::digest(&elf))
}
