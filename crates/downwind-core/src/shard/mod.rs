//! Splitting a run over CI jobs, and judging their results.

mod affinity;
mod attempts;
mod balance;
mod gate_verdict;
mod groups;
mod split;
mod times;

pub use affinity::build_order;
pub use attempts::{Attempts, FailedCheck};
pub use gate_verdict::{GateJob, GateVerdict, ShardStatus, ShardVerdict};
pub use groups::{GroupBy, GroupByError, Prefix};
pub use split::{ShardHints, ShardPolicy, TooManyGroups};
pub use times::Times;
