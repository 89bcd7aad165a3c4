//! The references that are made from the code. `DOWNWIND_UPDATE_DOCS=1` writes them.

use std::fmt::Write;
use std::{env, fs};

use downwind_core::graph::{Fallback, Recognised, Rule, SHARED_RULES};
use downwind_engine::backend::Backend;
use downwind_testkit::{Repo, Workspace};
use serde_json::Value;

use super::own_file;
use super::schemas::NAMES;

#[track_caller]
fn assert_current(path: &str, expected: &str) {
    if env::var_os("DOWNWIND_UPDATE_DOCS").is_some() {
        return fs::write(own_file(path), expected).unwrap();
    }
    let text = fs::read_to_string(own_file(path)).unwrap();
    assert!(text == expected, "{path} is out of date; run this test with DOWNWIND_UPDATE_DOCS=1");
}

/// What comes before `first_heading` is written by hand.
#[track_caller]
fn assert_ends_with(path: &str, first_heading: &str, expected: &str) {
    let text = fs::read_to_string(own_file(path)).unwrap();
    assert_current(path, &[text.split(first_heading).next().unwrap(), expected].concat());
}

fn anywhere() -> Repo {
    Workspace::new().unverified().with(downwind_testkit::Crate::lib("a")).build()
}

#[test]
fn invalidators() {
    let sections = [
        ("Cargo", downwind_cargo::CargoBackend.rules()),
        ("Bazel", downwind_bazel::BazelBackend.rules()),
        ("Cargo and Bazel", SHARED_RULES),
    ];
    let sections =
        sections.map(|(title, rules)| format!("## {title}\n\n{}", markdown_table(rules)));
    assert_ends_with("docs/reference/invalidators.md", "## Cargo", &sections.join("\n"));
}

fn markdown_table(rules: &[&Rule]) -> String {
    let mut table = String::from(
        "| Rule | Files | Followed by | Selects at most | If that fails |\n|---|---|---|---|---|\n",
    );
    for rule in rules {
        let patterns = format!("`{}`", rule.patterns().join("`, `"));
        let recognised = match rule.recognised {
            Recognised::Paths(_) => patterns,
            Recognised::RootKeys(_) => format!("{patterns} in the root manifest"),
            Recognised::Found(words) => words.to_owned(),
        };
        let fallback = match rule.fallback {
            Fallback::Broaden => "`broadened`",
            Fallback::Unknown => "`unknown`",
        };
        let (evidence, fallback) = rule.evidence.map_or(("", ""), |evidence| (evidence, fallback));
        let _ = writeln!(
            table,
            "| `{}` | {recognised} | {evidence} | {} | {fallback} |",
            rule.id, rule.scope
        );
    }
    table
}

#[test]
fn schemas() {
    let repo = anywhere();
    for name in NAMES {
        let schema = repo.downwind(["generate", "schema", name]);
        assert_current(&format!("docs/schemas/{name}.json"), &schema.assert_success().stdout);
    }
}

#[test]
fn commands() {
    let sections = help_of(&anywhere().with_env("COLUMNS", "160"), "downwind", &mut Vec::new());
    assert_ends_with("docs/reference/commands.md", "\n## downwind\n", &sections);
}

/// Leaves out the groups of options that are already `shown`, and what the headings repeat.
fn help_of(repo: &Repo, command: &str, shown: &mut Vec<String>) -> String {
    let help = repo.downwind(format!("{} -h", command.trim_start_matches("downwind")));
    let is_noise =
        |line: &&&str| line.trim_start().starts_with("-h, --help") || line.starts_with("  help ");
    let lines = help.assert_success().lines();
    let help: String = lines
        .iter()
        .filter(|line| !is_noise(line))
        .flat_map(|line| [line.trim_end(), "\n"])
        .collect();
    let help = help.replace(" [possible values: true, false]", "").replace("possible values: ", "");
    let mut kept = Vec::new();
    let mut repeated = Vec::new();
    let mut inner = Vec::new();
    for paragraph in help.trim_end().split("\n\n") {
        let (title, lines) = paragraph.split_once(":\n").unwrap_or_default();
        if title == "Commands" {
            let names = lines.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
            inner.extend(names.filter(|name| !["", "help"].contains(name)));
        }
        let is_shared = ["Global options", "Selection", "Trust"].contains(&title);
        if ["Commands", "Example"].contains(&title) || paragraph.ends_with("Options:") {
            continue;
        }
        if is_shared && shown.iter().any(|earlier| earlier == title) {
            if title != "Global options" {
                repeated.push(title);
            }
        } else {
            shown.push(title.to_owned());
            kept.push(paragraph);
        }
    }
    let mut text = format!("\n## {command}\n\n```text\n{}\n```\n", kept.join("\n\n"));
    if !repeated.is_empty() {
        text += &format!("\nIt also takes the options under {} above.\n", repeated.join(" and "));
    }
    if command != "downwind" && !inner.is_empty() {
        text.clear();
    }
    inner.iter().fold(text, |text, name| text + &help_of(repo, &format!("{command} {name}"), shown))
}

#[test]
fn config() {
    let schema: Value = anywhere().downwind("generate schema config").json();
    assert_ends_with(
        "docs/reference/config.md",
        "\n## Top level\n",
        &table_of(&schema, &schema, ""),
    );
}

fn table_of(schema: &Value, table: &Value, name: &str) -> String {
    let words = |item: &Value| item["description"].as_str().map(|text| text.replace('\n', " "));
    let mut text = format!("\n## {}\n\n", if name.is_empty() { "Top level" } else { name });
    if let Some(description) = words(table) {
        text += &format!("{description}\n\n");
    }
    text += "| Key | Type | Meaning |\n|---|---|---|\n";
    let mut inner_tables = String::new();
    for (key, item) in table["properties"].as_object().unwrap() {
        let path = format!("{name}.{key}");
        let candidates = [(item, ""), (&item["additionalProperties"], ".NAME")];
        let mut candidates =
            candidates.into_iter().map(|(candidate, more)| (defined(schema, candidate), more));
        match candidates.find(|(candidate, _)| candidate["properties"].is_object()) {
            Some((inner, more)) => {
                inner_tables += &table_of(schema, inner, (path + more).trim_start_matches('.'));
            }
            None => {
                let meaning = words(item).unwrap_or_else(|| panic!("{path} has no comment"));
                text += &format!("| `{key}` | {} | {meaning} |\n", type_of(defined(schema, item)));
            }
        }
    }
    text + &inner_tables
}

fn defined<'a>(schema: &'a Value, item: &'a Value) -> &'a Value {
    item["$ref"].as_str().map_or(item, |place| schema.pointer(&place[1..]).unwrap())
}

fn type_of(item: &Value) -> String {
    if let Some(choices) = item["oneOf"].as_array() {
        return choices
            .iter()
            .map(|choice| format!("`{}`", choice["const"]))
            .collect::<Vec<_>>()
            .join(", ");
    }
    match item["type"].as_str().or(item["type"][0].as_str()).unwrap() {
        "array" => "list".to_owned(),
        "object" => "table".to_owned(),
        other => other.to_owned(),
    }
}
