//! An open Cargo workspace.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::SystemTime;

use downwind_engine::ports::{Event, Events};
use downwind_engine::repository::Repository;
use downwind_engine::storage::Memo;
use downwind_schema::path::RepoPath;
use url::Url;

use crate::contents::Contents;
use crate::error::Error;
use crate::outputs::folder_lock::FolderLock;
use crate::outputs::output_check::KnownOutputs;
use crate::settings::Settings;
use crate::tool::CargoVersion;
use crate::workspace::{KnownWorkspaces, Package, Workspace};

/// One Cargo workspace in a repository.
pub(crate) struct Cargo<'a> {
    pub(crate) contents: Contents<'a>,
    /// The folder of any manifest in the workspace.
    pub(crate) start: RepoPath,
    pub(crate) settings: Settings,
    pub(crate) workspaces: KnownWorkspaces,
    /// What the last build for precise mode has made.
    pub(crate) early_outputs: Mutex<KnownOutputs>,
    /// The lock on Cargo's folders, for as long as the engine holds it.
    pub(crate) held_lock: Mutex<Weak<FolderLock>>,
    /// The same for a unit that has only commands. Programs may have to be built for those.
    pub(crate) commands_lock: Mutex<Weak<FolderLock>>,
    /// From the start of this run to the end of its last job.
    pub(crate) finished_jobs: Mutex<Range<SystemTime>>,
    /// By the variables of the call. Asking takes Cargo as long as listing a small workspace.
    versions: Mutex<BTreeMap<BTreeMap<String, String>, CargoVersion>>,
    events: Arc<dyn Events>,
}

impl<'a> Cargo<'a> {
    /// The workspace that holds the manifest in the folder `start`.
    pub(crate) fn new(
        source: &'a dyn Repository,
        start: RepoPath,
        settings: Settings,
        memo: Memo,
        events: Arc<dyn Events>,
    ) -> Self {
        let start_time = SystemTime::now();
        Self {
            contents: Contents::new(source, memo),
            start,
            settings,
            workspaces: Mutex::default(),
            early_outputs: Mutex::default(),
            held_lock: Mutex::default(),
            commands_lock: Mutex::default(),
            finished_jobs: Mutex::new(start_time..start_time),
            versions: Mutex::default(),
            events,
        }
    }

    /// Tells the user what is going on outside a job.
    pub(crate) fn progress(&self, line: &str) {
        self.events.emit(Event::BuildSystem(line));
    }

    pub(crate) fn folder(&self, workspace: &Workspace) -> PathBuf {
        self.contents.source.on_disk(&workspace.folder)
    }

    /// The Cargo that a call with these variables met first in this run.
    pub(crate) fn version(
        &self,
        workspace: &Workspace,
        env: &BTreeMap<String, String>,
    ) -> Result<CargoVersion, Error> {
        let mut versions = self.versions.lock().unwrap_or_else(PoisonError::into_inner);
        if !versions.contains_key(env) {
            versions.insert(env.clone(), CargoVersion::ask(&self.folder(workspace), env)?);
        }
        Ok(versions[env].clone())
    }

    /// The package's name, or its full id if a third-party crate has the same name.
    pub(crate) fn package_spec(&self, package: &Package, is_ambiguous: bool) -> String {
        if !is_ambiguous {
            return package.name.clone();
        }
        match Url::from_file_path(self.contents.source.on_disk(&package.folder)) {
            Ok(url) => format!("path+{url}#{}@{}", package.name, package.version),
            // The checkout's path is absolute. Were it not, Cargo would report the ambiguity.
            Err(()) => package.name.clone(),
        }
    }
}
