//! When an earlier pass may stand for a run.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan_file::{CheckId, PlannedCheck};
use crate::records::{Mark, State};
use crate::{Digest, Encoder, Look, Observed, Outcome, Proof, Readership, Reads, Verdict};

/// How far the clock of the machine that wrote a green may be ahead.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);
const DAY: i64 = 24 * 60 * 60;

/// The rules for greens.
#[derive(Clone, Debug)]
pub struct Trust {
    /// How long a green lasts.
    pub ttl: Duration,
    /// The share of hits that run anyway.
    pub recheck_percent: f64,
    /// Greens skip nothing.
    pub no_cache: bool,
    /// The outcome is unknown, so greens skip nothing in this run.
    pub is_unknown: bool,
    /// Nothing is skipped.
    pub shadow: bool,
    /// Whose greens count.
    pub readership: Readership,
}

/// All that is known about one suite.
#[derive(Clone, Copy, Debug)]
pub struct Case<'a> {
    /// The id of its target.
    pub target: &'a str,
    /// Its name in the target.
    pub suite: &'a str,
    /// What selection found.
    pub verdict: &'a Verdict,
    /// The target's fingerprint, if it has one.
    pub key: Option<Digest>,
    /// What the store holds. Marks of other keys and suites are disregarded.
    pub marks: &'a [Mark],
    /// It never skips on a green.
    pub is_exempt: bool,
}

/// Why a suite runs.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// It failed at this key.
    Red,
    /// Its last pass at this key needed a retry.
    Flaky,
    /// It has no fingerprint.
    NoKey,
    /// It has not passed at this key.
    NoGreen,
    /// The build tool's cache holds no pass for it.
    NoHit,
    /// Its green is too old, or from the future.
    Expired,
    /// It has a green, and never skips on one.
    Exempt,
    /// It has a green or a cache hit, and those are turned off.
    NoCache,
    /// It has a green, and the outcome is unknown.
    Unknown,
    /// It has a green, and is among the share that is checked again.
    Recheck,
    /// It has a proof, and this is shadow mode.
    Shadow,
}

/// Whether one suite runs. It is skipped only with a proof.
#[derive(Clone, Debug)]
pub struct Decision {
    proof: Option<Proof>,
    cause: Option<Cause>,
    mark: Option<Mark>,
}

/// What earlier runs show about a test binary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recalled {
    /// No pass of it is on record.
    Nothing,
    /// It passed, and found something else at this path.
    OtherReads(String),
    /// It passed, and all that it read is the same.
    SameReads,
}

impl Decision {
    /// Runs a check for the cause that a plan gives. Nothing in a plan file can skip it.
    pub fn as_planned(check: &PlannedCheck) -> Self {
        let proof = check.proof.as_deref().and_then(Proof::named);
        Self { proof, cause: check.cause.or(Some(Cause::NoGreen)), mark: None }
    }

    /// How it is written down for a check.
    pub fn planned(&self, id: CheckId) -> PlannedCheck {
        PlannedCheck {
            id,
            cause: self.cause,
            proof: self.proof.as_ref().map(|proof| proof.name().to_owned()),
            unchecked: false,
            key: None,
            reason: None,
            changed: None,
            changed_in: None,
            earlier_run: self.mark.as_ref().map(|mark| mark.run.clone()),
            link: self.mark.as_ref().and_then(|mark| mark.link.clone()),
        }
    }

    /// Makes it run whenever `other` does, which needs it.
    pub fn run_with(&mut self, other: &Self) {
        self.cause = self.cause.or(other.cause);
    }

    /// Whether a failure at its key stands, which no other evidence outweighs.
    pub fn is_settled(&self) -> bool {
        matches!(self.cause, Some(Cause::Red | Cause::Flaky))
    }

    /// Why its reads are not known, if it has a green from a run that tried to see them.
    pub fn blind_spot(&self) -> Option<&str> {
        match self.mark.as_ref().filter(|_| self.proof.is_some())?.observed.as_ref()? {
            Observed::Incomplete(cause) => Some(cause),
            Observed::Reads(_) => None,
        }
    }

    /// Whether it runs.
    pub fn runs(&self) -> bool {
        self.cause.is_some()
    }

    /// Why it runs, if it does.
    pub fn cause(&self) -> Option<Cause> {
        self.cause
    }

    /// The proof on which it is skipped, or would have been.
    pub fn proof(&self) -> Option<&Proof> {
        self.proof.as_ref()
    }

    /// The same, unless it is to run because that kind of proof is turned off for it.
    pub fn standing_proof(&self) -> Option<&Proof> {
        self.proof().filter(|_| {
            !matches!(self.cause, Some(Cause::Exempt | Cause::NoCache | Cause::Unknown))
        })
    }

    /// The latest result at its key.
    pub fn mark(&self) -> Option<&Mark> {
        self.mark.as_ref()
    }
}

impl Default for Trust {
    fn default() -> Self {
        Self {
            ttl: Duration::from_secs(7 * DAY as u64),
            recheck_percent: 5.0,
            no_cache: false,
            is_unknown: false,
            shadow: false,
            readership: Readership::default(),
        }
    }
}

impl Trust {
    /// The rules for a run with this outcome.
    #[must_use]
    pub fn under(&self, outcome: Outcome) -> Self {
        Self { is_unknown: outcome == Outcome::Unknown, ..self.clone() }
    }

    /// Decides one suite.
    pub fn decide(&self, case: Case<'_>, now: Timestamp) -> Decision {
        let mark = case.key.and_then(|key| self.latest(case.marks, key, case.suite));
        let (proof, cause) = match (case.verdict, mark) {
            (_, Some(mark)) if mark.state == State::Red => (None, Some(Cause::Red)),
            (Verdict::Unaffected(proof), _) => (Some(proof.clone()), None),
            (_, None) if case.key.is_none() => (None, Some(Cause::NoKey)),
            (_, None) => (None, Some(Cause::NoGreen)),
            (_, Some(mark)) if mark.state == State::Flaky => (None, Some(Cause::Flaky)),
            (_, Some(green)) if !self.is_current(green, now) => (None, Some(Cause::Expired)),
            (_, Some(green)) => {
                let overrides = [
                    (case.is_exempt, Cause::Exempt),
                    (self.no_cache, Cause::NoCache),
                    (self.is_unknown, Cause::Unknown),
                    (self.is_rechecked(case.target, &green.key, now), Cause::Recheck),
                ];
                (
                    Some(Proof::green()),
                    overrides.into_iter().find_map(|(applies, cause)| applies.then_some(cause)),
                )
            }
        };
        Decision {
            proof,
            cause: cause.or(self.shadow.then_some(Cause::Shadow)),
            mark: mark.cloned(),
        }
    }

    /// Decides a test binary, at whose key a green counts only if its reads are the same.
    pub fn decide_binary(
        &self,
        case: Case<'_>,
        look: &Look<'_>,
        now: Timestamp,
    ) -> (Decision, Recalled) {
        let mut recalled = Recalled::Nothing;
        let mut holds = |mark: &&Mark| match mark.reads() {
            _ if mark.state != State::Green => true,
            Some(reads) if self.readership.reads(&mark.scope) => {
                let change = reads.first_change(look);
                if recalled != Recalled::SameReads {
                    recalled =
                        change.map_or(Recalled::SameReads, |it| Recalled::OtherReads(it.into()));
                }
                change.is_none()
            }
            _ => false,
        };
        let own = case.marks.iter().filter(|it| Some(it.key) == case.key && it.suite == case.suite);
        let marks = Vec::from_iter(own.filter(&mut holds).cloned());
        (self.decide(Case { marks: &marks, ..case }, now), recalled)
    }

    /// Decides a suite that has just been built and has no tests, which is all that a pass takes.
    pub fn decide_built(&self) -> Decision {
        let overrides = [
            (self.no_cache, Cause::NoCache),
            (self.is_unknown, Cause::Unknown),
            (self.shadow, Cause::Shadow),
        ];
        let cause = overrides.into_iter().find_map(|(applies, cause)| applies.then_some(cause));
        Decision { proof: Some(Proof::green()), cause, mark: None }
    }

    /// The reads of a trusted pass, if they are the same now and the mark has these `parts`.
    pub fn known_reads<'m>(
        &self,
        marks: &'m [Mark],
        (key, suite): (Digest, &str),
        parts: &BTreeMap<String, String>,
        look: &Look<'_>,
        now: Timestamp,
    ) -> Option<&'m Reads> {
        let has_failed = self.latest(marks, key, suite)?.state != State::Green;
        let passes = marks.iter().filter(|mark| {
            mark.parts == *parts && self.has_passed(std::slice::from_ref(mark), key, suite, now)
        });
        passes.filter_map(Mark::reads).find(|it| !has_failed && it.first_change(look).is_none())
    }

    /// Decides one test of a [`Probe`](crate::Probe). The build tool keys its own cache, so no mark
    /// has a say.
    pub fn decide_probed(&self, verdict: &Verdict) -> Decision {
        let (proof, cause) = match verdict {
            Verdict::Affected(_) => (None, Some(Cause::NoHit)),
            Verdict::Unaffected(proof) => {
                (Some(proof.clone()), self.no_cache.then_some(Cause::NoCache))
            }
        };
        Decision { proof, cause: cause.or(self.shadow.then_some(Cause::Shadow)), mark: None }
    }

    /// Whether these marks hold a trusted pass of a suite at a key.
    pub fn has_passed(&self, marks: &[Mark], key: Digest, suite: &str, now: Timestamp) -> bool {
        let is_pass = |mark: &Mark| mark.state == State::Green && self.is_current(mark, now);
        !self.no_cache && self.latest(marks, key, suite).is_some_and(is_pass)
    }

    fn latest<'m>(&self, marks: &'m [Mark], key: Digest, suite: &str) -> Option<&'m Mark> {
        let counts =
            |mark: &&Mark| mark.state != State::Green || self.readership.reads(&mark.scope);
        let own = marks.iter().filter(|mark| mark.key == key && mark.suite == suite);
        own.filter(counts).max_by_key(|mark| (mark.at, mark.state))
    }

    fn is_current(&self, green: &Mark, now: Timestamp) -> bool {
        let age = now.duration_since(green.at);
        age >= -CLOCK_SKEW && age.max(SignedDuration::ZERO).unsigned_abs() < self.ttl
    }

    /// The same all week, from Monday, so that retrying a red recheck cannot make it go away.
    fn is_rechecked(&self, target: &str, key: &Digest, now: Timestamp) -> bool {
        let week = (now.as_second() + 3 * DAY).div_euclid(7 * DAY);
        let [a, b, c, d, ..] =
            Encoder::new("recheck").number(week as u64).bytes(target).digest(key).finish().0;
        f64::from(u32::from_le_bytes([a, b, c, d])) < self.recheck_percent / 100.0 * 2f64.powi(32)
    }
}
