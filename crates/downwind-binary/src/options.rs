//! What a digest may leave out.

/// What a digest may leave out, besides the layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DigestOptions {
    /// Leaves out the line at which a panic is reported, for a program whose messages nobody reads.
    pub panic_lines: bool,
    /// No code that can change is optimised, so a panic's location is easier to tell from data.
    pub is_unoptimised: bool,
}
