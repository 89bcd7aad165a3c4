//! Bazel's error messages, cut down to what is safe to show and store.

use super::events::Events;
use crate::client::events::TargetEvents;

/// Bazel quotes an option that it cannot parse, and the value may be a credential.
pub(crate) fn without_secrets(line: &str) -> String {
    let line = downwind_os::redact(line);
    let value = line.match_indices("--").find_map(|(start, _)| {
        let name = line[start..].split(['=', ' ']).next()?;
        let is_sensitive = ["header", "env", "token", "secret", "password"];
        let end = start + name.len();
        (end < line.len() && is_sensitive.iter().any(|word| name.contains(word))).then_some(end)
    });
    value.map_or_else(|| line.to_string(), |end| format!("{}=***", &line[..end]))
}

/// A failed command's message goes on to its arguments and environment, which may hold secrets.
pub(crate) fn one_line(message: &str) -> String {
    const MOST_CHARACTERS: usize = 200;
    let gist = message.split(": error executing").next().unwrap_or_default();
    let words = gist.split_whitespace().collect::<Vec<_>>().join(" ");
    without_secrets(&words).chars().take(MOST_CHARACTERS).collect()
}

/// Bazel's message, if the target has failed analysis.
pub(crate) fn analysis_error<'e>(target: &TargetEvents, events: &'e Events) -> Option<&'e str> {
    let culprits = target.unanalysed.as_ref()?.iter();
    let mut messages = culprits.filter_map(|culprit| events.analysis_errors.get(&culprit.label));
    Some(messages.next().map_or("its analysis failed", String::as_str))
}

/// Bazel's message, if a test depends on a package that does not load.
pub(crate) fn loading_error(events: &Events) -> Option<String> {
    let mut culprits =
        events.targets.values().flat_map(|target| target.unanalysed.iter().flatten());
    culprits.find_map(|culprit| {
        if !culprit.was_loaded {
            return Some(format!("a test depends on {}, which does not load", culprit.label));
        }
        let message = events.analysis_errors.get(&culprit.label)?;
        let is_about_loading =
            message.contains("no such package") || message.contains("error loading");
        is_about_loading.then(|| one_line(message))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_credentials_are_hidden() {
        assert_eq!(
            without_secrets("ERROR: While parsing option --remote_header Bearer abc: bad 'abc'"),
            "ERROR: While parsing option --remote_header=***"
        );
        assert_eq!(without_secrets("at https://me:pw@a.test --x=1"), "at https://***@a.test --x=1");
    }
}
