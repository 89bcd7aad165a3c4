//! Follows the build events of a running `bazel test`, to learn of each failure when it happens.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use downwind_core::repo::limits;
use downwind_schema::results::Status;

use super::bazel::Bazel;
use super::events::wire::Event;
use super::events::{self, Events};
use super::test_results::target_status;

const PAUSE: Duration = Duration::from_millis(50);

/// Receives the label of each target that has failed and will not be retried.
pub(crate) type OnFailure<'a> = &'a (dyn Fn(&str) + Sync);

struct Follower<'a> {
    bazel: &'a Bazel,
    path: &'a Path,
    on_failure: OnFailure<'a>,
    /// How many bytes of the file are in `events`.
    position: u64,
    events: Events,
    reported: BTreeSet<String>,
}

/// Does `work`, and meanwhile reports the failures that appear in the file of events at `path`.
pub(crate) fn follow<T>(
    bazel: &Bazel,
    path: &Path,
    on_failure: OnFailure<'_>,
    work: impl FnOnce() -> T,
) -> T {
    let mut follower = Follower::new(bazel, path, on_failure);
    thread::scope(|scope| {
        // Dropping the sender ends the thread.
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            loop {
                let is_running = ended.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout);
                // The file may not be there yet. If it never comes, every suite counts as unfinished.
                let _ = follower.catch_up();
                if !is_running {
                    break;
                }
            }
        });
        work()
    })
}

impl<'a> Follower<'a> {
    fn new(bazel: &'a Bazel, path: &'a Path, on_failure: OnFailure<'a>) -> Self {
        Self {
            bazel,
            path,
            on_failure,
            position: 0,
            events: Events::default(),
            reported: BTreeSet::new(),
        }
    }

    /// Reads the whole lines that are new.
    fn catch_up(&mut self) -> io::Result<()> {
        let metadata = self.path.metadata()?;
        // Reading a pipe would take the events from the user's own tool.
        if !metadata.is_file() {
            return Ok(());
        }
        // Bazel starts the file anew when it retries a command.
        if metadata.len() < self.position {
            self.position = 0;
            self.events = Events::default();
        }
        let mut file = BufReader::new(File::open(self.path)?);
        file.seek(SeekFrom::Start(self.position))?;
        loop {
            let mut line = Vec::new();
            file.by_ref().take(limits::MESSAGE.most).read_until(b'\n', &mut line)?;
            if !line.ends_with(b"\n") {
                return Ok(());
            }
            self.position += line.len() as u64;
            if let Some(event) = events::parse(&line) {
                self.add(event);
            }
        }
    }

    fn add(&mut self, event: Event) {
        let id = &event.id;
        let subjects =
            [&id.target_configured, &id.target_completed, &id.test_result, &id.test_summary];
        let label = subjects.into_iter().flatten().next().map(|subject| subject.label.clone());
        // A summary waits for every shard. An attempt that is to be retried announces the next.
        let is_failed_shard = event.children.is_empty()
            && event
                .test_result
                .as_ref()
                .is_some_and(|attempt| ["FAILED", "TIMEOUT"].contains(&attempt.status.as_str()));
        self.events.add(event);
        let Some(label) = label else { return };
        let has_failed = self.events.targets.get(label.as_str()).is_some_and(|target| {
            // Another run of a repeated test can make it count as flaky.
            target_status(target) == Status::Failed || is_failed_shard && !target.is_repeated
        });
        if has_failed
            && self.bazel.check_origin(&self.events).is_ok()
            && self.reported.insert(label.clone())
        {
            (self.on_failure)(&label);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::sync::Mutex;

    use serde_json::{Value, json};

    use super::*;
    use crate::client::args::BazelArgs;

    /// The labels that are reported when the file grows byte by byte.
    fn reported(workspace: Option<&str>, events: &[Value]) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("MODULE.bazel"), "").unwrap();
        let bazel = Bazel {
            program: "bazel".into(),
            folder: folder.path().to_owned(),
            startup_options: Vec::new(),
            args: BazelArgs::default(),
        };
        let workspace = workspace.map_or(folder.path(), Path::new);
        let started = json!({"started": {"workspaceDirectory": workspace}});
        let text: String =
            [&started].into_iter().chain(events).map(|event| format!("{event}\n")).collect();
        let labels = Mutex::new(Vec::new());
        let on_failure = |label: &str| labels.lock().unwrap().push(label.to_owned());
        let path = folder.path().join("events.json");
        let mut follower = Follower::new(&bazel, &path, &on_failure);
        for end in 0..=text.len() {
            fs::write(&path, &text[..end]).unwrap();
            follower.catch_up().unwrap();
        }
        labels.lock().unwrap().clone()
    }

    fn failed_attempt(label: &str, children: &[Value]) -> Value {
        let id = json!({"testResult": {"label": label, "run": 1}});
        json!({"id": id, "children": children, "testResult": {"status": "FAILED"}})
    }

    fn summary(label: &str, status: &str) -> Value {
        json!({"id": {"testSummary": {"label": label}}, "testSummary": {"overallStatus": status}})
    }

    #[test]
    fn only_a_final_failure_is_reported_and_only_once() {
        let events = [
            failed_attempt("//:flaky", &[json!({"testResult": {"label": "//:flaky"}})]),
            summary("//:flaky", "FLAKY"),
            json!({
                "id": {"targetCompleted": {"label": "//:repeated"}},
                "children": [{"testResult": {"label": "//:repeated", "run": 2}}],
                "completed": {"success": true},
            }),
            failed_attempt("//:repeated", &[]),
            failed_attempt("//:shard", &[]),
            json!({"id": {"targetCompleted": {"label": "//:unbuilt"}}, "completed": {}}),
            summary("//:slow", "TIMEOUT"),
            summary("//:shard", "FAILED"),
            summary("//:interrupted", "INCOMPLETE"),
        ];
        assert_eq!(reported(None, &events), ["//:shard", "//:unbuilt", "//:slow"]);
    }

    #[test]
    fn a_failure_in_another_workspace_is_not_reported() {
        assert!(reported(Some("/elsewhere"), &[summary("//:a", "FAILED")]).is_empty());
    }
}
