//! Stand-ins for other tools.

pub mod bazel_diff;
