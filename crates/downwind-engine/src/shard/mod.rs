//! Splits a plan over CI jobs.

mod arguments;
mod split;

pub(crate) use arguments::plan_arguments;
pub use arguments::shard_request;
pub use split::Planning;
pub(crate) use split::{Decided, Split, split};
