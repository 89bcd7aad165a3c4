//! Chooses the smallest build in which the tested members are as in the full run.
//!
//! In order of preference:
//!
//! 1. The members alone, where no feature can be lost.
//! 2. The members alone, with Cargo told to take the features of the whole workspace.
//! 3. Every member, if the others are built already.
//! 4. The members with the cheapest others that restore their features.

use downwind_engine::backend::RunMode;
use downwind_schema::digest::Encoder;
use downwind_schema::documents::BuiltShare;
use downwind_schema::ids::Suite;
use foldhash::HashSet;

use super::helpers::{self, needed_units, package_count};
use super::unit_graph::{Likeness, UnitGraph};
use crate::error::Error;
use crate::graph::{Artifact, started_artifacts};
use crate::model::Side;
use crate::resolve::{BuildUnit, BuildUnits, Resolver};
use crate::run::call::build_call::BuildCall;
use crate::run::call::context::JobContext;
use crate::run::call::nextest_config::NextestConfig;
use crate::run::call::scope::{BuildScope, FeatureSource, Targets, UNLOCK};
use crate::run::suite;
use crate::run::target_folder::source_search::tests_call_cargo;
use crate::run::watch::needs;
use crate::settings::FeatureMode;
use crate::tool::CargoVersion;
use crate::unit_call::UnitCall;
use crate::workspace::{CargoTarget, Package};

/// The choice of a build for some of a job's suites.
pub(crate) struct BuildChooser<'a> {
    context: &'a JobContext<'a>,
    nextest: Option<&'a NextestConfig>,
    version: &'a CargoVersion,
    /// Resolves the full run.
    resolver: Resolver<'a>,
    tested: Vec<&'a Package>,
    /// The programs of other members that the tests start.
    pub(crate) started: Vec<(&'a str, Artifact)>,
    /// The tested members, and those that leave something which the tests may find. They
    /// are built as for their tests.
    built_whole: Vec<&'a Package>,
    /// The members of all three.
    needed: Vec<&'a Package>,
}

pub(crate) struct BuildChoice<'a> {
    pub(crate) scope: BuildScope<'a>,
    pub(crate) share: Option<BuiltShare>,
    /// It has other members only because those seem to be built already.
    pub(crate) relies_on_built: bool,
}

impl<'a> BuildChooser<'a> {
    pub(crate) fn new(
        side: &'a Side<'a>,
        context: &'a JobContext<'a>,
        (nextest, version): (Option<&'a NextestConfig>, &'a CargoVersion),
        tested: &[&'a Package],
    ) -> Result<Self, Error> {
        let snapshot = context.job.snapshot;
        let nodes = tested.iter().filter_map(|package| Some(snapshot.target(&package.name)?.node));
        let mut started = started_artifacts(snapshot, nodes);
        started.extend(needs::started_before(context, tested));
        let with_started = |packages: &[&Package]| {
            let names = packages.iter().map(|package| &*package.name);
            context.workspace.members_named(names.chain(started.iter().map(|(name, _)| *name)))
        };
        let others = if needs::needs_whole_build(context, tested) {
            context.unit.members.clone()
        } else {
            needs::scripts_used_before(context, tested)
        };
        let names = tested.iter().chain(&others).map(|package| &*package.name);
        let built_whole = context.workspace.members_named(names);
        let members = with_started(&[&context.unit.members[..], &built_whole].concat());
        let full_call = UnitCall { members, ..context.unit.clone() };
        let needed = with_started(&built_whole);
        let resolver = side.resolver(side, full_call)?;
        let tested = tested.to_vec();
        Ok(Self { context, nextest, version, resolver, tested, started, built_whole, needed })
    }

    /// `is_built` tells whether the tests of a member are known to need no compiling.
    pub(crate) fn choose(
        &self,
        is_built: &dyn Fn(&Package) -> bool,
    ) -> Result<BuildChoice<'a>, Error> {
        let all = &self.resolver.call.members;
        let chosen = self
            .resolver
            .resolve(self.version)
            .and_then(|full| self.smallest(&full.units, is_built));
        let members = match chosen {
            Ok(choice) => return Ok(choice),
            Err(error @ Error::Process(_)) => return Err(error),
            Err(_) if self.context.settings.features == FeatureMode::Selected => &self.needed,
            Err(_) if self.needed.len() == all.len() => all,
            Err(error) => {
                (self.context.job.progress)(&format!(
                    "Building every crate, since features could not be resolved: {error}"
                ));
                all
            }
        };
        let scope = match &self.context.whole_build {
            Some(members) => BuildScope::of(members.clone()),
            None => BuildScope::with_helpers(members.clone(), &self.built_whole),
        };
        Ok(BuildChoice { scope, share: None, relies_on_built: false })
    }

    /// Whether the members can be built alone, with no output that the full run would not make too.
    pub(crate) fn shares_outputs(&self) -> bool {
        let full = self.resolver.resolve(self.version);
        full.is_ok_and(|full| self.alone(&full.units).1 == Likeness::Same)
    }

    fn smallest(
        &self,
        full: &BuildUnits,
        is_built: &dyn Fn(&Package) -> bool,
    ) -> Result<BuildChoice<'a>, Error> {
        let total = package_count(&full.all);
        let choice = |scope, packages| BuildChoice {
            scope,
            share: Some(BuiltShare { packages, total }),
            relies_on_built: false,
        };
        if let Some(members) = &self.context.whole_build {
            return Ok(choice(BuildScope::of(members.clone()), total));
        }

        let (alone, likeness) = self.alone(full);
        let own_packages = package_count(self.own_units(full));
        let all = &self.resolver.call.members;
        let needed: HashSet<&str> = self.needed.iter().map(|package| &*package.name).collect();
        let mode = self.context.settings.features;
        let are_others_built = || {
            mode == FeatureMode::Full
                && all.iter().all(|package| needed.contains(&*package.name) || is_built(package))
        };
        match likeness {
            Likeness::Same => Ok(choice(alone, own_packages)),
            _ if are_others_built() && self.context.watches_build() => Ok(BuildChoice {
                relies_on_built: true,
                ..choice(BuildScope::of(all.clone()), own_packages)
            }),
            Likeness::OtherDebugInfo => Ok(choice(alone, own_packages)),
            Likeness::Different => {
                let (members, packages) =
                    helpers::add(&self.resolver, self.version, full, &self.needed, mode)?;
                let extra = members.len() - self.needed.len();
                if extra > 0 {
                    (self.context.job.progress)(&format!(
                        "Also building {extra} of the other crates, for the features of the full run"
                    ));
                }
                Ok(choice(BuildScope::with_helpers(members, &self.built_whole), packages))
            }
        }
    }

    /// A build of the needed members alone, and how far it is like the full run's.
    fn alone(&self, full: &BuildUnits) -> (BuildScope<'a>, Likeness) {
        let mut scope = BuildScope::with_helpers(self.needed.clone(), &self.built_whole);
        let has_every_member = self.needed.len() == self.resolver.call.members.len();
        match self.running_binaries() {
            Some(targets) => scope.targets = Targets::Only(targets),
            None if has_every_member => return (scope, Likeness::Same),
            None => {}
        }
        let own_units = self.own_units(full);
        let on_target: HashSet<&str> =
            full.all.iter().filter(|unit| !unit.on_host).map(|unit| &*unit.package).collect();
        let may_differ = |unit: &&BuildUnit| {
            !unit.features.is_empty() || unit.on_host && on_target.contains(&*unit.package)
        };
        if !own_units.iter().any(may_differ) {
            return (scope, Likeness::Same);
        }

        let likeness = match self.workspace_features() {
            Some(features) => {
                scope.features = features;
                self.ask_cargo(&scope).unwrap_or(Likeness::Different)
            }
            None => Likeness::Different,
        };
        (scope, likeness)
    }

    fn own_units<'u>(&self, full: &'u BuildUnits) -> Vec<&'u BuildUnit> {
        let names: Vec<&str> = self.needed.iter().map(|package| &*package.name).collect();
        needed_units(full, &names)
    }

    /// The targets of the suites, if all of those are test binaries that need no other program.
    /// Only a watch shows when a test looks for one that was left out.
    fn running_binaries(&self) -> Option<Vec<&'a CargoTarget>> {
        let context = self.context;
        let is_plain = context.watches_build()
            && context.job.mode == RunMode::Run
            && context.unit.args.selectors.is_empty()
            && self.started.is_empty()
            && self.built_whole.len() == self.tested.len()
            && !needs::needs_whole_build(context, &self.tested);
        let mut targets = Vec::new();
        for &package in self.tested.iter().filter(|_| is_plain) {
            let suites = context.job.suites.iter().filter(|suite| *suite.target == *package.name);
            let target_of = |suite: &Suite| {
                let mut targets = package.targets.iter();
                targets.find(|target| {
                    suite::binary(&package.name, target.kind, &target.name).as_ref() == Some(suite)
                })
            };
            let own: Vec<&CargoTarget> = suites.map(target_of).collect::<Option<_>>()?;
            if needs::has_left_out_program(context, package, &own) {
                return None;
            }
            targets.extend(own);
        }
        is_plain.then_some(targets)
    }

    /// How to ask for the features of the whole workspace. `None` if that could change anything else.
    fn workspace_features(&self) -> Option<FeatureSource> {
        let layers = &self.resolver.layers;
        if self.context.settings.features == FeatureMode::Selected {
            return None;
        } else if self.version.is_unlocked(layers) {
            return Some(FeatureSource::Workspace { must_unlock: false });
        }
        // Only under `cargo test` can the variable be kept from the tests.
        let would_be_noticed = layers.has_unstable_settings()
            || layers.variables.contains_key(std::ffi::OsStr::new(UNLOCK))
            || self.nextest.is_some() && tests_call_cargo(self.context);
        (!would_be_noticed).then_some(FeatureSource::Workspace { must_unlock: true })
    }

    /// Compares Cargo's plan for a build with its plan for the full run.
    fn ask_cargo(&self, scope: &BuildScope<'a>) -> Result<Likeness, Error> {
        let full = BuildScope::of(self.resolver.call.members.clone());
        let [mut own, mut full] = [scope, &full].map(|scope| {
            let call = BuildCall::new(self.context, scope, self.nextest);
            let mut command = call.cargo_build("test");
            command.args(&call.selectors.tests);
            command
        });
        let mut key = Encoder::new("likeness");
        key.digest(&self.resolver.memo_key(self.version))
            .digest(&self.context.job.head.tree.digest());
        let words: Vec<&[u8]> = own.get_args().map(|word| word.as_encoded_bytes()).collect();
        let key = key.list(&words).finish().0;
        if let Some(known) = self.context.memo.get(&key) {
            return Ok(known);
        }
        let (own, full) =
            downwind_os::join(|| UnitGraph::of(&mut own), || UnitGraph::of(&mut full));
        let likeness = own?.likeness(&full?);
        self.context.memo.put(&key, &likeness);
        Ok(likeness)
    }
}
