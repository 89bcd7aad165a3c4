//! From revisions to a selection.

use std::collections::BTreeSet;
use std::sync::Arc;

use downwind_core::{
    Baseline, ObjectId, PatternError, Selection, Snapshot, Target, Verdict, matching,
};

use crate::{Base, BuildSystem, Failure, FailureKind, History, Revision, Source};

/// What to select.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Only targets that match one of these, unless there are none.
    pub patterns: Vec<String>,
    /// What to compare with.
    pub against: Against,
    /// The revision to select for, instead of the working tree.
    pub head: Option<String>,
    /// How many reasons to give for each target.
    pub max_reasons: usize,
}

/// What the head is compared with.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Against {
    /// The default branch.
    #[default]
    DefaultBranch,
    /// A named revision.
    Revision(String),
    /// The branch that the head is to be merged into, as the remote has it, or the default branch.
    /// Whatever else is in a CI job's checkout, the head's own commit is no base.
    Target(Option<String>),
    /// The newest commit that has passed, at or behind this revision or the default branch.
    Passed(Option<String>),
    /// Nothing: every target is a candidate.
    Nothing,
    /// Nothing, for this reason.
    Withheld(&'static str),
}

/// The revisions that a [`Request`] is about.
#[derive(Debug)]
pub struct Revisions {
    head: Revision,
    base: Result<Option<Base>, Failure>,
    /// Where [`Self::with_passed_base`] looks first. It is no base until it is known to have passed.
    unproven: Option<Base>,
}

/// A selection, with what it was made from.
#[derive(Debug)]
pub struct Selected {
    /// The head's files.
    pub head: Revision,
    /// The head's model.
    pub snapshot: Snapshot,
    /// The name and commit of the base, if one was found.
    pub base: Option<(String, Option<ObjectId>)>,
    /// Whether a pass of the selection shows that all of the head passes, whatever its base did.
    pub stands_alone: bool,
    /// The verdicts.
    pub selection: Selection,
    /// The targets whose verdict rests on what their tests are known to read.
    pub revised: BTreeSet<Arc<str>>,
    /// The verdict on each unit's commands.
    pub units: Vec<(Target, Verdict)>,
    /// The verdict on each gate's trigger.
    pub gates: Vec<(Target, Verdict)>,
    /// What the user should know about the evidence.
    pub notes: Vec<String>,
}

/// Lists the head and finds the base, side by side.
pub fn revisions(source: &dyn Source, request: &Request) -> Result<Revisions, Failure> {
    let head_name = request.head.as_deref();
    let find_base = || match &request.against {
        Against::DefaultBranch | Against::Target(None) | Against::Passed(None) => {
            source.base(None, head_name).map(Some)
        }
        Against::Revision(name) => source.base(Some(name), head_name).map(Some),
        // A checkout can hold an old local branch of the same name, or a tag `origin/NAME`.
        Against::Target(Some(name)) | Against::Passed(Some(name)) => {
            let remote = source.base(Some(&format!("refs/remotes/origin/{name}")), head_name);
            let remote = remote.map(|base| Base { name: format!("origin/{name}"), ..base });
            remote.or_else(|_| source.base(Some(name), head_name)).map(Some)
        }
        Against::Nothing | Against::Withheld(_) => Ok(None),
    };
    let (head, base) = crate::both(|| source.head(head_name), find_base);
    let base = match base {
        Err(failure) if failure.kind == FailureKind::Usage => return Err(failure),
        base => base,
    };
    let head = head?;
    let mut base = head.doubt.clone().map_or(base, Err);
    let must_have_passed = matches!(request.against, Against::Passed(_));
    let unproven = base.as_mut().ok().filter(|_| must_have_passed).and_then(Option::take);
    Ok(Revisions { head, base, unproven })
}

impl Revisions {
    /// Settles an [`Against::Passed`]. Without this, such a request has no base.
    #[must_use]
    pub fn with_passed_base(mut self, history: History<'_>) -> Self {
        let tip = self.unproven.take();
        // After a force push the tip is gone, and the head's own history is all there is.
        let start = tip.as_ref().map_or(self.head.commit, |tip| tip.revision.commit);
        let start = start.filter(|_| self.head.doubt.is_none());
        let Some(passed) = start.and_then(|commit| history.last_passed(&self.head, commit)) else {
            return self;
        };
        let deepened = tip.as_ref().is_some_and(|tip| tip.deepened);
        self.base = match tip.filter(|tip| tip.revision.commit == Some(passed)) {
            Some(tip) => Ok(Some(tip)),
            None => history.source.head(Some(&passed.to_string())).map(|revision| {
                Some(Base { name: "the last commit that passed".to_owned(), revision, deepened })
            }),
        };
        self
    }
}

/// Compares the revisions. Whatever goes wrong with the base makes the outcome unknown.
pub fn select(
    system: &dyn BuildSystem,
    revisions: Revisions,
    request: &Request,
) -> Result<Selected, Failure> {
    let Revisions { head, base, .. } = revisions;
    let found = base.as_ref().ok().and_then(Option::as_ref);
    // A clean checkout of the default branch is what CI tests after a merge.
    let is_the_head = |base: &&Base| {
        base.revision.commit == head.commit
            && match request.against {
                Against::DefaultBranch => base.revision.tree == head.tree,
                Against::Target(_) => true,
                _ => false,
            }
    };
    let compared = found.filter(|base| !is_the_head(base));
    let snapshots = system.snapshot(&head, compared.map(|base| &base.revision))?;

    let lost = base.as_ref().err().or(snapshots.base.as_ref().err());
    let mut notes = Vec::from_iter(lost.map(|failure| failure.fix.clone()));
    let nothing_new =
        found.map(|base| format!("the head is on {}, so there is nothing to compare", base.name));
    let baseline = match (lost, &snapshots.base) {
        (Some(failure), _) => Baseline::Lost(&failure.cause),
        (None, Ok(Some(snapshot))) => Baseline::Snapshot(snapshot),
        (None, _) => Baseline::Nothing(match &request.against {
            Against::Passed(_) => "no earlier commit is known to have passed",
            Against::Withheld(why) => why,
            _ => nothing_new.as_deref().unwrap_or("--all was given"),
        }),
    };
    let stands_alone =
        matches!(request.against, Against::Passed(_)) || !matches!(baseline, Baseline::Snapshot(_));
    let scope = matching(&snapshots.head, &request.patterns).map_err(pattern_failure)?;
    let others = (scope.units.iter().map(|unit| &unit.target))
        .chain(scope.gates.iter().map(|gate| &gate.trigger));
    let targets = Vec::from_iter(scope.targets.iter().copied().chain(others));
    let mut selection =
        downwind_core::select(&snapshots.head, baseline, &targets, request.max_reasons);
    let mut units = selection.verdicts.split_off(scope.targets.len());
    let gates = units.split_off(scope.units.len());

    if found.is_some_and(|base| base.deepened) {
        notes.push(
            "the clone was shallow, so history was fetched to find the merge base".to_owned(),
        );
    }
    notes.extend_from_slice(snapshots.head.notes());
    if let Baseline::Snapshot(_) = baseline {
        notes.extend(unversioned_note(&snapshots.head));
    }
    let base = found.map(|base| (base.name.clone(), base.revision.commit));
    Ok(Selected {
        head,
        snapshot: snapshots.head,
        base,
        stands_alone,
        selection,
        revised: BTreeSet::new(),
        units,
        gates,
        notes,
    })
}

fn unversioned_note(snapshot: &Snapshot) -> Option<String> {
    const SHOWN: usize = 5;
    let paths = snapshot.unversioned();
    let mut list = Vec::from_iter(paths.iter().take(SHOWN).map(ToString::to_string)).join(", ");
    if paths.len() > SHOWN {
        list += &format!(" and {} more", paths.len() - SHOWN);
    }
    (!paths.is_empty())
        .then(|| format!("`unchanged` does not cover inputs that git does not track: {list}"))
}

fn pattern_failure(error: PatternError) -> Failure {
    let fix = match &error {
        PatternError::NoMatch { nearest: Some(name), .. } => format!("did you mean `{name}`?"),
        _ => "`downwind affected --all` lists every target; `*` matches any part of a name"
            .to_owned(),
    };
    Failure::usage(error.to_string(), fix)
}
