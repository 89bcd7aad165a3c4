//! Which release of Bazel answers.

use crate::client::bazel::Bazel;
use crate::client::invocation::Invocation;
use crate::error::Error;

const OLDEST_MAJOR: u32 = 7;

/// `None` for a Bazel that is built from source, and so has no number.
pub(crate) fn major(version: &str) -> Option<u32> {
    version.split('.').next()?.parse().ok()
}

/// It is an error if the version is too old.
pub(super) fn check(version: &str) -> Result<(), Error> {
    match major(version) {
        Some(major) if major < OLDEST_MAJOR => Err(Error::TooOld(version.to_owned())),
        _ => Ok(()),
    }
}

/// For a Bazel that has written no build events.
pub(super) fn ask(bazel: &Bazel) -> Result<Option<String>, Error> {
    let mut output = Vec::new();
    Invocation::new(bazel)?.read(&["version".to_owned()], &mut |chunk| output.extend(chunk))?;
    let text = String::from_utf8_lossy(&output);
    Ok(text.lines().find_map(|line| line.strip_prefix("Build label: ")).map(str::to_owned))
}
