//! What past commits show about selection.

mod backtest;
mod full_run;
mod wideners;

pub use backtest::{Audited, Backtest, ReplayedCommit};
pub use full_run::{FullResult, FullRun, roll_up};
pub use wideners::{Remedy, Widener};
