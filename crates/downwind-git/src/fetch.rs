//! Fetching objects by id, which moves no ref.

use std::collections::HashSet;
use std::time::Duration;

use downwind_core::repo::ObjectId;

use crate::config;
use crate::error::{self, Result};
use crate::repository::{GitCommand, GitFolder};

const BLOB_TIME_LIMIT: Duration = Duration::from_secs(300);

/// Keeps a fetch to objects alone, whatever the config asks for.
const OBJECTS_ONLY: [&str; 7] = [
    "--quiet",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-auto-gc",
    "--recurse-submodules=no",
    "--stdin",
];

/// Gets the blobs that a partial clone lacks, in one request. False if nothing was fetched.
pub(crate) fn blobs(repository: &GitFolder, ids: &HashSet<ObjectId>) -> Result<bool> {
    if ids.is_empty() {
        return Ok(false);
    }
    let mut outcome = Ok(false);
    for remote in config::promisor_remotes(repository)? {
        // As in git's own lazy fetch: told of our commits, the server would assume their blobs.
        let arguments = ["-c", "fetch.negotiationAlgorithm=noop", "fetch", "--filter=blob:none"];
        let Err(reason) = run(repository.git(&arguments).lines(ids), &remote, BLOB_TIME_LIMIT)
        else {
            return Ok(true);
        };
        outcome = Err(error::unavailable(
            format!("cannot fetch the files that this partial clone lacks from {remote}: {reason}"),
            "check that the remote can be reached without a prompt, or clone without `--filter`",
        ));
    }
    outcome
}

/// Gets `depth` more commits behind the shallow boundary. The error is git's reason.
pub(crate) fn history(
    repository: &GitFolder,
    remote: &str,
    boundary: &[ObjectId],
    depth: u32,
    time_limit: Duration,
) -> std::result::Result<(), String> {
    // Unlike the tips, which may be local work, the boundary commits came from a remote.
    let call = repository.git(&["fetch", &format!("--deepen={depth}")]).lines(boundary);
    run(call, remote, time_limit)
}

fn run(call: GitCommand, remote: &str, time_limit: Duration) -> std::result::Result<(), String> {
    let GitCommand { mut command, input, .. } = call.args(OBJECTS_ONLY).args(["--", remote]);
    match downwind_os::capture_chunks(&mut command, &input, Some(time_limit), &mut |_| {}) {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(error::message(&output)),
        Err(error) => Err(error.to_string()),
    }
}
