//! What `doctor` prints. It names options, keys and variables, and never their values.

use downwind_schema::abridge::abridged;
use downwind_schema::doctor::{Diagnosis, Experiment, Finding};

/// A page has room for this many actions of an experiment.
const MOST_ACTIONS: usize = 20;

type Paragraph = Vec<String>;

pub(crate) fn text(diagnosis: &Diagnosis) -> String {
    let Diagnosis { facts, findings, notes, experiment } = diagnosis;
    let mut paragraphs: Vec<Paragraph> =
        vec![facts.iter().map(|fact| format!("{:10}{}", fact.name, fact.value)).collect()];
    paragraphs.extend(findings.iter().map(of_finding));
    if findings.is_empty() {
        let none = if notes.is_empty() {
            "No findings."
        } else {
            "No findings in what could be examined."
        };
        paragraphs.push(vec![none.to_owned()]);
    }
    paragraphs.extend(experiment.iter().flat_map(of_experiment));
    for note in notes {
        paragraphs.push(format!("note: {note}").lines().map(str::to_owned).collect());
    }
    paragraphs.retain(|lines| !lines.is_empty());
    let printable = |lines: &Paragraph| -> String {
        lines.iter().map(|line| line.replace(char::is_control, "?") + "\n").collect()
    };
    paragraphs.iter().map(printable).collect::<Vec<_>>().join("\n")
}

fn of_finding(Finding { id, summary, evidence, fix, .. }: &Finding) -> Paragraph {
    let mut lines = vec![format!("{id}: {summary}")];
    lines.extend(evidence.iter().map(|line| format!("  {line}")));
    lines.push(format!("  fix: {fix}"));
    lines
}

fn of_experiment(experiment: &Experiment) -> [Paragraph; 2] {
    let Experiment { first_build_actions, ran_again, ms, predicted } = experiment;
    let again: usize = ran_again.iter().map(|repeated| repeated.actions).sum();
    let proven_title = format!(
        "Proven by the execution logs: {again} of {first_build_actions} actions ran again with \
         nothing changed, in {ms} ms"
    );
    let proven = ran_again.iter().map(|repeated| {
        let cached = if repeated.cache_hits > 0 { ", from the cache" } else { "" };
        format!("  {} ({}): {} ms{cached}", repeated.target, repeated.mnemonic, repeated.ms)
    });
    let predicted_title =
        format!("Only predicted by aquery, behind a stable key that changes: {}", predicted.len());
    let predicted =
        predicted.iter().map(|action| format!("  {} ({})", action.target, action.mnemonic));
    [titled(proven_title, proven), titled(predicted_title, predicted)]
}

fn titled(title: String, actions: impl Iterator<Item = String>) -> Paragraph {
    let mut lines = vec![title];
    lines.extend(abridged(actions, MOST_ACTIONS, |count| format!("  and {count} more")));
    lines
}
