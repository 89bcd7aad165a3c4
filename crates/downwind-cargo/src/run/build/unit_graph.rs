//! Cargo's own plan for a build.

use std::process::Command;

use downwind_schema::digest::{Digest, Encoder};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::Error;
use crate::run::call::scope::UNLOCK;
use crate::tool;

const RUNS_SCRIPT: &str = "run-custom-build";
const DEBUG_INFO: &str = "debuginfo";
/// Cargo strips what has no debug information.
const STRIP: &str = "strip";

#[derive(Deserialize)]
pub(crate) struct UnitGraph {
    units: Vec<Unit>,
}

#[derive(Deserialize)]
struct Unit {
    pkg_id: String,
    target: Target,
    mode: String,
    platform: Option<String>,
    features: Vec<String>,
    profile: Map<String, Value>,
    dependencies: Vec<Edge>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

#[derive(Deserialize)]
struct Edge {
    index: usize,
}

/// How the units of a smaller build compare with those of the full run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Likeness {
    /// The full run has every one of them, so the two builds share their outputs.
    Same,
    /// The code is the same, and the outputs are not shared: Cargo gives a crate that a macro or a
    /// script needs debug information only if the same build also links it into a program.
    OtherDebugInfo,
    Different,
}

impl UnitGraph {
    /// Only an unstable flag shows the plan. Nothing is compiled.
    pub(crate) fn of(build: &mut Command) -> Result<Self, Error> {
        build.args(["--unit-graph", "-Zunstable-options"]).env(UNLOCK, "nightly");
        let command = "test --unit-graph";
        serde_json::from_slice(&tool::answer(build, command)?)
            .map_err(|error| Error::Output { command, cause: error.to_string() })
    }

    pub(crate) fn likeness(&self, full: &Self) -> Likeness {
        let is_part = |ignored: &[&str]| match self.digests(ignored).zip(full.digests(ignored)) {
            Some((own, of_full)) => own.is_subset(&of_full),
            None => false,
        };
        if is_part(&[]) {
            Likeness::Same
        } else if is_part(&[DEBUG_INFO, STRIP]) {
            Likeness::OtherDebugInfo
        } else {
            Likeness::Different
        }
    }

    /// A digest of each unit with all that it needs, less the `ignored` settings of profiles.
    /// `None` if the edges are not those of a build.
    fn digests(&self, ignored: &[&str]) -> Option<HashSet<Digest>> {
        let users = self.users();
        let mut waiting_for: Vec<usize> =
            self.units.iter().map(|unit| unit.dependencies.len()).collect();
        let mut ready: Vec<usize> =
            (0..users.len()).filter(|&unit| waiting_for[unit] == 0).collect();
        let mut digests = vec![None; users.len()];
        while let Some(position) = ready.pop() {
            let unit = &self.units[position];
            let needed = unit.dependencies.iter().map(|edge| *digests.get(edge.index)?);
            digests[position] = Some(unit.digest(needed.collect::<Option<_>>()?, ignored));
            for &user in &users[position] {
                waiting_for[user] -= 1;
                if waiting_for[user] == 0 {
                    ready.push(user);
                }
            }
        }
        digests.into_iter().collect()
    }

    /// The calls of rustc that follow a run of a package's script, and the packages that they are for.
    pub(crate) fn behind_script(&self, package_id: &str) -> [usize; 2] {
        let users = self.users();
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

    /// For each unit, the positions of those that need it.
    fn users(&self) -> Vec<Vec<usize>> {
        let mut users = vec![Vec::new(); self.units.len()];
        for (position, unit) in self.units.iter().enumerate() {
            for edge in &unit.dependencies {
                if let Some(of_dependency) = users.get_mut(edge.index) {
                    of_dependency.push(position);
                }
            }
        }
        users
    }
}

impl Unit {
    fn digest(&self, mut dependencies: Vec<Digest>, ignored: &[&str]) -> Digest {
        let mut encoder = Encoder::new("unit");
        encoder.bytes(&self.pkg_id).bytes(&self.target.name).list(&self.target.kind);
        encoder.bytes(&self.mode).list(self.platform.as_slice()).list(&self.features);
        for (name, value) in
            self.profile.iter().filter(|(name, _)| !ignored.contains(&name.as_str()))
        {
            encoder.bytes(name).bytes(value.to_string());
        }
        dependencies.sort_unstable();
        dependencies.iter().fold(&mut encoder, Encoder::digest).finish()
    }
}
