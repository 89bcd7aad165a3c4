//! When an earlier pass may stand for a run.

use std::time::Duration;

use downwind_schema::decisions::{Cause, InputEvidence, Outcome};
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::ids::CheckId;
use downwind_schema::reads::PathProbe;
use downwind_schema::records::{ResultState, StoredResult};
use jiff::{SignedDuration, Timestamp};

use super::decision::Decision;
use super::proof::{EmptySuite, Proof};
use super::scopes::TrustedScopes;
use crate::select::Verdict;
use crate::step::Gap;

/// How far the clock of the machine that wrote a green may be ahead.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);

const DAY: i64 = 24 * 60 * 60;

/// The rules for greens.
#[derive(Clone, Debug)]
pub struct Trust {
    /// Whether a check that is as in the base needs a pass too.
    pub evidence: InputEvidence,
    /// The base has passed as a whole, so the pass of a check that is as in the base does not expire.
    pub has_base_passed: bool,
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
    pub trusted_scopes: TrustedScopes,
}

/// All that is known about one check.
#[derive(Clone, Copy, Debug)]
pub struct DecisionInput<'a> {
    /// Which it is.
    pub check: &'a CheckId,
    /// What selection found for its target.
    pub verdict: &'a Verdict,
    /// Its fingerprint, if it has one.
    pub key: Option<Digest>,
    /// Why that fingerprint does not cover all that the check uses, if it does not.
    pub gap: Option<&'a Gap>,
    /// What the store holds. Results of other keys and suites are disregarded.
    pub stored: &'a [StoredResult],
    /// It never skips on a green.
    pub is_exempt: bool,
}

/// A decision, and the latest result at the check's key.
#[derive(Debug)]
pub struct Ruling {
    /// Whether the check runs.
    pub decision: Decision,
    /// The result that the decision has gone by, if any.
    pub earlier: Option<StoredResult>,
}

impl From<Decision> for Ruling {
    fn from(decision: Decision) -> Self {
        Self { decision, earlier: None }
    }
}

/// How the reads of a test binary's earlier passes compare with what it would find now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReadsMatch {
    /// No pass of it is on record.
    NoPass,
    /// It passed, and found something else at this path.
    OtherReads(String),
    /// It passed, and all that it read is the same.
    SameReads,
}

impl Default for Trust {
    fn default() -> Self {
        Self {
            evidence: InputEvidence::default(),
            has_base_passed: false,
            ttl: Duration::from_secs(7 * DAY as u64),
            recheck_percent: 5.0,
            no_cache: false,
            is_unknown: false,
            shadow: false,
            trusted_scopes: TrustedScopes::default(),
        }
    }
}

impl Trust {
    /// The rules for a run with this outcome.
    #[must_use]
    pub fn under(&self, outcome: Outcome) -> Self {
        Self { is_unknown: outcome == Outcome::Unknown, ..self.clone() }
    }

    /// Whether tests must run even where the build tool's own cache holds a pass.
    pub fn forces_execution(&self) -> bool {
        self.shadow || self.no_cache
    }

    /// Decides a check by its verdict and the results at its key.
    pub fn decide(&self, input: DecisionInput<'_>, now: Timestamp) -> Ruling {
        let earlier = input.key.and_then(|key| self.latest(input.stored, key, &input.check.suite));
        let decision = match (earlier, input.verdict, input.key, input.gap) {
            (Some(red), ..) if red.state == ResultState::Red => Decision::run(Cause::Red),
            (_, Verdict::Unaffected(evidence), ..) if self.evidence == InputEvidence::Scanned => {
                self.skip_unless(Proof::of_unaffected(input.check, evidence), &[])
            }
            (_, _, None, _) => Decision::run(Cause::NoKey),
            (Some(flaky), ..) if flaky.state == ResultState::Flaky => Decision::run(Cause::Flaky),
            (.., Some(Gap::Hole(..))) => Decision::run(Cause::NoKey),
            (None, ..) | (.., Some(Gap::Unrecorded)) => Decision::run(Cause::NoGreen),
            (Some(green), _, Some(key), None) => self.decide_by_pass(input, key, green, now),
        };
        Ruling { decision, earlier: earlier.cloned() }
    }

    fn decide_by_pass(
        &self,
        input: DecisionInput<'_>,
        key: Digest,
        green: &StoredResult,
        now: Timestamp,
    ) -> Decision {
        let is_current = self.is_current(green, now);
        match input.verdict {
            Verdict::Unaffected(evidence) if is_current || self.has_base_passed => {
                let proof = Proof::of_unaffected_pass(input.check, key, green, evidence);
                self.skip_unless(proof, &[(self.no_cache, Cause::NoCache)])
            }
            Verdict::Affected(_) if is_current => {
                let overrides = [
                    (input.is_exempt, Cause::Exempt),
                    (self.no_cache, Cause::NoCache),
                    (self.is_unknown, Cause::Unknown),
                    (self.is_rechecked(&input.check.target, &key, now), Cause::Recheck),
                ];
                self.skip_unless(Proof::of_pass(input.check, key, green), &overrides)
            }
            _ => Decision::run(Cause::Expired),
        }
    }

    /// Decides a test binary, at whose key a green counts only if its reads are the same now.
    pub fn decide_binary(
        &self,
        input: DecisionInput<'_>,
        probe: &PathProbe<'_>,
        now: Timestamp,
    ) -> (Ruling, ReadsMatch) {
        let mut reads_match = ReadsMatch::NoPass;
        let mut valid = Vec::new();
        for result in input.stored {
            if Some(result.key) != input.key || result.suite != *input.check.suite {
                continue;
            }
            if result.state != ResultState::Green {
                valid.push(result.clone());
            } else if let Some(reads) = result.reads()
                && self.trusted_scopes.reads(&result.scope)
            {
                match reads.first_change(probe) {
                    None => {
                        reads_match = ReadsMatch::SameReads;
                        valid.push(result.clone());
                    }
                    Some(_) if reads_match == ReadsMatch::SameReads => {}
                    Some(path) => reads_match = ReadsMatch::OtherReads(path.to_owned()),
                }
            }
        }
        (self.decide(DecisionInput { stored: &valid, ..input }, now), reads_match)
    }

    /// Decides a suite that has just been built, and holds no tests.
    pub fn decide_empty(&self, evidence: &EmptySuite) -> Decision {
        let overrides = [(self.no_cache, Cause::NoCache), (self.is_unknown, Cause::Unknown)];
        self.skip_unless(Some(Proof::of_empty_suite(evidence)), &overrides)
    }

    /// Decides a check by the build tool's cache. That has keys of its own, so no stored result
    /// has a say.
    pub fn decide_by_cache(&self, check: &CheckId, verdict: &Verdict) -> Decision {
        match verdict {
            Verdict::Affected(_) => Decision::run(Cause::NoHit),
            Verdict::Unaffected(hit) => self
                .skip_unless(Proof::of_unaffected(check, hit), &[(self.no_cache, Cause::NoCache)]),
        }
    }

    /// Whether these results show that a suite has once passed at a key, however long ago.
    pub fn has_ever_passed(&self, stored: &[StoredResult], key: Digest, suite: &str) -> bool {
        self.latest(stored, key, suite).is_some_and(|result| result.state != ResultState::Red)
    }

    /// Whether these results hold a trusted pass of a suite at a key.
    pub fn has_passed(
        &self,
        stored: &[StoredResult],
        key: Digest,
        suite: &str,
        now: Timestamp,
    ) -> bool {
        let is_pass = |result: &StoredResult| {
            result.state == ResultState::Green && self.is_current(result, now)
        };
        !self.no_cache && self.latest(stored, key, suite).is_some_and(is_pass)
    }

    /// Skips on a proof, unless an override applies or this is shadow mode. The first one counts.
    fn skip_unless(&self, proof: Option<Proof>, overrides: &[(bool, Cause)]) -> Decision {
        let Some(proof) = proof else { return Decision::run(Cause::NoGreen) };
        let mut decision = Decision::Skip(proof);
        for &(applies, cause) in overrides.iter().chain(&[(self.shadow, Cause::Shadow)]) {
            if applies {
                decision.override_skip(cause);
            }
        }
        decision
    }

    /// A failure counts from any scope, and a pass only from a trusted one.
    fn latest<'r>(
        &self,
        stored: &'r [StoredResult],
        key: Digest,
        suite: &str,
    ) -> Option<&'r StoredResult> {
        let counts = |result: &&StoredResult| {
            result.state != ResultState::Green || self.trusted_scopes.reads(&result.scope)
        };
        let own = stored.iter().filter(|result| result.key == key && result.suite == suite);
        own.filter(counts).max_by_key(|result| (result.at, result.state))
    }

    fn is_current(&self, green: &StoredResult, now: Timestamp) -> bool {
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
