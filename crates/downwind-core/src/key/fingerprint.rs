//! The key under which a target's results are stored.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_schema::digest::{Digest, Encoder};

/// Rises with every change to how a key, or any digest in it, is encoded.
pub const KEY_FORMAT: u32 = 1;

/// Starts the name of the part that holds an ignored file, which a test may have written.
pub(super) const IGNORED: &str = "ignored ";

/// The name of the part that covers all that a check's steps use.
pub const READS_PART: &str = "reads";
/// The name of the part that stands in for it where that is not known. A failure then counts for
/// these very files, and no pass counts at all.
pub const TREE_PART: &str = "tree";

/// The parts of a key, by the names that `why` shows.
pub type Parts = BTreeMap<Arc<str>, Digest>;

/// A fingerprint, with what it was made of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// Covers the format, the target and every part.
    pub digest: Digest,
    /// The parts.
    pub parts: Parts,
}

/// Why a target has no key. It then runs, and leaves no green.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("{0}")]
pub struct NoKeyReason(pub Arc<str>);

impl Key {
    pub(super) fn new(id: &str, parts: Parts) -> Self {
        let mut encoder = Encoder::new("fingerprint");
        encoder.number(KEY_FORMAT.into()).bytes(id).number(parts.len() as u64);
        let digest = parts
            .iter()
            .fold(&mut encoder, |encoder, (name, part)| encoder.bytes(&**name).digest(part))
            .finish();
        Self { digest, parts }
    }

    /// The key with one more part, [`READS_PART`] or [`TREE_PART`].
    #[must_use]
    pub fn with_part(&self, name: &str, part: Digest) -> Self {
        let mut parts = self.parts.clone();
        parts.insert(name.into(), part);
        Self { digest: Self::digest_with_part(self.digest, name, part), parts }
    }

    /// The digest of that key. A gate works it out, and has only the digests to go by.
    pub fn digest_with_part(digest: Digest, name: &str, part: Digest) -> Digest {
        Encoder::new("extended fingerprint").digest(&digest).bytes(name).digest(&part).finish()
    }

    /// The name of the part that holds a variable.
    pub fn variable_part(name: &str) -> Arc<str> {
        format!("variable {name}").into()
    }

    /// Whether the part with this name is a variable.
    pub fn is_variable_part(name: &str) -> bool {
        name.starts_with(&*Self::variable_part(""))
    }

    /// Whether all that this covers is the same in the key that the target has after its run.
    pub fn still_holds(&self, after: &Self) -> bool {
        let is_output =
            |name: &Arc<str>| name.starts_with(IGNORED) && !self.parts.contains_key(name);
        self.parts.iter().eq(after.parts.iter().filter(|(name, _)| !is_output(name)))
    }

    /// The parts as they are stored: enough to tell which one differs.
    pub fn abbreviated(&self) -> BTreeMap<String, String> {
        self.parts.iter().map(|(name, part)| (name.to_string(), format!("{part:.12}"))).collect()
    }

    /// The names of the parts that differ from those of a stored key.
    pub fn differences(&self, stored: &BTreeMap<String, String>) -> Vec<String> {
        let own = self.abbreviated();
        let names: BTreeSet<_> = own.keys().chain(stored.keys()).collect();
        names.into_iter().filter(|name| own.get(*name) != stored.get(*name)).cloned().collect()
    }
}
