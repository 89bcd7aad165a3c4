//! What must hold for the reader of the gRPC log, whatever it is given.

use std::io::BufReader;

use bazel_remote_apis::build::bazel::remote::execution::v2::RequestMetadata;
use bazel_remote_apis::google::rpc::Status;
use bstr::ByteSlice;
use downwind_bazel::grpc_log::{Entry, LOOKUP, summarise};
use prost::Message;

const TARGET: &str = "//a:test";
const MNEMONIC: &str = "TestRunner";

/// A hit, a miss and an error.
pub(crate) fn samples() -> Vec<Vec<u8>> {
    let entry = |code: i32| {
        let metadata = RequestMetadata {
            action_id: code.to_string(),
            action_mnemonic: MNEMONIC.to_owned(),
            target_id: TARGET.to_owned(),
            ..RequestMetadata::default()
        };
        let status = Status { code, ..Status::default() };
        Entry { metadata: Some(metadata), status: Some(status), method: LOOKUP.to_owned() }
            .encode_length_delimited_to_vec()
    };
    vec![[0, 5, 14].map(entry).concat()]
}

/// Panics if the reader does, counts a lookup that is not there, or depends on where a read ends.
pub(crate) fn check(log: &[u8]) {
    let [whole, bytewise] = [log.len() + 1, 1].map(|capacity| {
        let watched = [(TARGET.to_owned(), MNEMONIC.to_owned())];
        let summary = summarise(BufReader::with_capacity(capacity, log), watched).ok()?;
        Some((summary.lookups, summary.replies, summary.failure))
    });
    assert_eq!(whole, bytewise);
    let counted =
        whole.map_or(0, |(lookups, ..)| lookups.hits + lookups.misses.values().sum::<u64>());
    assert!(counted <= log.find_iter(LOOKUP).count() as u64);
}
