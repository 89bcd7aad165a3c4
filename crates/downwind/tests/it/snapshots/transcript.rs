//! Writes down commands, files and stored rows, and compares them with a snapshot.

use std::path::PathBuf;

use downwind_testkit::{Repo, Run};
use rusqlite::Connection;
use serde_json::Value;

use super::normaliser::{Normaliser, without_foreign_lines};

/// The tables that hold records, and their other columns. `blobs` is left out, as a private cache.
const RECORD_TABLES: [(&str, &str); 2] = [
    ("marks", "lower(hex(key)), suite, scope, target, unit, state"),
    ("history", "run, kind, unit, target, suite"),
];

pub struct Transcript {
    repo: Repo,
    store: PathBuf,
    normaliser: Normaliser,
    text: String,
}

impl Transcript {
    /// Commands will run in `repo`, with an empty store of their own.
    pub fn new(repo: &Repo) -> Self {
        let store = repo.scratch_folder().join("store.db");
        Self {
            repo: repo.with_env("DOWNWIND_STORE", &store),
            store,
            normaliser: Normaliser::new(repo.folder().parent().unwrap()),
            text: String::new(),
        }
    }

    /// Tells the reader of the snapshot what has happened to the fixture.
    pub fn note(&mut self, note: &str) {
        self.text += &format!("# {note}\n\n");
    }

    /// Runs downwind with `args`, which are split as a shell would.
    pub fn run(&mut self, args: &str) {
        let run = self.downwind(args);
        self.text += &format!("$ downwind {args}\n");
        self.stream("stdout", &without_foreign_lines(&run.stdout));
        self.stream("stderr", &without_foreign_lines(&run.stderr));
        self.text += &format!("--- exit code {}\n\n", run.code.unwrap());
    }

    /// Shows a file that downwind wrote.
    pub fn file(&mut self, path: &str) {
        self.text += &format!("$ cat {path}\n{}\n\n", self.repo.read(path).trim_end());
    }

    /// Shows the store, as `store export` prints it and as SQLite holds it.
    pub fn store(&mut self) {
        let export = self.downwind("store export");
        let mut lines = export.assert_success().lines();
        lines.retain(|line| !describes_machine(line));
        lines.sort_by_cached_key(|line| record_order(line));
        self.text += "$ downwind store export, sorted and numbered\n";
        for (index, line) in lines.iter().enumerate() {
            self.text += &format!("{index:3} {line}\n");
        }

        for (table, columns) in RECORD_TABLES {
            let mut rows =
                self.select(&format!("concat_ws(' | ', {columns}), record FROM {table}"));
            rows.retain(|(_, record)| !describes_machine(record));
            rows.sort_by_cached_key(|(_, record)| record_order(record));
            self.text += &format!("\n--- table {table}: {columns}, record\n");
            for (columns, record) in rows {
                let index = lines.iter().position(|line| *line == record);
                let record = index.map_or(record, |index| format!("as in line {index}"));
                self.text += &format!("{columns} | {record}\n");
            }
        }
        self.text += "\n--- table timings: unit, target, suite\n";
        let timings = "unit, target || ' | ' || suite FROM timings ORDER BY unit, target, suite";
        for (unit, suite) in self.select(timings) {
            self.text += &format!("{unit} | {suite}\n");
        }
    }

    /// Compares what was written down since the last call with the snapshot `name`.
    pub fn assert_snapshot(&mut self, name: &str) {
        let text = self.normaliser.normalise(&self.text);
        self.text.clear();
        insta::with_settings!(
            {snapshot_path => "expected", prepend_module_to_snapshot => false, omit_expression => true},
            { insta::assert_snapshot!(name, text) }
        );
    }

    fn downwind(&self, args: &str) -> Run {
        Run::of(self.repo.downwind_command("").args(shlex::split(args).unwrap()))
    }

    /// Runs a query for two columns of text.
    fn select(&self, query: &str) -> Vec<(String, String)> {
        let connection = Connection::open(&self.store).unwrap();
        let mut statement = connection.prepare(&format!("SELECT {query}")).unwrap();
        let rows = statement.query_map([], |row| row.try_into()).unwrap();
        rows.map(Result::unwrap).collect()
    }

    fn stream(&mut self, name: &str, content: &str) {
        if !content.is_empty() {
            self.text += &format!("--- {name}\n{content}");
        }
    }
}

/// Whether a record lists what steps have used outside the checkout, such as the linker.
fn describes_machine(line: &str) -> bool {
    let record: Value = serde_json::from_str(line).unwrap();
    record["target"] == "(steps)" && record["suite"] == ""
}

/// An order that depends on no digest and no race. The ids of runs sort by when the runs began.
fn record_order(line: &str) -> (String, Option<usize>, [String; 3]) {
    let record: Value = serde_json::from_str(line).unwrap();
    let field = |name: &str| record[name].as_str().unwrap_or_default().to_owned();
    let kind = ["start", "check", "end", "mark"].iter().position(|kind| record["kind"] == *kind);
    (field("run"), kind, ["unit", "target", "suite"].map(field))
}
