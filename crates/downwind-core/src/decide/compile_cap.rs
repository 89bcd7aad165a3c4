//! Which compile checks to run when there are too many.

use std::cmp::Reverse;

use downwind_schema::decisions::Cause;
use foldhash::HashSet;

use super::decision::Decision;
use crate::graph::{CompileCheck, Snapshot};
use crate::repo::NamePatterns;

/// The user's order and limit for compile checks.
#[derive(Clone, Debug, Default)]
pub struct CompileCap {
    /// The binaries that come first, in order.
    pub rank: NamePatterns,
    /// How many to compile at most.
    pub most: Option<usize>,
}

impl CompileCap {
    /// Caps the checks past the limit. A skipped check takes no place, and a red one always runs.
    pub fn apply(&self, snapshot: &Snapshot, mut checks: Vec<(&CompileCheck, &mut Decision)>) {
        let Some(most) = self.most else { return };
        checks.retain(|(_, decision)| decision.runs());
        checks.sort_by_cached_key(|(check, decision)| {
            let is_red = decision.cause() == Some(Cause::Red);
            let has_proof = decision.proof_kind().is_some();
            let rank = self.rank.position(&check.suite.name).unwrap_or(usize::MAX);
            (!is_red, has_proof, rank, Reverse(coverage(snapshot, check)), check.suite.clone())
        });
        for (_, decision) in checks.into_iter().skip(most) {
            if let Decision::Run { cause, would_skip } = *decision
                && cause != Cause::Red
            {
                *decision = Decision::Capped { cause, would_skip };
            }
        }
    }
}

/// How many targets of the workspace a binary is built from.
fn coverage(snapshot: &Snapshot, check: &CompileCheck) -> usize {
    let nodes = snapshot.reachable([check.node]).into_iter();
    let labels = nodes.filter_map(|node| snapshot.nodes()[node].label.as_deref());
    let targets: HashSet<&str> = labels.filter(|label| snapshot.target(label).is_some()).collect();
    targets.len()
}
