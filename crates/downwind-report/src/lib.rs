//! Figures about stored runs and replayed commits, as text, JSON and HTML. No I/O or clock.
//!
//! This crate is internal to downwind and has no stable interface. The fields that it serialises
//! are part of the public contract: add, but never change one.

mod audit;
mod confidence;
mod cost;
mod flakes;
mod history;
mod html;
mod page;
pub mod replay;
mod report;
mod savings;
mod sections;
mod text;

pub use audit::{Compare, Place};
pub use history::{History, Window};
pub use page::{Page, counted};
pub use report::Report;
