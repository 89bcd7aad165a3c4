//! What must hold for the readers of a test runner's output, whatever they are given.

use super::nextest_status::StatusLines;
use super::transcript::Transcript;
use crate::outputs::report_line::ReportLineFilter;

/// What the standard harness, nextest and Cargo print.
pub fn samples() -> Vec<Vec<u8>> {
    [
        "\nrunning 3 tests\ntest a ... ok\ntest b - should panic ... FAILED\ntest c ... ignored, slow\n\n\
         failures:\n\n---- b stdout ----\nboom\n\nfailures:\n    b\n\ntest result: FAILED. 1 passed; 1 failed\n",
        "running 2 tests\n.b --- FAILED\na: test\n\n1 test, 0 benchmarks\n",
        "  TRY 2 FAIL [   0.126s] (3/4) a::it one\r\x1b[31m     SIGSEGV\x1b[0m [   1.0s] b two\n  Cancelling due to signal\n",
        "bar\r\x1b[K      Timing report saved to cargo-timing.html\n",
    ]
    .map(Vec::from)
    .into()
}

/// Panics if a reader does, or if its answer depends on where a chunk ends.
pub fn check(output: &[u8]) {
    for is_list in [false, true] {
        let read = |first_chunk| {
            let mut transcript = Transcript::new(is_list);
            let mut lines = StatusLines::new(2);
            let mut failed = Vec::new();
            for chunk in <[_; 2]>::from(output.split_at(first_chunk)) {
                transcript.read(chunk);
                lines.read(chunk, |binary| failed.push(binary.to_owned()));
            }
            let state = (transcript.has_failed(), transcript.is_unfinished(), transcript.running());
            (state, transcript.take_tests(), failed)
        };
        assert_eq!(read(0), read(output.len() / 2));
    }
    assert!(ReportLineFilter::default().filter(output).len() <= output.len());
}
