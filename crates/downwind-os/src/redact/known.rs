//! The secrets of this process: the values of its variables, and those that it is told of.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use super::harmless;
use super::secrets::Secrets;
use super::urls::redact;

/// The secrets of this process, beyond those in its environment.
struct Known {
    values: BTreeSet<String>,
    /// Built on first use, and again after a value is added.
    secrets: Option<Arc<Secrets>>,
}

static KNOWN: Mutex<Known> = Mutex::new(Known { values: BTreeSet::new(), secrets: None });

/// Masks the value of each variable that is not known to be harmless, and the credentials in URLs.
/// CI systems mask their logs, but not the files that a job uploads.
pub fn redact_output(text: &str) -> String {
    // URLs come first, since masking a value may take away the `://` by which one is known.
    secrets().mask(&redact(text))
}

/// Has [`redact_output`] treat a variable that only child processes get as one of this process's.
pub fn hide_variable(name: &str, value: &str) {
    if !harmless::is_variable(name, value) {
        hide(value);
    }
}

pub(super) fn hide(value: &str) {
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if known.values.insert(value.to_owned()) {
        known.secrets = None;
    }
}

fn secrets() -> Arc<Secrets> {
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let Known { values, secrets } = &mut *known;
    let build = || {
        let mut values = values.clone();
        for (name, value) in std::env::vars_os() {
            let value = value.to_string_lossy();
            if !harmless::is_variable(&name.to_string_lossy(), &value) {
                values.insert(value.into_owned());
            }
        }
        Arc::new(Secrets::new(values.iter().map(String::as_str)))
    };
    secrets.get_or_insert_with(build).clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_childs_variable_is_masked_unless_it_is_known_to_be_harmless() {
        hide_variable("DB_PASS", "zebra-42");
        hide_variable("RUST_LOG", "quokka=debug");
        hide_variable("VERBOSE", "true");
        assert_eq!(redact_output("zebra-42 quokka=debug true"), "*** quokka=debug true");
    }
}
