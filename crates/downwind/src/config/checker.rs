//! Turns the file's values into settings, and blames a line for each that cannot be used.

use std::sync::Arc;
use std::time::Duration;

use downwind_cargo::{CargoArgs, Declared, Settings};
use downwind_core::sharding::{GroupBy, ShardPolicy};
use downwind_core::{
    Gate, GatePolicy, Learned, Lesson, NamePatterns, PathGlobs, RepoPath, Trust, Unit,
};
use downwind_engine::{Failure, Options};
use toml::Spanned;

use super::file::{File, LearnedTable, PlanTable, TrustTable, UnitTable};
use super::text::Text;
use super::{Config, FILE_NAME, STORE_TIMEOUT};
use crate::clock::parse_duration;

pub(super) struct Checker<'a> {
    pub(super) text: &'a Text,
    pub(super) folder: &'a RepoPath,
}

impl Checker<'_> {
    pub(super) fn check(&self, file: File) -> Result<Config, Failure> {
        let mut options = Options {
            trust: self.trust(&file.trust)?,
            gates: GatePolicy { rank: self.names(&file.gates.rank)?, most: file.gates.max },
            declared_variables: self.names(&file.trust.env)?,
            ignored_variables: self.names(&file.trust.ignore_env)?,
            salts: Vec::from_iter(file.trust.salt.clone()),
            ..Options::default()
        };
        options.origin.lane = file.lane.clone();
        let store_timeout = self.duration(&file.store.timeout)?.unwrap_or(STORE_TIMEOUT);
        Ok(Config {
            path: FILE_NAME.into(),
            folder: self.folder.clone(),
            cargo: self.cargo(&file)?,
            bazel: file.bazel.clone(),
            options,
            store_timeout,
            trusted_branch: file.trust.branch.clone(),
            shares_greens: file.trust.share,
            shards: self.shards(&file.plan)?,
            digest: self.text.meaning()?,
        })
    }

    fn shards(&self, table: &PlanTable) -> Result<ShardPolicy, Failure> {
        let group_by = |text: &Spanned<String>| {
            let fix = "write it as `--group-by` takes it";
            text.get_ref()
                .parse::<GroupBy>()
                .map_err(|error| self.text.refuse(text.span(), &error.to_string(), fix))
        };
        Ok(ShardPolicy {
            shards: table.shards.map(usize::from),
            duration: self.duration(&table.shard_duration)?,
            most_jobs: None,
            group_by: table.group_by.as_ref().map(group_by).transpose()?.unwrap_or_default(),
            runners: table.runners.clone(),
            runner: table.runner.clone(),
        })
    }

    fn cargo(&self, file: &File) -> Result<Settings, Failure> {
        self.arguments(&file.gates.args)?;
        let mut cargo = Settings {
            inert: self.globs(&file.inert)?,
            global_inputs: self.globs(&file.global_inputs)?,
            features: file.features,
            runner: file.cargo.runner,
            args: self.arguments(&file.cargo.args)?,
            units: file
                .units
                .iter()
                .map(|(name, table)| self.unit(name, table).map(Arc::new))
                .collect::<Result<_, _>>()?,
            not_deployed: self.names(&file.gates.exclude)?,
            harmless_services: self.names(&file.trust.services)?,
            gate_args: plain(&file.gates.args),
            ..Settings::default()
        };
        for (name, table) in &file.crates {
            let globs = |patterns: &Option<Vec<_>>| {
                patterns.as_deref().map(|patterns| self.globs(patterns)).transpose()
            };
            let declared = Declared {
                inputs: globs(&table.inputs)?,
                test_inputs: globs(&table.test_inputs)?,
                depends_on: table.depends_on.as_deref().map(plain),
                env: table.env.clone(),
            };
            cargo.crates.insert(name.get_ref().clone(), declared);
            let lesson = |input| Lesson { package: name.get_ref().clone(), input };
            cargo.lessons.extend(self.learned(&table.learned)?.into_iter().map(lesson));
        }
        let of_crates = file
            .crates
            .iter()
            .flat_map(|(name, table)| table.depends_on.iter().flatten().chain([name]));
        for name in of_crates.chain(file.units.values().flat_map(|table| &table.crates)) {
            cargo.places.insert(name.get_ref().clone(), self.text.place(&name.span()));
        }
        Ok(cargo)
    }

    fn learned(&self, table: &LearnedTable) -> Result<Vec<Learned>, Failure> {
        let path = |text: &Spanned<String>| {
            let path = self.folder.join(text.get_ref()).filter(|_| !text.get_ref().is_empty());
            let fix = "write a path from this file's folder, with no patterns";
            let path = path.ok_or_else(|| {
                self.text.refuse(text.span(), "this is no path in the repository", fix)
            })?;
            Ok(Learned::spelling(&path, text.get_ref().ends_with('/')))
        };
        let inputs = table.inputs.iter().map(|it| path(it).map(Learned::Input));
        let test_inputs = table.test_inputs.iter().map(|it| path(it).map(Learned::TestInput));
        let programs = plain(&table.programs).into_iter().map(|name| Ok(Learned::Program(name)));
        inputs.chain(test_inputs).chain(programs).collect()
    }

    fn trust(&self, table: &TrustTable) -> Result<Trust, Failure> {
        let mut trust = Trust { shadow: table.shadow, ..Trust::default() };
        trust.ttl = self.duration(&table.ttl)?.unwrap_or(trust.ttl);
        if let Some(percent) = &table.recheck_percent {
            trust.recheck_percent = *percent.get_ref();
            if !(0.0..=100.0).contains(&trust.recheck_percent) {
                return Err(self.text.refuse(
                    percent.span(),
                    "this is no percentage",
                    "write a number from 0 to 100",
                ));
            }
        }
        Ok(trust)
    }

    fn unit(&self, name: &Spanned<String>, table: &UnitTable) -> Result<Unit, Failure> {
        let refuse = |cause, fix| Err(self.text.refuse(name.span(), cause, fix));
        let is_plain = |character: char| character.is_alphanumeric() || "-_.".contains(character);
        if ["", Unit::CATCH_ALL, Gate::UNIT].contains(&&**name.get_ref())
            || !name.get_ref().chars().all(is_plain)
        {
            return refuse(
                "a unit cannot have this name",
                "use letters, digits, `-`, `_` and `.`, and not `default` or `gates`",
            );
        }
        if let Some(name) = table
            .env
            .keys()
            .find(|name| name.get_ref().is_empty() || name.get_ref().contains(['=', '\0']))
        {
            return Err(self.text.refuse(
                name.span(),
                "a variable cannot have this name",
                "write `env = { NAME = \"value\" }`",
            ));
        }
        self.arguments(&table.args)?;
        let features = table.features.iter().map(|feature| format!("--features={feature}"));
        let unit = Unit {
            name: name.get_ref().as_str().into(),
            targets: self.names(&table.crates)?,
            paths: self.globs(&table.paths)?,
            args: features.chain(plain(&table.args)).collect(),
            env: table
                .env
                .iter()
                .map(|(name, value)| (name.get_ref().clone(), value.clone()))
                .collect(),
            timeout: self.duration(&table.timeout)?,
            always_run: table.always_run,
            folder: self.folder.clone(),
            ready: table.ready.clone(),
            test: table.test.clone(),
            build: table.build.clone(),
            smoke: table.smoke.clone(),
        };
        unit.env.iter().for_each(|(name, value)| downwind_process::hide_variable(name, value));
        if table.crates.is_empty() && (table.paths.is_empty() || unit.commands().next().is_none()) {
            return refuse(
                "this unit would never run anything",
                "give it `crates`, or `paths` and a `test`, `build` or `smoke` command",
            );
        }
        Ok(unit)
    }

    fn arguments(&self, list: &[Spanned<String>]) -> Result<CargoArgs, Failure> {
        let mut args = CargoArgs::default();
        args.extend(&plain(list))
            .map_err(|error| self.text.refuse(list[error.index].span(), &error.cause, error.fix))?;
        Ok(args)
    }

    fn duration(&self, text: &Option<Spanned<String>>) -> Result<Option<Duration>, Failure> {
        let fix = "the units are `s`, `m`, `h`, `d` and `w`";
        text.as_ref()
            .map(|text| {
                parse_duration(text.get_ref())
                    .map_err(|cause| self.text.refuse(text.span(), &cause, fix))
            })
            .transpose()
    }

    fn names(&self, patterns: &[Spanned<String>]) -> Result<NamePatterns, Failure> {
        NamePatterns::new(&plain(patterns)).map_err(|error| {
            let is_bad = |pattern: &&Spanned<String>| {
                NamePatterns::new(std::slice::from_ref(pattern.get_ref())).is_err()
            };
            let span = patterns.iter().find(is_bad).map(Spanned::span).unwrap_or_default();
            self.text.refuse(span, &error.to_string(), "write a name; `*` matches any part of one")
        })
    }

    fn globs(&self, patterns: &[Spanned<String>]) -> Result<PathGlobs, Failure> {
        let fix = "write a path from this file's folder; `*` matches within a name, and `**` across folders";
        PathGlobs::new(self.folder, &plain(patterns))
            .map_err(|error| self.text.refuse(patterns[error.index].span(), &error.cause, fix))
    }
}

fn plain(values: &[Spanned<String>]) -> Vec<String> {
    values.iter().map(|value| value.get_ref().clone()).collect()
}
