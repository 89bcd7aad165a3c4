//! Masks what is not known to be harmless among the arguments of Cargo, nextest, a test or Bazel.

use super::harmless::{self, lists};
use super::known::{hide, redact_output};
use super::mask::MASK;
use super::urls::redact_link;

/// Flags that take no value, so that the next word is a filter.
const SWITCHES: &str = "-- -q -v -vv -r -k -s --quiet --verbose --release --all-features \
    --no-default-features --locked --frozen --offline --workspace --all --lib --bins --tests \
    --benches --examples --all-targets --doc --no-run --no-fail-fast --fail-fast --nocapture \
    --no-capture --show-output --exact --ignored --include-ignored --ignore-rust-version \
    --ignore-default-filter --keep-going --timings --future-incompat-report --unit-graph --list \
    --report-time --ensure-time --shuffle --exclude-should-panic --force-run-in-process \
    --hide-progress-bar --cargo-quiet --cargo-verbose --keep_going --build_tests_only \
    --verbose_failures";

/// Flags whose value is a name, a number, a path or a filter.
const WITH_HARMLESS_VALUE: &[&str] = &[
    // Cargo, nextest and libtest.
    "-F -p -j -E -P -Z --features --package --exclude --profile --cargo-profile --target \
     --target-dir --manifest-path --bin --test --bench --example --jobs --build-jobs --color \
     --message-format --timings --logfile --filterset --filter-expr --partition --run-ignored --retries \
     --test-threads --max-fail --no-tests --failure-output --success-output --status-level \
     --final-status-level --show-progress --config-file --skip --format --shuffle-seed",
    // Bazel.
    "-c --compilation_mode --cpu --host_cpu --platforms --host_platform --extra_toolchains \
     --extra_execution_platforms --compiler --strip --dynamic_mode --fission --host_features \
     --test_filter --test_tag_filters --test_size_filters --test_timeout_filters \
     --test_lang_filters --build_tag_filters --test_output --test_summary --test_timeout \
     --test_strategy --test_sharding_strategy --test_tmpdir --runs_per_test --flaky_test_attempts \
     --cache_test_results --local_test_jobs --local_resources --local_cpu_resources \
     --local_ram_resources --spawn_strategy --strategy --genrule_strategy --disk_cache \
     --repository_cache --distdir --output_groups --aspects --instrumentation_filter \
     --combined_report --lockfile_mode --curses --symlink_prefix --sandbox_writable_path \
     --sandbox_tmpfs_path --remote_timeout --remote_instance_name --remote_download_outputs \
     --remote_download_regex --bes_instance_name --bes_timeout --bes_upload_mode \
     --build_event_json_file --build_event_binary_file --build_event_text_file \
     --execution_log_compact_file --execution_log_json_file --java_language_version \
     --java_runtime_version --tool_java_language_version --tool_java_runtime_version",
];
const WITH_ADDRESS: &str = "--remote_cache --remote_executor --remote_downloader --bes_backend \
    --bes_results_url --registry";
const WITH_VARIABLE: &str = "--test_env --action_env --host_action_env --repo_env --define";
const WITH_COMPILER_OPTION: &str = "--copt --cxxopt --conlyopt --linkopt --javacopt --host_copt \
    --host_cxxopt --host_linkopt";
/// How the harmless keys of Cargo's `--config` start.
const CARGO_KEYS: &[&str] = &[
    "profile.",
    "term.",
    "resolver.",
    "build.jobs",
    "build.target",
    "build.incremental",
    "build.build-dir",
    "build.rustc",
    "build.rustdoc",
    "build.rustflags",
    "net.offline",
    "unstable.",
];
/// How the harmless keys under `target.` end.
const CARGO_TARGET_KEYS: &[&str] = &[".linker", ".rustflags", ".rustdocflags"];
/// A name with one of these in it does not even keep a value that looks like a number or a flag.
const HINTS_OF_SECRET: &str = "key token secret pass pwd pin otp auth cred code sign salt";
/// Shorter numbers equal some variable's value by chance, such as `HISTSIZE=1000`.
const SHORTEST_SECRET_NUMBER: usize = 6;

/// Masks every value but those of flags that are known to be harmless, and filters.
pub fn redact_arguments(words: &[String]) -> Vec<String> {
    let mut reader = Reader::default();
    words.iter().map(|word| reader.redact(word)).collect()
}

/// Whether `given` differs from `redacted` only where that is masked.
pub fn fits_redacted_arguments(given: &[String], redacted: &[String]) -> bool {
    let fits = |(word, kept): (&String, &String)| word == kept || masked_part(word, kept).is_some();
    given.len() == redacted.len() && given.iter().zip(redacted).all(fits)
}

/// Has [`redact_output`] mask what [`redact_arguments`] does, since a test may print it.
pub fn hide_arguments(words: &[String]) {
    for (word, kept) in words.iter().zip(redact_arguments(words)) {
        let Some(secret) = masked_part(word, &kept) else { continue };
        hide(secret.trim_matches(['"', '\'']));
        // Of a header or a variable, a test gets the value alone.
        if let Some((_, value)) = secret.split_once('=') {
            hide(value);
        }
    }
}

/// The part of `word` from the first mask in `kept` to the last, if the rest is the same.
fn masked_part<'a>(word: &'a str, kept: &str) -> Option<&'a str> {
    let (before, _) = kept.split_once(MASK)?;
    let (_, after) = kept.rsplit_once(MASK)?;
    word.strip_prefix(before)?.strip_suffix(after)
}

/// Follows one command line, word by word.
#[derive(Default)]
struct Reader {
    /// The last word, if it was a flag that may take the next as its value.
    open_flag: Option<String>,
    /// Follows the command line that Bazel's `--test_arg` flags make up.
    of_test: Option<Box<Reader>>,
}

impl Reader {
    fn redact(&mut self, word: &str) -> String {
        let (flag, value) = split_flag(word);
        match self.open_flag.take() {
            Some(open) if takes_value(&open) || !is_flag(flag) || is_number(word) => {
                self.value(&open, word)
            }
            // An unknown flag may be a switch, or take a value that starts with a dash.
            Some(open) if !is_known(&open) && !is_surely_flag(word, &open) => {
                // If this word was a flag after all, the next one may be its value.
                self.open_flag = Some(open);
                MASK.to_owned()
            }
            _ if !is_flag(flag) => filter(word),
            _ if value.is_empty() => {
                if !is_switch(flag) {
                    self.open_flag = Some(flag.to_owned());
                }
                word.to_owned()
            }
            _ => match value.strip_prefix('=') {
                Some(value) => format!("{flag}={}", self.value(flag, value)),
                None => format!("{flag}{}", self.value(flag, value)),
            },
        }
    }

    fn value(&mut self, flag: &str, value: &str) -> String {
        if flag == "--test_arg" {
            return self.of_test.get_or_insert_default().redact(value);
        }
        if has_harmless_value(flag) || is_plain_value(flag, value) {
            return value.to_owned();
        }
        if lists(WITH_ADDRESS, flag) && (value.contains("://") || !value.contains('@')) {
            return redact_link(value);
        }
        let (name, assigned) = value.split_once('=').unwrap_or((value, ""));
        let is_harmless = if flag == "--config" {
            is_harmless_cargo_key(name.trim()) || is_plain_value(name, assigned)
        } else if lists(WITH_VARIABLE, flag) {
            harmless::is_assignment(name, assigned) || is_plain_value(name, assigned)
        } else if lists(WITH_COMPILER_OPTION, flag) {
            !value.contains("-D") || is_plain_value(name, assigned)
        } else {
            return MASK.to_owned();
        };
        if is_harmless { value.to_owned() } else { format!("{name}={MASK}") }
    }
}

/// Splits `--name=value` before the `=`, and `-xvalue` after the letter.
fn split_flag(word: &str) -> (&str, &str) {
    if word.starts_with("--") || lists(SWITCHES, word) {
        word.split_at(word.find('=').unwrap_or(word.len()))
    } else {
        word.split_at_checked(2).unwrap_or((word, ""))
    }
}

fn is_flag(word: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_/:@.+".contains(&byte);
    word.starts_with('-') && word.bytes().all(is_plain)
}

fn is_switch(flag: &str) -> bool {
    lists(SWITCHES, flag) || flag.starts_with("--no-")
}

fn is_known(flag: &str) -> bool {
    let others = ["--config --test_arg", WITH_ADDRESS, WITH_VARIABLE, WITH_COMPILER_OPTION];
    lists(SWITCHES, flag) || has_harmless_value(flag) || others.iter().any(|list| lists(list, flag))
}

/// Whether `word`, which follows the unknown flag `open`, cannot be a secret value of that one.
fn is_surely_flag(word: &str, open: &str) -> bool {
    let (flag, value) = split_flag(word);
    let is_in_words = flag.starts_with("--")
        && flag.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_/:@".contains(&byte));
    // A known short flag may be just the first letter of a value, as in `-pQ7x`.
    let is_whole = flag.starts_with("--") || value.is_empty() || is_number(value);
    is_known(flag) && is_whole || is_in_words && !hints_at_secret(open)
}

fn hints_at_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    HINTS_OF_SECRET.split(' ').any(|hint| name.contains(hint))
}

/// Whether a value is a word such as `true`, or a number that nothing shows to be a secret.
fn is_plain_value(name: &str, value: &str) -> bool {
    if harmless::is_setting(value) {
        return true;
    }
    is_number(value)
        && !hints_at_secret(name)
        && (value.len() < SHORTEST_SECRET_NUMBER || redact_output(value) == value)
}

/// Whether a word is like `12345`, `-0.5` or `30s`, with no more digits than a 64-bit seed.
fn is_number(word: &str) -> bool {
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    let digits = unsigned.trim_end_matches(|last: char| last.is_ascii_alphabetic() || last == '%');
    let unit = &unsigned[digits.len()..];
    (1..=20).contains(&digits.len())
        && digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        && (unit.is_empty() || lists("ns us ms s m h d k K M G KB MB GB KiB MiB GiB %", unit))
}

fn is_harmless_cargo_key(key: &str) -> bool {
    CARGO_KEYS.iter().any(|start| key.starts_with(start))
        || key.starts_with("target.") && CARGO_TARGET_KEYS.iter().any(|end| key.ends_with(end))
}

fn has_harmless_value(flag: &str) -> bool {
    WITH_HARMLESS_VALUE.iter().any(|list| lists(list, flag))
}

/// Whether the next word is this flag's value even if it starts with a dash.
fn takes_value(flag: &str) -> bool {
    flag == "--test_arg" || flag.ends_with("_filters") || lists(WITH_COMPILER_OPTION, flag)
}

/// A word that belongs to no flag selects tests by name, unless it looks like something else.
fn filter(word: &str) -> String {
    let is_test_path = word.bytes().all(|byte| byte.is_ascii_lowercase() || b"_:".contains(&byte));
    let is_name = !word.contains(['=', '@']) && redact_output(word) == word;
    if is_test_path || is_name { word.to_owned() } else { MASK.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(str::to_owned).collect()
    }

    #[test]
    fn what_is_not_known_to_be_harmless_is_masked() {
        for line in [
            "-- --api-key=hunter2",
            "-- --access-key hunter2 --exact",
            "-- -xhunter2 DB=hunter2 me:hunter2@a.test",
            "--config env.DB.value=hunter2 --config=http.proxy=hunter2",
            "--remote_header=hunter2 --bes_header hunter2 -k",
            "--test_env=GH_PAT=hunter2 --define key=hunter2 --copt -DKEY=hunter2",
            "--test_arg=--key --test_arg hunter2 --test_arg --key=hunter2",
            "--remote_cache=https://hunter2@a.test?k=hunter2 --//flags:key=hunter2",
        ] {
            let redacted = redact_arguments(&words(line));
            assert_eq!(
                redacted.join(" "),
                line.replace("me:hunter2@a.test", MASK)
                    .replace("DB=hunter2", MASK)
                    .replace("hunter2", MASK)
            );
            assert!(fits_redacted_arguments(&words(line), &redacted), "{line}");
        }
    }

    #[test]
    fn ordinary_arguments_are_kept() {
        for line in [
            "--features secret,tls -Fa --release parser::reads_utf8 --profile=ci -j4",
            "-E package(token)&test(=a) --config profile.dev.opt-level='s' --config ci.toml",
            "--all-features -- --skip slow --exact a::b --test-threads=1",
            "--config=ci -c opt --test_output=errors --test_tag_filters -manual,-gpu --nostamp",
            "--test_env=TZ=UTC --test_env=HOME --test_arg=--nocapture --copt=-O2 --new_flag=true",
            "--remote_cache=grpcs://cache.test:443 --cxxopt=-std=c++17",
            "-- --seed=12345 --seed 18446744073709551615 --offset -0.5 --limit=30s",
            "--keep-going parse_1 --config target.x86_64-unknown-linux-gnu.linker='cc'",
            "--nostamp --incompatible_strict_action_env -k --test_env=SEED=12345",
        ] {
            assert_eq!(redact_arguments(&words(line)), words(line));
        }
    }

    #[test]
    fn a_secret_that_looks_like_a_flag_or_a_number_is_masked() {
        hide("90210473");
        for (line, kept) in [
            ("--api-key --hunter2Xy9 --exact", "--api-key *** --exact"),
            ("--api-key --hunter", "--api-key ***"),
            ("--api-key -pQ7x", "--api-key ***"),
            ("--login -Xy9_hunter2", "--login ***"),
            ("--stamp --s3_login hunter2", "--stamp *** ***"),
            ("--pin=4711 --test_env=DB_PASS=4711", "--pin=*** --test_env=DB_PASS=***"),
            ("--account=90210473", "--account=***"),
        ] {
            assert_eq!(redact_arguments(&words(line)), words(kept));
            assert!(fits_redacted_arguments(&words(line), &words(kept)), "{line}");
        }
    }

    #[test]
    fn only_masked_parts_may_differ() {
        let redacted = words("--release --key=***");
        assert!(fits_redacted_arguments(&words("--release --key=other"), &redacted));
        for line in ["--release", "--locked --key=a", "--release --other=a"] {
            assert!(!fits_redacted_arguments(&words(line), &redacted), "{line}");
        }
    }

    #[test]
    fn a_masked_argument_is_masked_in_output_too() {
        hide_arguments(&words("--config env.KEY='walrus-7' --features narwhal"));
        assert_eq!(redact_output("a walrus-7, a narwhal"), "a ***, a narwhal");
    }
}
