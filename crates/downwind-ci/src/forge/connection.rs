//! Requests to one forge, with its token.

use std::error::Error as _;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Url, redirect};
use serde_json::Value;

use super::settings::{ForgeKind, Settings};
use crate::error::Error;

/// A status is a courtesy, and not worth holding up the tests for.
const TIME_LIMIT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) struct Connection {
    client: Client,
    host: String,
}

impl Connection {
    pub(super) fn to(settings: &Settings) -> Result<Self, Error> {
        // It fails only if a provider is there already.
        #[expect(deprecated, reason = "the other provider takes minutes to compile from C")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let format = match settings.kind {
            ForgeKind::GitHub => "application/vnd.github+json",
            ForgeKind::Gitea | ForgeKind::GitLab => "application/json",
        };
        let headers = [settings.credential.clone(), (ACCEPT, HeaderValue::from_static(format))];
        let mut builder = Client::builder()
            .user_agent(concat!("downwind/", env!("CARGO_PKG_VERSION")))
            .default_headers(HeaderMap::from_iter(headers))
            // A redirect could take the token to another host.
            .redirect(redirect::Policy::none());
        let host = settings.repository.host_str().unwrap_or_default().to_owned();
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        if host == "localhost" || address.is_ok_and(|address| address.is_loopback()) {
            builder = builder.no_proxy();
        }
        if settings.repository.scheme() == "http" {
            // Loading the system's certificates fails on a machine that has none.
            builder = builder.tls_certs_only([]);
        }
        match builder.build() {
            Ok(client) => Ok(Self { client, host }),
            Err(error) => Err(unreachable(host, error)),
        }
    }

    pub(super) fn post(&self, url: Url, body: &Value) -> Result<(), Error> {
        let request = self.client.post(url).header(CONTENT_TYPE, "application/json");
        self.send(request.body(body.to_string())).map(drop)
    }

    /// An answer that is not JSON is null.
    pub(super) fn get(&self, url: Url) -> Result<Value, Error> {
        let body = self.send(self.client.get(url))?.bytes();
        let body = body.map_err(|error| unreachable(self.host.clone(), error))?;
        Ok(serde_json::from_slice(&body).unwrap_or_default())
    }

    /// The body of a refusal is left unread, since it may quote the token.
    fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let host = self.host.clone();
        match request.timeout(TIME_LIMIT).send() {
            Ok(response) if response.status().is_success() => Ok(response),
            Ok(response) => Err(Error::Refused { host, status: response.status().as_u16() }),
            Err(error) => Err(unreachable(host, error)),
        }
    }
}

fn unreachable(host: String, error: reqwest::Error) -> Error {
    let error = error.without_url();
    let reason = if error.is_timeout() {
        format!("no answer within {} seconds", TIME_LIMIT.as_secs())
    } else {
        let root = std::iter::successors(error.source(), |&cause| cause.source()).last();
        root.map_or_else(|| error.to_string(), ToString::to_string)
    };
    Error::Unreachable { host, reason: downwind_os::redact(&reason).into_owned() }
}
