//! Child processes, signals, timeouts and redaction, on Unix.
//!
//! This crate is internal to downwind and has no stable API.
//!
//! Children stay in downwind's process group, so they use the terminal as if a shell had started
//! them. To end them, the process tree is walked instead. That needs Linux; elsewhere only direct
//! children are ended.

mod children;
mod colour;
mod error;
mod last_words;
mod lineage;
mod overhear;
mod process_table;
mod redact;
mod run;
mod scratch;
mod signals;
mod supervise;
mod terminate;
mod withdrawal;

pub use colour::wants_no_colour;
pub use error::Error;
pub use last_words::LastWords;
pub use lineage::lineage;
pub use overhear::overhear_stderr;
pub use redact::{
    fits_redacted_arguments, hide_arguments, hide_variable, redact, redact_arguments, redact_link,
    redact_output,
};
pub use run::{Listener, Stdout, capture, capture_chunks, listen_with, replace_process, stream};
pub use scratch::ScratchFolder;
pub use signals::{handle_signals, interrupted};
pub use withdrawal::{is_withdrawn, withdraw};
