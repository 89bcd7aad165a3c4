//! What `doctor` has to say. Its fields are part of the public contract.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::abridge::abridged_list;

/// Something that costs time or safety, and what to do about it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    /// The stable name of its kind.
    pub id: &'static str,
    /// The crate, target, key or variable that it is about.
    pub subject: String,
    /// What is wrong, in one sentence.
    pub summary: String,
    /// How that is known.
    pub evidence: Vec<String>,
    /// What to do.
    pub fix: String,
    /// The numbers in the evidence, by name.
    pub figures: BTreeMap<&'static str, usize>,
}

impl Finding {
    /// With no evidence yet.
    pub fn new(id: &'static str, subject: &str, summary: String, fix: impl Into<String>) -> Self {
        Self {
            id,
            subject: subject.to_owned(),
            summary,
            evidence: Vec::new(),
            fix: fix.into(),
            figures: BTreeMap::new(),
        }
    }

    /// Adds lines of evidence.
    #[must_use]
    pub fn with_evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }

    /// Adds a number.
    #[must_use]
    pub fn with_figure(mut self, name: &'static str, value: usize) -> Self {
        self.figures.insert(name, value);
        self
    }

    /// A variable that is an input, and seldom has the same value twice.
    pub fn varying_variable(name: &str) -> Self {
        let summary = format!("the variable {name} keeps changing, so earlier passes do not count");
        let fix = format!(
            "if it decides no test, put `ignore_env = [{name:?}]` under `[trust]` in downwind.toml; else give it a fixed value for tests"
        );
        Self::new("varying-variable", name, summary, fix)
    }

    /// Adds the targets that it makes run.
    #[must_use]
    pub fn with_targets(self, targets: &BTreeSet<String>) -> Self {
        self.with_evidence([format!("it is an input of {}", Self::some_of(targets))])
            .with_figure("targets", targets.len())
    }

    /// The first few names, and how many more there are.
    pub fn some_of(names: impl IntoIterator<Item = impl ToString>) -> String {
        abridged_list(names, 4)
    }
}

/// All that `doctor` has found.
#[derive(Default, Serialize, JsonSchema)]
pub struct Diagnosis {
    /// What is so, and needs no fix.
    pub facts: Vec<DoctorFact>,
    /// What should be fixed.
    pub findings: Vec<Finding>,
    /// What could not be examined.
    pub notes: Vec<String>,
    /// With `--experiment`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub experiment: Option<Experiment>,
}

/// One line about the set-up.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Fact")]
pub struct DoctorFact {
    /// What it is about.
    pub name: &'static str,
    /// What is so.
    pub value: String,
}

impl Diagnosis {
    /// Adds a line about the set-up.
    pub fn add_fact(&mut self, name: &'static str, value: impl Into<String>) {
        self.facts.push(DoctorFact { name, value: value.into() });
    }
}

/// What two builds have shown, and apart from that, what the action graph lets one expect.
#[derive(Serialize, JsonSchema)]
pub struct Experiment {
    /// How many commands the first build ran, or found in a cache.
    pub first_build_actions: usize,
    /// Those of the second, the slowest first.
    pub ran_again: Vec<RepeatedActions>,
    /// Their time in all.
    pub ms: u64,
    /// The actions behind a stable key that changes. One whose inputs come out the same does not run.
    pub predicted: Vec<Predicted>,
}

/// The commands of one kind that one target ran in the second build.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Rerun")]
pub struct RepeatedActions {
    /// Its label.
    pub target: String,
    /// The kind.
    pub mnemonic: String,
    /// How many.
    pub actions: usize,
    /// How many of those a cache served.
    pub cache_hits: usize,
    /// Their time.
    pub ms: u64,
}

/// An action that only `aquery` speaks for.
#[derive(Serialize, JsonSchema)]
pub struct Predicted {
    /// Its target's label.
    pub target: String,
    /// Its kind.
    pub mnemonic: String,
}
