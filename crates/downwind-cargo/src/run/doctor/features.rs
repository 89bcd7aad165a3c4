//! Features that a crate's dependencies have in the full run, and lack when it is built alone.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use downwind_schema::doctor::Finding;

use crate::cargo::Cargo;
use crate::error::Error;
use crate::model::Side;
use crate::run::build::feature_cover::{FeatureCover, PackageFeature};
use crate::settings::FeatureMode;
use crate::tool::CargoVersion;

pub(super) const ID: &str = "feature-drift";

/// A large workspace has hundreds, and one fix for all.
const MOST_LISTED: usize = 5;

#[derive(Default)]
struct FeatureDrift {
    features: BTreeSet<String>,
    lacking: BTreeSet<String>,
    enabling: BTreeSet<String>,
}

pub(super) fn findings(cargo: &Cargo<'_>, side: &Side<'_>) -> Result<Vec<Finding>, Error> {
    let mut drifts = BTreeMap::<String, FeatureDrift>::new();
    for (_, call) in cargo
        .settings
        .calls(&side.workspace)?
        .into_iter()
        .filter(|(_, call)| call.members.len() > 1)
    {
        let version = CargoVersion::ask(&cargo.folder(&side.workspace), &call.env)?;
        let resolver = side.resolver(side, call)?;
        let full = resolver.resolve(&version)?.units;
        let sandbox = resolver.sandbox(&version)?;
        let cover = FeatureCover::new(
            &sandbox.metadata(&version.host)?,
            &resolver,
            &sandbox.platforms,
            &version.host,
        );
        let cover = cover.ok_or(Error::Output {
            command: "metadata",
            cause: "it cannot be modelled".to_owned(),
        })?;
        for member in &cover.members {
            let needed = full.needed_by(|name| name == member.name).into_iter();
            let is_lacking = |feature: &PackageFeature| {
                feature.name != "default"
                    && member.packages.contains(&feature.package)
                    && !member.features.contains(feature)
            };
            for feature in
                needed.flat_map(|unit| PackageFeature::of(&full.all[unit])).filter(is_lacking)
            {
                let others = cover.members.iter().filter(|other| other.features.contains(&feature));
                let others: Vec<_> = others.map(|other| other.name.clone()).collect();
                if !others.is_empty() {
                    let drift = drifts.entry(feature.package).or_default();
                    drift.features.insert(feature.name);
                    drift.lacking.insert(member.name.clone());
                    drift.enabling.extend(others);
                }
            }
        }
    }
    let mut drifts: Vec<_> = drifts.into_iter().collect();
    drifts.sort_by_key(|(_, drift)| Reverse(drift.lacking.len()));
    let effect = match cargo.settings.features {
        FeatureMode::Full => {
            "downwind keeps those of the full run, so plain `cargo test -p` compiles it a second time"
        }
        FeatureMode::Selected => {
            "so with `features = \"selected\"` they are tested otherwise than in the full run"
        }
    };
    let finding = |(package, drift): &(String, FeatureDrift)| {
        let summary = format!("the features of {package} change with the selection");
        let fix = "have all its users ask for the same features, in `[workspace.dependencies]` or with cargo-hakari";
        let [features, lacking, enabling] =
            [&drift.features, &drift.lacking, &drift.enabling].map(Finding::some_of);
        Finding::new(ID, package, summary, fix)
            .with_evidence([
                format!("these features vary: {features}"),
                format!("they come with {enabling}"),
                format!("some are missing when one of these is built alone: {lacking}"),
                effect.to_owned(),
            ])
            .with_figure("targets", drift.lacking.len())
            .with_figure("packages_with_drift", drifts.len())
    };
    let mut findings: Vec<_> = drifts.iter().take(MOST_LISTED).map(finding).collect();
    if drifts.len() > MOST_LISTED
        && let Some(last) = findings.last_mut()
    {
        let rest = drifts[MOST_LISTED..].iter().map(|(package, _)| package);
        last.evidence.push(format!("the same goes for {}", Finding::some_of(rest)));
    }
    Ok(findings)
}
