//! Keeping secrets out of logs, records and the files that a job uploads.
//!
//! A list of suspicious names misses whatever nobody thought of. So every list here is of what is
//! harmless, and the rest is masked.

mod arguments;
mod escapes;
mod fields;
mod harmless;
mod known;
mod mask;
mod secrets;
mod urls;

pub use arguments::{fits_redacted_arguments, hide_arguments, redact_arguments};
pub use known::{hide_variable, redact_output};
pub use urls::{redact, redact_link};
