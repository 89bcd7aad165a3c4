//! Everything that can run or be skipped.

mod check;
mod listing;

pub use check::{Check, KeySubject, Reuse};
pub(crate) use check::{UnitChecks, purpose};
pub(crate) use listing::list_checks;
