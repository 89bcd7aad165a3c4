//! The contents of files, read in batches and scanned once for each blob.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::SystemTime;

use downwind_core::repo::limits::{self, Excess};
use downwind_core::repo::{Entry, Mode, ObjectId, ci_scripts};
use downwind_engine::failure::{Failure, FailureKind};
use downwind_engine::repository::{Blob, Repository};
use downwind_engine::storage::Memo;
use foldhash::{HashMap, HashSet};

use crate::bounded;
use crate::scan::{Facts, Language, foreign_language, scan, unscanned};

/// What is wanted of a file: its facts in a language, or else its bytes.
type Wanted = Option<Language>;

/// A file's bytes, unless it is too large to parse.
type Text = Result<Arc<[u8]>, Excess>;

pub(crate) struct Contents<'a> {
    pub(crate) source: &'a dyn Repository,
    pub(crate) memo: Memo,
    /// Differs from run to run. In a key of the memo, it keeps a value from later ones.
    pub(crate) run: String,
    facts: RwLock<HashMap<(Language, ObjectId), Arc<Facts>>>,
    texts: RwLock<HashMap<ObjectId, Text>>,
    /// A text on disk did not match its id, since it was edited during the run.
    saw_edited_text: AtomicBool,
}

impl<'a> Contents<'a> {
    pub(crate) fn new(source: &'a dyn Repository, memo: Memo) -> Self {
        Self {
            source,
            memo,
            run: format!("{:?}", SystemTime::now()),
            facts: RwLock::default(),
            texts: RwLock::default(),
            saw_edited_text: false.into(),
        }
    }

    /// How a file is most likely to be needed, judging by its name.
    pub(crate) fn likely_use(entry: &Entry) -> Option<Wanted> {
        let name = entry.path.file_name();
        match entry.mode {
            Mode::Submodule => None,
            Mode::Symlink => Some(Some(Language::Link)),
            _ if name.ends_with(b".rs") => Some(Some(Language::Rust)),
            _ if ci_scripts::may_be_called(entry) => Some(Some(Language::Script)),
            _ if name.ends_with(b".md") => Some(Some(Language::Markdown)),
            _ if name.ends_with(b".toml") || matches!(name, b"Cargo.lock" | b"config") => {
                Some(None)
            }
            _ => foreign_language(name).map(Some),
        }
    }

    /// Reads in one batch whichever of these are not known yet.
    pub(crate) fn load<'e>(
        &self,
        requests: impl Iterator<Item = (&'e Entry, Wanted)>,
    ) -> Result<(), Failure> {
        let mut asked = HashSet::default();
        let is_new = |&(entry, wanted): &(&Entry, Wanted)| match wanted {
            Some(language) => self.known_facts(language, entry.id).is_none(),
            None => self.known_text(entry.id).is_none(),
        };
        let requests = requests
            .filter(is_new)
            .filter(|(entry, _)| self.admit_by_size(entry).is_ok())
            .filter(|(entry, wanted)| asked.insert((entry.id, *wanted)));
        let (entries, wanted): (Vec<&Entry>, Vec<Wanted>) = requests.unzip();
        self.source.read_within(limits::STORED_SOURCE, &entries, &|index, blob| {
            self.take(entries[index].id, wanted[index], blob)
        })
    }

    /// Refuses a huge file before it is read. The disk may hold another version than the entry's,
    /// so nothing of this is remembered under the entry's id.
    fn admit_by_size(&self, entry: &Entry) -> Result<(), Excess> {
        let metadata = self.source.on_disk(&entry.path).symlink_metadata();
        match metadata {
            Ok(metadata) if entry.mode != Mode::Symlink => limits::SOURCE.admit(metadata.len()),
            _ => Ok(()),
        }
    }

    fn take(&self, id: ObjectId, wanted: Wanted, blob: Blob<'_>) {
        let Some(language) = wanted else {
            self.saw_edited_text.fetch_or(!blob.matches_id, Ordering::Relaxed);
            self.texts
                .write()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(id, bounded::admit(blob.bytes).map(|()| blob.bytes.into()));
            return;
        };
        let facts = scan(language, blob.bytes);
        if blob.matches_id {
            self.memo.put(&memo_key(language, id), &facts);
        }
        self.keep(language, id, facts);
    }

    pub(crate) fn facts(&self, language: Language, entry: &Entry) -> Result<Arc<Facts>, Failure> {
        if let Some(facts) = self.known_facts(language, entry.id) {
            return Ok(facts);
        }
        if self.admit_by_size(entry).is_err() {
            return Ok(Arc::new(unscanned(language)));
        }
        self.load([(entry, Some(language))].into_iter())?;
        self.known_facts(language, entry.id).ok_or_else(|| unread(entry))
    }

    pub(crate) fn text(&self, entry: &Entry) -> Result<Arc<[u8]>, Failure> {
        self.load([(entry, None)].into_iter())?;
        let text = self.known_text(entry.id).or_else(|| self.admit_by_size(entry).err().map(Err));
        text.ok_or_else(|| unread(entry))?.map_err(|excess| Failure {
            kind: FailureKind::Unavailable,
            cause: format!("{} is {excess}", entry.path),
            fix: "check that it is the right file".to_owned(),
        })
    }

    /// Remembers a value that was derived from texts, unless one of them was being edited.
    pub(crate) fn remember(&self, key: &[u8], value: &impl serde::Serialize) {
        if !self.saw_edited_text.load(Ordering::Relaxed) {
            self.memo.put(key, value);
        }
    }

    fn known_text(&self, id: ObjectId) -> Option<Text> {
        self.texts.read().ok()?.get(&id).cloned()
    }

    fn known_facts(&self, language: Language, id: ObjectId) -> Option<Arc<Facts>> {
        let decoded = self.facts.read().ok()?.get(&(language, id)).cloned();
        decoded.or_else(|| Some(self.keep(language, id, self.memo.get(&memo_key(language, id))?)))
    }

    fn keep(&self, language: Language, id: ObjectId, facts: Facts) -> Arc<Facts> {
        let facts = Arc::new(facts);
        self.facts
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert((language, id), facts.clone());
        facts
    }
}

fn memo_key(language: Language, id: ObjectId) -> Vec<u8> {
    [&[language as u8], id.as_bytes()].concat()
}

fn unread(entry: &Entry) -> Failure {
    let cause = format!("cannot read {}", entry.path);
    let fix = "run `git fsck`".to_owned();
    Failure { kind: FailureKind::Unavailable, cause, fix }
}
