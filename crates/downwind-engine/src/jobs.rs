//! Hands suites to the build system.

use std::time::Instant;

use downwind_core::records::Record;
use downwind_core::{Dependents, Lesson, Snapshot, Suite, Unit};

use crate::stamps::Stamps;
use crate::{Attention, Job, Purpose, Tester};

/// The parts of a [`Job`] that differ within a run.
pub(crate) struct Order<'a> {
    pub(crate) unit: &'a Unit,
    pub(crate) purpose: Purpose<'a>,
    pub(crate) attention: Attention,
    pub(crate) suites: &'a [Suite],
    pub(crate) deadline: Option<Instant>,
}

impl Tester<'_> {
    pub(crate) fn with_job<T>(
        &self,
        snapshot: &Snapshot,
        stamps: &Stamps,
        order: Order<'_>,
        work: impl FnOnce(Job<'_>) -> T,
    ) -> T {
        let Order { unit, purpose, attention, suites, deadline } = order;
        let (inputs, conditions) = (self.inputs(snapshot, unit), self.build_conditions(unit));
        work(Job {
            head: &self.selected.head,
            snapshot,
            purpose,
            attention,
            suites,
            deadline,
            content: &|node| Some(inputs.key("", node, &conditions).ok()?.digest),
            disturbed: &|| Dependents::new(snapshot).of_files(&stamps.written()),
            on_failure: &|_| {},
            quiet_stdout: self.options.quiet_stdout,
            progress: self.progress,
        })
    }

    /// Stores inputs that the model lacked, and tells the user.
    pub(crate) fn learn<'l>(&self, lessons: impl Iterator<Item = &'l Lesson>) {
        let lessons = Vec::from_iter(lessons.cloned());
        if let Some(warning) = Lesson::reminder(&lessons) {
            (self.progress)(&format!("warning: {warning}"));
        }
        if !lessons.is_empty() {
            self.store.append(lessons.into_iter().map(Record::Input).collect());
        }
    }
}
