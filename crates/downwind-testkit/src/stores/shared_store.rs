//! What the tests of shared stores need from a server.

use std::ops::Deref;

use super::access::Access;
use super::server::StoreServer;

/// What each kind of server does in a way of its own.
pub trait SharedStore: Deref<Target = StoreServer> + Sync {
    /// Starts an empty store.
    fn start() -> Self;

    /// Starts one that speaks only TLS, under an authority that `DOWNWIND_STORE_CA` names.
    fn start_with_tls() -> Self;

    /// Access for a user whom the server lets read, and nothing else.
    fn reader(&self) -> Access;

    /// Labels a store that is in use as another release of downwind would.
    fn set_format(&self, format: u32);
}
