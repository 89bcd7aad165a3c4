//! What selection finds for one target.

use std::sync::Arc;

use downwind_schema::decisions::ProofKind;
use downwind_schema::ids::TargetId;
use downwind_schema::path::RepoPath;

use super::explain::ChangeTrace;
use super::obstacle::Obstacle;
use crate::graph::{Invalidator, Target};

/// Why a target is affected.
#[derive(Clone, Debug)]
pub enum Reason {
    /// One of its inputs differs from the base.
    InputChanged(ChangeTrace),
    /// The base does not have it.
    NewTarget,
    /// An input that stands for every target changed.
    Invalidator(Invalidator),
    /// It depends on something that could not be modelled.
    Unmodelled(String),
    /// The build tool's cache holds no pass for it.
    Uncached(Obstacle),
    /// There is no usable base.
    Unknown(Arc<str>),
    /// Nothing is being compared.
    All(Arc<str>),
}

/// What selection found for one target.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// It must be considered, for these reasons, the nearest first.
    Affected(Vec<Reason>),
    /// Nothing calls for it.
    Unaffected(Unaffected),
}

/// Evidence that a change leaves one target alone. Only a comparison or a probe can make it.
#[derive(Clone, Debug)]
pub struct Unaffected {
    target: TargetId,
    kind: ProofKind,
}

impl Unaffected {
    pub(super) fn same_as_base(target: &Target) -> Self {
        Self { target: target.id.clone(), kind: ProofKind::Unchanged }
    }

    pub(super) fn cache_hit(target: &TargetId) -> Self {
        Self { target: target.clone(), kind: ProofKind::RemoteHit }
    }

    /// The target that it is about.
    pub fn target(&self) -> &TargetId {
        &self.target
    }

    /// The kind of proof that it gives.
    pub fn kind(&self) -> ProofKind {
        self.kind
    }
}

/// The change that is closest to an affected target, for its records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NearestChange {
    /// The file that changed.
    pub file: Option<String>,
    /// The target that has the change.
    pub owner: Option<String>,
}

impl Verdict {
    /// Whether the target must be considered.
    pub fn is_affected(&self) -> bool {
        matches!(self, Self::Affected(_))
    }

    /// Why the target is affected. There are no reasons if it is not.
    pub fn reasons(&self) -> &[Reason] {
        match self {
            Self::Affected(reasons) => reasons,
            Self::Unaffected(_) => &[],
        }
    }

    /// Adds the reasons of another verdict on the same target, up to `limit` in all.
    pub fn merge(&mut self, other: &Self, limit: usize) {
        let Self::Affected(reasons) = self else { return *self = other.clone() };
        for reason in other.reasons() {
            let is_new = |known: &Reason| match (known, reason) {
                (Reason::InputChanged(known), Reason::InputChanged(new)) => {
                    known.change != new.change
                }
                _ => std::mem::discriminant(known) != std::mem::discriminant(reason),
            };
            if reasons.len() < limit && reasons.iter().all(is_new) {
                reasons.push(reason.clone());
            }
        }
    }

    /// The verdict with other names for the packages in its reasons.
    #[must_use]
    pub fn renamed(&self, rename: impl Fn(&str) -> String) -> Self {
        let Self::Affected(reasons) = self else { return self.clone() };
        let renamed = |reason: &Reason| match reason {
            Reason::InputChanged(trace) => Reason::InputChanged(trace.renamed(&rename)),
            other => other.clone(),
        };
        Self::Affected(reasons.iter().map(renamed).collect())
    }

    /// The nearest change among the inputs of the target `id`.
    pub fn nearest_change(&self, id: &str) -> NearestChange {
        let text = |path: &RepoPath| Some(path.to_text().into_owned());
        match self.reasons().first() {
            Some(Reason::InputChanged(trace)) => {
                let owner = trace.hops().filter_map(|hop| hop.label.as_deref()).last();
                let owner = Some(owner.unwrap_or(id).to_owned());
                NearestChange { file: text(&trace.change.path), owner }
            }
            Some(Reason::Invalidator(invalidator)) => {
                NearestChange { file: text(&invalidator.path), owner: None }
            }
            Some(Reason::Uncached(obstacle)) => {
                NearestChange { file: None, owner: Some(obstacle.target.to_string()) }
            }
            _ => NearestChange::default(),
        }
    }
}
