//! Finds out what test binaries are, and what they and their builds read.

mod identity;
pub(super) mod inspection;
pub(super) mod learning;
pub(super) mod probe;
pub(super) mod reads;
