//! Commit statuses on GitHub, Gitea and GitLab.

mod connection;
mod settings;

use std::sync::OnceLock;

use reqwest::Url;
use serde_json::json;

use self::connection::Connection;
use self::settings::{ForgeKind, Settings, below};
use crate::environment::Environment;
use crate::error::Error;
use crate::report;
use crate::text::short_name;

/// Keeps a unit's status from taking the place of a job's, whatever the unit is called.
const CONTEXT_PREFIX: &str = "downwind/skipped/";
/// GitHub's limit for a description, which is the lowest of the three for any field.
const LONGEST_TEXT: usize = 140;
const LONGEST_GITLAB_LINK: usize = 255;

/// The server that hosts the repository.
#[derive(Debug)]
pub struct Forge {
    settings: Result<Settings, Error>,
    connection: OnceLock<Result<Connection, Error>>,
}

impl Forge {
    /// The forge that the variables name, if they also hold a token for it.
    ///
    /// It makes no request. A setting that is wrong is the error of every post.
    pub fn from_environment(variable: Environment<'_>) -> Option<Self> {
        Some(Self { settings: Settings::read(variable)?, connection: OnceLock::new() })
    }

    /// Posts a success under `downwind/skipped/UNIT`, where the pull request shows it.
    ///
    /// Each request has five seconds. After an error, the next post is likely to fail as well.
    pub fn post_skipped(
        &self,
        checked_out_commit: &str,
        unit: &str,
        link: Option<&str>,
        description: &str,
    ) -> Result<(), Error> {
        let settings = self.settings.as_ref().map_err(Error::clone)?;
        let commit = match (&settings.head, settings.pipeline) {
            // A GitLab pipeline belongs to the commit that it checks out, even if that is a merge.
            (Some(head), None) => head.clone(),
            _ => report::commit(Some(checked_out_commit.to_owned()))
                .ok_or_else(|| Error::Commit(checked_out_commit.to_owned()))?,
        };
        let connection = self.connection.get_or_init(|| Connection::to(settings));
        let connection = connection.as_ref().map_err(Error::clone)?;
        let mut status = json!({
            "state": "success",
            "context": storable(&format!("{CONTEXT_PREFIX}{unit}")),
            "description": storable(description),
        });
        if let Some(link) = link.and_then(|link| page(link, settings.kind)) {
            status["target_url"] = json!(link.as_str());
        }
        // Without this, GitLab may start a pipeline of the one status. That would pass at once,
        // and could let a merge request through.
        if settings.kind == ForgeKind::GitLab {
            status["pipeline_id"] = json!(match settings.pipeline {
                Some(own) => own,
                None => newest_pipeline(connection, settings, &commit)?,
            });
        }
        connection.post(below(&settings.repository, &["statuses", &commit]), &status)
    }
}

fn newest_pipeline(
    connection: &Connection,
    settings: &Settings,
    commit: &str,
) -> Result<u64, Error> {
    let mut url = below(&settings.repository, &["pipelines"]);
    url.query_pairs_mut().extend_pairs([("sha", commit), ("per_page", "1")]);
    connection.get(url)?[0]["id"].as_u64().ok_or(Error::NoPipeline)
}

/// GitHub refuses characters beyond the basic plane, as most emoji are.
fn storable(text: &str) -> String {
    short_name(text, LONGEST_TEXT).replace(|character: char| character.len_utf8() == 4, "\u{fffd}")
}

/// The link comes from the store, so it is left out unless it is a plain web address.
fn page(link: &str, kind: ForgeKind) -> Option<Url> {
    let mut url = Url::parse(link).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    url.set_username("").and(url.set_password(None)).ok()?;
    let is_too_long = kind == ForgeKind::GitLab && url.as_str().len() > LONGEST_GITLAB_LINK;
    if is_too_long { None } else { Some(url) }
}
