//! Reading content from the object store.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, PoisonError, mpsc};

use bstr::ByteSlice;
use downwind_core::repo::limits::Limit;
use downwind_core::repo::{Entry, ObjectId};
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Blob, Visit};

use crate::disk::SHARED_BATCH;
use crate::error::{self, Result};
use crate::fetch;
use crate::repository::GitFolder;

/// The blobs still to deliver, each with the positions of the entries that share it.
type Wanted = BTreeMap<ObjectId, Vec<usize>>;

/// Visits the entries at `positions`. A folder can be a submodule in one revision and plain in
/// another, so each repository around an entry is asked in turn, and all before any fetch.
pub(crate) fn read(
    innermost_first: &[&GitFolder],
    entries: &[&Entry],
    positions: Vec<usize>,
    limit: Option<Limit>,
    visit: &Visit<'_>,
) -> Result<()> {
    let mut wanted = Wanted::new();
    for position in positions {
        wanted.entry(entries[position].id).or_default().push(position);
    }
    let wanted_from = |repository: &GitFolder, wanted: &Wanted| -> Vec<ObjectId> {
        let is_inside = |&position: &usize| entries[position].path.is_within(&repository.prefix);
        wanted.iter().filter(|(_, at)| at.iter().any(is_inside)).map(|(&id, _)| id).collect()
    };
    for repository in innermost_first {
        // If git dies at a missing blob, the second round gets the rest or reports the failure.
        deliver(repository, &wanted_from(repository, &wanted), &mut wanted, limit, visit)?;
    }
    let mut failure = None;
    for repository in innermost_first {
        let ids = wanted_from(repository, &wanted);
        let mut lacking = missing(repository, &ids)?;
        match fetch::blobs(repository, &lacking) {
            Ok(true) => lacking.clear(),
            Ok(false) => {}
            Err(error) => failure = Some(error),
        }
        let present: Vec<_> = ids.into_iter().filter(|id| !lacking.contains(id)).collect();
        failure = failure.or(deliver(repository, &present, &mut wanted, limit, visit)?);
    }
    let Some(entry) = wanted.values().flatten().next().map(|&position| entries[position]) else {
        return Ok(());
    };
    Err(failure.unwrap_or_else(|| {
        error::unavailable(
            format!("the repository lacks the content of {} ({:.10})", entry.path, entry.id),
            "if the file was being edited, run again; otherwise check the clone with `git fsck`",
        )
    }))
}

/// Those of the objects that are not here. It fetches nothing, whatever git's version.
pub(crate) fn missing(repository: &GitFolder, ids: &[ObjectId]) -> Result<HashSet<ObjectId>> {
    let mut missing: HashSet<ObjectId> = ids.iter().copied().collect();
    if missing.is_empty() {
        return Ok(missing);
    }
    // The filter keeps a commit's tree from being listed; objects that are named always pass.
    let call = repository.git(&["rev-list", "--objects", "--no-object-names", "--filter=tree:0"]);
    let options = ["--no-walk", "--missing=allow-any", "--ignore-missing", "--stdin"];
    for id in call.args(options).lines(ids).without_lazy_fetch().ids()? {
        missing.remove(&id);
    }
    Ok(missing)
}

/// Visits those of `ids` that one `cat-file` gives, and takes them out of `wanted`. If git dies,
/// that is returned as a value, since it may only mean that a blob has to be fetched.
fn deliver(
    repository: &GitFolder,
    ids: &[ObjectId],
    wanted: &mut Wanted,
    limit: Option<Limit>,
    visit: &Visit<'_>,
) -> Result<Option<Failure>> {
    if ids.is_empty() {
        return Ok(None);
    }
    let visit_all = |positions: &[usize], bytes: &[u8]| {
        for &position in positions {
            visit(position, Blob { bytes, matches_id: true });
        }
    };
    if ids.len() < SHARED_BATCH {
        return cat_file(repository, ids, limit, &mut |id, bytes| {
            visit_all(&wanted.remove(&id).unwrap_or_default(), bytes);
        });
    }
    // A short queue bounds the memory. When it is full, the reading thread does the work itself.
    let (queue, queued) = mpsc::sync_channel::<(Vec<usize>, Vec<u8>)>(4);
    let queued = Mutex::new(queued);
    let help = || {
        for (positions, bytes) in queued.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            visit_all(&positions, &bytes);
        }
    };
    let distribute = move || {
        cat_file(repository, ids, limit, &mut |id, bytes| {
            use mpsc::TrySendError::{Disconnected, Full};
            let work = (wanted.remove(&id).unwrap_or_default(), bytes.to_vec());
            if let Err(Full((positions, _)) | Disconnected((positions, _))) = queue.try_send(work) {
                visit_all(&positions, bytes);
            }
        })
    };
    downwind_os::join(help, distribute).1
}

fn cat_file(
    repository: &GitFolder,
    ids: &[ObjectId],
    limit: Option<Limit>,
    receive: &mut dyn FnMut(ObjectId, &[u8]),
) -> Result<Option<Failure>> {
    let mut call =
        repository.git(&["cat-file", "--batch", "--buffer"]).lines(ids).without_lazy_fetch();
    let mut pending = Vec::new();
    let mut parsed = Ok(());
    let mut take_chunk = |chunk: &[u8]| {
        if parsed.is_ok() {
            pending.extend(chunk);
            parsed = parse_batch(&pending, receive).map(|used| {
                pending.drain(..used);
            });
        }
        if let Some(Err(excess)) = limit.map(|limit| limit.admit(pending.len() as u64)) {
            let id = pending.split_str(" ").next().unwrap_or_default().to_str_lossy();
            let fix = format!("`git log --find-object={id}` shows which file it is");
            parsed = Err(error::unavailable(format!("a file of that revision is {excess}"), fix));
            pending = Vec::new();
        }
    };
    let output = downwind_os::capture_chunks(&mut call.command, &call.input, None, &mut take_chunk)
        .map_err(error::not_run)?;
    parsed?;
    Ok((!output.status.success()).then(|| error::failed("cat-file", &output)))
}

/// Hands over each complete blob at the start of `output`, and returns how many bytes were used.
pub(crate) fn parse_batch(
    output: &[u8],
    receive: &mut dyn FnMut(ObjectId, &[u8]),
) -> Result<usize> {
    let mut rest = output;
    while let Some((header, body)) = rest.split_once_str("\n") {
        if header.ends_with(b" missing") {
            rest = body;
            continue;
        }
        let unparsed = || error::unparsed("cat-file", header);
        let (id, size) = parse_header(header).ok_or_else(unparsed)?;
        match body.split_at_checked(size) {
            None | Some((_, [])) => break,
            Some((bytes, [b'\n', after @ ..])) => {
                receive(id, bytes);
                rest = after;
            }
            Some(_) => return Err(unparsed()),
        }
    }
    Ok(output.len() - rest.len())
}

fn parse_header(header: &[u8]) -> Option<(ObjectId, usize)> {
    let (id, size) = header.split_once_str(" blob ")?;
    Some((ObjectId::from_hex(id)?, size.to_str().ok()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blob_is_delivered_only_when_whole() {
        let id = "a".repeat(40);
        let output = format!("{id} missing\n{id} blob 3\na\nb\n");
        for length in 0..=output.len() {
            let mut seen = Vec::new();
            parse_batch(&output.as_bytes()[..length], &mut |_, bytes| seen.push(bytes.to_vec()))
                .unwrap();
            assert_eq!(seen, if length == output.len() { vec![b"a\nb"] } else { vec![] });
        }
        for bad in [format!("{id} blob 1\nab\n"), format!("{id} tree 1\na\n")] {
            assert!(parse_batch(bad.as_bytes(), &mut |_, _| {}).is_err());
        }
    }
}
