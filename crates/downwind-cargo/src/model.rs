//! Models the two sides of a comparison, computing no more than the comparison needs.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::sync::Arc;

use downwind_core::graph::SnapshotBuilder;
use downwind_core::repo::{Entry, Tree, nearest_name};
use downwind_engine::backend::{GraphRequest, Graphs, Purpose};
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Checkout, Revision};
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::learned::LearnedInput;
use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use crate::bounded;
use crate::cargo::Cargo;
use crate::cargo_config::Layers;
use crate::contents::Contents;
use crate::error::Error;
use crate::files::Files;
use crate::graph::{self, Evidence, Subject};
use crate::resolve::{Lockfile, Resolution, Resolver};
use crate::scan::Language;
use crate::tool::{self, CargoVersion};
use crate::unit_call::UnitCall;
use crate::workspace::{self, LOCKFILE, LockfilePlace, MANIFEST, Workspace};

/// One revision and its packages.
pub(crate) struct Side<'a> {
    pub(crate) files: Files<'a>,
    checkout: Checkout,
    pub(crate) workspace: Arc<Workspace>,
}

/// What is known about third-party crates and features on both sides.
enum Dependencies {
    Unchanged(Option<Lockfile>),
    Resolved([Vec<(String, Resolution)>; 2]),
    Lost(String),
}

impl Cargo<'_> {
    pub(crate) fn model(&self, request: GraphRequest<'_>) -> Result<Graphs, Error> {
        let GraphRequest { head, base, learned_inputs, .. } = request;
        let prefetch = || self.prefetch(head, base);
        // On disk, Cargo reads the manifests while the sources are scanned. Otherwise it needs them first.
        let head = match head.checkout {
            Checkout::Full => downwind_os::join(prefetch, || self.side(head)).1?,
            _ => (prefetch(), self.side(head)).1?,
        };
        if !self.settings.is_for_history {
            self.check_declared_names(&head.workspace)?;
        }
        let compared = base.map(|base| self.compare(&head, base, learned_inputs)).transpose();
        let lost = match compared {
            Ok(Some([head, base])) => return Ok(Graphs { head, base: Ok(Some(base)) }),
            Ok(None) => None,
            Err(error) => Some(error),
        };
        let lockfile = self.routes(&head);
        let subject = self.subject(&head, learned_inputs, Evidence::Unchanged(lockfile.as_ref()));
        let (head, lost) = match graph::build(subject) {
            Ok(snapshot) => (snapshot, lost),
            Err(error) => (graph::targets_only(subject, &error.to_string()), Some(error)),
        };
        Ok(Graphs { head, base: lost.map_or(Ok(None), |error| Err(in_base(error))) })
    }

    pub(crate) fn side<'s>(&'s self, revision: &'s Revision) -> Result<Side<'s>, Error> {
        let files = Files::new(&self.contents, &revision.tree)?;
        let args = &self.settings.args;
        let mut workspace = workspace::load(&files, revision.checkout, &self.start, args)?;
        let folder = self.folder(&workspace);
        let layers = tool::layers(&folder, &BTreeMap::new(), args)?;
        workspace.add_config_of_call(&files, &layers);
        workspace.lockfile_place =
            self.lockfile_place(&files, &workspace, &BTreeMap::new(), &layers)?;
        for unit in &self.settings.units {
            let unit_args = self.settings.args_for(Purpose::Tests(unit))?;
            if unit_args.global != args.global || unit.env.contains_key("CARGO_HOME") {
                let layers = tool::layers(&folder, &unit.env, &unit_args)?;
                workspace.add_config_of_call(&files, &layers);
            }
        }
        Ok(Side { files, checkout: revision.checkout, workspace: Arc::new(workspace) })
    }

    /// It goes by the config on disk, since Cargo resolves every revision with that.
    fn lockfile_place(
        &self,
        files: &Files<'_>,
        workspace: &Workspace,
        env: &BTreeMap<String, String>,
        layers: &Layers,
    ) -> Result<LockfilePlace, Error> {
        let Some(path) = tool::moved_lockfile(&self.folder(workspace), env, layers)? else {
            return Ok(LockfilePlace::Inside(workspace.folder.child(LOCKFILE)));
        };
        Ok(files.repo_path(&path).map_or(LockfilePlace::Outside(path), LockfilePlace::Inside))
    }

    fn compare(
        &self,
        head: &Side<'_>,
        base: &Revision,
        learned_inputs: &BTreeSet<LearnedInput>,
    ) -> Result<[SnapshotBuilder; 2], Error> {
        let files = Files::new(&self.contents, &base.tree)?;
        let key = |files| workspace::manifests_key(files, &self.start);
        // Targets that come or go by themselves do so with a file, which their package owns.
        let base = match key(&files) == key(&head.files) {
            true => Side { files, checkout: base.checkout, workspace: head.workspace.clone() },
            false => self.side(base)?,
        };
        let dependencies = self.dependencies(head, &base);
        let build = |side: &Side<'_>, position: usize| {
            let evidence = match &dependencies {
                Dependencies::Unchanged(lockfile) => Evidence::Unchanged(lockfile.as_ref()),
                Dependencies::Resolved(resolutions) => Evidence::Resolved(&resolutions[position]),
                Dependencies::Lost(cause) => {
                    Evidence::Lost(cause, Digest::of("side", [position as u8]))
                }
            };
            graph::build(self.subject(side, learned_inputs, evidence))
        };
        let (head, base) = downwind_os::join(|| build(head, 0), || build(&base, 1));
        Ok([head?, base?])
    }

    fn subject<'s>(
        &'s self,
        side: &'s Side<'s>,
        learned_inputs: &'s BTreeSet<LearnedInput>,
        evidence: Evidence<'s>,
    ) -> Subject<'s> {
        let Side { files, checkout, workspace } = side;
        Subject {
            files,
            checkout: *checkout,
            workspace,
            settings: &self.settings,
            learned_inputs,
            evidence,
        }
    }

    fn dependencies(&self, head: &Side<'_>, base: &Side<'_>) -> Dependencies {
        let lockfile =
            |side: &Side<'_>| side.files.entry(&side.workspace.lockfile()).map(|entry| entry.id);
        let same_manifests = Arc::ptr_eq(&head.workspace, &base.workspace)
            || head.workspace.resolution_key() == base.workspace.resolution_key();
        if same_manifests && lockfile(head) == lockfile(base) {
            return Dependencies::Unchanged(self.routes(head));
        }
        let resolve = || {
            let text = |side: &Side<'_>| self.lockfile(&side.workspace.lockfile_place, side, head);
            let texts = [text(head)?, text(base)?];
            let meaning = |text: &Option<Arc<[u8]>>| {
                Some(Lockfile::parse(&head.workspace.lockfile(), text.as_deref()?).ok()?.meaning())
            };
            if same_manifests
                && meaning(&texts[0]).is_some_and(|own| Some(own) == meaning(&texts[1]))
            {
                return Ok(Dependencies::Unchanged(self.routes(head)));
            }
            let cargo = CargoVersion::ask(&self.folder(&head.workspace), &BTreeMap::new())?;
            let (head, base) = downwind_os::join(
                || self.resolve(head, head, &cargo),
                || self.resolve(base, head, &cargo),
            );
            Ok(Dependencies::Resolved([head?, base?]))
        };
        resolve().unwrap_or_else(|error: Error| Dependencies::Lost(error.to_string()))
    }

    /// The model of the working tree alone, with third-party crates and features resolved.
    pub(crate) fn complete_model(
        &self,
        head: &Revision,
        learned_inputs: &BTreeSet<LearnedInput>,
    ) -> Result<SnapshotBuilder, Error> {
        let head = self.side(head)?;
        let cargo = CargoVersion::ask(&self.folder(&head.workspace), &BTreeMap::new())?;
        let resolutions = self.resolve(&head, &head, &cargo)?;
        graph::build(self.subject(&head, learned_inputs, Evidence::Resolved(&resolutions)))
    }

    /// The resolution of each unit, by name.
    fn resolve(
        &self,
        side: &Side<'_>,
        head: &Side<'_>,
        cargo: &CargoVersion,
    ) -> Result<Vec<(String, Resolution)>, Error> {
        let resolve = |(name, call)| Ok((name, self.resolver(side, head, call)?.resolve(cargo)?));
        self.settings.calls(&side.workspace)?.into_iter().map(resolve).collect()
    }

    pub(crate) fn resolver<'s>(
        &self,
        side: &'s Side<'s>,
        head: &Side<'_>,
        call: UnitCall<'s>,
    ) -> Result<Resolver<'s>, Error> {
        let layers = tool::layers(&self.folder(&side.workspace), &call.env, &call.args)?;
        let place = self.lockfile_place(&side.files, &side.workspace, &call.env, &layers)?;
        let lockfile = self.lockfile(&place, side, head)?;
        Ok(Resolver { files: &side.files, workspace: &side.workspace, call, lockfile, layers })
    }

    /// A lockfile that git does not track has no base, so both sides start from the one on disk.
    pub(crate) fn lockfile(
        &self,
        place: &LockfilePlace,
        side: &Side<'_>,
        head: &Side<'_>,
    ) -> Result<Option<Arc<[u8]>>, Error> {
        let path = match place {
            LockfilePlace::Outside(path) => path.clone(),
            LockfilePlace::Inside(path) => match side.files.entry(path) {
                Some(entry) => return Ok(Some(self.contents.text(entry)?)),
                None if head.files.entry(path).is_some() => return Ok(None),
                None => self.contents.source.on_disk(path),
            },
        };
        match bounded::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::FileTooLarge => {
                Err(Error::Unreadable { path, cause })
            }
            text => Ok(text.ok().map(Arc::from)),
        }
    }

    /// The lockfile, where a third-party crate can lead back into the repository. Without it, the
    /// graph assumes that any can.
    fn routes(&self, head: &Side<'_>) -> Option<Lockfile> {
        if !head.workspace.has_stand_ins() {
            return None;
        }
        let text = self.lockfile(&head.workspace.lockfile_place, head, head).ok()??;
        let key = Encoder::new("parsed lockfile").bytes(&text).finish().0;
        self.contents.memo.get(&key).or_else(|| {
            let lockfile = Lockfile::parse(&head.workspace.lockfile(), &text).ok()?;
            self.contents.memo.put(&key, &lockfile);
            Some(lockfile)
        })
    }

    /// Reads in one batch what the two sides will most likely need, which in a partial clone is one
    /// fetch. Whatever fails here fails again where it is needed, and is reported there.
    fn prefetch(&self, head: &Revision, base: Option<&Revision>) {
        let tree = &head.tree;
        let area = self
            .start
            .ancestors()
            .filter(|folder| tree.find(&folder.child(MANIFEST)).is_some())
            .last()
            .unwrap_or_default();
        let vendored = vendored_folders(tree);
        let is_needed = |entry: &Entry, wanted: Option<Language>| match wanted {
            Some(Language::Rust) => {
                entry.path.is_within(&area)
                    && (vendored.is_empty()
                        || !entry.path.ancestors().any(|folder| vendored.contains(&folder)))
            }
            Some(Language::Link) => true,
            Some(Language::Markdown) => false,
            Some(Language::Foreign | Language::Shell | Language::Script) | None => {
                head.checkout != Checkout::Full
            }
        };
        let with_use = |entry| Some((entry, Contents::likely_use(entry)?));
        let in_head = tree
            .entries()
            .iter()
            .filter_map(with_use)
            .filter(|&(entry, wanted)| is_needed(entry, wanted));
        let changes = base.map(|base| (base, tree.changes_since(&base.tree)));
        let replaced = changes
            .iter()
            .flat_map(|(base, changes)| changes.iter().filter_map(|(path, _)| base.tree.get(path)));
        let _ = self.contents.load(in_head.chain(replaced.filter_map(with_use)));
    }

    /// A misspelt name in config would silently lose an input.
    fn check_declared_names(&self, workspace: &Workspace) -> Result<(), Failure> {
        let names = || workspace.packages.iter().map(|package| &*package.name);
        let crates = self.settings.crates.iter();
        let declared =
            crates.flat_map(|(name, declared)| declared.depends_on.iter().flatten().chain([name]));
        let unknown =
            declared.map(String::as_str).filter(|name| !names().any(|known| known == *name));
        let members: Vec<_> = workspace.members().map(|package| &*package.name).collect();
        let unmatched = self
            .settings
            .units
            .iter()
            .filter_map(|unit| unit.targets.unmatched(members.iter().copied()));
        if let Some(name) = unknown.chain(unmatched).next() {
            let place = self.settings.places.get(name).map_or("the config", |place| place);
            let fix = match nearest_name(name, names()) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => {
                    "use the name in the crate's `[package]` table, or remove the entry".to_owned()
                }
            };
            return Err(Failure::usage(
                format!("{place}: the workspace has no crate `{name}`"),
                fix,
            ));
        }
        Ok(())
    }
}

fn vendored_folders(tree: &Tree) -> HashSet<RepoPath> {
    let checksums = tree
        .entries()
        .iter()
        .filter(|entry| entry.path.as_bytes().ends_with(b"/.cargo-checksum.json"));
    checksums.map(|entry| entry.path.parent()).collect()
}

fn in_base(error: Error) -> Failure {
    let failure = Failure::from(error);
    let fix = "a base that Cargo and git can read narrows the selection; name one with `--base`"
        .to_owned();
    Failure { cause: format!("cannot compare with the base: {}", failure.cause), fix, ..failure }
}
