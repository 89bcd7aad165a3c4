//! The user's wish for plain output, which not every tool reads itself.

/// Whether `NO_COLOR` is set to anything.
pub fn wants_no_colour() -> bool {
    std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
}
