//! Remembers results that depend only on their key. Losing it costs time and nothing else.
//!
//! The file is a run of chunks: a length, a checksum, and a list of keys and values. A run appends
//! one chunk, so that a small change writes little and concurrent runs need no lock.

use std::fs;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use downwind_schema::digest::Digest;
use foldhash::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Entries that this run did not use are dropped once they outweigh those it did by this much.
const SLACK: usize = 2 << 20;

/// A cache of whatever is costly to work out again, such as scans and the hashes of files.
pub struct Memo {
    /// Read on another thread, while git lists the revisions.
    file: LazyLock<MemoFile, Box<dyn FnOnce() -> MemoFile + Send>>,
    added: Mutex<HashMap<Box<[u8]>, Vec<u8>>>,
}

/// What earlier runs have left.
#[derive(Default)]
struct MemoFile {
    path: Option<PathBuf>,
    /// Names what has computed the values. A file with another stamp counts as empty.
    stamp: String,
    bytes: Vec<u8>,
    is_damaged: bool,
    /// Where in `bytes` each value is, and whether this run has used it.
    stored: HashMap<Box<[u8]>, (Range<usize>, AtomicBool)>,
}

impl MemoFile {
    fn read(path: PathBuf, stamp: String) -> Self {
        let bytes = fs::read(&path).unwrap_or_default();
        let mut file = Self { path: Some(path), stamp, ..Self::default() };
        let mut rest = &bytes[..];
        while let Some((entries, after)) = file.read_chunk(rest) {
            file.stored.reserve(entries.len());
            for (key, value) in entries {
                let start = value.as_ptr().addr() - bytes.as_ptr().addr();
                file.stored
                    .insert(key.into(), (start..start + value.len(), AtomicBool::new(false)));
            }
            rest = after;
        }
        Self { is_damaged: !rest.is_empty(), bytes, ..file }
    }

    fn read_chunk<'a>(&self, bytes: &'a [u8]) -> Option<(Entries<'a>, &'a [u8])> {
        let ((checksum, body), rest): ((Digest, &[u8]), _) =
            postcard::take_from_bytes(bytes).ok()?;
        if checksum != Digest::of(&self.stamp, body) {
            return None;
        }
        Some((postcard::from_bytes(body).ok()?, rest))
    }

    fn chunk(&self, entries: &Entries<'_>) -> io::Result<Vec<u8>> {
        let entries: Vec<_> = entries
            .iter()
            .map(|(key, value)| (bstr::BStr::new(key), bstr::BStr::new(value)))
            .collect();
        let body = postcard::to_stdvec(&entries).map_err(io::Error::other)?;
        postcard::to_stdvec(&(Digest::of(&self.stamp, &body), bstr::BStr::new(&body)))
            .map_err(io::Error::other)
    }
}

impl Memo {
    /// Starts to read the file, if there is one. Without a path, nothing outlives the run.
    pub fn open(path: Option<PathBuf>, stamp: String) -> Self {
        let reader = std::thread::Builder::new()
            .spawn(move || path.map(|path| MemoFile::read(path, stamp)).unwrap_or_default());
        let wait = move || reader.ok().and_then(|thread| thread.join().ok()).unwrap_or_default();
        Self { file: LazyLock::new(Box::new(wait)), added: Mutex::default() }
    }

    /// The value at a key, if there is one of this type.
    pub fn get<T: DeserializeOwned>(&self, key: &[u8]) -> Option<T> {
        match self.file.stored.get(key) {
            Some((range, used)) => {
                used.store(true, Ordering::Relaxed);
                postcard::from_bytes(&self.file.bytes[range.clone()]).ok()
            }
            None => postcard::from_bytes(self.added.lock().ok()?.get(key)?).ok(),
        }
    }

    /// Adds a value.
    pub fn put(&self, key: &[u8], value: &impl Serialize) {
        if let Ok(value) = postcard::to_stdvec(value) {
            self.added.lock().unwrap_or_else(PoisonError::into_inner).insert(key.into(), value);
        }
    }

    /// The value of a key, or else what `make` gives, which is then kept.
    pub fn get_or_make<T: Serialize + DeserializeOwned>(
        &self,
        key: &[u8],
        make: impl FnOnce() -> Option<T>,
    ) -> Option<T> {
        self.get(key).or_else(|| make().inspect(|value| self.put(key, value)))
    }

    /// Writes what was added. A failure means only that the next run computes it again.
    pub fn save(&self) -> io::Result<()> {
        let added = self.added.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(path) = &self.file.path else { return Ok(()) };
        if added.is_empty() {
            return Ok(());
        }
        let mut entries: Entries<'_> =
            added.iter().map(|(key, value)| (&key[..], &value[..])).collect();
        let used = || self.file.stored.iter().filter(|(_, (_, used))| used.load(Ordering::Relaxed));
        let used_size: usize = used().map(|(key, (range, _))| key.len() + range.len()).sum();
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        if !self.file.is_damaged && self.file.bytes.len() <= 2 * used_size + SLACK {
            let mut file = fs::OpenOptions::new().create(true).append(true).open(path)?;
            return file.write_all(&self.file.chunk(&entries)?);
        }
        entries.extend(used().map(|(key, (range, _))| (&key[..], &self.file.bytes[range.clone()])));
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&self.file.chunk(&entries)?)?;
        file.persist(path)?;
        Ok(())
    }
}

type Entries<'a> = Vec<(&'a [u8], &'a [u8])>;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_loses_only_the_chunks_from_there_on_and_is_mended() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("memo");
        let open = || Memo::open(Some(path.clone()), String::new());
        let add = |memo: Memo, key: &str| {
            memo.put(key.as_bytes(), &key);
            memo.save().unwrap();
        };
        let has = |memo: &Memo, key: &str| {
            memo.get::<String>(key.as_bytes()).is_some_and(|value| value == key)
        };
        add(open(), "a");
        add(open(), "b");
        let mut bytes = fs::read(&path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(&path, bytes).unwrap();

        let memo = open();
        assert!(has(&memo, "a") && memo.get::<String>(b"b").is_none());
        add(memo, "c");
        assert!(has(&open(), "a") && has(&open(), "c"));
    }
}
