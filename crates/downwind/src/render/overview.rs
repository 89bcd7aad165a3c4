//! What a run is about to do, and why.

use downwind_engine::ports::{KindCount, Overview, RunReason};
use downwind_engine::selected::Selected;
use downwind_schema::decisions::Cause;
use downwind_schema::ids::CheckKind;

use super::causes::Causes;
use super::selection::{self, Style};
use super::words::{duration, noun};

/// Less than this is not worth telling.
const LEAST_SAVING_MS: u64 = 1000;

pub(super) fn text(
    selected: &Selected,
    overview: &Overview<'_>,
    is_plan: bool,
    style: Style<'_>,
) -> String {
    let mut lines = vec![headline(overview, is_plan) + &selection::base(selected)];
    if overview.is_first_run {
        lines.push(
            "  Everything runs once, since no pass is on record under these arguments".to_owned(),
        );
    } else {
        let mut causes = Causes::default();
        for running in &overview.running {
            let name = selection::name(selected, running.target);
            match &running.reason {
                RunReason::Selected(reason) => {
                    causes.add_selected(running.target, name, reason, "")
                }
                RunReason::OtherInput(input) => {
                    causes.add(name, format!("{input} is not as in the last pass"))
                }
                RunReason::Cause(cause) => causes.add(name, shared_cause(*cause).to_owned()),
            }
        }
        lines.extend(causes.lines(style.is_whole));
    }
    lines.extend(selection::remarks(selected, style.config_folder));
    lines.join("\n")
}

fn headline(overview: &Overview<'_>, is_plan: bool) -> String {
    let count =
        |count: &KindCount| format!("{} of {} {}", count.running, count.total, noun(count.kind));
    let shown = overview
        .counts
        .iter()
        .filter(|count| count.running > 0 || count.kind != CheckKind::Compile);
    let counts: Vec<String> = shown.map(count).collect();
    let verb = if is_plan { "Planning" } else { "Running" };
    let mut text = match counts.split_last() {
        None => format!("{verb} nothing"),
        Some((only, [])) => format!("{verb} {only}"),
        Some((last, others)) => format!("{verb} {} and {last}", others.join(", ")),
    };
    if overview.is_shadow {
        text += ", since shadow mode skips nothing";
    } else if overview.counts.iter().any(|count| count.running < count.total) {
        text += " and skipping the rest";
    }
    if overview.saved_ms >= LEAST_SAVING_MS {
        text += &format!(", which saves about {}", duration(overview.saved_ms));
    }
    text
}

/// It fits one target and several alike.
fn shared_cause(cause: Cause) -> &'static str {
    match cause {
        Cause::Red => "failed last time",
        Cause::Flaky => "needed a retry last time",
        Cause::NoKey => "not all inputs can be known, so no pass counts",
        Cause::NoGreen => "no pass is on record with these inputs",
        Cause::SharedFile => "shares a file or a port with another test, so both run",
        Cause::NoHit => "the cache holds no pass",
        Cause::Expired => "the last pass is too old",
        Cause::Exempt => "never skipped on an earlier pass",
        Cause::NoCache => "earlier passes are turned off",
        Cause::Unknown => "the changes could not be followed, so no pass counts",
        Cause::Recheck => "this week's spot check of earlier passes",
        Cause::Shadow => "would be skipped without shadow mode",
    }
}
