//! Which members to build, so that the tested ones get the features of the full run.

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

pub(crate) struct BuildSet<'a> {
    pub(crate) members: Vec<&'a Package>,
    /// How many packages that compiles, and how many the full run does.
    pub(crate) share: Option<(usize, usize)>,
}

/// Adds to `needed` the cheapest members that restore its features. If that fails, it takes them all.
pub(crate) fn choose<'a>(
    resolver: &Resolver<'a>,
    cargo: &CargoVersion,
    needed: &[&'a Package],
    mode: FeatureMode,
    progress: &dyn Fn(&str),
) -> Result<BuildSet<'a>, Error> {
    let all = resolver.call.members.clone();
    match restore(resolver, cargo, needed, mode) {
        Ok(set) => {
            let extra = set.members.len() - needed.len();
            if extra > 0 {
                progress(&format!(
                    "Also building {extra} of the other crates, for the features of the full run"
                ));
            }
            Ok(set)
        }
        Err(error @ Error::Process(_)) => Err(error),
        Err(_) if mode == FeatureMode::Selected || needed.len() == all.len() => {
            Ok(BuildSet { members: needed.to_vec(), share: None })
        }
        Err(error) => {
            progress(&format!(
                "Building every crate, since features could not be resolved: {error}"
            ));
            Ok(BuildSet { members: all, share: None })
        }
    }
}

fn restore<'a>(
    resolver: &Resolver<'a>,
    cargo: &CargoVersion,
    needed: &[&'a Package],
    mode: FeatureMode,
) -> Result<BuildSet<'a>, Error> {
    let workspace = resolver.workspace;
    let memo = &resolver.files.contents.memo;
    let full = resolver.resolve(cargo)?.units;
    let total = package_count(&full.all);
    let names: Vec<_> = needed.iter().map(|package| &*package.name).collect();
    let wanted = needed_units(&full, &names);
    // With no features to lose, the build is just what these members need.
    if needed.len() == resolver.call.members.len()
        || wanted.iter().all(|unit| unit.features.is_empty())
    {
        return Ok(BuildSet {
            members: needed.to_vec(),
            share: Some((package_count(wanted), total)),
        });
    }

    let mut key = Encoder::new("build set");
    key.digest(&resolver.memo_key(cargo)).list(&names).number(mode as u64);
    let key = key.bytes(postcard::to_stdvec(&full).unwrap_or_default()).finish().0;
    let (names, built): (Vec<String>, usize) = match memo.get(&key) {
        Some(known) => known,
        None => search(resolver, cargo, needed, &wanted, mode)?.unwrap_or_else(|| {
            (resolver.call.members.iter().map(|package| package.name.clone()).collect(), total)
        }),
    };
    resolver.files.contents.remember(&key, &(&names, built));
    Ok(BuildSet {
        members: workspace.members_named(names.iter().map(String::as_str)),
        share: Some((built, total)),
    })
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

fn needed_units<'u>(units: &'u BuildUnits, members: &[&str]) -> Vec<&'u BuildUnit> {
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

fn package_count<'u>(units: impl IntoIterator<Item = &'u BuildUnit>) -> usize {
    units.into_iter().map(|unit| &unit.package).collect::<HashSet<_>>().len()
}
