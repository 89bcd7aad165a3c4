//! The crates that a task's command names only for their features.

use downwind_core::graph::Unit;
use downwind_engine::backend::Purpose;
use downwind_engine::repository::Revision;
use downwind_schema::ids::TargetId;

use crate::cargo::Cargo;
use crate::error::Error;
use crate::model::Side;
use crate::run::build::helpers;
use crate::settings::FeatureMode;

/// The cheapest of the task's other crates that give `targets` the features which they have among all
/// of them. If Cargo cannot tell, that is every one.
pub(crate) fn companions(
    cargo: &Cargo<'_>,
    head: &Revision,
    task: &Unit,
    targets: &[TargetId],
) -> Vec<TargetId> {
    let Ok(side) = Side::load(cargo, head) else { return Vec::new() };
    let Ok(call) = cargo.settings.call(&side.workspace, Purpose::Task(task)) else {
        return Vec::new();
    };
    if cargo.settings.features == FeatureMode::Selected || call.members.len() == targets.len() {
        return Vec::new();
    }
    let with_helpers = || {
        let needed = side.workspace.members_named(targets.iter().map(|id| &**id));
        let version = side.cargo_version_with(&call.env)?;
        let resolver = side.resolver(&side, call.clone())?;
        let full = resolver.resolve(&version)?.units;
        let (members, _) = helpers::add(&resolver, &version, &full, &needed, FeatureMode::Full)?;
        Ok::<_, Error>(members)
    };
    let members = with_helpers().unwrap_or_else(|_| call.members.clone());
    let ids = members.into_iter().map(|package| TargetId::from(&*package.name));
    ids.filter(|id| !targets.contains(id)).collect()
}
