//! Compares the features that Cargo really built with those that `cargo tree` predicted.

use std::collections::{BTreeMap, BTreeSet};

use super::product::name_and_version;
use crate::resolve::{BuildUnit, BuildUnits};

type Features = BTreeSet<String>;

/// The features of each build of each package, by name and version as `cargo tree` writes them.
#[derive(Default)]
pub(crate) struct BuiltFeatures(BTreeMap<String, BTreeSet<Features>>);

impl BuiltFeatures {
    pub(crate) fn add(&mut self, package_id: &str, features: Vec<String>) {
        let (name, version) = name_and_version(package_id);
        self.0
            .entry(format!("{name} v{version}"))
            .or_default()
            .insert(features.into_iter().collect());
    }

    /// A package that the tests of `members` need, and that was built with features which the full
    /// run should not have, in place of some that it should. Either half alone shows nothing: a subset
    /// need not build every copy of a package, and may build more copies for its other members.
    pub(crate) fn mismatch<'u>(&self, full: &'u BuildUnits, members: &[&str]) -> Option<&'u str> {
        let needed = full.needed_by(|name| members.contains(&name));
        let is_mismatched = |unit: &&BuildUnit| {
            let Some(built) = self.0.get(unit.title()) else { return false };
            let is_predicted = |features: &Features| {
                let mut copies = full.all.iter().filter(|copy| copy.title() == unit.title());
                copies.any(|copy| features_of(copy) == *features)
            };
            !built.contains(&features_of(unit)) && !built.iter().all(is_predicted)
        };
        needed
            .into_iter()
            .map(|unit| &full.all[unit])
            .filter(is_mismatched)
            .map(BuildUnit::title)
            .min()
    }
}

fn features_of(unit: &BuildUnit) -> Features {
    unit.features.split(',').filter(|name| !name.is_empty()).map(str::to_owned).collect()
}
