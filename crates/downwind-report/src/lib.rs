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
mod savings;
mod sections;
mod text;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

pub use audit::{Compare, Place};
pub use history::{History, Window};
pub use page::{Page, counted};

/// All that `downwind report` says.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    /// A plan and its shards are one.
    runs: u64,
    audit: audit::Audit,
    flakes: flakes::Flakes,
    cost: cost::Cost,
    savings: Vec<savings::Saving>,
}

impl Report {
    /// `tolerance` is the percentage of changes with a false skip that the user can live with.
    pub fn of(history: &History, tolerance: f64, compare: &Compare<'_>) -> Self {
        let passes = history.passes_beside_failures();
        let audit = audit::of(history, &passes, tolerance, compare);
        let flakes = flakes::of(history, &passes);
        let cost = cost::of(history);
        Self {
            since: history.window.since,
            until: history.window.until,
            runs: cost.by_outcome.iter().map(|it| it.runs).sum(),
            savings: savings::largest(&audit, &flakes, &cost),
            audit,
            flakes,
            cost,
        }
    }

    /// Whether it covers no run.
    pub fn is_empty(&self) -> bool {
        self.runs == 0
    }

    /// How many false skips are no suspected flakes.
    pub fn unexplained_false_skips(&self) -> u64 {
        self.audit.unexplained
    }
}
