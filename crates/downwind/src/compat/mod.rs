//! Stand-ins for the commands of other tools, so that scripts written for those keep working.

mod bazel_diff;
mod cache_diff;

pub(crate) use bazel_diff::bazel_diff;
pub(crate) use cache_diff::cache_diff;
