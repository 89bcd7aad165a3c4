//! Splitting a run over CI jobs, and judging their results.

mod affinity;
mod attempts;
mod balance;
mod gate_verdict;
mod groups;
mod part_greens;
mod pieces;
mod separated;
mod split;
mod test_times;
mod times;

pub use affinity::build_order;
pub use attempts::{Attempts, FailedCheck};
pub use gate_verdict::{GateJob, GateVerdict, ShardStatus, ShardVerdict};
pub use groups::{GroupBy, GroupByError, Prefix};
pub use pieces::Divisibility;
pub use separated::SeparatedChecks;
pub use split::{ShardHints, ShardPolicy, TooManyGroups};
pub use test_times::{LEAST_GAIN_MS, TestTimes};
pub use times::Times;
