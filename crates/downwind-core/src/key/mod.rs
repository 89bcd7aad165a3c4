//! The keys under which results are stored.

mod fingerprint;
mod inputs;
mod result_key;

pub use fingerprint::{KEY_FORMAT, Key, NoKeyReason, Parts, READS_PART, TREE_PART};
pub use inputs::Inputs;
pub use result_key::ResultKey;
