//! Parts of a suite, for a suite whose tests are spread over shards.
//!
//! Each test has a position, which is a hash of its name. The parts divide all positions among
//! themselves, so a test that no plan has heard of is in exactly one of them too.

use crate::steps::StepId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::records::StoredResult;

/// The tests of a suite that one shard runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SuitePart {
    /// Counted from 1.
    pub index: usize,
    /// How many parts the suite has.
    pub count: usize,
    /// The first and the last position of each stretch that it holds.
    pub ranges: Vec<(u32, u32)>,
}

/// A verified pass of a part. The gate makes a green of it once it has that of every part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartPass {
    /// The suite's green. If there are `reads`, its key does not cover them yet.
    pub green: StoredResult,
    /// What the part was seen to use, if all of that is known.
    pub reads: Option<PartReads>,
    /// The records that tell later runs which parts the suite has run in.
    pub steps: Vec<StoredResult>,
}

/// The step of a part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartReads {
    /// The step of the whole suite.
    #[schemars(with = "String")]
    pub whole_step: StepId,
    /// The part's own.
    #[schemars(with = "String")]
    pub step: StepId,
    /// Covers all that the part has used.
    pub digest: Digest,
}

/// The position of the test with this name.
pub fn test_position(name: &str) -> u32 {
    let [a, b, c, d, ..] = Digest::of("test name", name).0;
    u32::from_le_bytes([a, b, c, d])
}

impl SuitePart {
    /// Whether the test with this name is among its own.
    pub fn holds(&self, test: &str) -> bool {
        let position = test_position(test);
        self.ranges.iter().any(|&(first, last)| (first..=last).contains(&position))
    }

    /// Whether these are all the parts of a suite, and hold every position exactly once.
    pub fn are_whole(parts: &[&Self]) -> bool {
        let mut indexes: Vec<usize> = parts.iter().map(|part| part.index).collect();
        indexes.sort_unstable();
        let mut ranges: Vec<&(u32, u32)> = parts.iter().flat_map(|part| &part.ranges).collect();
        ranges.sort_unstable();
        let mut next = 0;
        for &(first, last) in ranges {
            if u64::from(first) != next || last < first {
                return false;
            }
            next = u64::from(last) + 1;
        }
        next > u64::from(u32::MAX)
            && indexes.into_iter().eq(1..=parts.len())
            && parts.iter().all(|part| part.count == parts.len())
    }
}
