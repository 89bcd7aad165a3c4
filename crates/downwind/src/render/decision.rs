//! Why each suite runs or is skipped, down to the earlier run, for `why`.

use std::collections::BTreeMap;

use downwind_core::records::Mark;
use downwind_core::{Cause, Reads, Recalled, Unit};
use downwind_engine::{Check, Inspected, Kind, Plan, Tester, binary_unit};

/// For each target, a line for each set of its checks that share a decision.
pub(crate) fn by_target(plan: &Plan, tester: Tester<'_>) -> BTreeMap<String, Vec<String>> {
    let mut targets: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (id, checks) in
        [Kind::Tests, Kind::Command, Kind::Gate].into_iter().flat_map(|kind| plan.by_target(kind))
    {
        let mut alike: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        for (unit, check) in checks {
            let subject = match check.kind {
                Kind::Gate => format!("The gate of {id}"),
                Kind::Tests if &*unit.name != Unit::CATCH_ALL => {
                    format!("In the unit {}, {id}", unit.name)
                }
                _ => id.to_owned(),
            };
            alike
                .entry((subject, verdict(unit, check, tester)))
                .or_default()
                .push(&check.suite.name);
        }
        let line = |((subject, (what, why)), suites): ((String, (&str, String)), Vec<&str>)| {
            format!("{subject} {what} ({}): {why}", suites.join(", "))
        };
        targets.entry(id.to_owned()).or_default().extend(alike.into_iter().map(line));
    }
    targets
}

fn verdict(unit: &Unit, check: &Check, tester: Tester<'_>) -> (&'static str, String) {
    let earlier = check.decision.mark().map(run).unwrap_or_default();
    let proof = check.decision.proof().map_or("", |proof| proof.name());
    let why = match check.decision.cause() {
        _ if check.is_unchecked => {
            return ("is unchecked", "`max` under `[gates]` leaves it out".to_owned());
        }
        None if proof == "green" => return ("is skipped", green(check, &earlier)),
        None => return ("is skipped", format!("it is {proof}")),
        Some(Cause::Red) => format!("it is red, having failed in {earlier}"),
        Some(Cause::Flaky) => format!("it is flaky, having needed a retry in {earlier}"),
        Some(Cause::NoKey) => format!(
            "it has no fingerprint: {}",
            check.refusal().map(ToString::to_string).unwrap_or_default()
        ),
        Some(Cause::NoGreen) => no_green(unit, check, tester),
        Some(Cause::NoHit) => "the cache holds no pass for it".to_owned(),
        Some(Cause::Expired) => format!("its green has expired; it passed in {earlier}"),
        Some(Cause::Exempt) => "it never skips on a green".to_owned(),
        Some(Cause::NoCache) => format!("greens are turned off; it passed in {earlier}"),
        Some(Cause::Unknown) => {
            format!("no green counts on an unknown outcome; it passed in {earlier}")
        }
        Some(Cause::Recheck) => format!("it is among this week's rechecks; it passed in {earlier}"),
        Some(Cause::Shadow) => format!("this is shadow mode; it would be skipped as {proof}"),
    };
    ("runs", why)
}

fn green(check: &Check, earlier: &str) -> String {
    match (check.same_reads().map(|reads| reads.file_count()), check.decision.blind_spot()) {
        (Some(count), _) => {
            let files = if count == 1 { "file" } else { "files" };
            format!("rebuilt, identical binary, same {count} {files} read; it passed in {earlier}")
        }
        _ if check.decision.mark().is_none() => {
            "it has just been built, and holds no tests".to_owned()
        }
        (None, Some(cause)) => format!(
            "it is green, having passed in {earlier}; it is keyed on its sources, since {}",
            cause.escape_debug()
        ),
        (None, None) => format!("it is green, having passed in {earlier}"),
    }
}

fn no_green(unit: &Unit, check: &Check, tester: Tester<'_>) -> String {
    let (key, unit) = match &check.inspected {
        Some(Inspected::Binary { recalled: Recalled::OtherReads(path), .. }) => {
            let place =
                path.strip_prefix(Reads::OUTPUT).map(|it| format!("{it} in the target folder"));
            let place = place.unwrap_or_else(|| {
                if path.is_empty() { "the repository's root" } else { path }.to_owned()
            });
            let name = path.strip_prefix(Reads::OUTPUT).and_then(|it| it.rsplit_once("/deps/"));
            let hint = match name.is_some_and(|(_, name)| !name.contains('.')) {
                true => "; a backtrace reads its own binary, which RUST_BACKTRACE=0 avoids",
                false => "",
            };
            return format!(
                "rebuilt, identical binary, but it reads {}, which has changed{hint}",
                place.replace(char::is_control, "?")
            );
        }
        Some(Inspected::Binary { key, .. }) => (Some(key), binary_unit(unit, check)),
        Some(Inspected::Nothing)
            if check.decision.mark().is_none()
                && tester.system.observer().is_some_and(|it| it.is_binary(&check.suite)) =>
        {
            return "it did not build, or its sources were written meanwhile".to_owned();
        }
        _ => (check.key(), unit.name.to_string()),
    };
    let Some((key, green)) = key.zip(tester.store.last_green(&check.suite.target, &unit)) else {
        return "no pass is on record".to_owned();
    };
    match &key.differences(&green.parts)[..] {
        [part] if part == "binary" => {
            format!("rebuilt, and the binary differs from that of {}", run(&green))
        }
        [] if !tester.options.trust.readership.reads(&green.scope) => {
            format!("it passed in {}, but this run does not read that scope's greens", run(&green))
        }
        [] => "no pass is on record at this fingerprint".to_owned(),
        parts => format!(
            "the fingerprint differs in {} from the last green, of {}",
            parts.join(", "),
            run(&green)
        ),
    }
}

fn run(mark: &Mark) -> String {
    let commit = mark.commit.as_ref().map(|commit| format!(" at {commit:.10}")).unwrap_or_default();
    let link =
        mark.link.as_ref().map(|link| format!(", {}", link.escape_debug())).unwrap_or_default();
    format!(
        "run {} on {}{commit}, {:.0}{link}",
        mark.run.escape_debug(),
        mark.scope.escape_debug(),
        mark.at
    )
}
