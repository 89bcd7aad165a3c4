//! The options that go into cache keys, in a form that is safe to store.

use std::collections::BTreeMap;

use downwind_schema::digest::Digest;

use super::cache_address::CacheAddress;
use super::events::wire::Flag;
use super::options::Options;
use crate::client::version;

/// Bazel's own tags for an option that can change an action.
const KEY_EFFECTS: [&str; 5] = [
    "ACTION_COMMAND_LINES",
    "AFFECTS_OUTPUTS",
    "BUILD_FILE_SEMANTICS",
    "CHANGES_INPUTS",
    "TEST_RUNNER",
];

/// These change keys, or where they are looked up, whatever their tags say.
const KEY_NAMES: [&str; 28] = [
    "collect_code_coverage",
    "experimental_remote_scrubbing_config",
    "experimental_split_xml_generation",
    "extra_execution_platforms",
    "extra_toolchains",
    "host_javacopt",
    "host_jvmopt",
    "incompatible_strict_action_env",
    "instrumentation_filter",
    "java_language_version",
    "java_runtime_version",
    "javacopt",
    "jvmopt",
    "modify_execution_info",
    "remote_default_platform_properties",
    "remote_default_exec_properties",
    "remote_instance_name",
    "repo_env",
    "run_under",
    "runs_per_test",
    "shell_executable",
    "test_arg",
    "test_filter",
    "test_runner_fail_fast",
    "test_sharding_strategy",
    "test_timeout",
    "tool_java_language_version",
    "tool_java_runtime_version",
];

/// Options whose names start like this have such tags, and only concern reports or transport.
const NEUTRAL_PREFIXES: [&str; 29] = [
    "analyze",
    "announce_rc",
    "auto_output_filter",
    "bes_",
    "build_event_",
    "build_metadata",
    "build_runfile_links",
    "config",
    "credential_helper",
    "execution_log_",
    "experimental_build_event_",
    "experimental_convenience_symlinks",
    "experimental_remote_",
    "explain",
    "flag_alias",
    "invocation_id",
    "logging",
    "output_filter",
    "profile",
    "registry",
    "remote_",
    "show_",
    "subcommands",
    "symlink_prefix",
    "target_pattern_file",
    "test_output",
    "test_summary",
    "test_verbose_timeout_warnings",
    "verbose_",
];

/// These take `NAME=VALUE`, and are compared name by name.
const ASSIGNMENTS: [&str; 6] = [
    "action_env",
    "define",
    "host_action_env",
    "remote_default_exec_properties",
    "repo_env",
    "test_env",
];

/// What actions take from the client, unless their environment is strict.
const INHERITED: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

/// Strict action environments are the default from here on.
const FIRST_STRICT_VERSION: u32 = 9;

/// A hash of the value of each option that goes into cache keys. No value can be read back.
pub(crate) fn key_options(options: &Options, version: &str) -> BTreeMap<String, Digest> {
    let mut values = BTreeMap::<String, Vec<String>>::new();
    let mut set = |name: &str, value: &str| values.insert(name.to_owned(), vec![value.to_owned()]);
    set("Bazel's version", version);
    if let Some(cache) = CacheAddress::of(options) {
        set("the cache's address", &cache.to_string());
    }
    for name in inherited_by_default(options, version) {
        if let Some(value) = options.variable(name) {
            set(&format!("the variable {name}"), value);
        }
    }
    if options.value("test_output") == Some("streamed") {
        // It turns sharding off.
        set("--test_output=streamed", "");
    }
    let digest_function =
        options.startup.iter().filter(|flag| flag.option_name == "digest_function");
    for flag in digest_function.chain(options.command.iter().filter(|flag| is_in_keys(flag))) {
        let name = &*flag.option_name;
        let value = &*flag.option_value;
        if ASSIGNMENTS.contains(&name) {
            let inherited = || (value, options.variable(value).unwrap_or("\0unset"));
            let (key, value) = value.split_once('=').unwrap_or_else(inherited);
            values.insert(format!("--{name}={key}"), vec![value.to_owned()]);
        } else {
            values.entry(format!("--{name}")).or_default().push(value.to_owned());
        }
    }
    values.retain(|name, values| name != "--compilation_mode" || *values != ["fastbuild"]);
    let hash = |(name, values): (String, Vec<String>)| {
        let digest =
            Digest::of("bazel-option", format!("{name}\0{}", values.join("\0")).as_bytes());
        (name, digest)
    };
    values.into_iter().map(hash).collect()
}

/// The variables that actions take from the client although no option names them.
pub(crate) fn inherited_by_default(options: &Options, version: &str) -> Vec<&'static str> {
    let major = version::major(version);
    let is_strict = options
        .switch("incompatible_strict_action_env")
        .unwrap_or(major.is_none_or(|major| major >= FIRST_STRICT_VERSION));
    let is_set =
        |name| options.all("action_env").any(|entry| entry.split('=').next() == Some(name));
    INHERITED.into_iter().filter(|name| !is_strict && !is_set(*name)).collect()
}

/// Whether an option only concerns reports or transport, or is the client's own.
pub(crate) fn is_neutral(flag: &Flag) -> bool {
    let name = &*flag.option_name;
    let is_listed = flag.metadata_tags.iter().any(|tag| tag == "HIDDEN")
        || NEUTRAL_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    is_listed && !KEY_NAMES.contains(&name)
}

fn is_in_keys(flag: &Flag) -> bool {
    let name = &*flag.option_name;
    let is_starlark = name.starts_with(['/', '@']);
    let is_tagged = flag.effect_tags.iter().any(|tag| KEY_EFFECTS.contains(&&**tag));
    is_starlark || KEY_NAMES.contains(&name) || (is_tagged && !is_neutral(flag))
}
