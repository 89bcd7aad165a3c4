//! Turns the file's values into settings, and blames a line for each that cannot be used.

use super::listing::ListedFolder;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use downwind_core::decide::{CompileCap, Trust};
use downwind_core::graph::{Task, Unit};
use downwind_core::repo::{NamePatterns, PathGlobs};
use downwind_core::shard::{GroupBy, ShardPolicy};
use downwind_schema::ids::UnitName;
use downwind_schema::learned::{LearnedInput, LearnedKind};
use downwind_schema::path::RepoPath;
use toml::Spanned;

use super::duration::parse_duration;
use super::file::{File, LearnedTable, PlanTable, TaskTable, TrustTable, UnitTable};
use super::settings::{CompileCheckConfig, Config, DeclaredInputs, STORE_TIMEOUT};
use super::text::ConfigText;
use crate::failure::Failure;
use crate::script::PLACEHOLDER;

/// Checks every key but `backend_keys`. Paths start from `folder`.
pub(super) fn check_config(
    text: ConfigText,
    folder: &RepoPath,
    backend_keys: &[&str],
) -> Result<Config, Failure> {
    let file: File = text.parse(|key| !backend_keys.contains(&key), backend_keys)?;
    let config = Checker { text: &text, folder }.check(&file)?;
    Ok(Config { text, ..config })
}

struct Checker<'a> {
    text: &'a ConfigText,
    folder: &'a RepoPath,
}

impl Checker<'_> {
    fn check(&self, file: &File) -> Result<Config, Failure> {
        let units = file.units.iter().map(|(name, table)| self.unit(name, table).map(Arc::new));
        let tasks = file.tasks.iter().map(|(name, table)| self.task(name, table).map(Arc::new));
        let unit_arguments = file.units.values().map(|table| table.args.clone());
        let mut config = Config {
            folder: self.folder.clone(),
            digest: self.text.meaning()?,
            workspaces: self.workspaces(&file.workspaces)?,
            build_system: file.build_system.clone(),
            inert: self.globs(&file.inert)?,
            global_inputs: self.globs(&file.global_inputs)?,
            units: units.collect::<Result<_, _>>()?,
            tasks: tasks.collect::<Result<_, _>>()?,
            compile_checks: CompileCheckConfig {
                cap: CompileCap { rank: self.names(&file.gates.rank)?, most: file.gates.max },
                excluded: self.names(&file.gates.exclude)?,
                args: plain(&file.gates.args),
            },
            trust: self.trust(&file.trust)?,
            trusted_branch: file.trust.branch.clone(),
            shares_greens: file.trust.share,
            declared_variables: self.names(&file.trust.env)?,
            ignored_variables: self.names(&file.trust.ignore_env)?,
            harmless_services: self.names(&file.trust.services)?,
            salt: file.trust.salt.clone(),
            lane: file.lane.clone(),
            store_timeout: self.duration(&file.store.timeout)?.unwrap_or(STORE_TIMEOUT),
            shards: self.shards(&file.plan)?,
            argument_lists: unit_arguments.chain([file.gates.args.clone()]).collect(),
            ..Config::default()
        };
        self.add_packages(file, &mut config)?;
        Ok(config)
    }

    fn workspaces(&self, texts: &[Spanned<String>]) -> Result<Vec<ListedFolder>, Failure> {
        let mut listed: Vec<ListedFolder> = Vec::new();
        for text in texts {
            let refuse = |cause, fix| Err(self.text.refuse(text.span(), cause, fix));
            let Some(folder) =
                self.folder.join(text.get_ref()).filter(|_| !text.get_ref().is_empty())
            else {
                return refuse(
                    "this is no folder in the repository",
                    "write a path from this file's folder, such as `.` or `fuzz`",
                );
            };
            let name = if folder == *self.folder {
                ".".to_owned()
            } else {
                folder.spelt_from(self.folder)
            };
            if listed.iter().any(|other| other.folder == folder) {
                return refuse("this folder is listed twice", "remove one of the two");
            } else if !listed.is_empty() && ["unit", "task"].contains(&&*name) {
                return refuse(
                    "the ids in this folder would look like those of units or tasks",
                    "list it first, or rename it",
                );
            }
            let prefix = if listed.is_empty() { String::new() } else { format!("{name}:") };
            listed.push(ListedFolder { folder, prefix: prefix.into(), text: text.clone() });
        }
        Ok(listed)
    }

    fn add_packages(&self, file: &File, config: &mut Config) -> Result<(), Failure> {
        let globs = |patterns: &Option<Vec<_>>| {
            patterns.as_deref().map(|patterns| self.globs(patterns)).transpose()
        };
        for (name, table) in &file.crates {
            let declared = DeclaredInputs {
                inputs: globs(&table.inputs)?,
                test_inputs: globs(&table.test_inputs)?,
                depends_on: table.depends_on.as_deref().map(plain),
                env: table.env.clone(),
            };
            config.packages.insert(name.get_ref().clone(), declared);
            for input in self.learned(&table.learned)? {
                config
                    .learned_inputs
                    .insert(LearnedInput { package: name.get_ref().clone(), input });
            }
        }
        let in_packages = file
            .crates
            .iter()
            .flat_map(|(name, table)| table.depends_on.iter().flatten().chain([name]));
        let in_units = file.units.values().flat_map(|table| &table.crates);
        let in_tasks = file.tasks.values().flat_map(|task| task.crates.iter().chain(&task.exclude));
        for name in in_packages.chain(in_units).chain(in_tasks) {
            config.places.insert(name.get_ref().clone(), self.text.place(&name.span()));
        }
        Ok(())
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
            keeps_targets_whole: table.split_crates == Some(false),
            has_independent_tests: table.independent_tests,
            fails_fast: table.fail_fast,
            group_by: table.group_by.as_ref().map(group_by).transpose()?.unwrap_or_default(),
            runners: table.runners.clone(),
            runner: table.runner.clone(),
        })
    }

    fn learned(&self, table: &LearnedTable) -> Result<Vec<LearnedKind>, Failure> {
        let path = |text: &Spanned<String>| {
            let path =
                if text.get_ref().is_empty() { None } else { self.folder.join(text.get_ref()) };
            let fix = "write a path from this file's folder, with no patterns";
            let path = path.ok_or_else(|| {
                self.text.refuse(text.span(), "this is no path in the repository", fix)
            })?;
            Ok(LearnedKind::spelling(&path, text.get_ref().ends_with('/')))
        };
        let inputs = table.inputs.iter().map(|input| path(input).map(LearnedKind::Input));
        let test_inputs =
            table.test_inputs.iter().map(|input| path(input).map(LearnedKind::TestInput));
        let programs =
            plain(&table.programs).into_iter().map(|name| Ok(LearnedKind::Program(name)));
        inputs.chain(test_inputs).chain(programs).collect()
    }

    fn trust(&self, table: &TrustTable) -> Result<Trust, Failure> {
        let mut trust =
            Trust { evidence: table.evidence, shadow: table.shadow, ..Trust::default() };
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
        let reserved = [UnitName::CATCH_ALL, UnitName::COMPILE_CHECKS];
        if reserved.contains(&&**name.get_ref()) || !is_plain_name(name.get_ref()) {
            return refuse(
                "a unit cannot have this name",
                "use letters, digits, `-`, `_` and `.`, and not `default` or `gates`",
            );
        }
        let features = table.features.iter().map(|feature| format!("--features={feature}"));
        let unit = Unit {
            name: name.get_ref().as_str().into(),
            targets: self.names(&table.crates)?,
            paths: self.globs(&table.paths)?,
            args: features.chain(plain(&table.args)).collect(),
            env: self.variables(&table.env)?,
            timeout: self.duration(&table.timeout)?,
            always_run: table.always_run,
            folder: self.folder.clone(),
            ready: table.ready.clone(),
            test: table.test.clone(),
            build: table.build.clone(),
            smoke: table.smoke.clone(),
            task: None,
        };
        if table.crates.is_empty() && (table.paths.is_empty() || unit.commands().next().is_none()) {
            return refuse(
                "this unit would never run anything",
                "give it `crates`, or `paths` and a `test`, `build` or `smoke` command",
            );
        }
        Ok(unit)
    }

    fn task(&self, name: &Spanned<String>, table: &TaskTable) -> Result<Unit, Failure> {
        let script = table.run.get_ref();
        let refuse = |span, cause, fix| Err(self.text.refuse(span, cause, fix));
        if !is_plain_name(name.get_ref()) {
            let fix = "use letters, digits, `-`, `_` and `.`";
            return refuse(name.span(), "a task cannot have this name", fix);
        } else if script.trim().is_empty() {
            let fix = "write one, such as `./check.sh {packages}`";
            return refuse(table.run.span(), "this task has no command", fix);
        }
        let names_crates =
            script.contains(PLACEHOLDER) || !table.crates.is_empty() || !table.exclude.is_empty();
        if table.whole_repository && names_crates {
            return refuse(
                name.span(),
                "a task for the whole repository is given no crates",
                "remove `whole_repository`, or else `crates`, `exclude` and `{packages}`",
            );
        }
        Ok(Unit {
            name: UnitName::of_task(name.get_ref()),
            targets: self.names(&table.crates)?,
            env: self.variables(&table.env)?,
            timeout: self.duration(&table.timeout)?,
            always_run: table.always_run,
            folder: self.folder.clone(),
            task: Some(Task {
                script: script.clone(),
                excluded: self.names(&table.exclude)?,
                is_for_repository: table.whole_repository,
                toolchain: table.toolchain.clone(),
            }),
            ..Unit::default()
        })
    }

    /// It also has their values masked, since any may be a secret.
    fn variables(
        &self,
        table: &BTreeMap<Spanned<String>, String>,
    ) -> Result<BTreeMap<String, String>, Failure> {
        let mut variables = BTreeMap::new();
        for (name, value) in table {
            if name.get_ref().is_empty() || name.get_ref().contains(['=', '\0']) {
                let fix = "write `env = { NAME = \"value\" }`";
                return Err(self.text.refuse(name.span(), "a variable cannot have this name", fix));
            }
            downwind_os::hide_variable(name.get_ref(), value);
            variables.insert(name.get_ref().clone(), value.clone());
        }
        Ok(variables)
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

fn is_plain_name(name: &str) -> bool {
    let is_plain = |character: char| character.is_alphanumeric() || "-_.".contains(character);
    !name.is_empty() && name.chars().all(is_plain)
}
