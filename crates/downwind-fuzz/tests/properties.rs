//! Each fuzz target, on seeded damage to its samples.

use std::panic::catch_unwind;

use downwind_fuzz::Target;
use fastrand::Rng;

const CASES: u64 = 2000;

fn damaged(samples: &[Vec<u8>], random: &mut Rng) -> Vec<u8> {
    let mut input = samples[random.usize(..samples.len())].clone();
    for _ in 0..random.usize(..4) {
        let start = random.usize(..=input.len());
        let (end, replacement) = match random.u8(..4) {
            0 => (start + 1, vec![random.u8(..)]),
            1 => (start + 1, vec![random.u8(..4)]),
            2 => (start + random.usize(..=input.len()), Vec::new()),
            _ => {
                let donor = &samples[random.usize(..samples.len())];
                (start, donor.iter().copied().skip(random.usize(..donor.len())).take(20).collect())
            }
        };
        input.splice(start..end.min(input.len()), replacement);
    }
    input
}

fn holds(target: &Target) {
    let samples = (target.samples)();
    for seed in 0..CASES {
        let input = damaged(&samples, &mut Rng::with_seed(seed));
        let checked = catch_unwind(|| (target.check)(&input));
        assert!(checked.is_ok(), "seed {seed}: \"{}\"", input.escape_ascii());
    }
}

#[test]
fn damaged_git_output_is_handled() {
    holds(&downwind_fuzz::GIT_OUTPUT);
}

#[test]
fn a_damaged_grpc_log_is_handled() {
    holds(&downwind_fuzz::GRPC_LOG);
}

#[test]
fn damaged_sources_are_handled() {
    holds(&downwind_fuzz::SOURCE_SCANNER);
}

#[test]
fn damaged_snapshots_are_handled() {
    holds(&downwind_fuzz::SNAPSHOTS);
}

#[test]
fn damaged_output_of_test_runners_is_handled() {
    holds(&downwind_fuzz::RUNNER_OUTPUT);
}

#[test]
fn secrets_are_masked_in_any_text() {
    holds(&downwind_fuzz::REDACTION);
}
