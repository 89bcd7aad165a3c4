//! Gives each listed workspace the part of the config and of the request that is about it.

use std::sync::Arc;

use downwind_core::graph::Unit;
use downwind_core::repo::NamePatterns;
use downwind_schema::learned::LearnedInput;

use crate::backend::Backend;
use crate::config::{Config, ListedFolder, Membership, split_name};
use crate::failure::Failure;
use crate::repository::Repository;
use crate::request::Request;

/// Every workspace that a config lists.
pub(super) struct Listing<'a> {
    config: &'a Config,
    pub(super) workspaces: Vec<Listed>,
}

/// One build system in one listed folder.
pub(super) struct Listed {
    pub(super) backend: &'static dyn Backend,
    pub(super) entry: ListedFolder,
}

impl<'a> Listing<'a> {
    pub(super) fn new(
        backends: &[&'static dyn Backend],
        repository: &dyn Repository,
        config: &'a Config,
    ) -> Result<Self, Failure> {
        let mut workspaces = Vec::new();
        for entry in &config.workspaces {
            let folder = repository.on_disk(&entry.folder);
            let count = workspaces.len();
            let present = backends.iter().filter(|backend| backend.recognises(&folder));
            workspaces.extend(present.map(|&backend| Listed { backend, entry: entry.clone() }));
            if workspaces.len() == count {
                let fix = "name the top folder of a workspace, by its path from this file's folder";
                return Err(config.refuse(
                    &entry.text,
                    "there is no workspace in this folder",
                    fix,
                ));
            }
        }
        Ok(Self { config, workspaces })
    }

    /// The position of the workspace that an id or a pattern means, and its name there.
    fn owner<'n>(&self, name: &'n str) -> (usize, &'n str) {
        let (prefix, rest) = split_name(&self.config.workspaces, name);
        let mut position = 0;
        for (at, listed) in self.workspaces.iter().enumerate() {
            if listed.entry.prefix == prefix {
                position = at;
                if listed.backend.can_name(rest) {
                    break;
                }
            }
        }
        (position, rest)
    }

    fn own_name(&self, position: usize, name: &str) -> Option<String> {
        let (owner, name) = self.owner(name);
        (owner == position).then(|| name.to_owned())
    }

    fn own_patterns(
        &self,
        position: usize,
        patterns: &NamePatterns,
    ) -> Result<NamePatterns, Failure> {
        let own = patterns.texts().into_iter().filter_map(|text| self.own_name(position, text));
        NamePatterns::new(&own.collect::<Vec<_>>())
            .map_err(|error| Failure::usage(error.to_string(), "write it as `FOLDER:PATTERN`"))
    }

    /// A unit is in the workspace of its targets, and in the first if it has none.
    fn owner_of_unit(&self, unit: &Unit) -> usize {
        unit.targets.texts().first().map_or(0, |text| self.owner(text).0)
    }

    pub(super) fn config_of(&self, position: usize) -> Result<Config, Failure> {
        let whole = self.config;
        let mut config = whole.clone();
        config.membership =
            Some(Membership { position, listed: self.workspaces[position].entry.clone() });
        config.units.clear();
        for unit in whole.units.iter().filter(|unit| self.owner_of_unit(unit) == position) {
            let targets = self.own_patterns(position, &unit.targets)?;
            if targets.texts().len() < unit.targets.texts().len() {
                let cause = format!("the unit {} has crates of several workspaces", unit.name);
                return Err(Failure::usage(cause, "make one unit for each workspace"));
            }
            config.units.push(Arc::new(Unit { targets, ..Unit::clone(unit) }));
        }
        config.tasks.clear();
        for unit in &whole.tasks {
            config.tasks.extend(self.task_of(position, unit)?.map(Arc::new));
        }
        config.packages.clear();
        for (name, declared) in &whole.packages {
            let (owner, name) = self.owner(name);
            let mut declared = declared.clone();
            for other in declared.depends_on.iter_mut().flatten() {
                *other = self.owner(other).1.to_owned();
            }
            let packages = if owner == position {
                &mut config.packages
            } else {
                &mut config.packages_elsewhere
            };
            packages.insert(name.to_owned(), declared);
        }
        // A learned input only adds to what counts, so it may also go to a namesake.
        let learned = whole.learned_inputs.iter().map(|learned| LearnedInput {
            package: self.owner(&learned.package).1.to_owned(),
            input: learned.input.clone(),
        });
        config.learned_inputs = learned.collect();
        let places = whole.places.iter();
        config.places =
            places.map(|(name, place)| (self.owner(name).1.to_owned(), place.clone())).collect();
        config.compile_checks.cap.rank =
            self.own_patterns(position, &whole.compile_checks.cap.rank)?;
        config.compile_checks.excluded =
            self.own_patterns(position, &whole.compile_checks.excluded)?;
        Ok(config)
    }

    /// A task that names no crates is for every workspace with the first one's build system. It runs
    /// in the folder of each. One for the whole repository belongs to the first.
    fn task_of(&self, position: usize, unit: &Unit) -> Result<Option<Unit>, Failure> {
        let Some(mut task) = unit.task.clone() else { return Ok(None) };
        if task.is_for_repository {
            return Ok((position == 0).then(|| unit.clone()));
        }
        let own = &self.workspaces[position];
        let targets = self.own_patterns(position, &unit.targets)?;
        let is_like_first = own.backend.name() == self.workspaces[0].backend.name();
        let is_meant = if unit.targets.is_empty() { is_like_first } else { !targets.is_empty() };
        task.excluded = self.own_patterns(position, &task.excluded)?;
        let folder = own.entry.folder.clone();
        Ok(is_meant.then(|| Unit { targets, folder, task: Some(task), ..unit.clone() }))
    }

    /// `None` if the request is for other workspaces alone. `config` is this one's.
    pub(super) fn request_of(
        &self,
        position: usize,
        whole: &Request,
        config: &Config,
    ) -> Option<Request> {
        let own_pattern = |pattern: &String| match self
            .config
            .units
            .iter()
            .find(|unit| *unit.name == **pattern)
        {
            Some(unit) => (self.owner_of_unit(unit) == position).then(|| pattern.clone()),
            None => self.own_name(position, pattern),
        };
        let mut request = Request {
            patterns: whole.patterns.iter().filter_map(own_pattern).collect(),
            excluded: whole
                .excluded
                .iter()
                .filter_map(|name| self.own_name(position, name))
                .collect(),
            ..whole.clone()
        };
        if let Some(assignment) = &whole.assignment {
            let planned = assignment.plan().workspace(Some(position));
            request.via_cache = planned.via_cache;
            request.precise = planned.precise;
            return (assignment.count_in(Some(position)) > 0).then_some(request);
        }
        let mut tasks = config.tasks.iter().filter_map(|unit| unit.name.task());
        let has_work = whole.work.has_tests() || tasks.any(|name| whole.work.has_task(name));
        let is_named = whole.patterns.is_empty() || !request.patterns.is_empty();
        (has_work && is_named).then_some(request)
    }
}
