//! The full call of each unit: the members that it builds together, and with what.

use std::collections::BTreeMap;

use downwind_core::graph::Unit;
use downwind_engine::backend::Purpose;
use downwind_schema::ids::UnitName;

use crate::args::CargoArgs;
use crate::error::Error;
use crate::settings::Settings;
use crate::workspace::{Package, Workspace};

/// A unit's full build. Any subset of its members must be built with the same features.
#[derive(Clone)]
pub(crate) struct UnitCall<'a> {
    pub(crate) members: Vec<&'a Package>,
    pub(crate) args: CargoArgs,
    pub(crate) env: BTreeMap<String, String>,
}

impl Settings {
    pub(crate) fn members_of<'a>(&self, workspace: &'a Workspace, unit: &Unit) -> Vec<&'a Package> {
        let is_member = |package: &&Package| match &*unit.name {
            UnitName::CATCH_ALL => {
                !self.units.iter().any(|unit| unit.targets.matches(&package.name))
            }
            _ => unit.targets.matches(&package.name),
        };
        workspace.members().filter(is_member).collect()
    }

    pub(crate) fn args_for(&self, purpose: Purpose<'_>) -> Result<CargoArgs, Error> {
        let (mut args, own) = match purpose {
            Purpose::Tests(unit) => (self.args.clone(), &unit.args),
            Purpose::CompileChecks => (self.args.for_any_build(), &self.compile_check_args),
            Purpose::Task(unit) => return Ok(args_of_task(unit)),
        };
        args.extend(own).map_err(|error| Error::Usage(error.cause, error.fix))?;
        Ok(args)
    }

    pub(crate) fn call<'a>(
        &self,
        workspace: &'a Workspace,
        purpose: Purpose<'_>,
    ) -> Result<UnitCall<'a>, Error> {
        let args = self.args_for(purpose)?;
        Ok(match purpose {
            Purpose::Tests(unit) => {
                UnitCall { members: self.members_of(workspace, unit), args, env: unit.env.clone() }
            }
            Purpose::CompileChecks => UnitCall { members: Vec::new(), args, env: BTreeMap::new() },
            Purpose::Task(unit) => {
                let members = workspace.members().filter(|member| unit.has_task_for(&member.name));
                UnitCall { members: members.collect(), args, env: unit.env.clone() }
            }
        })
    }

    /// The call of each unit that has members, by name.
    pub(crate) fn calls<'a>(
        &self,
        workspace: &'a Workspace,
    ) -> Result<Vec<(String, UnitCall<'a>)>, Error> {
        let rest = Unit::catch_all();
        let units = self.units.iter().map(|unit| &**unit).chain([&rest]);
        let calls = units
            .map(|unit| Ok((unit.name.to_string(), self.call(workspace, Purpose::Tests(unit))?)));
        let mut calls = calls.collect::<Result<Vec<_>, Error>>()?;
        calls.retain(|(_, call)| !call.members.is_empty());
        Ok(calls)
    }
}

/// The words of a task's command that decide features, as far as its text shows them.
fn args_of_task(unit: &Unit) -> CargoArgs {
    let script = unit.task.as_ref().map_or("", |task| &task.script);
    let mut named = CargoArgs::default();
    let _ = named.extend(&shlex::split(script).unwrap_or_default());
    let CargoArgs { features, all_features, no_default_features, platforms, .. } = named;
    CargoArgs { features, all_features, no_default_features, platforms, ..CargoArgs::default() }
}
