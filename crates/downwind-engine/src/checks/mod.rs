//! Everything that can run or be skipped.

mod check;
mod listing;

pub(crate) use check::UnitChecks;
pub use check::{Check, KeySubject, Reuse};
pub(crate) use listing::list_checks;
