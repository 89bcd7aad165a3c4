//! A file in which a fixture's own code notes that it ran. It is evidence that does not depend on
//! what downwind reports.

use std::fs;
use std::path::PathBuf;

use crate::Repo;
use crate::sandbox::{Sandbox, write_file};

pub(crate) const VARIABLE: &str = "FIXTURE_JOURNAL";

/// Among Cargo's downloads, which no watch records.
const SWITCHES: &str = "git/switches";

pub(crate) fn path(sandbox: &Sandbox) -> PathBuf {
    sandbox.path("journal")
}

/// A one-line Rust statement that adds `entry` to the journal.
pub fn journal_entry(entry: &str) -> String {
    let file = format!(
        "std::fs::File::options().create(true).append(true).open(std::env::var({VARIABLE:?}).unwrap())"
    );
    format!("std::io::Write::write_all(&mut {file}.unwrap(), b\"{entry}\\n\").unwrap();")
}

/// A Rust expression that is true while the switch `name` is on. No fingerprint can see a switch,
/// so it stands for whatever makes a test fail on unchanged content.
pub fn switch(name: &str) -> String {
    format!("std::fs::exists({}).unwrap()", switch_path(name))
}

/// A Rust expression for the path of the file that is there while a [`switch`] is on.
pub fn switch_path(name: &str) -> String {
    format!("std::env::var(\"CARGO_HOME\").unwrap() + \"/{SWITCHES}/{name}\"")
}

impl Repo {
    /// Turns a [`switch`] on or off.
    pub fn set_switch(&self, name: &str, is_on: bool) {
        let file = self.sandbox.cargo_home().join(SWITCHES).join(name);
        if is_on {
            write_file(&file, "");
        } else {
            fs::remove_file(file).unwrap();
        }
    }

    /// The journal's entries, sorted.
    pub fn journal(&self) -> Vec<String> {
        let text = fs::read_to_string(path(&self.sandbox)).unwrap_or_default();
        let mut entries: Vec<_> = text.lines().map(String::from).collect();
        entries.sort();
        entries
    }

    /// Empties the journal, and returns what it held.
    pub fn take_journal(&self) -> Vec<String> {
        let entries = self.journal();
        fs::write(path(&self.sandbox), "").unwrap();
        entries
    }
}
