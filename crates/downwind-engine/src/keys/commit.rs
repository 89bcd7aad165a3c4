//! The key at which the result of a whole commit is stored.
//!
//! After a push, and in a merge queue, the base may itself be broken or untested. A target that is
//! unchanged since then has shown nothing, so only a commit that has passed can be a base there.

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::graph::{External, Unit};
use downwind_core::key::ResultKey;
use downwind_core::repo::ObjectId;
use downwind_schema::digest::{Digest, Encoder};

use super::environment::environment_parts;
use crate::backend::Purpose;
use crate::context::Context;
use crate::repository::Revision;
use crate::storage::Lookup;

/// Makes the keys of commits, for the way in which this run tests.
pub(crate) struct CommitKeys {
    /// All that tells one whole run from another on the same commit, but for what sources read.
    run: Digest,
    variables: BTreeMap<String, Digest>,
}

impl CommitKeys {
    /// `None` if the run has no fingerprints.
    pub(crate) fn new(context: &Context<'_>, head: &Revision) -> Option<Self> {
        let unit = Unit::catch_all();
        let parts = environment_parts(
            context,
            head,
            (&unit, Some(Purpose::Tests(&unit))),
            context.key_modelling(),
        )
        .ok()?;
        let mut encoder = Encoder::new("whole run");
        encoder.list(&context.options().run_coverage);
        for (name, part) in &parts {
            encoder.bytes(&**name).digest(part);
        }
        Some(Self { run: encoder.finish(), variables: context.variables(&unit).digests })
    }

    /// What a commit's results are looked up by.
    fn digest(&self, commit: &ObjectId) -> Digest {
        Encoder::new("passed commit").bytes(commit.as_bytes()).digest(&self.run).finish()
    }

    /// The key of a commit whose sources read the variables that `patterns` name, and the parts to
    /// store with it. Only a commit's own sources tell which variables count, so those parts name them.
    pub(crate) fn key<'p>(
        &self,
        commit: &ObjectId,
        patterns: impl Iterator<Item = &'p str>,
    ) -> (ResultKey<'static>, BTreeMap<String, String>) {
        let patterns: BTreeSet<&str> = patterns.collect();
        let parts: BTreeMap<String, String> = patterns
            .into_iter()
            .map(|pattern| (pattern.to_owned(), format!("{:.12}", self.values_of(pattern))))
            .collect();
        let words: Vec<&String> =
            parts.iter().flat_map(|(pattern, value)| [pattern, value]).collect();
        let variables = Encoder::new("variables").list(&words).finish();
        (ResultKey::Commit { key: self.digest(commit), variables }, parts)
    }

    /// The first of these commits that has passed when tested as this run tests.
    pub(crate) fn first_passed(
        &self,
        context: &Context<'_>,
        commits: Vec<ObjectId>,
    ) -> Option<ObjectId> {
        let digests = commits.iter().map(|commit| self.digest(commit)).collect();
        let Lookup::Found(stored) = context.results(digests) else { return None };
        let now = context.now();
        commits.into_iter().find(|commit| {
            let digest = self.digest(commit);
            stored.iter().filter(|result| result.key == digest).any(|result| {
                let (key, _) = self.key(commit, result.parts.keys().map(String::as_str));
                context.options().trust.has_passed(&stored, digest, &key.suite(), now)
            })
        })
    }

    fn values_of(&self, pattern: &str) -> Digest {
        let mut encoder = Encoder::new("variables");
        for (name, value) in &self.variables {
            if External::names(pattern, name) {
                encoder.digest(value);
            }
        }
        encoder.finish()
    }
}
