//! Completing a shallow clone's history, as far as needed and no further than allowed.

use std::time::{Duration, Instant};

use downwind_core::repo::ObjectId;
use downwind_engine::failure::Failure;

use crate::error::{self, Result};
use crate::repository::GitFolder;
use crate::{config, fetch, shallow_file};

/// How many commits each fetch adds.
const STEPS: [u32; 4] = [32, 256, 2048, 8192];
/// For all steps together.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// The budget for deepening, in the search for one base.
pub(crate) struct Deepener<'a> {
    repository: &'a GitFolder,
    steps_taken: usize,
    started: Instant,
}

impl<'a> Deepener<'a> {
    pub fn new(repository: &'a GitFolder) -> Self {
        Self { repository, steps_taken: 0, started: Instant::now() }
    }

    pub fn steps_taken(&self) -> usize {
        self.steps_taken
    }

    /// The commits whose parents are cut off, among those behind `tips` but not behind `known`.
    pub fn boundary(&self, tips: &[ObjectId], known: &[ObjectId]) -> Result<Vec<ObjectId>> {
        let cut_off = shallow_file::read(self.repository)?;
        if cut_off.is_empty() {
            return Ok(Vec::new());
        }
        let call = self.repository.git(&["rev-list", "--max-parents=0", "--stdin"]);
        let mut roots = call.lines(tips).lines(known.iter().map(|id| format!("^{id}"))).ids()?;
        roots.retain(|root| cut_off.contains(root));
        Ok(roots)
    }

    /// Fetches the next step of history behind `boundary`, in the search for the base `name`.
    pub fn deepen(&mut self, name: &str, boundary: &[ObjectId]) -> Result<()> {
        let Some(&depth) = STEPS.get(self.steps_taken) else {
            let total: u32 = STEPS.iter().sum();
            return Err(too_shallow(name, &format!("{total} more commits were not enough")));
        };
        let remotes = config::remotes(self.repository)?;
        let owner = remotes.iter().find(|remote| name.starts_with(&format!("{remote}/")));
        let origin = remotes.iter().find(|remote| *remote == "origin");
        let mut reason = String::from("there is no remote to fetch from");
        let mut preferred: Vec<_> =
            [origin.or(remotes.first()), owner].into_iter().flatten().collect();
        preferred.dedup();
        let before = shallow_file::read(self.repository)?;
        let mut with_parents = self.repository.git(&["rev-list", "--all"]).ids()?;
        with_parents.retain(|commit| !before.contains(commit));
        for remote in preferred {
            let time_left = TIME_LIMIT.saturating_sub(self.started.elapsed());
            if let Err(why) = fetch::history(self.repository, remote, boundary, depth, time_left) {
                reason = format!("fetching more from {remote} failed: {why}");
                continue;
            }
            // git cuts at the new depth even where the clone already had more, which would take
            // history away from the user's other branches.
            shallow_file::remove(self.repository, &with_parents)?;
            if shallow_file::read(self.repository)? != before {
                self.steps_taken += 1;
                return Ok(());
            }
            reason = format!("{remote} has no more history");
        }
        Err(too_shallow(name, &reason))
    }
}

fn too_shallow(name: &str, reason: &str) -> Failure {
    error::unavailable(
        format!("this shallow clone is too short to show the merge base with {name}, and {reason}"),
        "run `git fetch --unshallow`, or clone with full history (`fetch-depth: 0` on GitHub)",
    )
}
