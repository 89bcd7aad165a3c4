//! The keys under which results are stored.

mod fingerprint;
mod result_key;

pub use fingerprint::{Inputs, KEY_FORMAT, Key, NoKeyReason, Parts};
pub use result_key::ResultKey;
