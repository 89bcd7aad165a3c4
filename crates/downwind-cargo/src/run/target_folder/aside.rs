//! Keeps files out of the tests' sight for the length of a job.
//!
//! They may be another project's or the user's, so they are moved and put back. Each gets a slot: a
//! folder that holds the entry, and a link that names its place. So a killed run loses nothing.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use downwind_engine::backend::DISPLACED_FOLDER;
use walkdir::WalkDir;

use crate::outputs::disk::{self, change_time};
use crate::outputs::folders::Folders;

const SLOTS: &str = "downwind/aside";
const ENTRY: &str = "entry";
const PLACE: &str = "place";

/// Puts everything back when it is dropped. Needs the lock on the folders.
pub(super) struct Aside<'a> {
    folders: &'a Folders,
    /// Where each entry was.
    moved: Vec<PathBuf>,
    /// By slot, the time until which only tests had written to its entry.
    disposable_until: BTreeMap<PathBuf, SystemTime>,
}

impl<'a> Aside<'a> {
    /// First puts back what a killed run has left aside.
    pub(super) fn new(folders: &'a Folders) -> Self {
        let aside = Self { folders, moved: Vec::new(), disposable_until: BTreeMap::new() };
        aside.put_back();
        aside
    }

    /// If the entry is made anew meanwhile, its files from before `disposable_until` are deleted.
    pub(super) fn take(
        &mut self,
        path: &Path,
        disposable_until: Option<SystemTime>,
    ) -> io::Result<()> {
        let root = self.folders.all().into_iter().find(|root| path.starts_with(root));
        let (Some(root), Some(folder), Some(name)) = (root, path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        let root = root.canonicalize()?;
        let place = folder.canonicalize()?.join(name);
        fs::create_dir_all(root.join(SLOTS))?;
        let slot = tempfile::tempdir_in(root.join(SLOTS))?.keep();
        downwind_os::symlink(place.strip_prefix(&root).unwrap_or(&place), slot.join(PLACE))?;
        fs::rename(path, slot.join(ENTRY))?;
        self.moved.push(path.to_owned());
        if let Some(time) = disposable_until {
            self.disposable_until.insert(slot, time);
        }
        Ok(())
    }

    /// The places that are empty because their entries are aside.
    pub(super) fn hidden(&self) -> Vec<PathBuf> {
        self.moved.iter().filter(|path| !disk::is_present(path)).cloned().collect()
    }

    fn put_back(&self) {
        for root in self.folders.all().into_iter().flat_map(Path::canonicalize) {
            let mut slots: Vec<(PathBuf, PathBuf)> = disk::entries(&root.join(SLOTS))
                .filter_map(|slot| Some((fs::read_link(slot.join(PLACE)).ok()?, slot)))
                .collect();
            // A folder comes before the entries that were taken out of it.
            slots.sort();
            for (place, slot) in slots {
                // An entry that cannot be put back stays in its slot, for a later job to try again.
                if self.empty_slot(&root, &slot, &place).is_ok() {
                    disk::remove_tree(&slot);
                }
            }
            let _ = fs::remove_dir(root.join(SLOTS));
        }
    }

    /// An entry that has been made anew stays whole: old files are never mixed into it. They are displaced,
    /// unless tests are known to have written them.
    fn empty_slot(&self, root: &Path, slot: &Path, place: &Path) -> io::Result<()> {
        let old = slot.join(ENTRY);
        let new = root.join(place);
        let Ok(metadata) = fs::symlink_metadata(&old) else { return Ok(()) };
        if !disk::is_present(&new) {
            return move_without_links(&old, &new);
        }
        if !metadata.is_dir() {
            return Ok(());
        }
        let displaced = root.join(DISPLACED_FOLDER).join(place.strip_prefix("/").unwrap_or(place));
        let disposable_until = self.disposable_until.get(slot);
        for file in WalkDir::new(&old) {
            let file = file?;
            let Ok(inside) = file.path().strip_prefix(&old) else { continue };
            let changed = change_time(&file.metadata()?);
            let is_disposable = disposable_until.is_some_and(|until| changed <= *until);
            // Had the folder stayed, the tests would have overwritten a file of the same name.
            let is_overwritten = disk::is_present(&new.join(inside));
            if !file.file_type().is_dir() && !is_disposable && !is_overwritten {
                move_without_links(file.path(), &displaced.join(inside))?;
            }
        }
        Ok(())
    }
}

impl Drop for Aside<'_> {
    fn drop(&mut self) {
        self.put_back();
    }
}

/// Refuses a destination behind a link, which a test may have pointed into the checkout.
fn move_without_links(from: &Path, to: &Path) -> io::Result<()> {
    let folder = to.parent().ok_or(io::ErrorKind::InvalidInput)?;
    if folder.ancestors().any(Path::is_symlink) {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    fs::create_dir_all(folder)?;
    fs::rename(from, to)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A target folder in `top` that holds `tmp/out/notes` and `tmp/out/report`, and `tmp/out`.
    fn used_folder(top: &Path) -> (Folders, PathBuf) {
        let target = top.join("target");
        let out = target.join("tmp/out");
        fs::create_dir_all(&out).unwrap();
        fs::write(out.join("notes"), "mine").unwrap();
        fs::write(out.join("report"), "old").unwrap();
        (Folders { build: target.clone(), target }, out)
    }

    #[test]
    fn what_a_killed_run_left_aside_is_put_back() {
        let top = tempfile::tempdir().unwrap();
        let (folders, out) = used_folder(top.path());
        let mut aside = Aside::new(&folders);
        aside.take(&out, None).unwrap();
        assert_eq!(aside.hidden(), [&*out]);
        std::mem::forget(aside);

        let _next = Aside::new(&folders);
        assert_eq!(fs::read_to_string(out.join("notes")).unwrap(), "mine");
        assert!(!folders.target.join(SLOTS).exists());
    }

    #[test]
    fn a_remade_folder_stays_whole_and_only_the_old_files_of_tests_are_deleted() {
        for disposable_until in
            [None, Some(SystemTime::now() + std::time::Duration::from_secs(999))]
        {
            let top = tempfile::tempdir().unwrap();
            let (folders, out) = used_folder(top.path());
            let mut aside = Aside::new(&folders);
            aside.take(&out, disposable_until).unwrap();
            fs::create_dir(&out).unwrap();
            fs::write(out.join("report"), "new").unwrap();
            drop(aside);

            assert_eq!(disk::entries(&out).count(), 1);
            assert_eq!(fs::read_to_string(out.join("report")).unwrap(), "new");
            let displaced = folders.target.join(DISPLACED_FOLDER).join("tmp/out/notes");
            assert_eq!(displaced.exists(), disposable_until.is_none());
        }
    }

    #[test]
    fn nothing_is_put_back_through_a_link() {
        for link in ["tmp/out", "tmp"] {
            let top = tempfile::tempdir().unwrap();
            let (folders, out) = used_folder(top.path());
            let fixtures = top.path().join("fixtures");
            fs::create_dir(&fixtures).unwrap();
            let mut aside = Aside::new(&folders);
            aside.take(&out, None).unwrap();
            let _ = fs::remove_dir(folders.target.join(link));
            downwind_os::symlink(&fixtures, folders.target.join(link)).unwrap();
            drop(aside);

            assert_eq!(disk::entries(&fixtures).count(), 0, "{link}");
        }
    }
}
