//! Finds failures in nextest's status lines, while it runs.
//!
//! Its JUnit report is written only at the end. Its JSON messages would change how the tests' output
//! is captured and shown, and a target runner how they are started. The report still decides.

use super::line::Line;

/// nextest's words for a failure, besides those with `FAIL` or `SIG` in them.
const FAILURES: &[&str] = &[
    "ABORT", "ABRT", "ALRM", "BUS", "FL+LK", "FPE", "HUP", "ILL", "INT", "KILL", "PIPE", "QUIT",
    "SEGV", "TERM", "TIMEOUT", "TMT", "TRAP",
];
/// Follows the line of a try that passed.
const FLAKY_FAILS: &str = "- test configured to fail if flaky";

pub(super) struct StatusLines {
    /// No test gets more tries.
    most_tries: u64,
    line: Line,
    /// The binary that the last status line named.
    binary: String,
    is_cancelled: bool,
}

/// A line such as `TRY 2 FAIL [   0.126s] (3/4) binary test`.
struct StatusLine<'a> {
    attempt: Option<u64>,
    status: &'a str,
    /// It counts the tests that have ended, and has no number for a try that will be repeated.
    counter: Option<&'a str>,
    binary: &'a str,
}

impl StatusLines {
    pub(super) fn new(most_tries: u64) -> Self {
        Self { most_tries, line: Line::default(), binary: String::new(), is_cancelled: false }
    }

    /// Calls `on_failure` with the id of each binary in which a test has failed for good.
    pub(super) fn read(&mut self, chunk: &[u8], mut on_failure: impl FnMut(&str)) {
        // The progress bar is wiped with a carriage return.
        let is_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
        for piece in chunk.split_inclusive(is_end) {
            self.line.extend(piece);
            if piece.last().is_some_and(is_end) {
                if self.tells_of_failure(self.line.text().trim()) && !self.is_cancelled {
                    on_failure(&self.binary);
                }
                self.line.clear();
            }
        }
    }

    fn tells_of_failure(&mut self, text: &str) -> bool {
        // nextest then ends the tests that still run.
        let cause = ["Cancelling due to ", "Canceling due to "]
            .iter()
            .find_map(|start| text.strip_prefix(start));
        self.is_cancelled |= cause
            .is_some_and(|cause| cause.starts_with("signal") || cause.starts_with("interrupt"));
        let Some(line) = StatusLine::parse(text) else { return text == FLAKY_FAILS };
        line.binary.clone_into(&mut self.binary);
        let is_last_try = match (line.attempt, line.counter) {
            (None, _) => true,
            (Some(_), Some(counter)) => counter.contains('/'),
            (Some(attempt), None) => attempt >= self.most_tries,
        };
        let status = line.status;
        is_last_try
            && (status.contains("FAIL") || status.contains("SIG") || FAILURES.contains(&status))
    }
}

impl<'a> StatusLine<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (status, rest) = text.split_once(" [")?;
        let (time, rest) = rest.split_once("] ")?;
        time.trim().strip_suffix('s')?.parse::<f64>().ok()?;
        let (attempt, status) = match status.strip_prefix("TRY ") {
            Some(rest) => {
                let (attempt, status) = rest.split_once(' ')?;
                (Some(attempt.parse().ok()?), status)
            }
            None => (None, status),
        };
        // A stress run counts its rounds.
        let (_, rest) = enclosed(rest, '[', ']');
        let (counter, rest) = enclosed(rest, '(', ')');
        Some(Self { attempt, status, counter, binary: rest.split_whitespace().next()? })
    }
}

/// What the brackets at the start of a text hold, if it has any, and the rest.
fn enclosed(text: &str, open: char, close: char) -> (Option<&str>, &str) {
    let parts = text.trim_start().strip_prefix(open).and_then(|rest| rest.split_once(close));
    parts.map_or((None, text), |(inside, rest)| (Some(inside), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With three tries at most.
    fn failures(text: &str) -> Vec<String> {
        let mut lines = StatusLines::new(3);
        let mut failures = Vec::new();
        for chunk in format!("{text}\n").as_bytes().chunks(5) {
            lines.read(chunk, |binary| failures.push(binary.to_owned()));
        }
        failures
    }

    #[test]
    fn a_last_try_that_fails_is_a_failure() {
        for text in [
            "        FAIL [   0.178s] (  2/400) a::it f",
            "        FAIL [   0.178s] a::it f",
            "        FAIL [   0.178s] [1/3] (2/4) a::it f",
            "     SIGABRT [   0.009s] (1/4) a::it f",
            "     TIMEOUT [   1.014s] (4/4) a::it f",
            "  TRY 2 ABRT [   0.036s] (1/4) a::it f",
            "   TRY 3 TMT [   1.002s] a::it f",
            "  TRY 2 PASS [   0.023s] a::it f\n     - test configured to fail if flaky",
            "Running [ 00:00:01] 1/4\r\x1b[2K\x1b[31;1m  FAIL\x1b[0m [   0.1s] \x1b[35ma::it\x1b[0m f",
        ] {
            assert_eq!(failures(text), ["a::it"], "{text}");
        }
    }

    #[test]
    fn a_pass_a_try_that_is_repeated_and_a_cancelled_test_are_not() {
        for text in [
            "        PASS [   0.178s] (2/4) a FAIL",
            "TIMEOUT-PASS [   1.014s] (4/4) a f",
            " TERMINATING [>  1.000s] (───) a f",
            "  TRY 2 FAIL [   0.244s] (───) a f",
            "  TRY 2 FAIL [   0.244s] a f",
            "  Cancelling due to signal: 1 test still running\n SIGTERM [   0.5s] (1/1) a f",
        ] {
            assert_eq!(failures(text), [""; 0], "{text}");
        }
    }
}
