//! Groups of targets that are built and tested in one call, with commands of their own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::ids::{TargetId, UnitName};
use downwind_schema::path::RepoPath;

use super::external::External;
use super::target::Target;
use crate::repo::{Links, NamePatterns, PathGlobs, Reached};

/// A unit as config defines it.
#[derive(Clone, Debug, Default)]
pub struct Unit {
    /// Unique among units.
    pub name: UnitName,
    /// The targets that it owns. A target may be in several units.
    pub targets: NamePatterns,
    /// Files whose change selects it and its targets.
    pub paths: PathGlobs,
    /// Arguments for the runner, features included.
    pub args: Vec<String>,
    /// Set for its build, its tests and its commands.
    pub env: BTreeMap<String, String>,
    /// For all of its work together.
    pub timeout: Option<Duration>,
    /// It never skips on a green.
    pub always_run: bool,
    /// Where its commands start.
    pub folder: RepoPath,
    /// Succeeds if the service that it needs is there.
    pub ready: Option<String>,
    /// Tests that the build system does not know.
    pub test: Option<String>,
    /// Runs whenever the unit is selected.
    pub build: Option<String>,
    /// Checks what `build` made.
    pub smoke: Option<String>,
    /// If it stands for a task, that task. It then has no tests and no other commands.
    pub task: Option<Task>,
}

/// A command that checks some targets in one call.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// For a shell, before the targets are put in.
    pub script: String,
    /// The targets that it never checks.
    pub excluded: NamePatterns,
    /// It is given no targets, and passes or fails as a whole.
    pub is_for_repository: bool,
    /// The toolchain that it runs with, if that is not the usual one.
    pub toolchain: Option<String>,
}

/// A task in one snapshot.
#[derive(Clone, Debug)]
pub struct PlacedTask {
    /// Its definition.
    pub unit: Arc<Unit>,
    /// One for each of its checks, with the node that reaches the inputs of that.
    pub targets: Vec<Target>,
}

/// A [`Unit`] in one snapshot.
#[derive(Clone, Debug)]
pub struct PlacedUnit {
    /// Its definition.
    pub unit: Arc<Unit>,
    /// Stands for its commands, which depend on its paths and its members.
    pub target: Target,
    /// The ids of the targets that it owns.
    pub members: Vec<TargetId>,
}

impl Unit {
    /// The unit of all targets that no other owns.
    pub fn catch_all() -> Self {
        Self { name: UnitName::CATCH_ALL.into(), ..Self::default() }
    }

    /// Its commands by name, in the order in which they run.
    pub fn commands(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let commands = [("test", &self.test), ("build", &self.build), ("smoke", &self.smoke)];
        commands.into_iter().filter_map(|(name, command)| Some((name, command.as_deref()?)))
    }

    fn scripts(&self) -> impl Iterator<Item = &str> {
        let of_task = self.task.iter().map(|task| &*task.script);
        self.commands().map(|(_, script)| script).chain(of_task)
    }

    /// Whether it is a task that checks the target with this id.
    pub fn has_task_for(&self, id: &str) -> bool {
        let is_named = self.targets.is_empty() || self.targets.matches(id);
        self.task.as_ref().is_some_and(|task| is_named && !task.excluded.matches(id))
    }

    /// The files that its commands name. A plain folder names none, and a link to one names all
    /// that is in it.
    pub fn command_files(&self, links: &Links) -> Reached {
        let ends_path =
            |character: char| !character.is_alphanumeric() && !"._-/+@".contains(character);
        let words = self.scripts().flat_map(|script| script.split(ends_path));
        let paths: Vec<RepoPath> = words.filter_map(|word| self.folder.join(word)).collect();
        links.reach(
            paths.into_iter().filter(|path| links.is_file(path) || links.entry_at(path).is_some()),
        )
    }

    /// The variables that its commands expand.
    pub fn command_variables(&self) -> impl Iterator<Item = External> {
        let ends_name = |character: char| !character.is_ascii_alphanumeric() && character != '_';
        let expanded = self.scripts().flat_map(|script| script.split('$').skip(1));
        let names =
            expanded.filter_map(move |rest| rest.trim_start_matches('{').split(ends_name).next());
        names.filter(|name| !name.is_empty()).map(|name| External::Variable(name.into()))
    }

    /// Whether a green can never stand for its tests. A smoke test looks at more than content.
    pub fn is_exempt(&self) -> bool {
        self.always_run || self.smoke.is_some()
    }

    /// Covers the whole definition.
    pub fn digest(&self) -> Digest {
        let mut encoder = Encoder::new("unit");
        encoder
            .bytes(&*self.name)
            .list(&self.targets.texts())
            .list(&self.args)
            .bytes(self.folder.as_bytes());
        encoder.list(&self.paths.patterns().iter().map(RepoPath::as_bytes).collect::<Vec<_>>());
        encoder.list(&self.env.iter().flat_map(|(name, value)| [name, value]).collect::<Vec<_>>());
        encoder.number(self.timeout.map_or(0, |timeout| timeout.as_millis() as u64));
        for command in [&self.ready, &self.test, &self.build, &self.smoke] {
            encoder.list(command.as_slice());
        }
        if let Some(Task { script, excluded, is_for_repository, toolchain }) = &self.task {
            encoder.bytes(script).list(&excluded.texts()).list(toolchain.as_slice());
            encoder.number((*is_for_repository).into());
        }
        encoder.finish()
    }
}
