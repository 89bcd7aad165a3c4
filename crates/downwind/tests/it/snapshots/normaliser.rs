//! Takes out of a transcript what differs between runs or machines.

use std::collections::HashMap;
use std::path::Path;

use regex_lite::{Captures, Regex};

/// How the lines begin that other programs print, or that only a slow machine shows. The line with
/// each test's result stays, since it shows what really ran and which stream its output went to.
const FOREIGN_LINES: &[&str] = &[
    // Cargo and the compiler.
    r" +(Compiling|Finished|Running|Executable|Doc-tests|Blocking) ",
    r"error: (test failed|\d+ targets? failed|could not compile)",
    r"    `-p | +--> |[ \d]\d* \|( +\^|$| compile_error)",
    // The test harness.
    r"running \d+ tests?$|test result: |failures:$|---- |    (unit|it)$",
    r"thread '|assertion | +(left|right): |note: run with `RUST_BACKTRACE",
    // Bazel.
    r"(INFO|WARNING|FAIL|Loading|Analyzing|Computing main repo mapping):",
    r"\[\d+ / \d+\]|    (currently loading|Fetching)|Target //|  bazel-bin/|  /.*/test\.log$",
    r"Executed \d+ out of|There were tests whose specified size",
    // downwind's own sign of life.
    r"Waiting for ",
];

/// Values that get a number, so that a snapshot still shows which of them are equal.
const IDS: &[(&str, &str)] = &[
    ("run", r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"),
    ("digest", r"\b[0-9a-f]{64}\b"),
    ("commit", r"\b[0-9a-f]{40}\b"),
    ("part", r"\b[0-9a-f]{12}\b"),
    ("short commit", r"\b[0-9a-f]{10}\b"),
];

/// Values that only vary, and what replaces them.
const MASKS: &[(&str, &str)] = &[
    (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "[time]"),
    (r#"("ms":|"(?:estimate|first_failure|full_run)_ms": ?|"bytes":|bytes +)\d+"#, "${1}[number]"),
    (r"(first failure after|about|would take) \d+ s", "$1 [duration]"),
    (r", which saves about \d+ \w+", ""),
    (r#"",[1-9]\d*\]"#, r#"",[state]]"#),
    (r#""after_state":\d+"#, r#""after_state":[state]"#),
    (r"[\d.]+ [kMG]B are left", "[size] are left"),
    (r"(checks took|it cost) [\d.]+ s(, or \d+%)?", "$1 [duration]"),
    (r#"time="[\d.]+""#, r#"time="[duration]""#),
    (r", after \d.*", ", after [duration]"),
    (r" +(PASSED|FAILED) in [\d.]+s", " $1"),
    (r"\(\d+\) panicked", "panicked"),
    // Where the dynamic loader looks for libraries depends on the system.
    (r#""/debug[^"]*":"(absent|folder)","#, ""),
];

pub struct Normaliser {
    sandbox: String,
    /// For each kind of id, the values in order of first appearance.
    seen: HashMap<&'static str, Vec<String>>,
}

impl Normaliser {
    pub fn new(sandbox: &Path) -> Self {
        Self { sandbox: sandbox.display().to_string(), seen: HashMap::new() }
    }

    pub fn normalise(&mut self, text: &str) -> String {
        let mut text = text.replace(&self.sandbox, "[sandbox]");
        for (pattern, replacement) in MASKS {
            text = Regex::new(pattern).unwrap().replace_all(&text, *replacement).into_owned();
        }
        for (kind, pattern) in IDS {
            // A short commit has the number of the commit that it stands for.
            let seen = self.seen.entry(kind.trim_start_matches("short ")).or_default();
            let placeholder = |found: &Captures| format!("[{kind} {}]", number(seen, &found[0]));
            text = Regex::new(pattern).unwrap().replace_all(&text, placeholder).into_owned();
        }
        text
    }
}

fn number(seen: &mut Vec<String>, id: &str) -> usize {
    let is_same = |earlier: &String| earlier.starts_with(id) || id.starts_with(earlier.as_str());
    if let Some(index) = seen.iter().position(is_same) {
        return index + 1;
    }
    seen.push(id.into());
    seen.len()
}

/// Removes the foreign lines, and the empty lines around them.
pub fn without_foreign_lines(output: &str) -> String {
    let pattern = format!(r"(?m)^\n*({}).*\n+", FOREIGN_LINES.join("|"));
    Regex::new(&pattern).unwrap().replace_all(output, "").into_owned()
}
