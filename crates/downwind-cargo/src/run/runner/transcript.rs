//! Reads what the standard test harness prints, as it comes and in bounded memory.

use std::collections::VecDeque;

use bstr::ByteSlice;
use downwind_schema::results::{Status, TestResult};
use foldhash::{HashMap, HashSet};

use super::line::Line;

/// The end of a failed test's output that is kept. It is several times what a result holds, so that
/// secrets are masked before the last cut.
const MOST_OUTPUT: usize = 64 * 1024;
/// The most output that is kept for all tests of a binary together.
const MOST_OUTPUTS: usize = 16 << 20;
/// The most bytes that are kept of the names of all tests.
const MOST_NAMES: usize = 32 << 20;
/// The harness adds these to a name where it gives the verdict, and nowhere else.
const MODES: [&str; 3] = [" - should panic", " - compile fail", " - compile"];

#[derive(Default)]
pub(super) struct Transcript {
    /// The harness was only asked for the names of its tests.
    is_list: bool,
    line: Line,
    tests: Vec<TestResult>,
    ignored: Vec<String>,
    /// The positions in `tests` of those that failed.
    failed: HashMap<String, usize>,
    /// With one thread, the harness names a test before it runs.
    running: Option<String>,
    /// The position of the test whose output is being shown, and the end of that.
    section: Option<(usize, VecDeque<u8>)>,
    /// How many harnesses have announced tests and given no summary. A test can start another.
    depth: usize,
    is_unfinished: bool,
    has_failed: bool,
    size_of_names: usize,
    size_of_outputs: usize,
}

impl Transcript {
    pub(super) fn new(is_list: bool) -> Self {
        Self { is_list, ..Self::default() }
    }

    /// Whether one of the binary's own tests has failed.
    pub(super) fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Whether it announced tests and gave no summary, as when a test ends the process.
    pub(super) fn is_unfinished(&self) -> bool {
        self.is_unfinished
    }

    /// The test that runs now, if the harness has said which.
    pub(super) fn running(&self) -> Option<String> {
        let line = self.line.text();
        name_and_rest(&line).map(|(name, _)| name.to_owned()).or_else(|| self.running.clone())
    }

    /// The tests that have a verdict.
    pub(super) fn ended(&self) -> HashSet<&str> {
        let names = self.tests.iter().map(|test| &test.name).chain(&self.ignored);
        names.map(String::as_str).collect()
    }

    /// The results so far. Their output is not yet [`masked`].
    pub(super) fn take_tests(&mut self) -> Vec<TestResult> {
        self.end_section();
        self.failed.clear();
        std::mem::take(&mut self.tests)
    }

    pub(super) fn read(&mut self, chunk: &[u8]) {
        for piece in chunk.lines_with_terminator() {
            self.line.extend(piece);
            if let Some((_, output)) = &mut self.section {
                output.extend(piece);
                // The line that ends the section is taken off again, so there is room for that too.
                output.drain(..output.len().saturating_sub(2 * MOST_OUTPUT));
            }
            if piece.ends_with(b"\n") {
                self.read_line(&self.line.text());
                self.line.clear();
            }
        }
    }

    fn read_line(&mut self, line: &str) {
        let heading = line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----"));
        let next_section = heading.and_then(|name| self.failed.remove(name));
        if next_section.is_some() || line == "failures:" {
            if let Some((_, output)) = &mut self.section {
                output.truncate(output.len().saturating_sub(self.line.len()));
            }
            self.end_section();
            self.section = next_section.map(|position| (position, VecDeque::new()));
        } else if self.section.is_some() {
            // It is a test's own output, whatever it looks like.
        } else if let Some(name) = line.strip_suffix(": test")
            && self.is_list
        {
            self.add(name, Status::NotRun);
        } else if is_announcement(line) {
            self.is_unfinished = true;
            self.depth += 1;
        } else if line.starts_with("test result: ") {
            self.is_unfinished = false;
            self.depth = self.depth.saturating_sub(1);
        } else if let Some((name, rest)) = name_and_rest(line) {
            self.running = Some(name.to_owned());
            self.read_verdict(rest);
        } else if let Some(name) = line.strip_suffix(" --- FAILED") {
            // That is how `--quiet` shows it.
            self.add(name, Status::Failed);
        } else {
            // Output that is not captured comes between a name and its verdict.
            self.read_verdict(line);
        }
    }

    fn read_verdict(&mut self, text: &str) {
        // A time, a cause or a reason may follow.
        let word = [" <", " (", ", "].iter().find_map(|separator| text.split_once(separator));
        let word = word.map_or(text, |(word, _)| word);
        let is_ignored = text == "ignored" || text.starts_with("ignored, ");
        if !is_ignored && !matches!(word, "ok" | "FAILED") {
            return;
        }
        let Some(name) = self.running.take() else { return };
        if word == "ok" {
            self.add(&name, Status::Passed);
        } else if word == "FAILED" {
            self.add(&name, Status::Failed);
        } else if self.has_room_for(&name) {
            self.ignored.push(name);
        }
    }

    fn add(&mut self, name: &str, status: Status) {
        self.has_failed |= status == Status::Failed && self.depth == 1;
        if self.has_room_for(name) {
            if status == Status::Failed {
                self.failed.insert(name.to_owned(), self.tests.len());
            }
            self.tests.push(TestResult::new(name.to_owned(), status));
        }
    }

    fn has_room_for(&mut self, name: &str) -> bool {
        self.size_of_names += name.len() + size_of::<TestResult>();
        self.size_of_names <= MOST_NAMES
    }

    fn end_section(&mut self) {
        let Some((position, mut output)) = self.section.take() else { return };
        output.drain(..output.len().saturating_sub(MOST_OUTPUT));
        self.size_of_outputs += output.len();
        if self.size_of_outputs <= MOST_OUTPUTS {
            self.tests[position].output =
                Some(output.make_contiguous().to_str_lossy().into_owned());
        }
    }
}

/// Masks the secrets in the output of a transcript's test, and cuts it to size.
pub(super) fn masked(mut test: TestResult) -> TestResult {
    let Some(output) = test.output.take() else { return test };
    let mut text = downwind_os::redact_output(&output);
    if output.len() >= MOST_OUTPUT {
        // It may start in the middle of a secret, which is then not recognised.
        text.drain(..text.ceil_char_boundary(MOST_OUTPUT / 4));
    }
    test.with_output([text.trim().to_owned()].into_iter())
}

fn is_announcement(line: &str) -> bool {
    let count = line
        .strip_prefix("running ")
        .and_then(|rest| rest.trim_end_matches('s').strip_suffix(" test"));
    count.is_some_and(|count| count.parse::<usize>().is_ok())
}

/// Splits `test NAME ... REST`.
fn name_and_rest(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.strip_prefix("test ")?.split_once(" ... ")?;
    Some((MODES.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads a few bytes at a time, so that lines are split.
    fn read(text: &str) -> Transcript {
        let mut transcript = Transcript::default();
        text.as_bytes().chunks(7).for_each(|chunk| transcript.read(chunk));
        transcript
    }

    #[test]
    fn each_failed_test_gets_its_own_output() {
        let mut transcript = read(
            "running 3 tests\ntest a ... ok\ntest b - should panic ... FAILED\ntest c ... FAILED\n\n\
            failures:\n\n---- b stdout ----\nno panic\ntest inner ... ok\n\n---- c stdout ----\nboom\n\n\
            failures:\n    b\n    c\n\ntest result: FAILED. 1 passed\n",
        );
        assert!(transcript.has_failed() && !transcript.is_unfinished());
        let tests: Vec<_> = transcript.take_tests().into_iter().map(masked).collect();
        let outputs: Vec<_> =
            tests.iter().map(|test| (&*test.name, test.output.as_deref())).collect();
        assert_eq!(
            outputs,
            [("a", None), ("b", Some("no panic\ntest inner ... ok")), ("c", Some("boom"))]
        );
    }

    #[test]
    fn a_failure_is_known_at_once_in_every_format() {
        for line in [
            "test a ... FAILED\n",
            "test a ... \x1b[31mFAILED\x1b(B\x1b[m\n",
            "test a ... FAILED (time limit exceeded)\n",
            "test a ... own output\nmore\nFAILED\n",
            ".. 2/3\na --- FAILED\n",
        ] {
            let transcript = read(&format!("running 3 tests\n{line}"));
            assert!(transcript.has_failed() && transcript.ended().contains("a"), "{line}");
        }
    }

    #[test]
    fn a_failure_in_a_harness_that_a_test_starts_is_not_the_binarys() {
        let inner = "running 1 test\ntest inner ... FAILED\ntest result: FAILED.\n";
        assert!(!read(&format!("running 2 tests\n{inner}test outer ... ok\n")).has_failed());
    }

    #[test]
    fn the_running_test_is_known_before_its_line_ends() {
        let start = "running 3 tests\ntest a ... ignored, slow (very)\n";
        assert_eq!(read(start).running(), None);
        assert!(read(start).ended().contains("a"));
        assert_eq!(read(&format!("{start}test b ... ")).running().unwrap(), "b");
    }

    #[test]
    fn only_the_end_of_a_huge_output_is_kept() {
        let mut transcript = read("running 1 test\ntest a ... FAILED\n---- a stdout ----\n");
        for _ in 0..100 {
            transcript.read(&[b'.'; MOST_OUTPUT]);
            assert!(transcript.section.as_ref().unwrap().1.len() <= 2 * MOST_OUTPUT);
        }
        transcript.read(b"the cause\nfailures:\n");
        let output = masked(transcript.take_tests().remove(0)).output.unwrap();
        assert!(output.ends_with("...the cause") && output.len() < MOST_OUTPUT);
    }
}
