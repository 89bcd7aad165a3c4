//! The graph of inputs that a build system lays over the files of a revision.

mod compile_check;
mod dependents;
mod external;
mod invalidator;
mod merkle;
mod node;
mod rule;
mod snapshot;
mod target;
mod unit;

pub use compile_check::CompileCheck;
pub use dependents::Dependents;
pub use external::External;
pub use invalidator::{Boundary, Invalidator};
pub use node::{Edge, EdgeKind, Fact, Node, NodeId, Site};
pub use rule::{
    CI_CONFIG, DOWNWIND_CONFIG, Fallback, GLOBAL_INPUT, RULES_VERSION, Recognised, Rule,
    SHARED_RULES, UNOWNED_FILE,
};
pub use snapshot::{Snapshot, SnapshotBuilder};
pub use target::{Target, TargetInfo};
pub use unit::{PlacedTask, PlacedUnit, Task, Unit};
