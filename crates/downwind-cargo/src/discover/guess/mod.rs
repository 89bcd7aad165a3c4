//! Heuristics for the inputs that code reaches in ways that only running it would show.

pub(super) mod caller_relative;
pub(super) mod ignored_files;
pub(super) mod parent_traversals;
pub(super) mod path_candidates;
pub(super) mod path_refs;
pub(super) mod programs;
pub(super) mod sibling_files;
pub(super) mod transitive_sources;
pub(super) mod words;
