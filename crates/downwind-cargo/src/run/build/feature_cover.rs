//! Estimates which members turn missing features on at the least cost. Cargo checks the answer.

use foldhash::HashSet;
use guppy::graph::cargo::{BuildPlatform, CargoOptions, CargoResolverVersion};
use guppy::graph::feature::{StandardFeatures, named_feature_filter};
use guppy::graph::{DependencyDirection, PackageGraph, PackageMetadata};
use guppy::platform::{Platform, TargetFeatures};

use crate::args::CargoArgs;
use crate::resolve::{BuildUnit, Resolver};

/// One feature of one build of a package.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct PackageFeature {
    /// Name and version.
    pub(crate) package: String,
    on_host: bool,
    pub(crate) name: String,
}

impl PackageFeature {
    pub(crate) fn of(unit: &BuildUnit) -> impl Iterator<Item = Self> {
        let names = unit.features.split(',').filter(|name| !name.is_empty());
        names.map(|name| Self {
            package: unit.title().to_owned(),
            on_host: unit.on_host,
            name: name.to_owned(),
        })
    }
}

/// What building each member alone brings in.
pub(crate) struct FeatureCover {
    pub(crate) members: Vec<Member>,
}

#[derive(Default)]
pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) packages: HashSet<String>,
    pub(crate) features: HashSet<PackageFeature>,
}

impl FeatureCover {
    /// `None` if guppy cannot model the workspace.
    pub(crate) fn new(
        metadata: &[u8],
        resolver: &Resolver<'_>,
        platforms: &[String],
        host: &str,
    ) -> Option<Self> {
        let graph = PackageGraph::from_json(str::from_utf8(metadata).ok()?).ok()?;
        let platform =
            |triple: &str| Platform::new(triple.to_owned(), TargetFeatures::Unknown).ok();
        let is_unified = resolver.workspace.unifies_host_features;
        let mut options = CargoOptions::new();
        options.set_include_dev(true).set_resolver(if is_unified {
            CargoResolverVersion::V1
        } else {
            CargoResolverVersion::V2
        });
        if let Some((host, target)) =
            platform(host).zip(platforms.first().and_then(|triple| platform(triple)))
        {
            options.set_host_platform(host).set_target_platform(target);
        }
        let in_unit: HashSet<_> =
            resolver.call.members.iter().map(|package| &*package.name).collect();
        let members =
            graph.workspace().iter().filter(|package| in_unit.contains(package.name())).map(
                |package| Member::simulate(package, &resolver.call.args, &options, is_unified),
            );
        Some(Self { members: members.collect::<Option<_>>()? })
    }

    /// Members to build besides `chosen`, greedily by features gained for each package added.
    pub(super) fn cheapest(
        &self,
        chosen: &[String],
        missing: impl Iterator<Item = PackageFeature>,
    ) -> Vec<String> {
        let (chosen, others): (Vec<&Member>, Vec<&Member>) =
            self.members.iter().partition(|member| chosen.contains(&member.name));
        let mut built: HashSet<_> = chosen.iter().flat_map(|member| &member.packages).collect();
        let wanted: HashSet<_> = missing.into_iter().collect();
        let mut missing: HashSet<_> = wanted.iter().collect();
        let mut added: Vec<&Member> = Vec::new();
        loop {
            let worth = |member: &Member| {
                let gain =
                    missing.iter().filter(|feature| member.features.contains(feature)).count();
                let cost =
                    1 + member.packages.iter().filter(|package| !built.contains(package)).count();
                gain as f64 / cost as f64
            };
            let best = others
                .iter()
                .map(|member| (worth(member), *member))
                .max_by(|a, b| a.0.total_cmp(&b.0));
            let Some((_, best)) = best.filter(|(worth, _)| *worth > 0.0) else { break };
            missing.retain(|feature| !best.features.contains(feature));
            built.extend(&best.packages);
            added.push(best);
        }
        // A later, larger pick often brings all that an earlier one did.
        for index in (0..added.len()).rev() {
            let member = added.remove(index);
            let is_covered = |feature| added.iter().any(|other| other.features.contains(feature));
            if !member.features.intersection(&wanted).all(is_covered) {
                added.insert(index, member);
            }
        }
        added.into_iter().map(|member| member.name.clone()).collect()
    }
}

impl Member {
    fn simulate(
        package: PackageMetadata<'_>,
        args: &CargoArgs,
        options: &CargoOptions<'_>,
        is_unified: bool,
    ) -> Option<Self> {
        let standard = match (args.all_features, args.no_default_features) {
            (true, _) => StandardFeatures::All,
            (_, true) => StandardFeatures::None,
            _ => StandardFeatures::Default,
        };
        let prefix = format!("{}/", package.name());
        let named =
            args.features.iter().map(|feature| feature.strip_prefix(&prefix).unwrap_or(feature));
        let build = package
            .to_feature_set(named_feature_filter(standard, named))
            .into_cargo_set(options)
            .ok()?;
        let mut member = Self { name: package.name().to_owned(), ..Self::default() };
        for (platform, features) in build.all_features() {
            let sides: &[bool] =
                if is_unified { &[false, true] } else { &[platform == BuildPlatform::Host] };
            for list in features.packages_with_features(DependencyDirection::Forward) {
                let package = format!("{} v{}", list.package().name(), list.package().version());
                for name in list.named_features() {
                    let feature = |&on_host: &bool| PackageFeature {
                        package: package.clone(),
                        on_host,
                        name: name.to_owned(),
                    };
                    member.features.extend(sides.iter().map(feature));
                }
                member.packages.insert(package);
            }
        }
        Some(member)
    }
}
