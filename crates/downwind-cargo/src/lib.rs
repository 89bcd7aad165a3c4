//! The Cargo adapter: snapshots, input discovery and running tests.
//!
//! This crate is internal to downwind and has no stable interface.

mod args;
mod bounded;
mod cargo_config;
mod conditions;
mod contents;
mod error;
mod files;
#[doc(hidden)]
pub mod fuzzing;
mod graph;
mod memo;
mod model;
mod observing;
mod resolve;
mod run;
mod scan;
mod settings;
mod tool;
mod unit_call;
mod workspace;

use std::collections::BTreeSet;
use std::path::PathBuf;

use downwind_core::{Parts, RepoPath, Snapshot, Suite, Target, Traits, Unit};
use downwind_engine::{
    BuildSystem, Failure, Job, Observer, Purpose, Revision, RunReport, Snapshots, Source,
};
use url::Url;

pub use args::{ArgsError, CargoArgs};
pub use memo::Memo;
pub use run::Examination;
pub use settings::{Declared, FeatureMode, Runner, Settings};
pub use workspace::{LOCKFILE, MANIFEST};

use contents::Contents;
use workspace::{Origin, Package, Workspace};

/// If downwind was started as one of its own helpers, does that job and returns its exit code.
pub fn run_as_helper() -> Option<std::process::ExitCode> {
    resolve::run_as_rustc_wrapper().or_else(run::run_as_helper)
}

/// One Cargo workspace in a repository.
pub struct Cargo<'a> {
    contents: Contents<'a>,
    /// The folder of any manifest in the workspace.
    start: RepoPath,
    settings: Settings,
    /// What the last build for precise mode has made.
    inspected: std::sync::Mutex<run::KnownOutputs>,
}

impl<'a> Cargo<'a> {
    /// The workspace that holds the manifest in the folder `start`.
    pub fn new(source: &'a dyn Source, start: RepoPath, settings: Settings, memo: Memo) -> Self {
        Self {
            contents: Contents::new(source, memo),
            start,
            settings,
            inspected: Default::default(),
        }
    }

    /// Keeps for later runs what this one has computed.
    pub fn save_memo(&self) -> std::io::Result<()> {
        self.contents.memo.save()
    }

    fn folder(&self, workspace: &Workspace) -> PathBuf {
        self.contents.source.on_disk(&workspace.folder)
    }

    /// The package's name, or its full id if a third-party crate has the same name.
    fn package_spec(&self, package: &Package, is_ambiguous: bool) -> String {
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

impl BuildSystem for Cargo<'_> {
    fn snapshot(&self, head: &Revision, base: Option<&Revision>) -> Result<Snapshots, Failure> {
        Ok(self.model(head, base)?)
    }

    fn arguments(&self, head: &Revision, targets: &[&Target]) -> Result<Vec<Vec<String>>, Failure> {
        let side = self.side(head)?;
        let lockfile = self.lockfile(&side.workspace.lockfile_place, &side, &side).ok().flatten();
        let lockfile = lockfile
            .and_then(|text| resolve::Lockfile::parse(&side.workspace.lockfile(), &text).ok());
        let third_party: foldhash::HashSet<&str> = match &lockfile {
            Some(lockfile) => lockfile
                .packages
                .iter()
                .filter(|package| package.source.is_some())
                .map(|package| &*package.name)
                .collect(),
            None => (side.workspace.packages.iter().flat_map(|package| &package.dependencies))
                .filter(|dependency| {
                    dependency.origin == Origin::ThirdParty && side.workspace.patches.is_empty()
                })
                .map(|dependency| &*dependency.name)
                .collect(),
        };
        let flag = |package: &Package| {
            vec!["-p".to_owned(), self.package_spec(package, third_party.contains(&*package.name))]
        };
        Ok(side
            .workspace
            .members_named(targets.iter().map(|target| &*target.id))
            .into_iter()
            .map(flag)
            .collect())
    }

    fn suites(
        &self,
        head: &Revision,
        unit: &Unit,
        targets: &[&Target],
    ) -> Result<Vec<Suite>, Failure> {
        let (side, args) = (self.side(head)?, self.settings.args_for(Purpose::Tests(unit))?);
        let members = side.workspace.members_named(targets.iter().map(|target| &*target.id));
        Ok(members.into_iter().flat_map(|package| run::suites(package, &args)).collect())
    }

    fn traits(&self, _: &Revision, snapshot: &Snapshot, target: &Target) -> Traits {
        let folder = snapshot.nodes()[target.node].origin.parent();
        Traits { folder, kind: "rust".into(), ..Traits::default() }
    }

    fn complete_snapshot(&self, head: &Revision) -> Result<Snapshot, Failure> {
        Ok(self.complete_model(head, &BTreeSet::new())?)
    }

    fn conditions(&self, head: &Revision, purpose: Purpose<'_>) -> Result<Parts, Failure> {
        Ok(conditions::parts(self, head, purpose)?)
    }

    fn reads_variable(&self, name: &str) -> bool {
        conditions::is_read_by_tools(name)
    }

    fn run(&self, job: &Job<'_>) -> Result<RunReport, Failure> {
        Ok(run::run(self, job)?)
    }

    fn observer(&self) -> Option<&dyn Observer> {
        Some(self)
    }
}
