//! Runs the named parts of a test whose fixture is too slow to make for each part.
//!
//! nextest starts a process for each test, so tests cannot share a Bazel server. Scenarios within
//! one test can. Each is reported by name, and the others still run after one has failed.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;
use std::{env, thread};

/// Picks scenarios by parts of their names, with commas between.
const FILTER: &str = "DOWNWIND_TEST_SCENARIO";

/// The scenarios of one test, as far as they have been played.
pub(crate) struct Playlist {
    filter: String,
    played: usize,
    /// The name of each that failed, and the first line of its panic.
    failures: Vec<(String, String)>,
}

impl Playlist {
    pub(crate) fn from_environment() -> Self {
        Self::new(env::var(FILTER).unwrap_or_default())
    }

    fn new(filter: String) -> Self {
        Self { filter, played: 0, failures: Vec::new() }
    }

    /// Runs `scenario` unless the filter leaves it out. Its output stands between two lines that name it.
    pub(crate) fn play(&mut self, name: &str, scenario: impl FnOnce()) {
        if !self.is_wanted(name) {
            return;
        }
        eprintln!("START {name}");
        let start = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(scenario));
        let verdict = if outcome.is_ok() { "PASS" } else { "FAIL" };
        eprintln!("{verdict}  {name} ({:.1?})", start.elapsed());
        self.played += 1;
        if let Err(panic) = outcome {
            self.failures.push((name.to_owned(), first_line(&*panic)));
        }
    }

    fn is_wanted(&self, name: &str) -> bool {
        // A comma before a space is part of one name, as in `a command, and a package's features`.
        if self.filter.contains(", ") {
            return name.contains(&self.filter);
        }
        self.filter.split(',').any(|part| name.contains(part))
    }

    #[track_caller]
    pub(crate) fn assert_passed(&self) {
        if self.played == 0 {
            // This is no failure, since the filter may be meant for another test of the same run.
            eprintln!("{FILTER}={} matches no scenario of this test", self.filter);
        }
        assert!(self.failures.is_empty(), "{}", self.summary());
    }

    fn summary(&self) -> String {
        let thread_name = thread::current().name().unwrap_or_default().to_owned();
        let test = env::var("NEXTEST_TEST_NAME").unwrap_or(thread_name);
        let mut text = format!("{} of {} scenarios failed:\n", self.failures.len(), self.played);
        for (name, message) in &self.failures {
            let alone =
                format!("{FILTER}={name:?} cargo nextest run --workspace -E 'test(={test})'");
            text += &format!("\nFAIL  {name}\n      {message}\n      alone: {alone}\n");
        }
        text
    }
}

fn first_line(panic: &dyn Any) -> String {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
    message.lines().next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_named_and_the_later_scenarios_still_run() {
        let mut playlist = Playlist::new("wanted,also".to_owned());
        let mut ran = Vec::new();
        playlist.play("wanted_and_broken", || panic!("the cause\nand its details"));
        playlist.play("left_out", || ran.push("left_out"));
        playlist.play("also_sound", || ran.push("also_sound"));

        assert_eq!(ran, ["also_sound"]);
        let expected = "1 of 2 scenarios failed:\n\nFAIL  wanted_and_broken\n      the cause\n      \
                        alone: DOWNWIND_TEST_SCENARIO=\"wanted_and_broken\" cargo nextest run";
        assert!(playlist.summary().starts_with(expected), "{}", playlist.summary());
        assert!(catch_unwind(|| playlist.assert_passed()).is_err());
    }
}
