//! Whether third-party crates and features differ between two sides. Cargo is asked only if they may.

use std::sync::Arc;

use downwind_schema::digest::{Digest, Encoder};

use super::side::{Network, Side};
use crate::error::Error;
use crate::graph::Evidence;
use crate::resolve::{Lockfile, Resolution};

/// What is known about third-party crates and features on both sides.
pub(super) enum ThirdParty {
    Unchanged(Option<Lockfile>),
    Resolved { head: Vec<(String, Resolution)>, base: Vec<(String, Resolution)> },
    Lost { cause: String },
}

impl ThirdParty {
    pub(super) fn compare(head: &Side<'_>, base: &Side<'_>) -> Self {
        Self::try_compare(head, base)
            .unwrap_or_else(|error| Self::Lost { cause: error.to_string() })
    }

    fn try_compare(head: &Side<'_>, base: &Side<'_>) -> Result<Self, Error> {
        let same_manifests = Arc::ptr_eq(&head.workspace, &base.workspace)
            || head.workspace.resolution_key() == base.workspace.resolution_key();
        let lockfile_id =
            |side: &Side<'_>| side.files.entry(&side.workspace.lockfile()).map(|entry| entry.id);
        if same_manifests && lockfile_id(head) == lockfile_id(base) {
            return Ok(Self::Unchanged(lockfile_for_stand_ins(head)));
        }
        let head_text = head.lockfile_text(head)?;
        let base_text = base.lockfile_text(head)?;
        let meaning = |text: Option<Arc<[u8]>>| {
            Some(Lockfile::parse(&head.workspace.lockfile(), &text?).ok()?.meaning())
        };
        if same_manifests && meaning(head_text).is_some_and(|own| Some(own) == meaning(base_text)) {
            return Ok(Self::Unchanged(lockfile_for_stand_ins(head)));
        }
        let version = head.cargo_version()?;
        let resolve = |network| {
            let (head, base) = downwind_os::join(
                || head.resolve_units(head, &version, network),
                || base.resolve_units(head, &version, network),
            );
            Ok(Self::Resolved { head: head?, base: base? })
        };
        // Without a lockfile, Cargo would ask the registry for its newest versions at every past commit.
        if head.is_of_history() {
            resolve(Network::Forbidden).or_else(|_: Error| resolve(Network::Allowed))
        } else {
            resolve(Network::Allowed)
        }
    }

    /// The evidence for the head's graph, and for the base's.
    pub(super) fn evidence(&self) -> [Evidence<'_>; 2] {
        match self {
            Self::Unchanged(lockfile) => [Evidence::Unchanged(lockfile.as_ref()); 2],
            Self::Resolved { head, base } => [Evidence::Resolved(head), Evidence::Resolved(base)],
            // Two different digests make the comparison see a change.
            Self::Lost { cause } => {
                [0, 1].map(|side: u8| Evidence::Lost(cause, Digest::of("side", [side])))
            }
        }
    }
}

/// The parsed lockfile, if a third-party crate can lead to a patched or vendored one in the
/// repository. Without the lockfile, the graph assumes that every third-party crate does.
pub(super) fn lockfile_for_stand_ins(head: &Side<'_>) -> Option<Lockfile> {
    if !head.workspace.has_stand_ins() {
        return None;
    }
    let text = head.lockfile_text(head).ok()??;
    let memo = &head.files.contents.memo;
    let key = Encoder::new("parsed lockfile").bytes(&text).finish().0;
    memo.get_or_make(&key, || Lockfile::parse(&head.workspace.lockfile(), &text).ok())
}
