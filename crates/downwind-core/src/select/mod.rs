//! Which targets a change can affect, by two graphs or by a cache.

mod by_steps;
mod cache_probe;
mod explain;
mod obstacle;
mod scope;
mod selection;
mod verdict;

pub use by_steps::{Changes, StepChanges};
pub use cache_probe::{CacheAnswer, EvidenceLost, MassMiss, Probe, option_differences};
pub use explain::{Change, ChangeTrace, Hop};
pub use obstacle::{Obstacle, ObstacleKind};
pub use scope::{MatchedTargets, matching};
pub use selection::{Baseline, Selection, changed_invalidators, select};
pub use verdict::{NearestChange, Reason, Unaffected, Verdict};
