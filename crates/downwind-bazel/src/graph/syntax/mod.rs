//! Just enough of the syntax of Bazel's and git's own files to compare them without comments and spacing.

pub(super) mod attributes;
pub(super) mod rc;
pub(super) mod starlark;
