//! Deployable binaries that are compiled by themselves, as a release would compile them.
//!
//! A test build has the features of dev-dependencies and of every other member, which can hide an
//! error that the binary's own build has. Config and output call these checks gates.

use downwind_schema::ids::Suite;

use super::node::NodeId;
use super::target::Target;

/// One deployable binary.
#[derive(Clone, Debug)]
pub struct CompileCheck {
    /// Its package, and its own name.
    pub suite: Suite,
    /// Reaches the inputs whose change calls for the check.
    pub trigger: Target,
    /// Reaches all of its inputs.
    pub node: NodeId,
}
