//! Code that may read any file, since it goes up from its own folder out of the scan's sight.
//!
//! Such a traversal has two halves: one function passes its package's folder on, and another takes
//! the parent of a folder that the scan could not follow. The halves may be in one crate, or in a
//! crate and one of its helpers.

use downwind_core::graph::Site;
use downwind_schema::path::RepoPath;

use crate::discover::finding::{Findings, Input, Method};
use crate::discover::source::{Referrer, Source};
use crate::inventory::{Crate, Inventory, Role};
use crate::scan::Confidence;
use crate::workspace::DependencyKind;

/// The halves in each crate, by role.
pub(in crate::discover) struct ParentTraversals(Vec<[Halves; 4]>);

#[derive(Clone, Default)]
struct Halves {
    passes_folder_on: bool,
    /// The first place that takes the parent of an unknown folder.
    unresolved_parent: Option<Site>,
}

impl ParentTraversals {
    pub(in crate::discover) fn new(crate_count: usize) -> Self {
        Self(vec![Default::default(); crate_count])
    }

    pub(in crate::discover) fn record(&mut self, krate: &Crate<'_>, sources: &[Source]) {
        let by_role = &mut self.0[krate.index];
        for source in sources {
            for &(place, confidence) in &source.facts.escaped_dirs {
                let role = source.role_at(place);
                by_role[role as usize].passes_folder_on |=
                    confidence == Confidence::Sure || !krate.is_shipped(role);
            }
            for &place in &source.facts.unresolved_parents {
                let halves = &mut by_role[source.role_at(place) as usize];
                halves.unresolved_parent.get_or_insert_with(|| source.site(place));
            }
        }
    }

    pub(in crate::discover) fn find(&self, inventory: &Inventory<'_>) -> Findings {
        let mut findings = Findings::default();
        for krate in &inventory.crates {
            for role in Role::ALL {
                if let Some(site) = self.traversal(inventory, krate, role)
                    && !krate.has_declared_inputs(role)
                {
                    let referrer = Referrer { krate, role, site: site.clone() };
                    let everything = Input::guessed(RepoPath::root(), referrer.folder_edge());
                    findings.add(Method::ParentTraversal, referrer.node(), everything);
                }
            }
        }
        findings
    }

    /// The place that takes the parent, if the code in this role can run both halves.
    fn traversal(&self, inventory: &Inventory<'_>, krate: &Crate<'_>, role: Role) -> Option<&Site> {
        let kind = match role {
            Role::BuildScript => Some(DependencyKind::Build),
            Role::Test => Some(DependencyKind::Dev),
            Role::Library | Role::Binary => None,
        };
        let helpers = || {
            let crates = kind.into_iter().flat_map(|kind| inventory.helpers_of(krate, kind));
            crates.map(|helper| self.halves(helper, Role::Library))
        };
        let is_given_folder = || {
            role > Role::Library && self.halves(krate, Role::Library).passes_folder_on
                || helpers().any(|helper| helper.passes_folder_on)
        };
        let own = self.halves(krate, role);
        match &own.unresolved_parent {
            Some(site) if own.passes_folder_on || is_given_folder() => Some(site),
            None if own.passes_folder_on => {
                helpers().find_map(|helper| helper.unresolved_parent.as_ref())
            }
            _ => None,
        }
    }

    fn halves(&self, krate: &Crate<'_>, role: Role) -> &Halves {
        &self.0[krate.index][role as usize]
    }
}
