//! Code that hands its own folder on, and somewhere climbs from a folder that the scan lost sight
//! of, can be anywhere.

use downwind_core::graph::{EdgeKind, Site};
use downwind_schema::path::RepoPath;

use super::mentions::Reader;
use super::readings::is_vague;
use super::sources::Source;
use super::{Builder, Crate, Role};
use crate::scan::{Confidence, Mention};
use crate::workspace::DependencyKind;

/// The two halves of an unseen climb in one crate, by role.
#[derive(Default)]
pub(super) struct Climbs {
    hands_on: [bool; 4],
    sites: [Option<Site>; 4],
}

impl Builder<'_> {
    pub(super) fn note_climbs(&mut self, index: usize, sources: &[Source]) {
        let mut climbs = Climbs::default();
        for source in sources {
            for &(place, confidence) in &source.facts.handovers {
                let role = source.role_at(place);
                climbs.hands_on[role as usize] |=
                    confidence == Confidence::Sure || !self.is_shipped(index, role);
            }
            for &place in &source.facts.blind_climbs {
                climbs.sites[source.role_at(place) as usize]
                    .get_or_insert_with(|| source.site(place));
            }
        }
        self.helpers.climbs.push(climbs);
    }

    /// Shipped code that looks for a folder above is not taken at its word. In the crate's own tests
    /// it finds one of the repository all the same, so what is joined to an unknown folder counts there.
    pub(super) fn link_words_above(&mut self, index: usize, sources: &[Source]) {
        let looks_above = |it: &Mention| {
            it.confidence == Confidence::Possible
                && is_vague(&it.path)
                && (it.upward || it.path.starts_with(".."))
        };
        if !sources.iter().any(|source| source.facts.mentions.iter().any(looks_above)) {
            return;
        }
        let Crate { tests, ref folder, .. } = self.crates[index];
        let above: Vec<_> = folder.ancestors().skip(1).collect();
        for source in sources {
            // Such a search goes by Cargo's files, and does not read them.
            for word in source.facts.joined_words.iter().filter(|it| !it.text.starts_with("Cargo."))
            {
                let paths = above.iter().map(|folder| folder.child(&*word.text));
                for path in paths.filter(|path| self.files.tree.contains(path)) {
                    let set = self.set_at(&path);
                    self.draft.link(tests, set, EdgeKind::NamedPath(source.site(word.place)));
                }
            }
        }
    }

    /// The halves may be in one crate, or in a crate and one of its helpers.
    pub(super) fn widen_blind_climbs(&mut self) {
        let all = std::mem::take(&mut self.helpers.climbs);
        let library = Role::Library as usize;
        for (index, own) in all.iter().enumerate() {
            for role in [Role::BuildScript, Role::Library, Role::Binary, Role::Test] {
                let kind = match role {
                    Role::BuildScript => Some(DependencyKind::Build),
                    Role::Test => Some(DependencyKind::Dev),
                    Role::Library | Role::Binary => None,
                };
                let helpers = || {
                    let used = kind.into_iter().flat_map(|kind| self.helpers_of(index, kind));
                    used.filter_map(|helper| all.get(helper))
                };
                let hands_on = own.hands_on[role as usize];
                let is_given = || {
                    role > Role::Library && own.hands_on[library]
                        || helpers().any(|helper| helper.hands_on[library])
                };
                let site = match &own.sites[role as usize] {
                    Some(site) if hands_on || is_given() => Some(site),
                    _ if hands_on => helpers().find_map(|helper| helper.sites[library].as_ref()),
                    _ => None,
                };
                let Some(site) = site.cloned() else { continue };
                let reader = Reader { index, role, site };
                if !self.is_declared(&reader) {
                    let everything = self.set_at(&RepoPath::root());
                    let node = self.crates[index].node(role);
                    self.draft.link(node, everything, reader.widening(false));
                }
            }
        }
    }
}
