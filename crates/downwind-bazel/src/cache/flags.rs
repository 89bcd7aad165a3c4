//! The flags that make `bazel test` ask the cache and do nothing else. None changes a cache key or
//! the analysis.

use std::collections::BTreeSet;

use super::endpoint::Address;
use super::grpc_log::TEST_MNEMONIC;
use crate::client::cache_address::CacheAddress;
use crate::client::options::Options;

const ALWAYS: [&str; 12] = [
    "--experimental_remote_require_cached",
    "--keep_going",
    "--test_keep_going",
    // A result that only this output base holds is no proof.
    "--nouse_action_cache",
    // With no other strategy, an action that must run locally fails instead.
    "--spawn_strategy=remote",
    "--genrule_strategy=remote",
    "--strategy_regexp=.*=remote",
    "--noremote_local_fallback",
    "--disk_cache=",
    "--noremote_upload_local_results",
    "--remote_download_outputs=minimal",
    // Bazel 7 can deadlock while it prints that the cache is unreachable. The events say it too.
    "--ui_event_filters=-error",
];

/// A lookup only waits for the network, and Bazel would make no more at once than it has cores.
const JOBS: &str = "--jobs=32";

/// Stands for the bridge, and is never resolved. Given a socket's path as an address, Bazel would
/// send that as the HTTP/2 authority, which the server refuses; so the socket is named as a proxy.
const BRIDGE: &str = "downwind.invalid";

/// `own` is where downwind's server listens.
pub(super) fn probe_flags(options: &Options, cache: &CacheAddress, own: &Address) -> Vec<String> {
    let mut flags = Vec::from(ALWAYS.map(str::to_owned));
    match own {
        Address::Loopback(address) => flags.push(format!("--remote_executor=grpc://{address}")),
        Address::Socket { path, .. } => flags.extend([
            format!("--remote_proxy=unix:{}", path.display()),
            format!("--remote_executor=grpc://{BRIDGE}"),
            format!("--remote_cache=grpc://{BRIDGE}"),
            "--noremote_cache_compression".to_owned(),
        ]),
    }
    if let Address::Socket { helper, .. } = own
        && options.value("credential_helper").is_some()
    {
        flags.push(format!("--credential_helper={BRIDGE}={}", helper.display()));
    }
    // A cache that the user's executor only implies would follow the new executor.
    if let CacheAddress::Grpc(address) = cache
        && options.value("remote_cache").is_none()
    {
        flags.push(format!("--remote_cache={address}"));
    }
    if options.value("jobs").is_none() {
        flags.push(JOBS.to_owned());
    }
    // The regular expression does not reach an action that has no description.
    let chosen = options.all("strategy").filter_map(|choice| Some(choice.split_once('=')?.0));
    let mnemonics: BTreeSet<_> = chosen.chain([TEST_MNEMONIC]).collect();
    flags.extend(mnemonics.iter().map(|mnemonic| format!("--strategy={mnemonic}=remote")));
    flags
}
