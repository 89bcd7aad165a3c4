//! Every command line in the help and in the docs is one that downwind takes.

use std::fs;
use std::path::Path;

use clap::CommandFactory;

use super::{Cli, respelt};
use crate::backends::BACKENDS;

/// Parses the call of downwind that starts `line`, and gives the names of its commands.
#[track_caller]
fn commands_of(line: &str) -> Vec<String> {
    let words = shlex::split(line).unwrap_or_else(|| panic!("a shell cannot read `{line}`"));
    let words = words.iter().take_while(|word| ![">", "|", "&&"].contains(&word.as_str()));
    let words: Vec<std::ffi::OsString> = words.map(Into::into).collect();
    if let Err(error) = Cli::parse_with(BACKENDS, words.iter().cloned()) {
        panic!("`{line}`: {error}");
    }
    let is_toolchain = |word: &std::ffi::OsString| word.as_encoded_bytes().starts_with(b"+");
    let words = words.into_iter().filter(|word| !is_toolchain(word));
    let matches = Cli::command().get_matches_from(respelt(words));
    let chain = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
    chain.map(|(name, _)| name.to_owned()).collect()
}

#[test]
fn each_help_has_an_example_of_its_own_command() {
    let root = Cli::command();
    let mut pending = vec![(&root, Vec::new())];
    while let Some((command, names)) = pending.pop() {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let example = help.strip_prefix("Example:\n  ");
        let example = example.unwrap_or_else(|| panic!("{names:?} has no example"));
        assert!(commands_of(example).starts_with(&names), "{names:?}: {example}");
        for inner in command.get_subcommands() {
            pending.push((inner, [&names[..], &[inner.get_name().to_owned()]].concat()));
        }
    }
}

#[test]
fn each_command_line_in_the_docs_parses() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folders = ["guides", "concepts", "reference"].map(|folder| top.join("docs").join(folder));
    let pages = folders
        .iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut count = 0;
    for page in pages.chain([top.join("README.md")]) {
        let text = fs::read_to_string(page).unwrap();
        let blocks =
            text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        for (language, block) in blocks.filter(|(language, _)| ["sh", "console"].contains(language))
        {
            let prompt = if language == "sh" { "" } else { "$ " };
            let lines = block.lines().filter_map(|line| line.strip_prefix(prompt));
            count += lines.filter(|line| line.starts_with("downwind ")).map(commands_of).count();
        }
    }
    assert!(count > 20, "only {count} examples were found");
}
