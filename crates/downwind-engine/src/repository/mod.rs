//! The checkout: its revisions, and its files on disk.

mod contents;
mod export;
mod ignored;
mod paths;
mod revision;
mod untracked;
mod write_detector;

pub use contents::{read_file, read_links};
pub use export::{export, scratch_failure, scratch_root};
pub use ignored::ignored_below;
pub use paths::with_real_folder;
pub use revision::{Base, Blob, Checkout, Repository, Revision, StateReads, Visit};
pub(crate) use untracked::untracked_digest;
pub(crate) use write_detector::WriteDetector;
