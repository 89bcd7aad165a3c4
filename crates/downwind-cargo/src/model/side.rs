//! One revision with its packages, and the way to resolve their dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use downwind_engine::backend::Purpose;
use downwind_engine::repository::{Checkout, Revision};
use downwind_schema::learned::LearnedInput;

use crate::bounded;
use crate::cargo::Cargo;
use crate::cargo_config::Layers;
use crate::error::Error;
use crate::files::Files;
use crate::graph::{Evidence, Subject};
use crate::resolve::{Resolution, Resolver};
use crate::tool::{self, CargoVersion};
use crate::unit_call::UnitCall;
use crate::workspace::{self, LOCKFILE, LockfilePlace, Workspace};

/// The head or the base of a comparison.
pub(crate) struct Side<'a> {
    cargo: &'a Cargo<'a>,
    checkout: Checkout,
    pub(crate) files: Files<'a>,
    pub(crate) workspace: Arc<Workspace>,
}

/// Whether Cargo may update its index and download crates while it resolves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Network {
    Allowed,
    Forbidden,
}

impl<'a> Side<'a> {
    pub(crate) fn load(cargo: &'a Cargo<'a>, revision: &'a Revision) -> Result<Self, Error> {
        let files = Files::new(&cargo.contents, &revision.tree)?;
        let args = &cargo.settings.args;
        let mut workspace = workspace::load(
            &files,
            revision.checkout,
            &cargo.start,
            &cargo.settings,
            &cargo.workspaces,
        )?;
        workspace.exclude(&cargo.settings.excluded);
        let folder = cargo.folder(&workspace);
        let no_env = BTreeMap::new();
        let layers = tool::layers(&folder, &no_env, args)?;
        workspace.add_config_of_call(&files, &layers);
        workspace.lockfile_place = lockfile_place(&files, &workspace, &folder, &no_env, &layers)?;
        for unit in &cargo.settings.units {
            let unit_args = cargo.settings.args_for(Purpose::Tests(unit))?;
            if unit_args.global != args.global || unit.env.contains_key("CARGO_HOME") {
                let layers = tool::layers(&folder, &unit.env, &unit_args)?;
                workspace.add_config_of_call(&files, &layers);
            }
        }
        Ok(Self { cargo, checkout: revision.checkout, files, workspace: Arc::new(workspace) })
    }

    /// Loads the base of this head. With the same manifests it shares the head's packages: a target
    /// that comes or goes by itself does so with a file, which its package owns.
    pub(super) fn load_base(&self, base: &'a Revision) -> Result<Self, Error> {
        let cargo = self.cargo;
        let files = Files::new(&cargo.contents, &base.tree)?;
        let key = |files| workspace::manifests_key(files, &cargo.start);
        if key(&files) != key(&self.files) {
            return Self::load(cargo, base);
        }
        Ok(Self { cargo, checkout: base.checkout, files, workspace: self.workspace.clone() })
    }

    pub(super) fn subject<'s>(
        &'s self,
        learned_inputs: &'s BTreeSet<LearnedInput>,
        evidence: Evidence<'s>,
    ) -> Subject<'s> {
        Subject {
            files: &self.files,
            checkout: self.checkout,
            workspace: &self.workspace,
            settings: &self.cargo.settings,
            learned_inputs,
            evidence,
        }
    }

    /// Whether it is one of many past commits.
    pub(super) fn is_of_history(&self) -> bool {
        self.cargo.settings.is_for_history
    }

    pub(super) fn cargo_version(&self) -> Result<CargoVersion, Error> {
        self.cargo_version_with(&BTreeMap::new())
    }

    pub(crate) fn cargo_version_with(
        &self,
        env: &BTreeMap<String, String>,
    ) -> Result<CargoVersion, Error> {
        self.cargo.version(&self.workspace, env)
    }

    /// The resolution of each unit, by name.
    pub(super) fn resolve_units(
        &self,
        head: &Side<'_>,
        version: &CargoVersion,
        network: Network,
    ) -> Result<Vec<(String, Resolution)>, Error> {
        let resolve = |(name, mut call): (String, UnitCall<'_>)| {
            if network == Network::Forbidden {
                call.args.stay_offline();
            }
            Ok((name, self.resolver(head, call)?.resolve(version)?))
        };
        self.cargo.settings.calls(&self.workspace)?.into_iter().map(resolve).collect()
    }

    pub(crate) fn resolver<'s>(
        &'s self,
        head: &Side<'_>,
        call: UnitCall<'s>,
    ) -> Result<Resolver<'s>, Error> {
        let Self { files, workspace, .. } = self;
        let folder = self.cargo.folder(workspace);
        let layers = tool::layers(&folder, &call.env, &call.args)?;
        let place = lockfile_place(files, workspace, &folder, &call.env, &layers)?;
        let lockfile = self.lockfile_text_at(&place, head)?;
        Ok(Resolver { files, workspace, call, lockfile, layers })
    }

    pub(crate) fn lockfile_text(&self, head: &Side<'_>) -> Result<Option<Arc<[u8]>>, Error> {
        self.lockfile_text_at(&self.workspace.lockfile_place, head)
    }

    /// A lockfile that git does not track has no base, so both sides start from the one on disk.
    fn lockfile_text_at(
        &self,
        place: &LockfilePlace,
        head: &Side<'_>,
    ) -> Result<Option<Arc<[u8]>>, Error> {
        let contents = self.files.contents;
        let path = match place {
            LockfilePlace::Outside(path) => path.clone(),
            LockfilePlace::Inside(path) => match self.files.entry(path) {
                Some(entry) => return Ok(Some(contents.text(entry)?)),
                None if head.files.entry(path).is_some() => return Ok(None),
                None => contents.source.on_disk(path),
            },
        };
        match bounded::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::FileTooLarge => {
                Err(Error::Unreadable { path, cause })
            }
            text => Ok(text.ok().map(Arc::from)),
        }
    }
}

/// The config on disk decides the place, since Cargo resolves every revision with that config.
fn lockfile_place(
    files: &Files<'_>,
    workspace: &Workspace,
    folder: &Path,
    env: &BTreeMap<String, String>,
    layers: &Layers,
) -> Result<LockfilePlace, Error> {
    let Some(path) = tool::moved_lockfile(folder, env, layers)? else {
        return Ok(LockfilePlace::Inside(workspace.folder.child(LOCKFILE)));
    };
    Ok(files.repo_path(&path).map_or(LockfilePlace::Outside(path), LockfilePlace::Inside))
}
