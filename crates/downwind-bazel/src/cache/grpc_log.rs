//! Reads `--remote_grpc_log` as a stream, in memory that does not grow with the log.
//!
//! The log explains and cross-checks. It proves no hit: Bazel may refuse an entry that it was sent.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, Read};

use bazel_remote_apis::build::bazel::remote::execution::v2::RequestMetadata;
use bazel_remote_apis::google::rpc::Status;
use downwind_core::repo::limits::{self, Excess};
use downwind_schema::documents::Lookups;
use prost::Message;
use tonic::Code;

use crate::error::Error;
use crate::text::repaired;

/// The method by which Bazel asks for an action's result.
pub const LOOKUP: &str = "build.bazel.remote.execution.v2.ActionCache/GetActionResult";
pub(crate) const TEST_MNEMONIC: &str = "TestRunner";

const LONGEST_VARINT: usize = 10;

/// The part of Bazel's `remote_logging.LogEntry` that is read. No crate declares it.
#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    /// Which action the call was for.
    #[prost(message, optional, tag = "1")]
    pub metadata: Option<RequestMetadata>,
    /// How the call ended.
    #[prost(message, optional, tag = "2")]
    pub status: Option<Status>,
    /// What was called.
    #[prost(string, tag = "3")]
    pub method: String,
}

/// Why a log cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    /// It ends early.
    #[error("it is cut short")]
    Truncated,
    /// An entry does not decode.
    #[error("it is damaged")]
    Damaged,
    /// An entry claims a length that no real one has.
    #[error("an entry is {0}")]
    Oversized(#[from] Excess),
    /// The file cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<LogError> for Error {
    fn from(error: LogError) -> Self {
        Self::Log(error.to_string())
    }
}

/// How the cache replied for the actions of one kind in one target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Replies {
    /// It had an entry for some.
    pub hit: bool,
    /// It had none for some.
    pub miss: bool,
}

/// What a log says.
#[derive(Debug, Default)]
pub struct LogSummary {
    /// How many lookups hit and missed.
    pub lookups: Lookups,
    /// How many of the hits were for tests.
    pub test_hits: u64,
    /// The replies for each target and mnemonic that was asked about.
    pub replies: HashMap<(String, String), Replies>,
    /// The error of a lookup that no retry made good.
    pub failure: Option<Code>,
}

/// Reads a whole log. Replies are kept only for the `wanted` pairs of target and mnemonic.
pub fn summarise(
    mut log: impl BufRead,
    wanted: impl IntoIterator<Item = (String, String)>,
) -> Result<LogSummary, LogError> {
    let replies = wanted.into_iter().map(|key| (key, Replies::default())).collect();
    let mut summary = LogSummary { replies, ..LogSummary::default() };
    let hasher = RandomState::new();
    let mut unanswered = HashMap::new();
    let mut buffer = Vec::new();
    while let Some(entry) = next_entry(&mut log, &mut buffer)? {
        if entry.method != LOOKUP {
            continue;
        }
        let RequestMetadata { action_id, action_mnemonic, target_id, .. } =
            entry.metadata.unwrap_or_default();
        let action = hasher.hash_one(action_id);
        let code = Code::from_i32(entry.status.map_or(0, |status| status.code));
        if !matches!(code, Code::Ok | Code::NotFound) {
            unanswered.insert(action, code);
            continue;
        }
        unanswered.remove(&action);
        let is_hit = code == Code::Ok;
        if is_hit {
            summary.lookups.hits += 1;
            summary.test_hits += u64::from(action_mnemonic == TEST_MNEMONIC);
        } else {
            *summary.lookups.misses.entry(action_mnemonic.clone()).or_default() += 1;
        }
        let target_id = repaired(&target_id).into_owned();
        if let Some(replies) = summary.replies.get_mut(&(target_id, action_mnemonic)) {
            replies.hit |= is_hit;
            replies.miss |= !is_hit;
        }
    }
    summary.failure = unanswered.into_values().min_by_key(|&code| code as i32);
    Ok(summary)
}

fn next_entry(log: &mut impl BufRead, buffer: &mut Vec<u8>) -> Result<Option<Entry>, LogError> {
    buffer.clear();
    for byte in log.by_ref().bytes().take(LONGEST_VARINT) {
        buffer.push(byte?);
        if buffer.last().is_some_and(|byte| byte & 0x80 == 0) {
            break;
        }
    }
    if buffer.is_empty() {
        return Ok(None);
    }
    let length = prost::decode_length_delimiter(&buffer[..]).map_err(|_| LogError::Truncated)?;
    limits::MESSAGE.admit(length as u64)?;
    buffer.clear();
    if log.take(length as u64).read_to_end(buffer)? < length {
        return Err(LogError::Truncated);
    }
    Entry::decode(&buffer[..]).map(Some).map_err(|_| LogError::Damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lookup(action: &str, target: &str, code: Code) -> Vec<u8> {
        let metadata = RequestMetadata {
            action_id: action.repeat(64),
            action_mnemonic: TEST_MNEMONIC.to_owned(),
            target_id: target.to_owned(),
            ..RequestMetadata::default()
        };
        let status = Status { code: code as i32, ..Status::default() };
        Entry { metadata: Some(metadata), status: Some(status), method: LOOKUP.to_owned() }
            .encode_length_delimited_to_vec()
    }

    #[test]
    fn a_retry_counts_once_and_makes_an_error_good() {
        let failed = lookup("a", "//:a", Code::Unavailable);
        assert_eq!(summarise(&failed[..], []).unwrap().failure, Some(Code::Unavailable));

        let log = [failed, lookup("a", "//:a", Code::Ok), lookup("b", "//:b", Code::NotFound)];
        let key = ("//:b".to_owned(), TEST_MNEMONIC.to_owned());
        let summary = summarise(&log.concat()[..], [key.clone()]).unwrap();
        assert_eq!((summary.failure, summary.lookups.hits), (None, 1));
        assert_eq!(summary.lookups.misses[TEST_MNEMONIC], 1);
        assert_eq!(summary.replies, HashMap::from([(key, Replies { hit: false, miss: true })]));
    }

    #[test]
    fn a_cut_anywhere_inside_an_entry_is_noticed() {
        let entry = lookup("a", "//:a", Code::Ok);
        for length in 1..entry.len() {
            let result = summarise(&entry[..length], []);
            assert!(matches!(result, Err(LogError::Truncated)), "{length}: {result:?}");
        }
    }

    #[test]
    fn an_entry_past_the_limit_is_refused_unread() {
        let endless = io::BufReader::new(io::repeat(0xff).take(4).chain(io::repeat(0x7f)));
        assert!(matches!(summarise(endless, []), Err(LogError::Oversized(_))));
    }

    #[test]
    fn noise_yields_no_hit_and_no_panic() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let noise: Vec<_> = (0..random.usize(1..200)).map(|_| random.u8(..)).collect();
            assert_eq!(summarise(&noise[..], []).map_or(0, |summary| summary.lookups.hits), 0);
        }
    }
}
