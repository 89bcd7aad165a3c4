//! The files of the working tree: the index, corrected by what is on disk.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::path::PathBuf;
use std::time::SystemTime;

use downwind_core::repo::{Entry, Mode, ObjectId, Tree};
use downwind_schema::path::RepoPath;

use crate::config::{self, ModeSupport};
use crate::disk::{Listing, inspect};
use crate::error::{self, Result};
use crate::hash;
use crate::index::{self, IndexState, Tracked};
use crate::repository::GitFolder;
use crate::submodules::Submodules;
use crate::untracked::{self, Exclusions};

pub(crate) fn list(
    repository: &GitFolder,
    submodules: &Submodules,
    exclusions: Option<&Exclusions>,
) -> Result<Listing> {
    let began = SystemTime::now();
    let Files { entries, absent } = Scan::new(repository, submodules, exclusions).run()?;
    Ok(Listing { tree: Tree::new(entries).into(), absent, began })
}

#[derive(Default)]
struct Files {
    entries: Vec<Entry>,
    /// The entries that a sparse checkout leaves out.
    absent: HashSet<RepoPath>,
}

/// One pass over one repository.
struct Scan<'a> {
    repository: &'a GitFolder,
    submodules: &'a Submodules,
    exclusions: Option<&'a Exclusions>,
    mode_support: Option<ModeSupport>,
    unhashed_files: Vec<(RepoPath, Mode)>,
    unhashed_links: Vec<(RepoPath, PathBuf)>,
    found: Files,
}

impl<'a> Scan<'a> {
    fn new(
        repository: &'a GitFolder,
        submodules: &'a Submodules,
        exclusions: Option<&'a Exclusions>,
    ) -> Self {
        Self {
            repository,
            submodules,
            exclusions,
            mode_support: None,
            unhashed_files: Vec::new(),
            unhashed_links: Vec::new(),
            found: Files::default(),
        }
    }

    fn run(mut self) -> Result<Files> {
        let repository = self.repository;
        let exclusions = self.exclusions;
        // The search for untracked files takes longest, so edits are hashed while it runs.
        let (candidates, tracked) =
            downwind_os::join(|| untracked::list(repository, exclusions), || self.add_tracked());
        let tracked = tracked?;
        let is_tracked = |path: &RepoPath| {
            tracked.binary_search_by(|tracked| tracked.entry.path.cmp(path)).is_ok()
        };
        for path in candidates?.confirm(repository, exclusions, is_tracked)? {
            if let Some(metadata) = inspect(&repository.on_disk(&path))? {
                self.add_from_disk(path, &metadata, None)?;
            }
        }
        self.drop_entries_behind_links();
        self.hash()?;
        Ok(self.found)
    }

    fn add_tracked(&mut self) -> Result<Vec<Tracked>> {
        let tracked = index::list(self.repository)?;
        self.found.entries.reserve(tracked.len());
        for Tracked { entry, state } in &tracked {
            if *state == IndexState::Clean {
                self.found.entries.push(entry.clone());
                continue;
            }
            match inspect(&self.repository.on_disk(&entry.path))? {
                Some(metadata) => self.add_from_disk(entry.path.clone(), &metadata, Some(entry))?,
                None if *state == IndexState::SkipWorktree => {
                    self.found.absent.insert(entry.path.clone());
                    self.found.entries.push(entry.clone());
                }
                // A submodule that was never initialised need not even have a folder.
                None if entry.mode == Mode::Submodule => self.found.entries.push(entry.clone()),
                None => {}
            }
        }
        self.hash()?;
        Ok(tracked)
    }

    /// Adds whatever is at the path. Like git, it leaves out sockets, pipes and devices.
    fn add_from_disk(
        &mut self,
        path: RepoPath,
        metadata: &Metadata,
        indexed: Option<&Entry>,
    ) -> Result<()> {
        if metadata.is_file() {
            let mode = self.file_mode(metadata, indexed.map(|entry| entry.mode))?;
            self.unhashed_files.push((path, mode));
        } else if metadata.is_symlink() {
            let link = self.repository.on_disk(&path);
            let target = fs::read_link(&link).map_err(|error| error::unreadable(&link, &error))?;
            self.unhashed_links.push((path, target));
        } else if metadata.is_dir() {
            let recorded = indexed.filter(|entry| entry.mode == Mode::Submodule);
            let commit = self.add_inner_repository(&path)?.or(recorded.map(|entry| entry.id));
            self.found.entries.extend(commit.map(|id| Entry { path, mode: Mode::Submodule, id }));
        }
        Ok(())
    }

    /// Adds the files of the repository at `path`, if there is one, and gives its commit. The files
    /// of a plain folder arrive as untracked ones.
    fn add_inner_repository(&mut self, path: &RepoPath) -> Result<Option<ObjectId>> {
        let Some((inner, head)) = self.submodules.open(self.repository, path)? else {
            return Ok(None);
        };
        let files = Scan::new(&inner, self.submodules, self.exclusions).run()?;
        self.found.entries.extend(files.entries);
        self.found.absent.extend(files.absent);
        Ok(head)
    }

    /// The mode that `git add` would record for a regular file.
    fn file_mode(&mut self, metadata: &Metadata, indexed: Option<Mode>) -> Result<Mode> {
        let on_disk =
            if downwind_os::is_executable(metadata) { Mode::Executable } else { Mode::File };
        if on_disk == indexed.unwrap_or(Mode::File) {
            return Ok(on_disk);
        }
        let support = match self.mode_support {
            Some(support) => support,
            None => *self.mode_support.insert(config::mode_support(self.repository)?),
        };
        Ok(match indexed {
            Some(Mode::Symlink) if !support.symlinks => Mode::Symlink,
            _ if support.executable_bit => on_disk,
            Some(Mode::Executable) => Mode::Executable,
            _ => Mode::File,
        })
    }

    /// Where a link has replaced a folder, `ls-files` looks through it and finds the old files.
    fn drop_entries_behind_links(&mut self) {
        let links: HashSet<_> =
            self.unhashed_links.iter().map(|(link, _)| link.as_bytes()).collect();
        if links.is_empty() {
            return;
        }
        let is_behind_link = |path: &[u8]| {
            (0..path.len()).any(|end| path[end] == b'/' && links.contains(&path[..end]))
        };
        self.found.entries.retain(|entry| !is_behind_link(entry.path.as_bytes()));
    }

    fn hash(&mut self) -> Result<()> {
        let files = &mut self.unhashed_files;
        let links = &mut self.unhashed_links;
        let file_ids = hash::files(self.repository, files.iter().map(|(path, _)| path))?;
        let link_ids = hash::link_targets(self.repository, links.iter().map(|(_, to)| &**to))?;
        let links = links.drain(..).map(|(path, _)| (path, Mode::Symlink));
        let hashed = files.drain(..).zip(file_ids).chain(links.zip(link_ids));
        self.found.entries.extend(hashed.map(|((path, mode), id)| Entry { path, mode, id }));
        Ok(())
    }
}
