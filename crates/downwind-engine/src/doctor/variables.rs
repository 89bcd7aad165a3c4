//! Environment variables that keep fingerprints from ever matching.

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::key::Key;
use downwind_schema::doctor::Finding;
use downwind_schema::records::StoredResult;
use foldhash::HashMap;

/// With fewer values, a variable may just have been set anew.
const FEWEST_VALUES: usize = 3;

/// The values that variables have had in the keys of stored results, as hashes.
#[derive(Default)]
pub(super) struct VariableHistory(BTreeMap<String, Values>);

#[derive(Default)]
struct Values {
    /// For each value, the commit at which it was first seen.
    commits: HashMap<String, Option<String>>,
    /// Some value has outlived a commit.
    has_lasted: bool,
    targets: BTreeSet<String>,
}

impl VariableHistory {
    /// Takes in one result.
    pub(super) fn add(&mut self, result: &StoredResult) {
        let prefix = Key::variable_part("");
        for (part, value) in &result.parts {
            let Some(name) = part.strip_prefix(&*prefix) else { continue };
            let values = self.0.entry(name.to_owned()).or_default();
            let first =
                values.commits.entry(value.clone()).or_insert_with(|| result.commit.clone());
            values.has_lasted |= *first != result.commit;
            values.targets.insert(result.target.clone());
        }
    }

    /// For those that `counts` accepts, and that have a new value in every run or commit.
    pub(super) fn findings(&self, counts: &dyn Fn(&str) -> bool) -> Vec<Finding> {
        let varies = |(name, values): &(&String, &Values)| {
            !values.has_lasted && values.commits.len() >= FEWEST_VALUES && counts(name)
        };
        let finding = |(name, values): (&String, &Values)| {
            let count = values.commits.len();
            let evidence = format!("it has had {count} values on record, and none at two commits");
            Finding::varying_variable(name)
                .with_evidence([evidence])
                .with_targets(&values.targets)
                .with_figure("values", count)
        };
        self.0.iter().filter(varies).map(finding).collect()
    }
}
