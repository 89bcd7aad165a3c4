//! A store, guarded so that its failures only make more run.

mod guarded_store;
mod outbox;
mod worker;

pub use guarded_store::{GuardedStore, Lookup};
pub(crate) use outbox::Batch;
pub use outbox::Outbox;
pub(crate) use worker::StoreWorker;
