//! What a build system implements to plug in.

mod job;
mod plugin;
mod services;
mod task;
mod workspace;

pub use job::{DISPLACED_FOLDER, Job, JobReport, JobWatch, Purpose, RunMode, Stop};
pub use plugin::{Backend, Location, Tool, choose_backend};
pub use services::Services;
pub use task::{TaskCall, TaskOutcome};
pub use workspace::{
    EvidenceSource, Examination, GraphRequest, GraphSource, Graphs, Isolation, KeyEnvironment,
    Modelling, Observer, ResultCache, Trimmed, Workspace,
};
