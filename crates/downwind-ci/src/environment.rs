//! The variables of a job.

/// Looks up a variable that is set and not empty.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;
