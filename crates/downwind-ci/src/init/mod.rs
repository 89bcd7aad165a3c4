//! The files that set a repository up for a CI system.

mod facts;
mod quoting;

use downwind_engine::config::CONFIG_FILE;
use downwind_engine::workspaces::Project;
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};

use crate::error::Error;
use crate::system::System;
use facts::Facts;

/// The script that every Buildkite job reads first, if the repository has it.
pub(crate) const BUILDKITE_SETUP: &str = ".buildkite/downwind.sh";
/// Where the planning job leaves the child pipeline. GitLab puts it in the checkout of each shard.
pub const GITLAB_PIPELINE: &str = "downwind-pipeline.yml";

/// Pairs each name with the content of that file in `templates`.
macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("templates/", $name)))),*] };
}

/// What the user chose, and what the repository needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InitOptions {
    /// The store's address. It is written as it is, so it must hold no credentials. With none, the
    /// store is kept in the CI system's cache.
    pub store: Option<String>,
    /// Whether the trusted branch and its repository's pull requests read each other's greens.
    pub share: bool,
    /// The trusted branch.
    pub default_branch: String,
    /// The shell command that puts downwind on the search path. It runs in the checkout.
    pub install: Option<String>,
    /// The GitHub Action that does so instead.
    pub action: Option<String>,
    /// What is to be tested.
    pub project: Project,
}

/// The config and the pipeline: each file's path from the repository's root, and its content.
pub fn init_files(system: System, options: &InitOptions) -> Result<Vec<(String, String)>, Error> {
    let config = options.project.folder.child(CONFIG_FILE).to_text().into_owned();
    let mut files = vec![(&*config, "config.toml")];
    match system {
        System::GitHub => files.push((".github/workflows/downwind.yml", "github.yml")),
        System::Buildkite => files.extend([
            (".buildkite/pipeline.yml", "buildkite.yml"),
            (BUILDKITE_SETUP, "buildkite-setup.sh"),
        ]),
        System::GitLab => files.extend([
            (".gitlab-ci.yml", "gitlab.yml"),
            (".gitlab/downwind.yml", "gitlab-setup.yml"),
        ]),
    }
    render(&Facts::new(system, options), &files)
        .map_err(|error| Error::Template(format!("{error:#}")))
}

fn render(
    facts: &Facts<'_>,
    files: &[(&str, &str)],
) -> Result<Vec<(String, String)>, minijinja::Error> {
    let templates = templates()?;
    let values = context! { buildkite_setup => BUILDKITE_SETUP, ..Value::from_serialize(facts) };
    let file = |&(path, name): &(&str, &str)| {
        Ok((path.to_owned(), templates.get_template(name)?.render(&values)?))
    };
    files.iter().map(file).collect()
}

fn templates() -> Result<Environment<'static>, minijinja::Error> {
    let mut templates = Environment::empty();
    // The usual braces are those of GitHub's expressions.
    let mut syntax = SyntaxConfig::builder();
    syntax
        .block_delimiters("@%", "%@")
        .variable_delimiters("@{", "}@")
        .comment_delimiters("@#", "#@");
    templates.set_syntax(syntax.build()?);
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.set_keep_trailing_newline(true);
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_auto_escape_callback(|_| AutoEscape::None);
    templates.add_filter("expression_literal", quoting::expression_literal);
    templates.add_filter("github_filter", quoting::github_filter);
    templates.add_filter("github_literal", quoting::github_literal);
    templates.add_filter("quoted", quoting::quoted);
    templates.add_filter("shell_word", quoting::shell_word);
    templates.add_filter("without_expressions", quoting::without_expressions);
    templates.add_filter("yaml_script", quoting::yaml_script);
    for (name, source) in templates![
        "buildkite-setup.sh",
        "buildkite.yml",
        "config.toml",
        "github-cached-store.yml",
        "github-downwind.yml",
        "github-records.yml",
        "github-store.yml",
        "github-tools.yml",
        "github.yml",
        "gitlab-setup.yml",
        "gitlab.yml",
        "install.sh",
        "tools.sh"
    ] {
        templates.add_template(name, source)?;
    }
    Ok(templates)
}
