//! Which forge a run reports to, from the environment.

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};

use crate::report::{Report, is_gitea};
use crate::{Environment, Error};

const KIND: &str = "DOWNWIND_FORGE";
const ADDRESS: &str = "DOWNWIND_FORGE_URL";
const REPOSITORY: &str = "DOWNWIND_FORGE_REPOSITORY";
const TOKEN: &str = "DOWNWIND_FORGE_TOKEN";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    GitHub,
    Gitea,
    GitLab,
}

#[derive(Debug)]
pub(super) struct Settings {
    pub kind: Kind,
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
            Some("github") => Kind::GitHub,
            Some("gitea") => Kind::Gitea,
            Some("gitlab") => Kind::GitLab,
            Some(_) => return Some(Err(wrong(KIND, "github, gitea, gitlab or off"))),
        };
        let usual = match kind {
            Kind::GitHub => "GITHUB_TOKEN",
            Kind::Gitea => "GITEA_TOKEN",
            // `CI_JOB_TOKEN` may not post statuses.
            Kind::GitLab => "GITLAB_TOKEN",
        };
        // Gitea's runner offers its token under GitHub's name too.
        let alias =
            || variable("GITHUB_TOKEN").filter(|_| [Some(kind), native] == [Some(Kind::Gitea); 2]);
        let token = variable(TOKEN).or_else(|| variable(usual)).or_else(alias)?;
        Some(Self::of(kind, native == Some(kind), &token, variable))
    }

    fn of(
        kind: Kind,
        is_native: bool,
        token: &str,
        variable: Environment<'_>,
    ) -> Result<Self, Error> {
        let (address, repository) = match kind {
            Kind::GitHub => ("GITHUB_API_URL", "GITHUB_REPOSITORY"),
            Kind::Gitea => ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY"),
            Kind::GitLab => ("CI_API_V4_URL", "CI_PROJECT_ID"),
        };
        let setting =
            |explicit, usual| variable(explicit).or_else(|| variable(usual).filter(|_| is_native));
        let mut url = setting(ADDRESS, address)
            .and_then(|address| api_root(kind, &address))
            .ok_or(wrong(ADDRESS, "an http or https address with no credentials or query"))?;
        let name = setting(REPOSITORY, repository).unwrap_or_default();
        let parts: Vec<_> = name.split('/').collect();
        let place = match (kind, &parts[..]) {
            _ if parts.iter().any(|part| matches!(*part, "" | "." | "..")) => None,
            (Kind::GitLab, _) => Some(vec!["projects", &name]),
            (_, [owner, name]) => Some(vec!["repos", owner, name]),
            _ => None,
        };
        url = below(&url, &place.ok_or(wrong(REPOSITORY, "a name of the form OWNER/REPOSITORY"))?);
        let (head, pipeline) = Report::read(variable)
            .map_or((None, None), |report| (report.head, report.context.pipeline));
        Ok(Self {
            kind,
            repository: url,
            credential: credential(kind, token.trim())
                .ok_or(wrong(TOKEN, "a token on one line"))?,
            head,
            pipeline: pipeline
                .filter(|_| is_native && kind == Kind::GitLab)
                .and_then(|id| id.parse().ok()),
        })
    }
}

/// The forge whose own CI runs this job.
fn native_kind(variable: Environment<'_>) -> Option<Kind> {
    if is_gitea(variable) {
        Some(Kind::Gitea)
    } else if variable("GITLAB_CI").is_some() {
        Some(Kind::GitLab)
    } else {
        variable("GITHUB_ACTIONS").map(|_| Kind::GitHub)
    }
}

fn wrong(variable: &'static str, expected: &'static str) -> Error {
    Error::Setting { variable, expected }
}

/// GitHub's API is not at a fixed place on its server, so that address is taken as it is.
fn api_root(kind: Kind, address: &str) -> Option<Url> {
    let url = Url::parse(address.trim().trim_end_matches('/')).ok()?;
    let is_plain = matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && [url.password(), url.query(), url.fragment()] == [None; 3];
    is_plain.then(|| match kind {
        Kind::Gitea if !url.path().ends_with("/api/v1") => below(&url, &["api", "v1"]),
        Kind::GitLab if !url.path().ends_with("/api/v4") => below(&url, &["api", "v4"]),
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

fn credential(kind: Kind, token: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = match kind {
        Kind::GitHub => (AUTHORIZATION, format!("Bearer {token}")),
        Kind::Gitea => (AUTHORIZATION, format!("token {token}")),
        Kind::GitLab => (HeaderName::from_static("private-token"), token.to_owned()),
    };
    let mut value = HeaderValue::try_from(value).ok()?;
    value.set_sensitive(true);
    Some((name, value))
}
