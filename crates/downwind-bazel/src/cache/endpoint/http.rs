//! Reads an HTTP cache. It only ever sends `GET`.

use std::time::Duration;

use bazel_remote_apis::build::bazel::remote::execution::v2::digest_function;
use futures_util::StreamExt;
use reqwest::{Certificate, Client, ClientBuilder, Identity, StatusCode, Url};
use tonic::{Code, Status};

use super::credentials;
use super::entry::{ACTIONS, Chunks, EntryKey};
use crate::client::preflight::Preflight;
use crate::error::Error;

/// Bazel's default for `--remote_timeout`.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// The SHA-256 of nothing, which is no action's key.
const NO_ACTION: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

pub(super) struct HttpCache {
    client: Client,
    /// The client sends the credentials in it as basic authentication.
    url: Url,
}

impl HttpCache {
    pub(super) fn new(url: &str, preflight: &Preflight) -> Result<Self, Error> {
        let url = Url::parse(url).map_err(|error| Error::Cache(format!("bad address: {error}")))?;
        let options = &preflight.options;
        let seconds =
            options.value("remote_timeout").map(|time| time.trim_end_matches('s').parse());
        let timeout = seconds.and_then(Result::ok).map_or(DEFAULT_TIMEOUT, Duration::from_secs);
        // Installing fails only if a provider is installed already.
        #[expect(deprecated, reason = "the other provider takes minutes to compile from C")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // As in Bazel, redirects and the proxy variables do not apply to the cache.
        let mut builder = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .connect_timeout(timeout)
            .read_timeout(timeout)
            .default_headers(credentials::headers(&url, preflight)?);
        if let Some(socket) =
            options.value("remote_proxy").and_then(|proxy| proxy.strip_prefix("unix:"))
        {
            builder = builder.unix_socket(preflight.workspace.join(socket));
        }
        builder = match url.scheme() {
            "https" => with_certificates(builder, preflight)?,
            _ => builder.tls_certs_only([]),
        };
        Ok(Self { client: builder.build().map_err(unusable)?, url })
    }

    /// One lookup tells at once what Bazel would learn only by retrying every action.
    pub(super) async fn check(&self) -> Result<(), Error> {
        let key =
            EntryKey { half: ACTIONS, function: digest_function::Value::Sha256, hash: NO_ACTION };
        match self.open_entry(&key).await {
            Err(status) if status.code() != Code::NotFound => {
                Err(Error::Cache(status.message().to_owned()))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn open_entry(&self, key: &EntryKey<'_>) -> Result<Chunks, Status> {
        let mut url = self.url.clone();
        let base = self.url.path().trim_end_matches('/');
        url.set_path(&format!("{base}/{}/{}", key.half, key.hash));
        let response = self.client.get(url).send().await.map_err(unavailable)?;
        let code = match response.status() {
            StatusCode::OK => Code::Ok,
            StatusCode::NOT_FOUND | StatusCode::NO_CONTENT => Code::NotFound,
            // Bazel retries a lookup that ends as `Unavailable`.
            other if other.is_server_error() || other == StatusCode::TOO_MANY_REQUESTS => {
                Code::Unavailable
            }
            _ => Code::FailedPrecondition,
        };
        if code != Code::Ok {
            return Err(Status::new(code, format!("it answers {}", response.status())));
        }
        let chunks = futures_util::stream::try_unfold(response, |mut response| async move {
            let chunk = response.chunk().await.map_err(unavailable)?;
            Ok(chunk.map(|chunk| (chunk.to_vec(), response)))
        });
        Ok(chunks.boxed())
    }
}

fn with_certificates(
    mut builder: ClientBuilder,
    preflight: &Preflight,
) -> Result<ClientBuilder, Error> {
    let read = |name: &str| {
        let content =
            preflight.options.value(name).map(|path| std::fs::read(preflight.workspace.join(path)));
        content.transpose().map_err(|error| Error::Cache(format!("--{name}: {error}")))
    };
    if let Some(roots) = read("tls_certificate")? {
        builder = builder.tls_certs_only(Certificate::from_pem_bundle(&roots).map_err(unusable)?);
    }
    if let Some((certificate, key)) = read("tls_client_certificate")?.zip(read("tls_client_key")?) {
        let identity = Identity::from_pem(&[certificate, key].join(&b'\n')).map_err(unusable)?;
        builder = builder.identity(identity);
    }
    Ok(builder)
}

fn unusable(error: reqwest::Error) -> Error {
    Error::Cache(root_cause(error))
}

fn unavailable(error: reqwest::Error) -> Status {
    Status::unavailable(root_cause(error))
}

fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}
