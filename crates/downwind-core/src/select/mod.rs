//! Which targets a change can affect, by two graphs or by a cache.

mod cache_probe;
mod explain;
mod narrowing;
mod obstacle;
mod scope;
mod selection;
mod verdict;

pub use cache_probe::{CacheAnswer, EvidenceLost, MassMiss, Probe, option_differences};
pub use explain::{Change, ChangeTrace, Hop};
pub use narrowing::Narrowable;
pub use obstacle::{Obstacle, ObstacleKind};
pub use scope::{MatchedTargets, matching};
pub use selection::{Baseline, Selection, changed_invalidators, select};
pub use verdict::{NearestChange, Reason, Unaffected, Verdict};
