//! Real servers for shared stores, on the loopback address.

mod access;
mod certificate;
mod clickhouse;
mod minio;
mod relay;
mod server;
mod shared_store;

pub use access::Access;
pub use clickhouse::ClickHouse;
pub use minio::Minio;
pub use relay::Relay;
pub use server::StoreServer;
pub use shared_store::SharedStore;
