//! The tracked files that a job's own build has changed.
//!
//! `cargo test` builds once, and tests what it has built, even if a script has since rewritten a source.
//! A job calls Cargo several times, and a later call would build from the new text. So such a file
//! keeps its earlier modification time until the job ends.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use downwind_core::step::InputStates;
use downwind_engine::watch::Observation;
use downwind_schema::digest::Digest;
use downwind_schema::steps::Input;
use downwind_trace::Trace;

use super::file_times::set_time;
use crate::outputs::disk::modified;

#[derive(Default)]
pub(super) struct ChangedSources {
    times: BTreeMap<PathBuf, Times>,
    states_before: InputStates,
}

struct Times {
    before: SystemTime,
    written: SystemTime,
}

impl ChangedSources {
    /// Takes in the files that one step has changed.
    pub(super) fn add(&mut self, observation: &Observation, trace: &Trace) {
        for (file, states) in &observation.changed_sources {
            for (input, state) in states {
                self.states_before.entry(input.clone()).or_insert(*state);
            }
            if let Some(&before) = trace.modified_before.get(file) {
                self.times.entry(file.clone()).or_insert(Times { before, written: before });
            }
        }
    }

    /// Gives each file its earlier time. Any call of Cargo may have written it once more.
    pub(super) fn hold_times(&mut self) {
        for (file, times) in &mut self.times {
            if let Some(written) = modified(file).filter(|time| *time != times.before) {
                times.written = written;
                set_time(file, times.before);
            }
        }
    }

    /// `None` if the build has not changed this input.
    pub(super) fn state_before(&self, input: &Input) -> Option<Digest> {
        self.states_before.get(input).copied()
    }
}

impl Drop for ChangedSources {
    fn drop(&mut self) {
        for (file, times) in &self.times {
            if modified(file) == Some(times.before) {
                set_time(file, times.written);
            }
        }
    }
}
