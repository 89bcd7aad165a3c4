//! What the effective options mean for a model.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use downwind_schema::digest::{Digest, Encoder};

use super::wrapper;
use crate::client::events::wire::Flag;
use crate::client::key_options::{inherited_by_default, is_neutral};
use crate::client::preflight::Preflight;
use crate::query::layout::DiskLayout;
use crate::syntax::rc;

/// Options whose names start like this decide where, how fast or how loudly the work is done. Any
/// option that is not known to be harmless counts.
const HARMLESS_PREFIXES: [&str; 27] = [
    "attempt_to_print_relative_paths",
    "build_request_id",
    "build_tests_only",
    "color",
    "curses",
    "discard_analysis_cache",
    "disk_cache",
    "distdir",
    "experimental_disk_cache_",
    "experimental_profile_",
    "generate_json_trace_profile",
    "google_",
    "jobs",
    "keep_going",
    "keep_state_after_build",
    "loading_phase_threads",
    "local_cpu_resources",
    "local_ram_resources",
    "local_resources",
    "local_test_jobs",
    "progress_",
    "repo_contents_cache",
    "repository_cache",
    "tls_",
    "tool_tag",
    "track_incremental_state",
    "ui_",
];

/// These add work or inputs that no query shows.
const UNSUPPORTED: [&str; 3] = ["aspects", "experimental_action_listener", "package_path"];

/// These decide which repositories and packages there are.
const LOADING: [&str; 19] = [
    "allow_yanked_versions",
    "check_direct_dependencies",
    "credential_helper",
    "deleted_packages",
    "distdir",
    "downloader_config",
    "enable_bzlmod",
    "enable_workspace",
    "experimental_downloader_config",
    "ignore_dev_dependency",
    "inject_repository",
    "lockfile_mode",
    "override_module",
    "override_repository",
    "registry",
    "repo_env",
    "repository_cache",
    "repository_disable_download",
    "vendor_dir",
];

fn significant_flags(preflight: &Preflight) -> impl Iterator<Item = &Flag> {
    let is_harmless =
        |flag: &Flag| HARMLESS_PREFIXES.iter().any(|prefix| flag.option_name.starts_with(prefix));
    preflight.options.command.iter().filter(move |flag| !is_neutral(flag) && !is_harmless(flag))
}

/// Covers Bazel's version and every option that can change a result.
pub(crate) fn identity(preflight: &Preflight, layout: &DiskLayout<'_>) -> Digest {
    let mut flags: Vec<_> = significant_flags(preflight).collect();
    // Stable, since the order of one option's values can matter.
    flags.sort_by_key(|flag| &flag.option_name);
    let mut encoder = Encoder::new("bazel options");
    encoder
        .bytes(&preflight.version)
        .number(preflight.options.value("remote_executor").is_some().into());
    for flag in flags {
        encoder.bytes(&flag.option_name).bytes(layout.portable(flag.option_value.as_bytes()));
    }
    encoder.finish()
}

/// The same, with what a wrapper makes of some variables. Fingerprints have only the values
/// that downwind itself has.
pub(super) fn identity_with_wrapper<'a>(
    preflight: &'a Preflight,
    layout: &DiskLayout<'_>,
    variables: impl IntoIterator<Item = &'a str>,
) -> Digest {
    let mut encoder = Encoder::new("wrapped bazel");
    encoder.digest(&identity(preflight, layout));
    for (name, value) in wrapper::changed_variables(preflight, variables) {
        let value = value.map(|value| layout.portable(value.as_bytes()));
        encoder.bytes(name).list(value.as_slice());
    }
    encoder.finish()
}

/// The variables that every action takes from the client.
pub(super) fn inherited_variables(preflight: &Preflight) -> Vec<Arc<str>> {
    let named = ["action_env", "host_action_env", "test_env"]
        .into_iter()
        .flat_map(|option| preflight.options.all(option))
        .filter(|value| !value.contains('='));
    let all = named.chain(inherited_by_default(&preflight.options, &preflight.version));
    all.collect::<BTreeSet<_>>().into_iter().map(Arc::from).collect()
}

/// Every word of an option that may be the path of a file.
pub(super) fn named_paths(preflight: &Preflight) -> BTreeSet<PathBuf> {
    let values = significant_flags(preflight).map(|flag| &*flag.option_value);
    let words = values.flat_map(|value| value.split([' ', '=', ',', ';', '"', '\'']));
    let others =
        preflight.options.value("target_pattern_file").into_iter().chain(["platform_mappings"]);
    let paths = words.chain(others).filter(|word| !word.is_empty() && !word.starts_with("//"));
    paths.map(|path| preflight.workspace.join(path.trim_start_matches("%workspace%/"))).collect()
}

/// An option in use whose effects cannot be modelled.
pub(super) fn unsupported_option(preflight: &Preflight) -> Option<&'static str> {
    let is_idle = |value: &str| ["", "%workspace%"].contains(&value);
    UNSUPPORTED.into_iter().find(|name| !preflight.options.all(name).all(is_idle))
}

/// Whether a rule whose `stamp` attribute has this value embeds the status of the workspace.
pub(super) fn is_stamped(preflight: &Preflight, stamp: i32) -> bool {
    let is_on = stamp > 0 || stamp < 0 && preflight.options.switch("stamp") == Some(true);
    is_on && preflight.options.value("workspace_status_command").is_some()
}

pub(crate) fn forbids_reuse(preflight: &Preflight) -> bool {
    preflight.options.switch("cache_test_results") == Some(false)
        || preflight.options.all("runs_per_test").any(|runs| runs != "1")
}

/// An rc file that makes `query` and `mod`, which skip the `build` lines of the user's, load
/// what `test` loads. Under `common`, a command passes over the options that it does not know.
pub(crate) fn loading_rc(preflight: &Preflight) -> String {
    let is_for_loading = |flag: &&Flag| {
        LOADING.contains(&&*flag.option_name)
            || flag.effect_tags.iter().any(|tag| tag == "BUILD_FILE_SEMANTICS")
    };
    let words =
        preflight.options.command.iter().filter(is_for_loading).map(|flag| &flag.combined_form);
    let words = words.filter(|word| word.starts_with("--") && !word.contains('\n'));
    words.map(|word| format!("common {}\n", rc::quoted(word))).collect()
}
