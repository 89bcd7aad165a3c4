//! Targets, grouped by why they are selected or run.

use std::collections::BTreeMap;

use downwind_core::select::Reason;
use downwind_schema::abridge::{abridged, abridged_list};

use super::reason;

const MOST_CAUSES: usize = 10;
const MOST_NAMES: usize = 6;

/// One target, and its first cause.
struct Member {
    name: String,
    /// The cause in words that other targets can share.
    cause: String,
    /// What only this target has of it.
    detail: Option<String>,
}

/// By what their members have in common: a changed file, or else the cause.
#[derive(Default)]
pub(super) struct Causes(BTreeMap<String, Vec<Member>>);

impl Causes {
    pub(super) fn add(&mut self, name: String, cause: String) {
        self.0.entry(cause.clone()).or_default().push(Member { name, cause, detail: None });
    }

    /// A reason that every target has is left out, since the line above the groups gives it.
    pub(super) fn add_selected(&mut self, id: &str, name: String, reason: &Reason, remark: &str) {
        let (group, cause) = match reason {
            Reason::All(_) | Reason::Unknown(_) => return,
            Reason::InputChanged(trace) => {
                let guess = if trace.guess().is_some() {
                    ", and the scan guesses that they use it"
                } else {
                    ""
                };
                let ending = format!("{guess}{remark}");
                (
                    format!("{} changed{ending}", trace.change.path),
                    reason::change(&trace.change) + &ending,
                )
            }
            other => (reason::brief(id, other), reason::brief(id, other)),
        };
        let detail = Some(reason::brief(id, reason)).filter(|detail| *detail != cause);
        self.0.entry(group).or_default().push(Member { name, cause, detail });
    }

    /// The largest group first. With `is_whole`, each target has a line of its own.
    pub(super) fn lines(self, is_whole: bool) -> Vec<String> {
        let mut groups: Vec<_> = self.0.into_iter().collect();
        groups.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
        let is_cut = groups.len() > MOST_CAUSES
            || groups.iter().any(|(_, members)| members.len() > MOST_NAMES);
        let text = |(group, members): (String, Vec<Member>)| {
            let is_alike = members.iter().all(|member| member.cause == members[0].cause);
            let title = if is_alike { &members[0].cause } else { &group };
            if !is_whole {
                return format!(
                    "  {title}: {}",
                    abridged_list(members.iter().map(|member| &member.name), MOST_NAMES)
                );
            }
            let line = |Member { name, detail, .. }: &Member| match detail {
                Some(detail) => format!("\n    {name} ← {detail}"),
                None => format!("\n    {name}"),
            };
            format!("  {title}:{}", members.iter().map(line).collect::<String>())
        };
        let most = if is_whole { usize::MAX } else { MOST_CAUSES };
        let mut lines = abridged(groups.into_iter().map(text), most, |count| {
            format!("  and {count} more causes")
        });
        if is_cut && !is_whole {
            lines.push("  `-v` lists them all".to_owned());
        }
        lines
    }
}
