//! The time, and moments as users write them.

use std::time::Instant;

use downwind_engine::config::parse_duration;
use downwind_engine::failure::Failure;
use jiff::Timestamp;
use jiff::tz::Offset;

/// Starts the clock at another time, to try out expiry and rechecks.
const VARIABLE: &str = "DOWNWIND_CLOCK";

pub(crate) fn clock() -> Result<impl Fn() -> Timestamp + use<>, Failure> {
    let unreadable = |error| {
        Failure::usage(
            format!("{VARIABLE} is no time: {error}"),
            "write it as `2030-01-31T12:00:00Z`",
        )
    };
    let named = std::env::var(VARIABLE).ok().filter(|text| !text.is_empty());
    let start = named.map(|text| text.parse::<Timestamp>()).transpose().map_err(unreadable)?;
    let since = Instant::now();
    Ok(move || {
        start.map_or_else(Timestamp::now, |start| {
            start.checked_add(since.elapsed()).unwrap_or(start)
        })
    })
}

/// A time, the start of a day in UTC, or an age.
pub(crate) fn parse_moment(text: &str, now: Timestamp) -> Result<Timestamp, Failure> {
    let in_utc = || Offset::UTC.to_timestamp(text.trim().parse().ok()?).ok();
    let ago = || Some(now.checked_sub(parse_duration(text).ok()?).unwrap_or(Timestamp::MIN));
    text.trim().parse().ok().or_else(in_utc).or_else(ago).ok_or_else(|| {
        let fix =
            "write an age such as `30d`, a date such as `2030-01-31`, or `2030-01-31T12:00:00Z`";
        Failure::usage(format!("`{text}` is no time"), fix)
    })
}
