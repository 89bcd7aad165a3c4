//! What every child inherits, and no variable or file shows.

use rustix::fs::Mode;
use rustix::process::{Resource, geteuid, getrlimit, umask};

/// The mask for new files, whether the user is root, and the limits that tests most often meet. Other
/// limits follow the size of the machine.
///
/// It must be called before any thread creates files, since the mask can only be read by setting it.
pub fn process_limits() -> Vec<u64> {
    let mask = umask(Mode::RWXG | Mode::RWXO);
    umask(mask);
    let resources = [Resource::Nofile, Resource::Stack, Resource::As, Resource::Fsize];
    let limits = resources.map(|resource| getrlimit(resource).current.unwrap_or(u64::MAX));
    [mask.bits().into(), geteuid().is_root().into()].into_iter().chain(limits).collect()
}
