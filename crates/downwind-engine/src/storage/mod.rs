//! A store, guarded so that its failures only make more run, and a memo that only saves time.

mod guarded_store;
mod memo;
mod outbox;
mod test_times;
mod worker;

pub use guarded_store::{GuardedStore, Lookup};
pub use memo::Memo;
pub(crate) use outbox::Batch;
pub use outbox::Outbox;
pub(crate) use test_times::{read_test_times, update_test_times};
pub(crate) use worker::StoreWorker;
