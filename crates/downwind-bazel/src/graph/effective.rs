//! What the effective options mean for a model.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use downwind_schema::digest::{Digest, Encoder};

use super::place::Place;
use super::syntax::rc;
use super::wrapper;
use crate::events::wire::Flag;
use crate::key_options::{inherited_by_default, is_neutral};
use crate::survey::Survey;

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

impl Survey {
    fn significant(&self) -> impl Iterator<Item = &Flag> {
        let is_harmless =
            |flag: &Flag| HARMLESS_PREFIXES.iter().any(|it| flag.option_name.starts_with(it));
        self.options.command.iter().filter(move |flag| !is_neutral(flag) && !is_harmless(flag))
    }

    /// Covers Bazel's version and every option that can change a result.
    pub(super) fn identity(&self, place: &Place<'_>) -> Digest {
        let mut flags: Vec<_> = self.significant().collect();
        // Stable, since the order of one option's values can matter.
        flags.sort_by_key(|flag| &flag.option_name);
        let mut encoder = Encoder::new("bazel options");
        encoder.bytes(&self.version).number(self.options.value("remote_executor").is_some().into());
        for flag in flags {
            encoder.bytes(&flag.option_name).bytes(place.portable(flag.option_value.as_bytes()));
        }
        encoder.finish()
    }

    /// The same, with what a wrapper makes of some variables. Fingerprints have only the values
    /// that downwind itself has.
    pub(super) fn identity_with_wrapper<'a>(
        &'a self,
        place: &Place<'_>,
        variables: impl IntoIterator<Item = &'a str>,
    ) -> Digest {
        let mut encoder = Encoder::new("wrapped bazel");
        encoder.digest(&self.identity(place));
        for (name, value) in wrapper::changed_variables(self, variables) {
            let value = value.map(|value| place.portable(value.as_bytes()));
            encoder.bytes(name).list(value.as_slice());
        }
        encoder.finish()
    }

    /// The variables that every action takes from the client.
    pub(super) fn inherited_variables(&self) -> Vec<Arc<str>> {
        let named = ["action_env", "host_action_env", "test_env"]
            .into_iter()
            .flat_map(|option| self.options.all(option))
            .filter(|value| !value.contains('='));
        let all = named.chain(inherited_by_default(&self.options, &self.version));
        all.into_iter().collect::<BTreeSet<_>>().into_iter().map(Arc::from).collect()
    }

    /// Every word of an option that may be the path of a file.
    pub(super) fn named_paths(&self) -> BTreeSet<PathBuf> {
        let values = self.significant().map(|flag| &*flag.option_value);
        let words = values.flat_map(|value| value.split([' ', '=', ',', ';', '"', '\'']));
        let others =
            self.options.value("target_pattern_file").into_iter().chain(["platform_mappings"]);
        let paths = words.chain(others).filter(|word| !word.is_empty() && !word.starts_with("//"));
        paths.map(|path| self.workspace.join(path.trim_start_matches("%workspace%/"))).collect()
    }

    /// An option in use whose effects cannot be modelled.
    pub(super) fn unsupported_option(&self) -> Option<&'static str> {
        let is_idle = |value: &str| ["", "%workspace%"].contains(&value);
        UNSUPPORTED.into_iter().find(|name| !self.options.all(name).all(is_idle))
    }

    /// Whether a rule whose `stamp` attribute has this value embeds the status of the workspace.
    pub(super) fn is_stamped(&self, stamp: i32) -> bool {
        let is_on = stamp > 0 || stamp < 0 && self.options.switch("stamp") == Some(true);
        is_on && self.options.value("workspace_status_command").is_some()
    }

    pub(super) fn forbids_reuse(&self) -> bool {
        self.options.switch("cache_test_results") == Some(false)
            || self.options.all("runs_per_test").any(|runs| runs != "1")
    }

    /// An rc file that makes `query` and `mod`, which skip the `build` lines of the user's, load
    /// what `test` loads. Under `common`, a command passes over the options that it does not know.
    pub(super) fn loading_rc(&self) -> String {
        let is_for_loading = |flag: &&Flag| {
            LOADING.contains(&&*flag.option_name)
                || flag.effect_tags.iter().any(|tag| tag == "BUILD_FILE_SEMANTICS")
        };
        let words = self.options.command.iter().filter(is_for_loading).map(|it| &it.combined_form);
        let words = words.filter(|word| word.starts_with("--") && !word.contains('\n'));
        words.map(|word| format!("common {}\n", rc::quoted(word))).collect()
    }
}
