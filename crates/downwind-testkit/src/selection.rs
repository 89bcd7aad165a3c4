//! The document that `affected --format json` prints.

use std::collections::BTreeSet;
use std::fmt;

use serde::Deserialize;

use crate::Run;

/// The result of `affected`.
#[derive(Clone, Debug, Deserialize)]
pub struct Selection {
    /// `mapped`, `broadened` or `unknown`.
    pub outcome: String,
    /// How many targets there are.
    pub total: usize,
    /// The selected targets.
    pub affected: Vec<Affected>,
    /// The invalidators that broadened the selection.
    pub invalidators: Vec<Invalidator>,
    /// What the head was compared with.
    pub base: Option<Base>,
    /// Remarks for the user.
    pub notes: Vec<String>,
    #[serde(skip)]
    run: Option<Run>,
}

/// A selected target.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Affected {
    /// The package name.
    pub id: String,
    /// Why it is selected.
    pub reasons: Vec<Reason>,
    /// The declared configurations in which it is affected.
    #[serde(default)]
    pub configurations: Vec<String>,
    /// Whether the change reaches it only through branches that are not taken.
    #[serde(default)]
    pub only_other_branches: bool,
}

/// One cause of a target's selection.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Reason {
    /// Such as `input-changed`.
    pub kind: String,
    /// The input that changed.
    pub path: Option<String>,
    /// The packages between the target and the input.
    #[serde(default)]
    pub via: Vec<String>,
}

/// A change that broadened the selection.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Invalidator {
    /// Its name in the registry.
    pub id: String,
    /// The file that changed.
    pub path: Option<String>,
    /// The targets that it stands for.
    pub boundary: String,
    /// How to narrow the selection.
    pub hint: Option<String>,
}

/// The revision that the head was compared with.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Base {
    /// The name, as given or as detected.
    pub name: String,
    /// The merge base.
    pub commit: String,
}

impl Selection {
    /// Parses the output of a run, which must have succeeded.
    #[track_caller]
    pub fn of(run: Run) -> Self {
        let selection: Self = run.assert_success().json();
        assert!(selection.ids().len() == selection.affected.len(), "a target is repeated\n{run}");
        let explained = selection.affected.iter().all(|target| !target.reasons.is_empty());
        assert!(explained, "a target has no reason\n{run}");
        Self { run: Some(run), ..selection }
    }

    /// The run that printed it.
    pub fn run(&self) -> &Run {
        self.run.as_ref().expect("made by Selection::of")
    }

    /// The names of the selected targets.
    pub fn ids(&self) -> BTreeSet<&str> {
        self.affected.iter().map(|target| &*target.id).collect()
    }

    /// Why a target, which must be selected, is selected.
    #[track_caller]
    pub fn reasons(&self, id: &str) -> &[Reason] {
        let Some(target) = self.affected.iter().find(|target| target.id == id) else {
            panic!("{id} is not selected\n{self}");
        };
        &target.reasons
    }

    /// The invalidator of that name, which must have broadened the selection.
    #[track_caller]
    pub fn invalidator(&self, id: &str) -> &Invalidator {
        let Some(found) = self.invalidators.iter().find(|invalidator| invalidator.id == id) else {
            panic!("expected the invalidator {id}\n{self}");
        };
        found
    }

    /// Asserts the outcome.
    #[track_caller]
    pub fn assert_outcome(&self, outcome: &str) -> &Self {
        assert!(self.outcome == outcome, "expected the outcome {outcome}\n{self}");
        self
    }

    /// Asserts that no target of `ids` is missed, whatever the outcome.
    #[track_caller]
    pub fn assert_includes(&self, ids: &[&str]) -> &Self {
        let selected = self.ids();
        let missed: Vec<_> = ids.iter().filter(|id| !selected.contains(*id)).collect();
        assert!(missed.is_empty(), "missed {missed:?}\n{self}");
        self
    }

    /// Asserts that exactly `ids` are selected, whatever the outcome.
    #[track_caller]
    pub fn assert_exactly(&self, ids: &[&str]) -> &Self {
        self.assert_includes(ids).assert_within(ids)
    }

    /// Asserts that the outcome is `mapped`, and that exactly `ids` are selected.
    #[track_caller]
    pub fn assert_mapped(&self, ids: &[&str]) -> &Self {
        self.assert_mapped_allowing(ids, &[])
    }

    /// Like [`Self::assert_mapped`], but the `tolerated` targets may be selected too.
    #[track_caller]
    pub fn assert_mapped_allowing(&self, ids: &[&str], tolerated: &[&str]) -> &Self {
        assert!(self.invalidators.is_empty(), "expected no invalidator\n{self}");
        self.assert_includes(ids).assert_outcome("mapped").assert_within(&[ids, tolerated].concat())
    }

    /// Asserts that every target is selected, whatever the outcome.
    #[track_caller]
    pub fn assert_everything(&self) -> &Self {
        assert!(self.total > 0 && self.affected.len() == self.total, "expected all\n{self}");
        self
    }

    /// Asserts that `invalidator` broadened the selection to every target.
    #[track_caller]
    pub fn assert_broadened(&self, invalidator: &str) -> &Self {
        self.invalidator(invalidator);
        self.assert_outcome("broadened").assert_everything()
    }

    /// Asserts that the outcome is `unknown`, and that every target is selected.
    #[track_caller]
    pub fn assert_unknown(&self) -> &Self {
        self.assert_outcome("unknown").assert_everything()
    }

    /// Asserts that `id` has a reason of this kind.
    #[track_caller]
    pub fn assert_reason(&self, id: &str, kind: &str) -> &Self {
        let found = self.reasons(id).iter().any(|reason| reason.kind == kind);
        assert!(found, "expected {id} to have a reason of kind {kind}\n{self}");
        self
    }

    /// Asserts that `id` is selected because `path` changed, through the packages `via`.
    #[track_caller]
    pub fn assert_input_changed(&self, id: &str, path: &str, via: &[&str]) -> &Self {
        let found = self.reasons(id).iter().any(|reason| {
            reason.kind == "input-changed"
                && reason.path.as_deref() == Some(path)
                && reason.via == via
        });
        assert!(found, "expected {path} to reach {id} via {via:?}\n{self}");
        self
    }

    #[track_caller]
    fn assert_within(&self, ids: &[&str]) -> &Self {
        let needless: Vec<_> = self.ids().into_iter().filter(|id| !ids.contains(id)).collect();
        assert!(needless.is_empty(), "needlessly selected {needless:?}\n{self}");
        self
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?} of {}\n{}", self.outcome, self.ids(), self.total, self.run())
    }
}
