//! Models in the store.
//!
//! A model is kept under the hash of its own bytes, so a damaged one is a miss. Small pointers lead
//! to it from each tree that it serves: one by what the user asked, for use without Bazel, and one
//! by what Bazel made of that.

use downwind_core::graph::RULES_VERSION;
use downwind_engine::storage::{GuardedStore, Lookup};
use downwind_schema::digest::{Digest, Encoder};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::graph::{FORMAT, Model};
use super::preconditions::ModelPreconditions;

#[derive(Serialize, Deserialize)]
struct ModelPointer {
    model: Digest,
    preconditions: ModelPreconditions,
}

#[derive(Clone, Copy)]
pub(crate) struct ModelCache<'a> {
    pub(crate) store: &'a GuardedStore,
    pub(crate) clock: &'a dyn Fn() -> Timestamp,
}

/// Starts the key of a pointer.
pub(crate) fn pointer_key(kind: &str, tree: &Digest) -> Encoder {
    let mut key = Encoder::new(kind);
    key.number(FORMAT.into()).number(RULES_VERSION.into()).bytes(env!("CARGO_PKG_VERSION"));
    key.bytes(std::env::consts::OS).bytes(std::env::consts::ARCH).digest(tree);
    key
}

impl ModelCache<'_> {
    /// The model behind a pointer, if that is whole and its preconditions are accepted.
    pub(crate) fn find(
        &self,
        key: &Digest,
        accepts: impl Fn(&ModelPreconditions) -> bool,
    ) -> Option<Model> {
        let stored = self.blob(key)?;
        let (checksum, body) = stored.split_first_chunk::<32>()?;
        if checksum_of(key, body).0 != *checksum {
            return None;
        }
        let ModelPointer { model: address, preconditions } = postcard::from_bytes(body).ok()?;
        if !accepts(&preconditions) {
            return None;
        }
        let bytes = self.blob(&address)?;
        if address_of(&bytes) != address {
            return None;
        }
        let model: Model = postcard::from_bytes(&bytes).ok()?;
        model.is_whole().then_some(Model { preconditions, address: Some(address), ..model })
    }

    /// A store that fails is as good as one without the model, which Bazel then makes again.
    fn blob(&self, key: &Digest) -> Option<Vec<u8>> {
        match self.store.blob(key) {
            Lookup::Found(bytes) => bytes,
            Lookup::Unavailable => None,
        }
    }

    /// Stores a model, and notes in it where.
    pub(crate) fn put(&self, model: &mut Model) {
        let Ok(bytes) = postcard::to_stdvec(model) else { return };
        let address = address_of(&bytes);
        self.store.put_blob(&address, bytes, (self.clock)());
        model.address = Some(address);
    }

    /// Does nothing for a model that is not stored.
    pub(crate) fn put_pointer(&self, key: &Digest, model: &Model) {
        let Some(address) = model.address else { return };
        let pointer = ModelPointer { model: address, preconditions: model.preconditions.clone() };
        if let Ok(body) = postcard::to_stdvec(&pointer) {
            self.store.put_blob(
                key,
                [&checksum_of(key, &body).0[..], &body].concat(),
                (self.clock)(),
            );
        }
    }
}

fn address_of(bytes: &[u8]) -> Digest {
    Digest::of("bazel model", blake3::hash(bytes).as_bytes())
}

fn checksum_of(key: &Digest, body: &[u8]) -> Digest {
    Encoder::new("bazel ticket").digest(key).bytes(body).finish()
}
