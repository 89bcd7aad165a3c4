//! The libFuzzer program of [`downwind_fuzz::REDACTION`].

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| (downwind_fuzz::REDACTION.check)(input));
