//! Failures that are on their way to a store, kept on this machine until they have arrived.
//!
//! A failure revokes the green at its key. If it were lost, because the store is down or the
//! process is killed, the next run would skip the test on that green.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use downwind_schema::records::{Record, StoredResult};

use crate::failure::{Failure, FailureKind};
use crate::ports::Store;

/// How long a failure is kept if its store never takes it. A store keeps its own as long by default.
const LONGEST_WAIT: Duration = Duration::from_secs(90 * 24 * 60 * 60);
const EXTENSION: &str = "json";

/// The undelivered failures of one store. Each file in its folder holds a batch of them.
#[derive(Clone, Debug)]
pub struct Outbox {
    folder: PathBuf,
}

/// One file of an [`Outbox`].
#[derive(Debug)]
pub(crate) struct Batch {
    file: PathBuf,
}

impl Outbox {
    /// The folder is made when the first failure is kept.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Writes failures to the disk. The file appears only when it is whole.
    pub(crate) fn keep(&self, failures: &[StoredResult]) -> io::Result<Batch> {
        fs::create_dir_all(&self.folder)?;
        let mut temporary = tempfile::NamedTempFile::new_in(&self.folder)?;
        temporary.write_all(&serde_json::to_vec(failures)?)?;
        temporary.as_file().sync_all()?;
        let file = self.folder.join(format!("{}.{EXTENSION}", uuid::Uuid::now_v7()));
        temporary.persist(&file).map_err(|error| error.error)?;
        Ok(Batch { file })
    }

    /// Every failure that is waiting.
    pub(crate) fn failures(&self) -> Result<Vec<StoredResult>, Failure> {
        Ok(self.batches()?.into_iter().flat_map(|(_, failures)| failures).collect())
    }

    /// Writes every waiting failure to the store in one call, and then forgets them.
    pub(crate) fn deliver(&self, store: &mut dyn Store) -> Result<(), Failure> {
        let (batches, failures): (Vec<Batch>, Vec<Vec<StoredResult>>) =
            self.batches()?.into_iter().unzip();
        let records: Vec<Record> = failures.into_iter().flatten().map(Record::Result).collect();
        if !records.is_empty() {
            store.append(&records)?;
        }
        batches.into_iter().for_each(Batch::remove);
        Ok(())
    }

    fn batches(&self) -> Result<Vec<(Batch, Vec<StoredResult>)>, Failure> {
        let entries = match fs::read_dir(&self.folder) {
            Ok(entries) => entries,
            Err(error) if is_absent(&error) => return Ok(Vec::new()),
            Err(error) => return Err(unreadable(&self.folder, &error)),
        };
        let mut batches = Vec::new();
        for entry in entries {
            let file = entry.map_err(|error| unreadable(&self.folder, &error))?.path();
            if file.extension().is_none_or(|extension| extension != EXTENSION) {
                continue;
            }
            let batch = Batch { file };
            if batch.is_too_old() {
                batch.remove();
                continue;
            }
            match batch.read() {
                Ok(failures) => batches.push((batch, failures)),
                // Another run has just delivered it.
                Err(error) if is_absent(&error) => {}
                Err(error) => return Err(unreadable(&batch.file, &error)),
            }
        }
        Ok(batches)
    }
}

impl Batch {
    /// A file that cannot be removed is delivered again, which costs one more run of its tests.
    pub(crate) fn remove(self) {
        let _ = fs::remove_file(self.file);
    }

    fn read(&self) -> io::Result<Vec<StoredResult>> {
        Ok(serde_json::from_slice(&fs::read(&self.file)?)?)
    }

    fn is_too_old(&self) -> bool {
        let written = fs::metadata(&self.file).and_then(|metadata| metadata.modified());
        written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LONGEST_WAIT))
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn unreadable(path: &Path, error: &io::Error) -> Failure {
    Failure {
        kind: FailureKind::Unavailable,
        cause: format!("cannot read the undelivered failures in {}: {error}", path.display()),
        fix: "run `downwind store forget --all`, and then delete it".to_owned(),
    }
}
