//! What the workspace status command prints. No value is ever shown, since any may be a secret.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use bstr::ByteSlice;
use downwind_schema::doctor::Finding;

use crate::client::preflight::Preflight;
use crate::error::Error;

/// A clock that counts seconds must move between the two runs.
pub(super) const PAUSE: Duration = Duration::from_millis(1100);
const LONGEST_RUN: Duration = Duration::from_secs(120);
const STABLE: &str = "STABLE_";
/// Bazel gives these new values in every build, unless the command does.
const BUILT_IN_VOLATILE: [&str; 2] = ["BUILD_TIMESTAMP", "FORMATTED_DATE"];
/// Bazel puts these in the stable file.
const BUILT_IN_STABLE: [&str; 2] = ["BUILD_HOST", "BUILD_USER"];

type Keys = BTreeMap<String, String>;

/// Two runs of the command.
#[derive(Default)]
pub(super) struct WorkspaceStatus {
    first: Keys,
    second: Keys,
}

impl WorkspaceStatus {
    /// With no command there are no keys.
    pub(super) fn take(preflight: &Preflight) -> Result<Self, Error> {
        let Some(line) = preflight.options.value("workspace_status_command") else {
            return Ok(Self::default());
        };
        let run = || {
            let mut command = Command::new(downwind_os::SHELL);
            let mut output = Vec::new();
            command.args(["-c", line]).current_dir(&preflight.workspace);
            let take = &mut |chunk: &[u8]| output.extend(chunk);
            let status =
                downwind_os::capture_chunks(&mut command, &[], Some(LONGEST_RUN), take)?.status;
            let fix = "run it by hand in the workspace's folder";
            if status.success() {
                Ok(keys(&output.to_str_lossy()))
            } else {
                Err(Error::Usage(format!("the workspace status command ended with {status}"), fix))
            }
        };
        let first = run()?;
        std::thread::sleep(PAUSE);
        Ok(Self { first, second: run()? })
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.second.keys().chain(self.first.keys().filter(|key| !self.second.contains_key(*key)))
    }

    fn changes(&self, key: &str) -> bool {
        self.first.get(key) != self.second.get(key)
    }

    /// Whether the stable file differs from one build to the next.
    pub(super) fn is_unsteady(&self) -> bool {
        self.names().any(|key| is_stable(key) && self.changes(key))
    }

    /// The keys by which the volatile file differs from one build to the next.
    pub(super) fn volatile_changes(&self) -> Vec<&str> {
        let unset = BUILT_IN_VOLATILE.into_iter().filter(|key| !self.second.contains_key(*key));
        let own = self.names().filter(|key| !is_stable(key) && self.changes(key));
        unset.chain(own.map(String::as_str)).collect()
    }

    /// The keys by which Bazel makes the stable file differ between machines.
    pub(super) fn unpinned(&self) -> Vec<&str> {
        BUILT_IN_STABLE.into_iter().filter(|key| !self.second.contains_key(*key)).collect()
    }

    pub(super) fn findings(&self) -> Vec<Finding> {
        let host = downwind_os::host_name();
        let finding = |key: &String| {
            let value = self.first.get(key).or(self.second.get(key))?;
            let appearance = key
                .strip_prefix(STABLE)
                .and_then(|name| appearance(name, value, &host.to_string_lossy()));
            let mut evidence = Vec::new();
            if self.changes(key) {
                evidence
                    .push("it differed between two runs of the command, a second apart".to_owned());
            }
            if let Some(appearance) = appearance {
                evidence.push(format!("it looks like {appearance}"));
            }
            if evidence.is_empty() {
                return None;
            }
            // A stale marker would call a dirty build clean.
            let fix = if appearance == Some(DIRTY) {
                "print it only for release builds; a stale value would mislead, so keep it stable there"
            } else {
                "print it only for release builds or, if a stale value is acceptable, drop `STABLE_` from its name"
            };
            let summary = format!(
                "{key} is not stable, and each new value reruns what takes the stable status"
            );
            Some(Finding::new("unstable-key", key, summary, fix).with_evidence(evidence))
        };
        self.names().filter(|key| is_stable(key)).filter_map(finding).collect()
    }
}

fn is_stable(key: &str) -> bool {
    key.starts_with(STABLE) || BUILT_IN_STABLE.contains(&key) || key == "BUILD_EMBED_LABEL"
}

/// Bazel takes a line with no space for a key. Keys are shown, so here only the first word of a line
/// is ever one.
fn keys(output: &str) -> Keys {
    let pair = |line: &str| {
        let end =
            line.find(|character: char| !character.is_ascii_alphanumeric() && character != '_');
        let (key, value) = line.split_at(end.unwrap_or(line.len()));
        if key.is_empty() || value.is_empty() && !key.starts_with(STABLE) {
            ("a line that is no key and value".to_owned(), line.to_owned())
        } else {
            (key.to_owned(), value.trim().to_owned())
        }
    };
    output.lines().map(str::trim).filter(|line| !line.is_empty()).map(pair).collect()
}

const DIRTY: &str = "a marker of a dirty checkout";

/// What kind of changing value a key seems to hold, by its name or the shape of its value.
fn appearance(name: &str, value: &str, host: &str) -> Option<&'static str> {
    let name = format!("_{}_", name.to_uppercase());
    let is_named = |words: &[&str]| words.iter().any(|word| name.contains(&format!("_{word}_")));
    let shape = value.replace(|character: char| character.is_ascii_digit(), "9");
    let is_epoch = matches!(value.len(), 10 | 13 | 16 | 19)
        && value.starts_with(['1', '2'])
        && !shape.contains(|character| character != '9');
    let is_time = is_epoch || shape.contains("9999-99-99") || shape.contains("99:99:99");
    let is_uuid = value.contains('-') && uuid::Uuid::try_parse(value).is_ok();
    let dirty_names = ["DIRTY", "MODIFIED", "TREE_STATE", "TREE_STATUS", "SCM_STATUS"];
    let host_names = ["HOST", "HOSTNAME", "MACHINE", "RUNNER_NAME", "AGENT_NAME"];
    let run_names = [
        "ATTEMPT",
        "RETRY",
        "BUILD_NUMBER",
        "BUILD_ID",
        "RUN_NUMBER",
        "RUN_ID",
        "JOB_ID",
        "PIPELINE_ID",
    ];
    if value.ends_with("dirty") || is_named(&dirty_names) {
        Some(DIRTY)
    } else if is_time || is_named(&["TIME", "TIMESTAMP", "DATE"]) {
        Some("a time")
    } else if is_uuid || is_named(&["UUID", "RANDOM", "NONCE", "INVOCATION"]) {
        Some("a random id")
    } else if (!host.is_empty() && value == host) || is_named(&host_names) {
        Some("the name of a host")
    } else if is_named(&run_names) {
        Some("the number of a run or an attempt")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_passes_for_a_key() {
        let keys = keys("STABLE_A=s3cret\nB\ts3cret\ns3cret\nC 1");
        assert_eq!(keys.len(), 4);
        assert!(!keys.keys().any(|key| key.contains("s3cret")));
    }

    #[test]
    fn keys_are_judged_by_their_names_and_values() {
        for (name, value, expected) in [
            ("BUILT", "1798351200", "time"),
            ("BUILT", "2026-12-27T06:00:00Z", "time"),
            ("ID", "019b5a0c-7c1e-7abc-8def-0123456789ab", "random"),
            ("BUILDER", "ci-7", "host"),
            ("RUN_ATTEMPT", "1", "attempt"),
            ("VERSION", "v1.2-3-gabc-dirty", "dirty"),
        ] {
            assert!(
                appearance(name, value, "ci-7").is_some_and(|text| text.contains(expected)),
                "{name} {value}"
            );
        }
        for (name, value) in
            [("GIT_COMMIT", &*"1a".repeat(20)), ("RUNTIME", "1.2.3"), ("UPDATE_CHANNEL", "")]
        {
            assert_eq!(appearance(name, value, ""), None, "{name}");
        }
    }
}
