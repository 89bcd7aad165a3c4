//! The names by which repositories are known. No label shows them, but runfiles are found by them.

use std::collections::BTreeMap;

use downwind_schema::digest::{Digest, Encoder};

use super::layout::DiskLayout;
use super::querier::Querier;
use crate::client::exit;
use crate::error::Error;
use crate::syntax::starlark;

/// The canonical name for each name that the main repository uses.
pub(crate) struct RepositoryNames(Option<BTreeMap<String, String>>);

impl RepositoryNames {
    /// There are none without Bzlmod.
    pub(crate) fn ask(querier: &Querier<'_>) -> Result<Self, Error> {
        let mut text = Vec::new();
        let reply =
            querier.load("mod", &["dump_repo_mapping", ""], &mut |chunk| text.extend(chunk))?;
        if reply.code() != Some(exit::SUCCESS) {
            return Ok(Self(None));
        }
        Ok(Self(serde_json::from_slice(&text).ok()))
    }

    /// Covers what the main repository calls the one with this canonical name.
    pub(crate) fn of(&self, repository: &str) -> Option<Digest> {
        let names = self.0.as_ref()?.iter().filter(|(_, canonical)| *canonical == repository);
        Some(Encoder::new("names").list(&names.map(|(name, _)| name).collect::<Vec<_>>()).finish())
    }

    /// Covers the names of an external repository, and those that its module gives to others.
    pub(crate) fn around(&self, layout: &DiskLayout<'_>, repository: &str) -> Digest {
        let module = std::fs::read(layout.repository(repository).join("MODULE.bazel"));
        let meaning = module.ok().and_then(|text| starlark::meaning(&text));
        let mut encoder = Encoder::new("repository");
        encoder.digest(&self.of(repository).unwrap_or_default());
        encoder.digest(&meaning.unwrap_or_default()).finish()
    }
}
