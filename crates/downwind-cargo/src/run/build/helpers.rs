//! Which other members to build, so that the tested ones get the features of the full run.

use downwind_schema::digest::Encoder;
use foldhash::HashSet;

use super::feature_cover::{FeatureCover, PackageFeature};
use crate::error::Error;
use crate::resolve::{BuildUnit, BuildUnits, Resolver};
use crate::settings::FeatureMode;
use crate::tool::CargoVersion;
use crate::workspace::Package;

/// Features can switch each other on across members, so one estimate may not be the last.
const MOST_ESTIMATES: usize = 3;

/// `needed` with the cheapest members that restore its features, or all members if none are found.
/// It also gives how many packages that compiles.
pub(crate) fn add<'a>(
    resolver: &Resolver<'a>,
    cargo: &CargoVersion,
    full: &BuildUnits,
    needed: &[&'a Package],
    mode: FeatureMode,
) -> Result<(Vec<&'a Package>, usize), Error> {
    let names: Vec<_> = needed.iter().map(|package| &*package.name).collect();
    let mut key = Encoder::new("build set");
    key.digest(&resolver.memo_key(cargo)).list(&names).number(mode as u64);
    let key = key.bytes(postcard::to_stdvec(full).unwrap_or_default()).finish().0;
    let (names, built): (Vec<String>, usize) = match resolver.files.contents.memo.get(&key) {
        Some(known) => known,
        None => search(resolver, cargo, needed, &needed_units(full, &names), mode)?.unwrap_or_else(
            || {
                let all = resolver.call.members.iter().map(|package| package.name.clone());
                (all.collect(), package_count(&full.all))
            },
        ),
    };
    resolver.files.contents.remember(&key, &(&names, built));
    Ok((resolver.workspace.members_named(names.iter().map(String::as_str)), built))
}

/// The members to build and the number of packages that compiles. Each estimate is checked by Cargo.
fn search(
    resolver: &Resolver<'_>,
    cargo: &CargoVersion,
    needed: &[&Package],
    wanted: &[&BuildUnit],
    mode: FeatureMode,
) -> Result<Option<(Vec<String>, usize)>, Error> {
    let sandbox = resolver.sandbox(cargo)?;
    let needed_names: Vec<_> = needed.iter().map(|package| &*package.name).collect();
    let mut names: Vec<_> = needed.iter().map(|package| package.name.clone()).collect();
    let mut cover = None;
    for estimate in 0..=MOST_ESTIMATES {
        let units =
            sandbox.units(&resolver.workspace.members_named(names.iter().map(String::as_str)))?;
        let have = needed_units(&units, &needed_names);
        if mode == FeatureMode::Selected || labels(&have) == labels(wanted) {
            return Ok(Some((names, package_count(&units.all))));
        }
        if estimate == 0 {
            cover = FeatureCover::new(
                &sandbox.metadata(&cargo.host)?,
                resolver,
                &sandbox.platforms,
                &cargo.host,
            );
        }
        let present: HashSet<_> = units.all.iter().flat_map(PackageFeature::of).collect();
        let missing = wanted
            .iter()
            .copied()
            .flat_map(PackageFeature::of)
            .filter(|feature| !present.contains(feature));
        let added = cover.as_ref().map(|cover| cover.cheapest(&names, missing)).unwrap_or_default();
        if added.is_empty() {
            break;
        }
        names.extend(added);
    }
    Ok(None)
}

pub(super) fn needed_units<'u>(units: &'u BuildUnits, members: &[&str]) -> Vec<&'u BuildUnit> {
    let members: HashSet<_> = members.iter().copied().collect();
    units
        .needed_by(|name| members.contains(name))
        .into_iter()
        .map(|unit| &units.all[unit])
        .collect()
}

fn labels<'u>(units: &[&'u BuildUnit]) -> HashSet<(&'u str, bool, &'u str)> {
    units.iter().map(|unit| (&*unit.package, unit.on_host, &*unit.features)).collect()
}

pub(super) fn package_count<'u>(units: impl IntoIterator<Item = &'u BuildUnit>) -> usize {
    units.into_iter().map(|unit| &unit.package).collect::<HashSet<_>>().len()
}
