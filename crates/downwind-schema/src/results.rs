//! What came of running tests.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What came of a target, a suite or a test, from best to worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// It compiled, and all its tests passed.
    Passed,
    /// All its tests passed, and some needed a retry.
    Flaky,
    /// Some of its tests did not run, and none failed.
    NotRun,
    /// It did not compile, or a test failed.
    Failed,
}

/// What came of one suite.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SuiteResult {
    /// It is `Passed` only if the results cover every test.
    pub status: Status,
    /// How many milliseconds its tests took.
    pub ms: u64,
    /// The tests that the runner reported.
    pub tests: Vec<TestResult>,
    /// Its tests have run in one process, in which they can affect each other. Only slow suites are examined.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shares_process: bool,
}

/// What came of one test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestResult {
    /// Its name in the suite.
    pub name: String,
    /// How it ended.
    pub status: Status,
    /// How many milliseconds it took, if the runner says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ms: Option<u64>,
    /// The end of what it printed, if it failed and the runner says. No store gets this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

impl TestResult {
    /// A test of which only the name and the ending are known.
    pub fn new(name: String, status: Status) -> Self {
        Self { name, status, ms: None, output: None }
    }

    /// Adds what the runner has of its output, if it failed.
    #[must_use]
    pub fn with_output(self, parts: impl Iterator<Item = String>) -> Self {
        const MOST_BYTES: usize = 16 * 1024;
        if self.status != Status::Failed {
            return self;
        }
        let text = parts.collect::<Vec<_>>().join("\n");
        let end = &text[text.ceil_char_boundary(text.len().saturating_sub(MOST_BYTES))..];
        Self { output: (!end.trim().is_empty()).then(|| end.to_owned()), ..self }
    }
}

impl SuiteResult {
    /// Passes the name and the output of each test through `redact`.
    #[must_use]
    pub fn redacted(mut self, redact: fn(&str) -> String) -> Self {
        for test in &mut self.tests {
            test.name = redact(&test.name);
            test.output = test.output.as_deref().map(redact);
        }
        self
    }

    /// What a test prints may hold secrets.
    #[must_use]
    pub fn without_output(mut self) -> Self {
        self.tests.iter_mut().for_each(|test| test.output = None);
        self
    }
}

impl From<Status> for SuiteResult {
    fn from(status: Status) -> Self {
        Self { status, ms: 0, tests: Vec::new(), shares_process: false }
    }
}
