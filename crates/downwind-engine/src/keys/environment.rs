//! The parts of a fingerprint that come from outside the repository.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use downwind_core::graph::Unit;
use downwind_core::key::{Key, Parts};
use downwind_schema::digest::{Digest, Encoder};

use crate::backend::Purpose;
use crate::context::Context;
use crate::failure::Failure;
use crate::repository::{Repository, Revision};

/// What a shell keeps for itself. It differs from call to call, and describes no test's process.
const SHELL_VARIABLES: &[&str] = &["OLDPWD", "PWD", "SHLVL", "_"];
/// These steer downwind, and would reach a key through code that reads the whole environment.
const OWN_VARIABLES: &[&str] = &[
    "DOWNWIND_ATTEMPT",
    "DOWNWIND_CLOCK",
    "DOWNWIND_LANE",
    "DOWNWIND_NO_CACHE",
    "DOWNWIND_RUN_ID",
    "DOWNWIND_RUN_URL",
    "DOWNWIND_SCOPE",
    "DOWNWIND_SERIES",
    "DOWNWIND_SHARD_ARGS",
    "DOWNWIND_STORE",
];
/// The name of the part that holds the unit's definition.
pub(super) const UNIT_PART: &str = "unit";

/// The parts that all checks of a unit share. `purpose` is `None` where the build system takes no part.
pub(super) fn environment_parts(
    context: &Context<'_>,
    head: &Revision,
    unit: &Unit,
    purpose: Option<Purpose<'_>>,
) -> Result<Parts, Failure> {
    let graphs = context.graph_source()?;
    let mut parts = Parts::new();
    if let Some(purpose) = purpose {
        let environment = graphs.key_environment(head, purpose)?;
        parts = environment.parts;
        parts.insert("toolchain".into(), environment.toolchain);
    }
    parts.insert(UNIT_PART.into(), unit.digest());
    parts.insert("salt".into(), Encoder::new("salt").list(&context.options().salts).finish());
    if let Some(image) = context.services.ci.image() {
        parts.insert("image".into(), Digest::of("image", image));
    }
    if context.request.hermetic && matches!(purpose, Some(Purpose::Tests(_))) {
        parts.insert("hermetic".into(), Digest::default());
    }
    for (name, digest) in variable_digests(context, unit) {
        let counts = name == "CI"
            || context.config.declared_variables.matches(&name)
            || purpose.is_some() && graphs.reads_variable(&name);
        if counts {
            parts.insert(Key::variable_part(&name), digest);
        }
    }
    Ok(parts)
}

/// The hash of each value that a unit's tests see. The checkout's own path is left out of it, so
/// that the same commit has the same key in any folder.
pub(super) fn variable_digests(context: &Context<'_>, unit: &Unit) -> BTreeMap<String, Digest> {
    let checkout = context.repository().map_or(&*context.location.root, Repository::root);
    let config = context.config;
    let counts = |name: &str| {
        let is_plumbing = SHELL_VARIABLES.contains(&name) || OWN_VARIABLES.contains(&name);
        config.declared_variables.matches(name) || !is_plumbing && config.counts_variable(name)
    };
    let inherited = context.services.environment.iter();
    let inherited =
        inherited.map(|(name, value)| (name.to_string_lossy(), value.as_encoded_bytes()));
    let of_unit = unit.env.iter().map(|(name, value)| (name.into(), value.as_bytes()));

    let mut digests = BTreeMap::new();
    for (name, value) in inherited.chain(of_unit) {
        if counts(&name) {
            let pieces: Vec<&[u8]> =
                value.split_str(checkout.as_os_str().as_encoded_bytes()).collect();
            let digest = Encoder::new("variable").bytes(&*name).list(&pieces).finish();
            digests.insert(name.into_owned(), digest);
        }
    }
    digests
}
