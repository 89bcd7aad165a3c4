//! Reads ELF programs and shared libraries: digests that are equal when the programs behave alike,
//! how their code can get at the environment and at files, and what it can keep in its process.
//! Also lists the members of archives.
//!
//! This crate is internal to downwind and has no stable interface.

mod archive;
mod bounds;
mod code;
mod constants;
mod environment;
mod image;
mod listing;
mod liveness;
mod loaded;
mod operands;
mod options;
mod outside_reads;
mod panics;
mod pieces;
mod process_state;
mod reading;
mod runtime;
mod shape;
mod standard;
mod symbols;
mod unwinding;
mod users;

use downwind_schema::digest::Digest;

pub use archive::native_objects;
pub use environment::{EnvironmentAccess, environment_access};
use image::Image;
pub use options::DigestOptions;
pub use outside_reads::may_read_outside;
pub use process_state::has_process_state;
pub use reading::Layout;

/// `None` if it is no 64-bit ELF file.
///
/// A position-independent x86-64 file with symbols is hashed as a graph of functions and
/// constants, in which addresses play no part. Any other is hashed by its loaded sections.
pub fn digest(file: &[u8], options: DigestOptions) -> Option<Digest> {
    let elf = image::Elf::parse(file).ok()?;
    Image::of(&elf)
        .and_then(|image| shape::digest(&image, options))
        .or_else(|| loaded::digest(&elf))
}
