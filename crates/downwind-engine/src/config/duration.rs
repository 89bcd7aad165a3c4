//! Lengths of time as users write them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

/// Reads a length such as `7d` or `1h 30s`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let span = text
        .trim()
        .parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = span.ok().and_then(|duration| duration.try_into().ok());
    duration
        .ok_or_else(|| format!("`{text}` is no length of time, such as `7d`, `90m` or `1h 30s`"))
}
