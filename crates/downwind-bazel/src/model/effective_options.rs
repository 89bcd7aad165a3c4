//! What the effective options mean for a model.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::path::Path;
use std::path::PathBuf;
use std::sync::Arc;

use downwind_schema::digest::{Digest, Encoder};
use serde::{Deserialize, Serialize};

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

/// These are part of each configuration's checksum, which the graph has for every target.
const IN_CONFIGURATION: [&str; 29] = [
    "action_env",
    "compilation_mode",
    "conlyopt",
    "copt",
    "cpu",
    "cxxopt",
    "define",
    "dynamic_mode",
    "extra_toolchains",
    "features",
    "host_action_env",
    "host_compilation_mode",
    "host_conlyopt",
    "host_copt",
    "host_cxxopt",
    "host_features",
    "host_linkopt",
    "java_language_version",
    "java_runtime_version",
    "javacopt",
    "jvmopt",
    "linkopt",
    "per_file_copt",
    "platforms",
    "run_under",
    "stamp",
    "test_arg",
    "test_env",
    "test_timeout",
];

/// These only decide which of the targets are candidates.
const FILTERS: [&str; 5] = [
    "build_tag_filters",
    "test_lang_filters",
    "test_size_filters",
    "test_tag_filters",
    "test_timeout_filters",
];

/// A digest of Bazel's version and of each option that can change a result, by its name.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OptionDigests(BTreeMap<String, Digest>);

impl OptionDigests {
    /// `wrapped` has the variables that a wrapper may have changed. Fingerprints have only the
    /// values that downwind itself has.
    pub(super) fn new<'a>(
        preflight: &'a Preflight,
        layout: &DiskLayout<'_>,
        wrapped: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let mut encoders = BTreeMap::new();
        let mut add = |name: String, value: Option<&str>| {
            let value = value.map(|value| layout.portable(value.as_bytes()));
            encoders
                .entry(name)
                .or_insert_with(|| Encoder::new("bazel option"))
                .list(value.as_slice());
        };
        add("Bazel's version".to_owned(), Some(&preflight.version));
        if preflight.options.value("remote_executor").is_some() {
            add("--remote_executor".to_owned(), None);
        }
        if preflight.options.value("test_output") == Some("streamed") {
            // It turns sharding off.
            add("--test_output".to_owned(), None);
        }
        let is_lent = |flag: &&Flag| {
            let folder = flag
                .option_value
                .split_once('=')
                .filter(|_| flag.option_name == "override_repository");
            let places = folder.zip(layout.work_tree.lender);
            places.is_some_and(|((_, folder), lender)| Path::new(folder).starts_with(lender))
        };
        for flag in significant_flags(preflight).filter(|flag| !is_lent(flag)) {
            add(format!("--{}", flag.option_name), Some(&flag.option_value));
        }
        for (name, value) in wrapper::changed_variables(preflight, wrapped) {
            add(format!("the variable {name}"), value);
        }
        Self(encoders.into_iter().map(|(name, encoder)| (name, encoder.finish())).collect())
    }

    /// Covers all of them.
    pub(crate) fn digest(&self) -> Digest {
        let mut encoder = Encoder::new("bazel options");
        for (name, digest) in &self.0 {
            encoder.bytes(name).digest(digest);
        }
        encoder.finish()
    }

    /// An option that differs in `other`, and whose effects the graph does not show.
    pub(crate) fn unfollowed_difference<'a>(&'a self, other: &'a Self) -> Option<&'a str> {
        let is_followed = |name: &str| {
            name.starts_with(['/', '@'])
                || [&IN_CONFIGURATION[..], &LOADING, &FILTERS]
                    .iter()
                    .any(|names| names.contains(&name))
        };
        let mut differing = self
            .0
            .keys()
            .chain(other.0.keys())
            .filter(|name| self.0.get(*name) != other.0.get(*name));
        differing.find(|name| !name.strip_prefix("--").is_some_and(is_followed)).map(String::as_str)
    }

    /// Whether some tests that `bazel test` builds may be left out of the run, or the reverse.
    pub(super) fn has_filter(&self) -> bool {
        FILTERS.iter().any(|name| self.0.contains_key(&format!("--{name}")))
    }
}

fn significant_flags(preflight: &Preflight) -> impl Iterator<Item = &Flag> {
    // `--nobuild` is downwind's own.
    let is_harmless = |flag: &Flag| {
        flag.option_name == "build"
            || HARMLESS_PREFIXES.iter().any(|prefix| flag.option_name.starts_with(prefix))
    };
    preflight.options.command.iter().filter(move |flag| !is_neutral(flag) && !is_harmless(flag))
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

/// The flags that make `query` and `mod`, which skip the `build` lines of rc files, load what `test` loads.
pub(crate) fn loading_flags(preflight: &Preflight) -> Vec<String> {
    let is_for_loading = |flag: &&Flag| {
        LOADING.contains(&&*flag.option_name)
            || flag.effect_tags.iter().any(|tag| tag == "BUILD_FILE_SEMANTICS")
    };
    let words =
        preflight.options.command.iter().filter(is_for_loading).map(|flag| &flag.combined_form);
    words.filter(|word| word.starts_with("--")).map(|word| rc::as_common(word)).collect()
}
