//! The libFuzzer program of [`downwind_fuzz::RUNNER_OUTPUT`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| (downwind_fuzz::RUNNER_OUTPUT.check)(input));
