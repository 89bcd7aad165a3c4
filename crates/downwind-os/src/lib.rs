//! All that a port to another system would replace: child processes, signals, the shell, and the
//! identity, times and permissions of files. It also masks secrets in what children print.
//!
//! This crate is internal to downwind and has no stable API.
//!
//! Children stay in downwind's process group, so they use the terminal as if a shell had started
//! them. To end them, the process tree is walked instead. That needs Linux; elsewhere only direct
//! children are ended.

mod account;
mod cancellation;
mod children;
mod colour;
mod error;
mod files;
mod inherited;
mod interruption;
mod last_words;
mod lineage;
mod parallel;
mod process_table;
mod redact;
mod relay;
mod run;
mod scratch;
mod shell;
mod signals;
mod supervise;
mod terminate;

pub use account::{account_home, host_name};
pub use cancellation::{cancel, is_cancelled};
pub use colour::wants_no_colour;
pub use error::Error;
pub use files::{
    FileIdentity, FileStamp, FileTime, create_new, is_executable, is_restricted,
    make_folder_writable, notable_permissions, open_without_following, path_of_bytes,
    redirected_outputs, symlink, usual_permissions,
};
pub use inherited::{Terminals, process_limits};
pub use interruption::interrupted;
pub use last_words::LastWords;
pub use lineage::lineage;
pub use parallel::join;
pub use redact::{
    fits_redacted_arguments, hide_arguments, hide_variable, redact, redact_arguments, redact_link,
    redact_output,
};
pub use relay::{outputs_are_one, relay_stderr};
pub use run::{Listener, Stdout, capture, capture_chunks, listen_with, replace_process, stream};
pub use scratch::ScratchFolder;
pub use shell::{SHELL, shell_script};
pub use signals::handle_signals;
