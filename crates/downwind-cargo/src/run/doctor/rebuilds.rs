//! How much Cargo compiles again when a build script reruns.

use std::process::Command;

use foldhash::HashSet;
use serde::Deserialize;

use crate::error::Error;
use crate::tool;

const RUNS_SCRIPT: &str = "run-custom-build";

/// Cargo's own plan for a build.
#[derive(Deserialize)]
pub(super) struct UnitGraph {
    units: Vec<Unit>,
}

#[derive(Deserialize)]
struct Unit {
    pkg_id: String,
    mode: String,
    dependencies: Vec<Edge>,
}

#[derive(Deserialize)]
struct Edge {
    index: usize,
}

impl UnitGraph {
    /// Only an unstable flag shows the plan. Nothing is compiled, so `RUSTC_BOOTSTRAP` does no harm.
    pub(super) fn of(build: &mut Command) -> Result<Self, Error> {
        build.args(["--unit-graph", "-Zunstable-options"]).env("RUSTC_BOOTSTRAP", "1");
        let command = "test --unit-graph";
        serde_json::from_slice(&tool::answer(build, command)?)
            .map_err(|error| Error::Output { command, cause: error.to_string() })
    }

    /// The calls of rustc that follow a run of a package's script, and the packages that they are for.
    pub(super) fn behind_script(&self, package_id: &str) -> [usize; 2] {
        let mut users = vec![Vec::new(); self.units.len()];
        for (position, unit) in self.units.iter().enumerate() {
            for edge in &unit.dependencies {
                if let Some(of_dependency) = users.get_mut(edge.index) {
                    of_dependency.push(position);
                }
            }
        }
        let is_script = |&unit: &usize| {
            self.units[unit].pkg_id == package_id && self.units[unit].mode == RUNS_SCRIPT
        };
        let mut pending = (0..users.len()).filter(is_script).collect::<Vec<_>>();
        let mut dirty = HashSet::default();
        while let Some(unit) = pending.pop() {
            pending.extend(users[unit].iter().filter(|user| dirty.insert(**user)));
        }
        let compiled = dirty
            .iter()
            .map(|&unit| &self.units[unit])
            .filter(|unit| matches!(&*unit.mode, "build" | "test"));
        [compiled.clone().count(), compiled.map(|unit| &unit.pkg_id).collect::<HashSet<_>>().len()]
    }
}
