//! The file in which a shard tells the gate what has come of it.
//!
//! It is written at the start and again at each failure. So a shard that is killed leaves no earlier
//! pass behind, and the gate can still deliver its reds.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use downwind_engine::failure::Failure;
use downwind_engine::ports::{Event, Events};
use downwind_engine::text_file::write_whole;
use downwind_schema::plan_file::ShardResult;

use crate::output::json_line;
use crate::redaction::redact_finished;

pub(crate) struct ResultFile {
    path: PathBuf,
    began: Instant,
    result: Mutex<ShardResult>,
}

impl ResultFile {
    /// Writes the result of an attempt that has only begun.
    pub(crate) fn create(path: PathBuf, unfinished: ShardResult) -> Result<Self, Failure> {
        write_whole(&path, &json_line(&unfinished)?)?;
        Ok(Self { path, began: Instant::now(), result: Mutex::new(unfinished) })
    }

    /// The result so far, with the time that the attempt has taken.
    pub(crate) fn result(&self) -> ShardResult {
        let result = self.result.lock().unwrap_or_else(PoisonError::into_inner);
        ShardResult { ms: self.began.elapsed().as_millis() as u64, ..result.clone() }
    }

    /// Changes the result so far, and writes it.
    pub(crate) fn update(&self, change: impl FnOnce(&mut ShardResult)) -> Result<(), Failure> {
        let mut result = self.result.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut result);
        result.ms = self.began.elapsed().as_millis() as u64;
        write_whole(&self.path, &json_line(&*result)?)
    }
}

/// Writes each failure into the file, and passes every event on.
pub(crate) struct FailureWriter {
    pub(crate) file: Arc<ResultFile>,
    pub(crate) next: Arc<dyn Events>,
}

impl Events for FailureWriter {
    fn emit(&self, event: Event<'_>) {
        if let Event::ChecksFailed { run, checks } = event {
            // The end of the shard writes the file again, and reports an error then.
            let _ = self.file.update(|result| {
                result.run = Some(run.to_owned());
                result.checks.extend(checks.iter().cloned().map(redact_finished));
            });
        }
        self.next.emit(event);
    }
}
