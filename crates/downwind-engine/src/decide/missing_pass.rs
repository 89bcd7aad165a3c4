//! Finds out why no pass matches a check, for `why`.

use downwind_core::decide::ReadsMatch;
use downwind_core::key::ResultKey;
use downwind_schema::records::StoredResult;

use super::plan::{Built, DecidedCheck};
use crate::context::Context;
use crate::storage::Lookup;

/// Why a check has no green.
pub enum MissingPass<'a> {
    /// Its binary has passed, and would now find something else at this path.
    ReadChanged(&'a str),
    /// Its binary did not build, or its sources were written meanwhile.
    NotBuilt,
    /// It has no pass at any key, as far as the store says.
    NoneOnRecord,
    /// Its last pass had the same parts, and is gone from this key.
    NoneAtKey,
    /// Its last pass had the same parts, and is in a scope that this run does not trust.
    Untrusted(StoredResult),
    /// Its last pass differs only in the binary.
    BinaryDiffers(StoredResult),
    /// Its last pass differs in these parts.
    PartsDiffer(StoredResult, Vec<String>),
}

/// Compares a check that runs for lack of a green with its last pass.
pub fn missing_pass<'a>(context: &Context<'_>, check: &'a DecidedCheck) -> MissingPass<'a> {
    let id = check.id();
    let is_binary =
        || context.observer().is_some_and(|observer| observer.is_binary(&id.to_suite()));
    let (key, result_key) = match (&check.built, check.key()) {
        (Some(Built::Binary { reads: ReadsMatch::OtherReads(path), .. }), _) => {
            return MissingPass::ReadChanged(path);
        }
        (Some(Built::Binary { key, .. }), _) => (key, ResultKey::Binary(id, key.digest)),
        (Some(Built::Nothing), _) if check.earlier.is_none() && is_binary() => {
            return MissingPass::NotBuilt;
        }
        (_, Some(key)) => (key, ResultKey::Source(id, key.digest)),
        (_, None) => return MissingPass::NoneOnRecord,
    };
    let Lookup::Found(Some(pass)) = context.store().last_green(result_key) else {
        return MissingPass::NoneOnRecord;
    };
    let parts = key.differences(&pass.parts);
    match &parts[..] {
        [part] if part == "binary" => MissingPass::BinaryDiffers(pass),
        [] if context.options().trust.trusted_scopes.reads(&pass.scope) => MissingPass::NoneAtKey,
        [] => MissingPass::Untrusted(pass),
        _ => MissingPass::PartsDiffer(pass, parts),
    }
}
