//! The parts of a fingerprint that come from outside the repository.

use downwind_core::graph::Unit;
use downwind_core::key::{Key, Parts};
use downwind_schema::digest::{Digest, Encoder};

use crate::backend::{Modelling, Purpose};
use crate::context::Context;
use crate::failure::Failure;
use crate::repository::Revision;

/// The name of the part that holds the unit's definition.
pub(super) const UNIT_PART: &str = "unit";

/// The parts that all checks of a unit share. `purpose` is `None` where the build system takes no part.
pub(super) fn environment_parts(
    context: &Context<'_>,
    head: &Revision,
    (unit, purpose): (&Unit, Option<Purpose<'_>>),
    modelling: Modelling,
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
    // A watch shows which of the machine's programs are used, so only the user's own word counts then.
    let image = match modelling {
        Modelling::Complete => context.services.ci.image(),
        Modelling::Declared => {
            parts.insert("evidence".into(), Digest::default());
            let limits = context.services.process_limits.iter().map(|limit| limit.to_le_bytes());
            let limits = Encoder::new("limits").list(&limits.collect::<Vec<_>>()).finish();
            parts.insert("umask and limits".into(), limits);
            context.services.environment.get("DOWNWIND_IMAGE")
        }
    };
    parts.extend(image.map(|image| ("image".into(), Digest::of("image", image))));
    if context.request.hermetic && matches!(purpose, Some(Purpose::Tests(_))) {
        parts.insert("hermetic".into(), Digest::default());
    }
    // A pass in parts then says less than one of the whole suite.
    if context.config.shards.has_independent_tests && matches!(purpose, Some(Purpose::Tests(_))) {
        parts.insert("independent_tests".into(), Digest::default());
    }
    for (name, digest) in context.variables(unit).digests {
        let counts = name == "CI" && modelling == Modelling::Complete
            || context.config.declared_variables.matches(&name)
            || purpose.is_some() && graphs.reads_variable(&name, modelling);
        if counts {
            parts.insert(Key::variable_part(&name), digest);
        }
    }
    Ok(parts)
}
