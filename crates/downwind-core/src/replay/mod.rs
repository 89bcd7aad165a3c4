//! What past commits show about selection.

mod backtest;

pub use backtest::{
    Audited, Backtest, FullRun, Remedy, ReplayedCommit, Verified, Widener, roll_up,
};
