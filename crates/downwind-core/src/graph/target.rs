//! The things that can be selected.

use std::sync::Arc;

use downwind_schema::ids::TargetId;
use downwind_schema::path::RepoPath;

use super::node::NodeId;

/// The properties of a target that a plan can group by.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TargetInfo {
    /// The folder of its package.
    pub folder: RepoPath,
    /// The kind of rule, such as `cc_test`.
    pub kind: Arc<str>,
    /// Its tags.
    pub tags: Vec<Arc<str>>,
    /// The size that it declares, such as `small`.
    pub size: Option<Arc<str>>,
}

/// Something whose tests can be run or skipped.
#[derive(Clone, Debug)]
pub struct Target {
    /// What the build system calls it.
    pub id: TargetId,
    /// The node that reaches all of its inputs.
    pub node: NodeId,
}
