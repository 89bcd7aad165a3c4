//! What selection would have done on past commits.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use downwind_core::replay::{Backtest, Remedy, ReplayedCommit, Widener};
use downwind_schema::decisions::{InputEvidence, Outcome};
use schemars::JsonSchema;
use serde::Serialize;

use crate::page::Block::{Code, Heading, Paragraph};
use crate::page::Cell::Count;
use crate::page::{Block, Cell, Page, Table, Tone, counted, percent, share, some_of};

const MOST_CAUSES: usize = 15;

/// All that `downwind replay` says.
#[derive(Serialize, JsonSchema)]
pub struct Replay {
    /// The oldest first.
    commits: Vec<ReplayedCommit>,
    outcomes: BTreeMap<&'static str, u64>,
    mean_percent_selected: f64,
    median_percent_selected: f64,
    /// Their share of the time of compiling and testing everything, if times are on record.
    mean_percent_of_time: Option<f64>,
    invalidators: Vec<Cause>,
    unowned_files: Vec<Cause>,
    widened: Vec<Cause>,
    /// TOML that would stop the listed unowned files from widening.
    config: String,
    verification: Option<Verification>,
}

#[derive(Serialize, JsonSchema)]
struct Cause {
    /// The invalidator's id, or the crate whose code widens.
    id: String,
    /// A path, a pattern or a line.
    place: String,
    commits: u64,
    /// The targets that no other kind of cause selected, summed over those commits.
    targets: u64,
    /// The key of config that replaces a widening.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'static str>,
}

#[derive(Default, Serialize, JsonSchema)]
struct Verification {
    skips_verified: u64,
    skips_not_run: u64,
    already_failing: u64,
    flaky: u64,
    misses: u64,
}

impl Replay {
    /// `quote` writes a text as a TOML string.
    pub fn of(commits: Vec<ReplayedCommit>, quote: &dyn Fn(&str) -> String) -> Self {
        let mut outcomes =
            BTreeMap::from(["mapped", "broadened", "unknown", "error"].map(|name| (name, 0)));
        let mut weights = BTreeMap::<&Widener, (u64, u64)>::new();
        for commit in &commits {
            let outcome = match commit.backtest.as_ref().map(|backtest| backtest.outcome) {
                Some(Outcome::Mapped) => "mapped",
                Some(Outcome::Broadened) => "broadened",
                Some(Outcome::Unknown) => "unknown",
                None => "error",
            };
            *outcomes.entry(outcome).or_default() += 1;
            for (widener, targets) in commit.backtest.iter().flat_map(|backtest| &backtest.wideners)
            {
                let (commit_count, target_count) = weights.entry(widener).or_default();
                *commit_count += 1;
                *target_count += *targets as u64;
            }
        }
        let mut weights: Vec<_> = weights.into_iter().collect();
        weights.sort_by_key(|(_, (commits, targets))| Reverse((*targets, *commits)));
        let mut invalidators = Vec::new();
        let mut unowned_files = Vec::new();
        let mut widened = Vec::new();
        for (Widener { id, place, remedy }, (commits, targets)) in weights {
            let (list, key) = match remedy {
                Remedy::None => (&mut invalidators, None),
                Remedy::Inert => (&mut unowned_files, None),
                Remedy::Inputs(key) => (&mut widened, Some(*key)),
            };
            if list.len() < MOST_CAUSES && targets > 0 {
                list.push(Cause { id: id.clone(), place: place.clone(), commits, targets, key });
            }
        }
        let selected =
            |backtest: &Backtest| percent(backtest.selected as u64, backtest.total as u64);
        let mut shares: Vec<_> =
            commits.iter().flat_map(|commit| &commit.backtest).map(selected).collect();
        shares.sort_by(f64::total_cmp);
        let middle = |length: usize| shares.get(length / 2).copied().unwrap_or(0.0);
        let of_time: Vec<f64> =
            commits.iter().filter_map(|commit| commit.backtest.as_ref()?.percent_of_time).collect();
        Self {
            mean_percent_of_time: (!of_time.is_empty())
                .then(|| of_time.iter().sum::<f64>() / of_time.len() as f64),
            mean_percent_selected: shares.iter().fold(0.0, |a, b| a + b)
                / shares.len().max(1) as f64,
            median_percent_selected: middle(shares.len())
                .midpoint(middle(shares.len().saturating_sub(1))),
            config: config(&unowned_files, &widened, quote),
            verification: verification(&commits),
            commits,
            outcomes,
            invalidators,
            unowned_files,
            widened,
        }
    }

    /// Whether a target that would have been skipped has failed.
    pub fn has_misses(&self) -> bool {
        self.verification.as_ref().is_some_and(|verification| verification.misses > 0)
    }

    /// Whether no commit could be replayed, or none of the skips that were to be verified was.
    pub fn shows_nothing(&self) -> bool {
        let is_blind = |verification: &Verification| {
            verification.skips_verified == 0
                && verification.skips_not_run + verification.already_failing > 0
        };
        self.commits.iter().all(|commit| commit.backtest.is_none())
            || self.verification.as_ref().is_some_and(is_blind)
    }

    /// The replay in words and tables.
    pub fn page(&self) -> Page<'static> {
        let count = self.commits.len() as u64;
        let outcomes = ["mapped", "broadened", "unknown", "error"].map(|name| {
            [Cell::text(name), Count(self.outcomes[name]), Cell::share(self.outcomes[name], count)]
        });
        let mean = self.mean_percent_selected;
        let median = self.median_percent_selected;
        let row = |cause: &Cause| {
            [
                Cell::text(&cause.id),
                Cell::text(&cause.place),
                Count(cause.commits),
                Count(cause.targets),
            ]
        };
        let unowned = self
            .unowned_files
            .iter()
            .map(|cause| [Cell::text(&cause.place), Count(cause.commits), Count(cause.targets)]);
        let mut blocks = vec![
            Paragraph(format!(
                "A commit selects {mean:.0}% of the targets on average, and {median:.0}% at the median."
            )),
            Paragraph(match self.mean_percent_of_time {
                Some(share) => format!("On average, those take {share:.0}% of the time of compiling and testing everything."),
                None => "That is no share of time, since large targets change most often. After a full `downwind test`, this gives one.".to_owned(),
            }),
            Paragraph(self.evidence()),
            Table::block(&["Outcome", "Commits", "Share"], outcomes, ""),
        ];
        blocks.extend(self.errors());
        blocks.extend([
            Heading("What widens most"),
            Table::block(
                &["Invalidator", "File", "Commits", "Targets added"],
                self.invalidators.iter().map(row),
                "No invalidator has added a target.",
            ),
            Table::block(
                &["Unowned files", "Commits", "Targets added"],
                unowned,
                "No unowned file has.",
            ),
            Table::block(
                &["Widened crate", "By the path at", "Commits", "Targets added"],
                self.widened.iter().map(row),
                "No computed path has.",
            ),
        ]);
        if !self.config.is_empty() {
            blocks.extend([Heading("For downwind.toml"), Code(self.config.clone())]);
        }
        blocks.extend(
            self.verification
                .iter()
                .flat_map(|verification| self.verification_blocks(verification)),
        );
        Page {
            title: "downwind replay",
            subtitle: counted(count, "commit"),
            figures: Vec::new(),
            blocks,
        }
    }

    fn evidence(&self) -> String {
        let is_observed = |commit: &&ReplayedCommit| commit.evidence == InputEvidence::Observed;
        match self.commits.iter().filter(is_observed).count() {
            0 => "That rests on a scan of the sources. After a full `downwind test`, it rests on what the tests read.".to_owned(),
            count if count == self.commits.len() => "That rests on inputs that are declared or were observed.".to_owned(),
            count => format!("That rests on observed inputs alone for {}, and partly on a scan of the sources for the rest.", counted(count as u64, "commit")),
        }
    }

    fn errors(&self) -> Option<Block<'static>> {
        let mut errors = BTreeMap::<&str, Vec<String>>::new();
        for commit in &self.commits {
            if let Some(error) = &commit.error {
                errors.entry(error).or_default().push(format!("{:.10}", commit.commit));
            }
        }
        let row = |(error, commits): (&&str, &Vec<String>)| {
            let error = error.split_whitespace().collect::<Vec<_>>().join(" ");
            [Cell::text(some_of(commits, 0)), Cell::text(format!("{error:.200}"))]
        };
        let rows = errors.iter().take(MOST_CAUSES).map(row);
        (!errors.is_empty()).then(|| Table::block(&["Commits", "Trouble"], rows, ""))
    }

    fn verification_blocks(&self, verification: &Verification) -> Vec<Block<'static>> {
        let all =
            verification.skips_verified + verification.skips_not_run + verification.already_failing;
        let text = format!(
            "Misses: {}. Of {} that would have been skipped, {} ({}) proved safe to skip, {} did not run, and {} failed just as on the parent. {} passed only on a second try.",
            verification.misses,
            counted(all, "target"),
            verification.skips_verified,
            share(verification.skips_verified, all),
            verification.skips_not_run,
            verification.already_failing,
            verification.flaky,
        );
        let misses = self.commits.iter().filter_map(|commit| {
            let audited = commit.audited.as_ref().filter(|audited| !audited.misses.is_empty())?;
            let changed = commit.backtest.as_ref().map(|backtest| some_of(&backtest.changed, 0));
            Some(
                [format!("{:.10}", commit.commit), some_of(&audited.misses, 0), changed?]
                    .map(Cell::Text),
            )
        });
        let tone = if verification.misses > 0 { Tone::Bad } else { Tone::Good };
        let mut blocks = vec![Heading("Verification"), Block::Verdict(tone, text)];
        if verification.misses > 0 {
            blocks.push(Table::block(&["Commit", "Missed", "Changed files"], misses, ""));
        }
        blocks
    }
}

fn verification(commits: &[ReplayedCommit]) -> Option<Verification> {
    let mut sum = None::<Verification>;
    for audited in commits.iter().flat_map(|commit| &commit.audited) {
        let sum = sum.get_or_insert_default();
        sum.skips_verified += audited.skips_verified as u64;
        sum.skips_not_run += audited.skips_not_run as u64;
        sum.already_failing += audited.already_failing.len() as u64;
        sum.flaky += audited.flaky.len() as u64;
        sum.misses += audited.misses.len() as u64;
    }
    sum
}

/// Only the user knows what a widened crate reads, so those lines are comments.
fn config(unowned: &[Cause], widened: &[Cause], quote: &dyn Fn(&str) -> String) -> String {
    let mut parts = Vec::new();
    if !unowned.is_empty() {
        let patterns: BTreeSet<_> = unowned.iter().map(|cause| quote(&cause.place)).collect();
        let lines: String = patterns.iter().map(|pattern| format!("    {pattern},\n")).collect();
        parts.push(format!(
            "# Keep only what no test needs. Put the rest in the `inputs` of the crates that do.\ninert = [\n{lines}]\n"
        ));
    }
    let mut keys = BTreeMap::<&str, BTreeSet<&str>>::new();
    for cause in widened {
        keys.entry(&cause.id).or_default().extend(cause.key);
    }
    for (name, keys) in keys {
        let lines: String = keys
            .iter()
            .map(|key| format!("# {key} = [\"all that it reads outside its folder\"]\n"))
            .collect();
        parts.push(format!("# [crates.{}]\n{lines}", quote(name)));
    }
    parts.join("\n")
}
