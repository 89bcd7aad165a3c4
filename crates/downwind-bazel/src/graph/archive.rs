//! Models in the store.
//!
//! A model is kept under the hash of its own bytes, so a damaged one is a miss. Small tickets lead
//! to it from each tree that it serves: one by what the user asked, for use without Bazel, and one
//! by what Bazel made of that.

use downwind_core::graph::RULES_VERSION;
use downwind_engine::storage::{GuardedStore, Lookup};
use downwind_schema::digest::{Digest, Encoder};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::model::{FORMAT, Model};
use super::premises::Premises;

#[derive(Serialize, Deserialize)]
struct Ticket {
    model: Digest,
    premises: Premises,
}

#[derive(Clone, Copy)]
pub(super) struct Archive<'a> {
    pub(super) store: &'a GuardedStore,
    pub(super) clock: &'a dyn Fn() -> Timestamp,
}

/// Starts the key of a ticket.
pub(super) fn ticket_key(kind: &str, tree: &Digest) -> Encoder {
    let mut key = Encoder::new(kind);
    key.number(FORMAT.into()).number(RULES_VERSION.into()).bytes(env!("CARGO_PKG_VERSION"));
    key.bytes(std::env::consts::OS).bytes(std::env::consts::ARCH).digest(tree);
    key
}

impl Archive<'_> {
    /// The model behind a ticket, if that is whole and its premises are accepted.
    pub(super) fn find(&self, key: &Digest, accepts: impl Fn(&Premises) -> bool) -> Option<Model> {
        let sealed = self.blob(key)?;
        let (seal, body) = sealed.split_first_chunk::<32>()?;
        let ticket = (seal_of(key, body).0 == *seal).then(|| postcard::from_bytes(body).ok());
        let Ticket { model: address, premises } = ticket??;
        let bytes = accepts(&premises).then(|| self.blob(&address))??;
        let model: Model =
            (address_of(&bytes) == address).then(|| postcard::from_bytes(&bytes).ok())??;
        model.is_whole().then_some(Model { premises, address: Some(address), ..model })
    }

    /// A store that fails is as good as one without the model, which Bazel then makes again.
    fn blob(&self, key: &Digest) -> Option<Vec<u8>> {
        match self.store.blob(key) {
            Lookup::Found(bytes) => bytes,
            Lookup::Unavailable => None,
        }
    }

    /// Stores a model, and notes in it where.
    pub(super) fn put(&self, model: &mut Model) {
        let Ok(bytes) = postcard::to_stdvec(model) else { return };
        let address = address_of(&bytes);
        self.store.put_blob(&address, bytes, (self.clock)());
        model.address = Some(address);
    }

    /// Does nothing for a model that is not stored.
    pub(super) fn put_ticket(&self, key: &Digest, model: &Model) {
        let ticket = model
            .address
            .map(|address| Ticket { model: address, premises: model.premises.clone() });
        if let Some(body) = ticket.and_then(|ticket| postcard::to_stdvec(&ticket).ok()) {
            self.store.put_blob(key, [&seal_of(key, &body).0[..], &body].concat(), (self.clock)());
        }
    }
}

fn address_of(bytes: &[u8]) -> Digest {
    Digest::of("bazel model", blake3::hash(bytes).as_bytes())
}

fn seal_of(key: &Digest, body: &[u8]) -> Digest {
    Encoder::new("bazel ticket").digest(key).bytes(body).finish()
}
