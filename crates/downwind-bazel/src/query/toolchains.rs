//! Which toolchain serves which type.
//!
//! `cquery` lists a rule's types and its toolchains, and does not pair them. So a rule with several
//! types also depends on the declarations of its toolchains, and on their order.

use std::collections::BTreeSet;
use std::sync::Arc;

use bstr::ByteSlice;
use downwind_schema::digest::{Digest, Encoder};
use foldhash::{HashMap, HashSet};

use super::lines::Lines;
use super::listing::Listing;
use super::querier::Querier;
use crate::client::exit;
use crate::client::invocation::Invocation;
use crate::error::Error;
use crate::label;

const KIND: &str = "REGISTERED_TOOLCHAINS:";

/// The `toolchain` targets that are registered, in order, for each configuration of the server.
/// `None` if Bazel would not say, or no rule needs them.
#[derive(Default)]
pub(crate) struct ToolchainRegistrations(Option<Vec<Vec<Declaration>>>);

struct Declaration {
    /// `None` if a `select` chooses it.
    toolchain: Option<Arc<str>>,
    /// Covers its type, constraints and settings too.
    digest: Digest,
}

impl ToolchainRegistrations {
    pub(crate) fn ask(querier: &Querier<'_>, configured: &Listing) -> Result<Self, Error> {
        if !(0..configured.targets.len()).any(|index| has_several_types(configured, index)) {
            return Ok(Self::default());
        }
        let lists = registered(querier)?;
        let labels: BTreeSet<_> = lists.iter().flatten().collect();
        if labels.is_empty() {
            return Ok(Self::default());
        }
        let loaded = querier.loaded(&label::set(labels))?;
        let positions: HashMap<_, _> =
            loaded.targets.iter().map(|target| without_at(&target.label)).zip(0..).collect();
        let declaration = |label: &Arc<str>| {
            let index: usize = *positions.get(without_at(label))?;
            let toolchain = loaded.targets[index].toolchain.clone();
            Some(Declaration { toolchain, digest: loaded.digest_of_closure(index) })
        };
        let all = lists.iter().map(|list| list.iter().map(declaration).collect());
        Ok(Self(all.collect()))
    }

    /// Covers how the types of a configured target find their toolchains; `None` if that is unknown.
    pub(crate) fn pairing(&self, configured: &Listing, index: usize) -> Option<Digest> {
        if !has_several_types(configured, index) {
            return Some(Digest::default());
        }
        let deps =
            configured.deps[index].iter().map(|&dep| without_at(&configured.targets[dep].label));
        let deps: HashSet<_> = deps.collect();
        let is_used = |declaration: &&Declaration| {
            declaration.toolchain.as_ref().is_none_or(|label| deps.contains(without_at(label)))
        };
        let used = |list: &Vec<Declaration>| {
            let digests = list.iter().filter(is_used).map(|declaration| &declaration.digest);
            digests.fold(&mut Encoder::new("declarations"), Encoder::digest).finish()
        };
        let lists: BTreeSet<_> = self.0.as_ref()?.iter().map(used).collect();
        Some(lists.iter().fold(&mut Encoder::new("pairing"), Encoder::digest).finish())
    }
}

/// Without Bzlmod, a query writes `@repo` where a dump writes `@@repo`.
fn without_at(label: &str) -> &str {
    label.trim_start_matches('@')
}

fn has_several_types(configured: &Listing, index: usize) -> bool {
    configured.deps[index].iter().filter(|&&dep| is_type(configured, dep)).nth(1).is_some()
}

fn is_type(configured: &Listing, index: usize) -> bool {
    match &*configured.targets[index].rule_kind {
        "alias" => configured.deps[index].iter().any(|&dep| is_type(configured, dep)),
        kind => kind == "toolchain_type",
    }
}

/// No query gives these, so they come from a dump of the server's own graph.
fn registered(querier: &Querier<'_>) -> Result<BTreeSet<Vec<Arc<str>>>, Error> {
    let words =
        ["dump", "--skyframe=deps", &format!("--skykey_filter=^{KIND}.*")].map(str::to_owned);
    let mut lists = Vec::<Vec<_>>::new();
    let mut lines = Lines::default();
    let reply = Invocation::new(querier.bazel)?.read(&words, &mut |chunk| {
        lines.feed(chunk, |line| {
            if line.starts_with(KIND.as_bytes()) {
                lists.push(Vec::new());
            }
            let key =
                line.trim_ascii().strip_prefix(b"CONFIGURED_TARGET:ConfiguredTargetKey{label=");
            let found = key.and_then(|key| key.rsplit_once_str(", config="));
            if let Some((list, (label, _))) = lists.last_mut().zip(found) {
                list.push(label::from_query(label));
            }
        });
    })?;
    if reply.code() != Some(exit::SUCCESS) || !lines.is_whole() {
        return Ok(BTreeSet::new());
    }
    Ok(lists.into_iter().filter(|list| !list.is_empty()).collect())
}
