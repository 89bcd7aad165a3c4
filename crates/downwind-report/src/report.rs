//! The figures of all sections together.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::audit::Compare;
use crate::history::History;
use crate::{audit, cost, flakes, savings};

/// All that `downwind report` says.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
    /// A plan and its shards are one.
    pub(crate) runs: u64,
    pub(crate) audit: audit::Audit,
    pub(crate) flakes: flakes::Flakes,
    pub(crate) cost: cost::Cost,
    pub(crate) savings: Vec<savings::Saving>,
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
            runs: cost.by_outcome.iter().map(|spent| spent.runs).sum(),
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
