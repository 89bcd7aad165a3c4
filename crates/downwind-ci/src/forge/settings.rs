//! Which forge a run reports to, from the environment.

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};

use crate::environment::Environment;
use crate::error::Error;
use crate::report;
use crate::report::is_gitea;

const KIND: &str = "DOWNWIND_FORGE";
const ADDRESS: &str = "DOWNWIND_FORGE_URL";
const REPOSITORY: &str = "DOWNWIND_FORGE_REPOSITORY";
const TOKEN: &str = "DOWNWIND_FORGE_TOKEN";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ForgeKind {
    GitHub,
    Gitea,
    GitLab,
}

#[derive(Debug)]
pub(super) struct Settings {
    pub kind: ForgeKind,
    /// The repository's place in the API.
    pub repository: Url,
    /// Marked as sensitive, so `Debug` does not show it.
    pub credential: (HeaderName, HeaderValue),
    /// The last commit of the pull request.
    pub head: Option<String>,
    /// The pipeline that runs this job, on GitLab's own CI.
    pub pipeline: Option<u64>,
}

impl Settings {
    /// `None` if there is no forge or no token for it, as in a fork's build.
    pub(super) fn read(variable: Environment<'_>) -> Option<Result<Self, Error>> {
        let native = native_kind(variable);
        let kind = match variable(KIND).map(|name| name.to_lowercase()).as_deref() {
            None => native?,
            Some("off") => return None,
            Some("github") => ForgeKind::GitHub,
            Some("gitea") => ForgeKind::Gitea,
            Some("gitlab") => ForgeKind::GitLab,
            Some(_) => return Some(Err(wrong(KIND, "github, gitea, gitlab or off"))),
        };
        let usual = match kind {
            ForgeKind::GitHub => "GITHUB_TOKEN",
            ForgeKind::Gitea => "GITEA_TOKEN",
            // `CI_JOB_TOKEN` may not post statuses.
            ForgeKind::GitLab => "GITLAB_TOKEN",
        };
        let mut token = variable(TOKEN).or_else(|| variable(usual));
        // Gitea's runner offers its token under GitHub's name too.
        if kind == ForgeKind::Gitea && native == Some(ForgeKind::Gitea) {
            token = token.or_else(|| variable("GITHUB_TOKEN"));
        }
        Some(Self::of(kind, native == Some(kind), &token?, variable))
    }

    fn of(
        kind: ForgeKind,
        is_native: bool,
        token: &str,
        variable: Environment<'_>,
    ) -> Result<Self, Error> {
        let (address, repository) = match kind {
            ForgeKind::GitHub => ("GITHUB_API_URL", "GITHUB_REPOSITORY"),
            ForgeKind::Gitea => ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY"),
            ForgeKind::GitLab => ("CI_API_V4_URL", "CI_PROJECT_ID"),
        };
        // The usual variables describe the forge whose CI runs this job, and no other.
        let setting = |explicit, usual| match variable(explicit) {
            None if is_native => variable(usual),
            value => value,
        };
        let mut url = setting(ADDRESS, address)
            .and_then(|address| api_root(kind, &address))
            .ok_or(wrong(ADDRESS, "an http or https address with no credentials or query"))?;
        let name = setting(REPOSITORY, repository).unwrap_or_default();
        let parts: Vec<_> = name.split('/').collect();
        let place = match (kind, &parts[..]) {
            _ if parts.iter().any(|part| matches!(*part, "" | "." | "..")) => None,
            (ForgeKind::GitLab, _) => Some(vec!["projects", &name]),
            (_, [owner, name]) => Some(vec!["repos", owner, name]),
            _ => None,
        };
        url = below(&url, &place.ok_or(wrong(REPOSITORY, "a name of the form OWNER/REPOSITORY"))?);
        let report = report::read(variable);
        let mut pipeline = None;
        if is_native && kind == ForgeKind::GitLab {
            pipeline =
                report.as_ref().and_then(|report| report.context.pipeline.as_ref()?.parse().ok());
        }
        Ok(Self {
            kind,
            repository: url,
            credential: credential(kind, token.trim())
                .ok_or(wrong(TOKEN, "a token on one line"))?,
            head: report.and_then(|report| report.head),
            pipeline,
        })
    }
}

/// The forge whose own CI runs this job.
fn native_kind(variable: Environment<'_>) -> Option<ForgeKind> {
    if is_gitea(variable) {
        Some(ForgeKind::Gitea)
    } else if variable("GITLAB_CI").is_some() {
        Some(ForgeKind::GitLab)
    } else {
        variable("GITHUB_ACTIONS").map(|_| ForgeKind::GitHub)
    }
}

fn wrong(variable: &'static str, expected: &'static str) -> Error {
    Error::Setting { variable, expected }
}

/// GitHub's API is not at a fixed place on its server, so that address is taken as it is.
fn api_root(kind: ForgeKind, address: &str) -> Option<Url> {
    let url = Url::parse(address.trim().trim_end_matches('/')).ok()?;
    let is_plain = matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && [url.password(), url.query(), url.fragment()] == [None; 3];
    if !is_plain {
        return None;
    }
    Some(match kind {
        ForgeKind::Gitea if !url.path().ends_with("/api/v1") => below(&url, &["api", "v1"]),
        ForgeKind::GitLab if !url.path().ends_with("/api/v4") => below(&url, &["api", "v4"]),
        _ => url,
    })
}

/// Adds path segments, each of them encoded.
pub(super) fn below(url: &Url, segments: &[&str]) -> Url {
    let mut url = url.clone();
    // Every http address has a path.
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

fn credential(kind: ForgeKind, token: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = match kind {
        ForgeKind::GitHub => (AUTHORIZATION, format!("Bearer {token}")),
        ForgeKind::Gitea => (AUTHORIZATION, format!("token {token}")),
        ForgeKind::GitLab => (HeaderName::from_static("private-token"), token.to_owned()),
    };
    let mut value = HeaderValue::try_from(value).ok()?;
    value.set_sensitive(true);
    Some((name, value))
}
