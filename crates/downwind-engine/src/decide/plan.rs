//! What is decided for every check, and what then comes of it.

use downwind_schema::parts::PartPass;
use downwind_schema::records::Mismatch;
use downwind_schema::steps::Hole;
use downwind_schema::steps::Input;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_core::decide::{Decision, EmptySuite, ReadsMatch};
use downwind_core::graph::Unit;
use downwind_core::key::{Key, NoKeyReason};
use downwind_core::select::NearestChange;
use downwind_core::step::{Gap, Step};
use downwind_schema::decisions::Cause;
use downwind_schema::digest::Digest;
use downwind_schema::documents::BuiltShare;
use downwind_schema::ids::{CheckId, CheckKind, TargetId};
use downwind_schema::learned::LearnedInput;
use downwind_schema::plan_file::{FinishedCheck, Footprint, PlannedCheck};
use downwind_schema::reads::Observed;
use downwind_schema::records::{StoredResult, UnitRecord};
use downwind_schema::results::{Status, SuiteResult};
use downwind_schema::steps::StepId;

use crate::backend::Purpose;
use crate::checks::{Check, UnitChecks, purpose};
use crate::keys::{CheckKey, check_key};
use crate::selected::{UnitKeys, UnitSteps};

/// What is to be done.
pub struct Plan {
    /// Each unit, and last the compile checks.
    pub units: Vec<UnitPlan>,
    /// The inputs that this run has found the scan to lack.
    pub(crate) new_inputs: BTreeSet<LearnedInput>,
}

/// The checks of one unit, or all the compile checks.
pub struct UnitPlan {
    /// The unit.
    pub unit: Arc<Unit>,
    /// In the order in which they run.
    pub checks: Vec<DecidedCheck>,
    /// In a shard, the tests that its plan skips or gives to others. It takes on those that its own affect.
    pub(crate) elsewhere: Vec<DecidedCheck>,
    /// The checks that this run has given other inputs, and that so run after the rest.
    pub(crate) revived: BTreeSet<CheckId>,
    /// The kind of the checks that the build system runs for it. `None` if it has only commands.
    suite_kind: Option<CheckKind>,
    /// What its steps are known to use, if any are watched.
    pub(crate) steps: Option<UnitSteps>,
    /// Whether its test binaries are to be told by what they are.
    pub(crate) is_traced: bool,
    /// What it has cost to build its binaries, if they were built to decide.
    pub(crate) early_build: Option<UnitOutcome>,
}

/// What building and running one unit has cost, and who is to blame if it failed.
#[derive(Clone, Debug, Default)]
pub(crate) struct UnitOutcome {
    pub(crate) record: UnitRecord,
    pub(crate) built: Option<BuiltShare>,
    /// The steps of a build that was made to decide.
    pub(crate) steps: BTreeMap<StepId, Step>,
}

/// A check with its decision and, later, its result.
pub struct DecidedCheck {
    /// What it is.
    pub check: Check,
    /// Whether it runs.
    pub decision: Decision,
    /// The latest result at its key.
    pub earlier: Option<StoredResult>,
    /// What building it has shown, if it was built to decide.
    pub built: Option<Built>,
    /// What happened, once it has run.
    pub result: Option<SuiteResult>,
    /// What the gate needs, if it is a part of a suite that has passed.
    pub(crate) part_pass: Option<Box<PartPass>>,
    /// What the gate needs to tell whether it meets a check of another shard.
    pub(crate) footprint: Footprint,
    /// `None` if its decision needed no fingerprint.
    pub(crate) key: Option<Result<CheckKey, NoKeyReason>>,
    /// The fingerprint that it was decided at, if its run has given it another.
    pub(crate) former_key: Option<Digest>,
    /// An input outside the checkout that alone keeps it from matching its last pass.
    pub(super) differing_input: Option<Input>,
}

/// What building a check has shown.
pub enum Built {
    /// It is this binary.
    Binary {
        /// Its fingerprint, which leaves out what it uses of the build's output.
        key: Key,
        /// What earlier runs show about it.
        reads: ReadsMatch,
        /// How many files of the checkout it is known to read.
        files_read: usize,
    },
    /// It holds no tests.
    Empty(EmptySuite),
    /// It did not build, or its sources were written meanwhile.
    Nothing,
}

impl Plan {
    /// Every check.
    pub fn checks(&self) -> impl Iterator<Item = &DecidedCheck> {
        self.units.iter().flat_map(|unit| &unit.checks)
    }

    /// The checks of one kind, by the full id of their target.
    pub fn by_target(&self, kind: CheckKind) -> BTreeMap<&str, Vec<&DecidedCheck>> {
        let mut targets: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for check in self.checks().filter(|check| check.id().kind() == kind) {
            targets.entry(&check.check.full_id.target).or_default().push(check);
        }
        targets
    }

    /// The affected targets of which nothing would run, but for rechecks and shadow mode.
    pub(crate) fn proven_targets(&self) -> BTreeSet<TargetId> {
        let is_proven = |checks: &Vec<&DecidedCheck>| {
            checks.iter().all(|check| check.decision.is_proven())
                && checks.iter().any(|check| check.check.verdict.is_affected())
        };
        let targets = self.by_target(CheckKind::Test).into_iter();
        let proven = targets.filter(|(_, checks)| is_proven(checks));
        proven.filter_map(|(_, checks)| Some(checks.first()?.id().target.clone())).collect()
    }
}

impl UnitPlan {
    /// Every check runs, until a proof is found. `tree` is the digest of the working tree.
    pub(super) fn undecided(checks: UnitChecks, keys: UnitKeys, tree: Digest) -> Self {
        let UnitChecks { unit, checks, suite_kind } = checks;
        let undecided = |check: Check| DecidedCheck::new(check_key(&keys, &check, tree), check);
        let checks = checks.into_iter().map(undecided).collect();
        Self {
            unit,
            checks,
            elsewhere: Vec::new(),
            revived: BTreeSet::new(),
            suite_kind,
            steps: keys.steps,
            is_traced: false,
            early_build: None,
        }
    }

    /// Drops a proof that has turned out not to hold, or takes on a check from elsewhere. It gives
    /// whether the check was not to run here before.
    pub(crate) fn run_after_all(&mut self, id: &CheckId, cause: Cause) -> bool {
        let taken = self.elsewhere.extract_if(.., |check| check.id() == id).next();
        let is_taken = taken.is_some();
        self.checks.extend(taken);
        let is_meant = |check: &&mut DecidedCheck| check.id() == id && (is_taken || !check.runs());
        let Some(check) = self.checks.iter_mut().find(is_meant) else { return false };
        check.decision = Decision::run(cause);
        check.earlier = None;
        if let Some(needed) = check.check.needs.clone() {
            self.run_after_all(&needed, cause);
        }
        true
    }

    /// The step that has just been `seen` to run a check, or else those that are on record.
    pub(crate) fn runs_of<'a, 's: 'a>(
        &'a self,
        check: &CheckId,
        seen: impl Fn(&StepId) -> Option<&'s Step>,
    ) -> Vec<&'a Step> {
        let id = StepId::of_check(check);
        if let Some(step) = seen(&id) {
            return vec![step];
        }
        let recorded = self.steps.iter().flat_map(|steps| steps.graph.runs_of(&id));
        recorded.map(|(_, step)| step).collect()
    }

    /// Short hashes of the parts that the fingerprints of all its checks have alike. `None` if nothing
    /// of it is to run.
    pub(crate) fn shared_parts(&self) -> Option<BTreeMap<String, String>> {
        let running = self.checks.iter().filter(|check| check.runs());
        let mut all = running.filter_map(|check| Some(check.check_key()?.declared.abbreviated()));
        let mut shared = all.next()?;
        for parts in all {
            shared.retain(|name, value| parts.get(name) == Some(value));
        }
        Some(shared)
    }

    /// Whether its checks are watched, and the store has no record of any.
    pub(crate) fn is_unrecorded(&self) -> bool {
        self.steps.as_ref().is_some_and(|steps| steps.graph.is_empty())
    }

    /// What the build system does for it. `None` if it has only commands.
    pub(crate) fn purpose(&self) -> Option<Purpose<'_>> {
        purpose(&self.unit, self.suite_kind?)
    }
}

impl DecidedCheck {
    fn new(key: Option<Result<CheckKey, NoKeyReason>>, check: Check) -> Self {
        let decision = Decision::run(Cause::NoGreen);
        Self {
            check,
            decision,
            earlier: None,
            built: None,
            result: None,
            part_pass: None,
            footprint: Footprint::default(),
            key,
            former_key: None,
            differing_input: None,
        }
    }

    /// Its name in its workspace.
    pub fn id(&self) -> &CheckId {
        &self.check.id
    }

    /// Whether it is to run.
    pub fn runs(&self) -> bool {
        if let Decision::Skip(proof) = &self.decision {
            debug_assert_eq!(proof.check(), self.id(), "a proof has come to another check");
        }
        self.decision.runs()
    }

    /// `NotRun` until there is a result.
    pub fn status(&self) -> Status {
        self.result.as_ref().map_or(Status::NotRun, |result| result.status)
    }

    /// The names of its tests that have failed.
    pub fn failed_tests(&self) -> impl Iterator<Item = &str> {
        let tests = self.result.iter().flat_map(|result| &result.tests);
        tests.filter(|test| test.status == Status::Failed).map(|test| &*test.name)
    }

    /// What has kept its earlier passes from counting, or will keep this one from it.
    pub(crate) fn mismatch(&self) -> Option<Mismatch> {
        match self.gap() {
            Some(Gap::Hole(_, hole)) => Some(Mismatch::Hole(Hole::clone(hole))),
            _ => self.differing_input.clone().map(Mismatch::Input),
        }
    }

    /// Its fingerprint, if it has one.
    pub fn key(&self) -> Option<&Key> {
        Some(&self.check_key()?.whole)
    }

    pub(crate) fn check_key(&self) -> Option<&CheckKey> {
        self.key.as_ref()?.as_ref().ok()
    }

    /// Why that fingerprint does not cover all that it uses, if it does not.
    pub fn gap(&self) -> Option<&Gap> {
        self.check_key()?.gap.as_ref()
    }

    /// Whether it is to run, and has not yet.
    pub(crate) fn is_pending(&self) -> bool {
        self.runs() && self.result.is_none()
    }

    /// Whether this is a shard whose plan has made the fingerprint from something else.
    pub(crate) fn differs_from_plan(&self) -> bool {
        let planned = self.check.planned.as_ref().and_then(PlannedCheck::comparable_key);
        planned.zip(self.check_key()).is_some_and(|(planned, own)| planned != own.declared.digest)
    }

    /// Why it could not be given one.
    pub fn no_key_reason(&self) -> Option<&NoKeyReason> {
        self.key.as_ref()?.as_ref().err()
    }

    /// The fingerprint of its binary, if that was built to decide.
    pub fn binary_key(&self) -> Option<&Key> {
        match self.built.as_ref()? {
            Built::Binary { key, .. } => Some(key),
            Built::Empty(_) | Built::Nothing => None,
        }
    }

    /// The pass that gives it a proof, whether or not it is skipped on that.
    pub fn proving_pass(&self) -> Option<&StoredResult> {
        self.decision.proof_kind().and(self.earlier.as_ref())
    }

    /// How many files its binary has read in that pass, if the pass is of the same binary.
    pub fn same_reads(&self) -> Option<usize> {
        let Some(Built::Binary { files_read, .. }) = self.built else { return None };
        Some(files_read + self.proving_pass()?.reads()?.file_count())
    }

    /// Why its reads are not known, if that pass is of a run that tried to observe them.
    pub fn blind_spot(&self) -> Option<&str> {
        match self.proving_pass()?.observed.as_ref()? {
            Observed::Incomplete(cause) => Some(cause),
            Observed::Reads(_) => None,
        }
    }

    /// Every fingerprint of its sources at which a later run may look for it. In a shard, the plan's
    /// can differ from its own.
    pub(crate) fn source_digests(&self) -> BTreeSet<Digest> {
        let planned = self.check.planned.as_ref().and_then(|planned| planned.key);
        self.key().map(|key| key.digest).into_iter().chain(planned).chain(self.former_key).collect()
    }

    /// As it is written to a plan, a result file or the store.
    pub fn finished(&self) -> FinishedCheck {
        let change = match &self.check.planned {
            Some(planned) => {
                NearestChange { file: planned.changed.clone(), owner: planned.changed_in.clone() }
            }
            None => self.check.nearest_change(),
        };
        let check = PlannedCheck {
            id: self.check.full_id.clone(),
            workspace: self.check.workspace,
            part: self.check.part().cloned(),
            cause: self.decision.cause(),
            proof: self.decision.proof_kind(),
            unchecked: matches!(self.decision, Decision::Capped { .. }),
            key: self.key().map(|key| key.digest),
            declared_key: self
                .check_key()
                .filter(|_| self.check.is_watched)
                .map(|key| key.declared.digest),
            reason: None,
            changed: change.file,
            changed_in: change.owner,
            earlier_run: self.earlier.as_ref().map(|earlier| earlier.run.clone()),
            link: self.earlier.as_ref().and_then(|earlier| earlier.link.clone()),
        };
        let not_run = self.runs().then(|| Status::NotRun.into());
        FinishedCheck {
            check,
            result: self.result.clone().or(not_run),
            part_pass: self.part_pass.clone(),
            footprint: self.footprint.clone(),
        }
    }
}
