//! Just enough of the syntax of Bazel's and git's own files to compare them without comments and spacing.

pub(crate) mod attributes;
pub(crate) mod rc;
pub(crate) mod starlark;
