//! The last stage: writes what has happened to the store.

mod carried;
mod commit;
mod early_reds;
mod gate;
mod learned_inputs;
mod parts;
mod recorder;
mod results;
mod run_log;
mod steps;
mod supersede;
mod verify;

pub(crate) use carried::carry_passes;
pub use commit::clean_commit;
pub(crate) use commit::{pending_commit_result, record_commit_result};
pub(crate) use early_reds::EarlyReds;
pub use gate::GateResults;
pub(crate) use learned_inputs::record_learned_inputs;
pub(crate) use parts::keep_part_passes;
pub(crate) use recorder::Recorder;
pub(crate) use results::record_results;
pub(crate) use run_log::RunLog;
pub(crate) use steps::record_steps;
pub(crate) use supersede::SupersedeMonitor;
pub(crate) use verify::FinishedJob;
