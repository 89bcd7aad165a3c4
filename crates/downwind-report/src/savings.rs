//! What would save the most time.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;

use crate::audit::{Audit, Readiness};
use crate::cost::{CANCELLED, Cost, RED, SUPERSEDED};
use crate::flakes::Flakes;

const LISTED: usize = 3;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Saving {
    pub(crate) id: &'static str,
    /// The most that it could have saved in the window. Savings overlap.
    pub(crate) ms: u64,
    pub(crate) what: String,
    pub(crate) how: &'static str,
}

pub(crate) fn largest(audit: &Audit, flakes: &Flakes, cost: &Cost) -> Vec<Saving> {
    let saving = |id, ms, what: &str, how| Saving { id, ms, what: what.to_owned(), how };
    let spent = |outcome: usize| cost.by_outcome[outcome].ms;
    let repeats = cost.third_party.iter().map(|package| package.ms - package.ms / package.builds);
    let mut savings = vec![
        saving(
            "red-runs",
            spent(RED).saturating_sub(flakes.red_ms),
            "Runs that failed",
            "Stop them sooner: set `fail_fast` under `[plan]`, and run `downwind test` before a push.",
        ),
        saving(
            "flaky-tests",
            flakes.red_ms,
            "Runs in which only flaky tests failed",
            "Fix the most frequent of them, or let the runner retry those.",
        ),
        saving(
            "abandoned-runs",
            spent(CANCELLED).saturating_add(spent(SUPERSEDED)),
            "Runs that were cancelled or superseded",
            "Hold back the long lanes while a pull request is a draft.",
        ),
        saving(
            "go-live",
            audit.shadow_ms,
            "Tests that ran only for shadow mode",
            match audit.verdict.status {
                Readiness::Ready => "Turn shadow mode off.",
                Readiness::NotEnoughEvidence => "Turn shadow mode off once it has seen enough.",
                Readiness::MissingInputs => {
                    "Declare the missing inputs, and then turn shadow mode off."
                }
            },
        ),
        saving(
            "third-party-builds",
            repeats.fold(0, u64::saturating_add),
            "Compiling the same third-party crates again",
            match cost.sccache {
                Some(_) => {
                    "Keep the target folder between runs, or give sccache a store that all runners share."
                }
                None => "Keep the target folder between runs, or use sccache.",
            },
        ),
    ];
    // Work in the changed target alone is not avoidable.
    savings.extend(cost.files.iter().find(|file| file.targets > file.runs).map(|file| {
        saving(
            "fan-out",
            file.ms() - file.ms() / file.targets * file.runs,
            &format!("Other targets' work after changes to {}", file.name),
            "Try `--mode precise`; `downwind doctor` ranks the causes.",
        )
    }));
    savings.retain(|saving| saving.ms > 0);
    savings.sort_by_key(|saving| Reverse(saving.ms));
    savings.truncate(LISTED);
    savings
}
