//! What the command of a unit or a task has made in the target folder. A clean checkout lacks that
//! when the command starts.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;
use std::time::SystemTime;

use downwind_engine::repository::Revision;
use downwind_schema::ids::CheckId;
use walkdir::WalkDir;

use super::aside::Aside;
use super::stale_programs::profile_folders;
use crate::cargo::Cargo;
use crate::model::Side;
use crate::outputs::disk::{self, change_time};
use crate::outputs::folders::Folders;
use crate::outputs::layout;

const FILE: &str = "downwind/command-leftovers-1.json";

/// By command, each path from the target folder with the time when the command had ended.
type Record = BTreeMap<String, BTreeMap<PathBuf, SystemTime>>;

/// Calls `run`, which gives the paths that the command has made, while those of its last runs are aside.
pub(crate) fn without_leftovers(
    cargo: &Cargo<'_>,
    (head, command): (&Revision, &CheckId),
    run: &mut dyn FnMut() -> Vec<PathBuf>,
) {
    let locks = [&cargo.held_lock, &cargo.commands_lock];
    let lock = locks
        .into_iter()
        .find_map(|lock| lock.lock().unwrap_or_else(PoisonError::into_inner).upgrade());
    let folders = match &lock {
        // The files that an outer run's tests are using must stay where they are.
        Some(lock) => (!lock.is_nested).then(|| lock.folders.clone()),
        // There is no lock for a default folder that the command has yet to make.
        None => Side::load(cargo, head).ok().map(|side| {
            let target = cargo.folder(&side.workspace).join("target");
            Folders { build: target.clone(), target }
        }),
    };
    let Some(folders) = folders else {
        run();
        return;
    };
    without_leftovers_in(&folders, &format!("{} {}", command.unit, command.suite), || ((), run()));
}

/// The same in folders that are locked. `command` is the name under which its paths are recorded.
pub(crate) fn without_leftovers_in<T>(
    folders: &Folders,
    command: &str,
    run: impl FnOnce() -> (T, Vec<PathBuf>),
) -> T {
    let target = &folders.target;
    let mut record: Record =
        serde_json::from_slice(&fs::read(target.join(FILE)).unwrap_or_default())
            .unwrap_or_default();
    let own = record.entry(command.to_owned()).or_default();
    let had_none = own.is_empty();

    let mut aside = Aside::new(folders);
    // What another has written to since is no longer the command's alone.
    own.retain(|path, ended| {
        let path = target.join(path);
        is_unchanged(&path, *ended) && aside.take(&path, None).is_ok()
    });
    let (outcome, mut made) = run();
    drop(aside);

    let real = target.canonicalize().unwrap_or_else(|_| target.clone());
    if made.extract_if(.., |path| *path == real).count() > 0 {
        made.extend(disk::entries(&real));
    }
    let profiles = profile_folders(folders);
    let mut made: Vec<&Path> =
        made.iter().filter_map(|path| path.strip_prefix(&real).ok()).collect();
    // If it has had Cargo build here, any of them may be a script's, which Cargo would not run again.
    if made.iter().any(|inside| layout::is_cargos_place(&target.join(inside), &profiles)) {
        made.clear();
    }
    // A build of its own stays, since making it again in every run could cost more than all the rest.
    let is_leftover = |inside: &&Path| {
        let path = target.join(inside);
        inside.to_str().is_some()
            && disk::is_present(&path)
            && !layout::is_of_a_build(&path, target)
    };
    let ended = SystemTime::now();
    own.extend(made.into_iter().filter(is_leftover).map(|inside| (inside.to_owned(), ended)));
    // Putting a path back has changed its time.
    own.values_mut().for_each(|time| *time = ended);
    if !had_none || !own.is_empty() {
        // Without the record, the next run finds the files as it would by hand.
        let _ = disk::replace_file(&target.join(FILE), &record);
    }
    outcome
}

fn is_unchanged(path: &Path, since: SystemTime) -> bool {
    let mut entries = WalkDir::new(path).follow_root_links(false).into_iter();
    entries.all(|entry| {
        entry.and_then(|entry| entry.metadata()).is_ok_and(|it| change_time(&it) <= since)
    })
}
