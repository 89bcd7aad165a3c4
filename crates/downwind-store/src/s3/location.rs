//! The URL of an S3 store, and the client that the environment describes.

use std::fmt;
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::path::Path;
use object_store::{BackoffConfig, Certificate, ClientOptions, RetryConfig};
use url::Url;

use crate::environment::Environment;
use crate::error::{Error, S3_URL, ServerFault};
use crate::network::{AUTHORITIES, LONGEST_CONNECT, LONGEST_SILENCE, authorities, with_causes};

pub(super) const SECRETS: [(&str, Key); 3] = [
    ("AWS_ACCESS_KEY_ID", Key::AccessKeyId),
    ("AWS_SECRET_ACCESS_KEY", Key::SecretAccessKey),
    ("AWS_SESSION_TOKEN", Key::Token),
];
/// With one of these, credentials may come from another server than the store's.
const CREDENTIALS_OVER_TLS: [&str; 2] =
    ["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_WEB_IDENTITY_TOKEN_FILE"];
/// Variables that the client takes as they are.
const PASSED_ON: &[&str] = &[
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_DISABLE_BULK_DELETE",
    "AWS_ENDPOINT_URL_STS",
    "AWS_METADATA_ENDPOINT",
    "AWS_ROLE_ARN",
    "AWS_ROLE_SESSION_NAME",
    "AWS_SERVER_SIDE_ENCRYPTION",
    "AWS_SSE_KMS_KEY_ID",
    "AWS_VIRTUAL_HOSTED_STYLE_REQUEST",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
];

/// Together these say who the user is, so they are never taken from two sources.
const IDENTITY: [&str; 6] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_ROLE_ARN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_SKIP_SIGNATURE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
];
/// The names of a server. The first that is set counts.
const ENDPOINTS: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];

/// The variables, with each `DOWNWIND_AWS_NAME` in the place of `AWS_NAME`. That leaves the usual ones to the tests.
pub(super) fn own_variables_first(environment: &Environment) -> Environment {
    let own = |name: &str| environment.get(&format!("DOWNWIND_{name}"));
    let groups = [&IDENTITY[..], &ENDPOINTS];
    let is_replaced = |name: &str| {
        groups.iter().any(|group| group.contains(&name) && group.iter().any(|it| own(it).is_some()))
    };
    let usual = environment.iter().filter(|(name, _)| !is_replaced(name));
    let renamed = environment.iter().filter_map(|(name, value)| {
        Some((name.strip_prefix("DOWNWIND_").filter(|rest| rest.starts_with("AWS_"))?, value))
    });
    usual.chain(renamed).collect()
}

/// A prefix in a bucket.
#[derive(Clone)]
pub struct Location {
    bucket: String,
    pub(super) prefix: Path,
}

fn is_host_like(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

impl Location {
    pub(crate) fn parse(rest: &str) -> Result<Self, Error> {
        let refuse = |why| Error::Url(why, S3_URL);
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        if rest.contains(['@', '?', '#']) {
            return Err(refuse("takes no `@`, `?` or `#`; credentials go in the environment"));
        }
        if !is_host_like(bucket) {
            return Err(refuse("has no valid bucket name"));
        }
        let prefix = Path::parse(prefix).map_err(|_| refuse("has no valid prefix"))?;
        Ok(Self { bucket: bucket.to_owned(), prefix })
    }

    pub(super) fn client(&self, environment: &Environment) -> Result<AmazonS3, Error> {
        let unusable = |error| Error::Server(ServerFault::Other, with_causes(&error));
        let allows_http = environment.is_on("AWS_ALLOW_HTTP")?;
        let endpoint = first(environment, &ENDPOINTS)
            .map(|(name, text)| endpoint(name, text, allows_http))
            .transpose()?;
        // The client would insist on authorities, which a minimal image lacks.
        let needs_no_tls = endpoint.as_ref().is_some_and(|url| url.starts_with("http://"))
            && first(environment, &CREDENTIALS_OVER_TLS).is_none();
        let mut options = ClientOptions::new()
            .with_no_system_certificates(needs_no_tls)
            .with_allow_http(allows_http)
            .with_timeout_disabled()
            .with_connect_timeout(LONGEST_CONNECT)
            .with_read_timeout(LONGEST_SILENCE);
        for variable in [AUTHORITIES, "AWS_CA_BUNDLE"] {
            for authority in authorities(environment, variable)? {
                options = options
                    .with_root_certificate(Certificate::from_der(&authority).map_err(unusable)?);
            }
        }
        // Enough for a server that asks for a pause, and little against one that is down.
        let backoff =
            BackoffConfig { init_backoff: Duration::from_millis(50), ..Default::default() };
        let retries = RetryConfig { backoff, max_retries: 4, retry_timeout: LONGEST_CONNECT };
        let mut builder = AmazonS3Builder::new()
            .with_bucket_name(&self.bucket)
            .with_client_options(options)
            .with_retry(retries);
        for name in PASSED_ON {
            if let (Ok(key), Some(value)) = (name.to_lowercase().parse(), environment.header(name)?)
            {
                builder = builder.with_config(key, value);
            }
        }
        if let Some((name, region)) = first(environment, &["AWS_REGION", "AWS_DEFAULT_REGION"]) {
            if !is_host_like(region) {
                return Err(Error::Variable(name, "is no region"));
            }
            builder = builder.with_region(region);
        }
        if let Some(endpoint) = endpoint {
            builder = builder.with_endpoint(endpoint);
        }
        with_credentials(builder, environment)?.build().map_err(unusable)
    }
}

fn first<'e>(
    environment: &'e Environment,
    names: &[&'static str],
) -> Option<(&'static str, &'e str)> {
    names.iter().find_map(|&name| Some((name, environment.get(name)?)))
}

/// The client panics on a URL that it cannot parse, and prints the others in its errors.
fn endpoint(variable: &'static str, text: &str, allows_http: bool) -> Result<String, Error> {
    let is_plain = |url: &Url| {
        let has_host = match url.host() {
            Some(url::Host::Domain(name)) => is_host_like(name),
            address => address.is_some(),
        };
        let origin = url.origin().ascii_serialization();
        has_host && url.as_str() == format!("{origin}{}", url.path())
    };
    match Url::parse(text).ok().filter(is_plain) {
        Some(url) if url.scheme() == "http" && !allows_http => {
            Err(Error::Variable(variable, "is not encrypted, which needs AWS_ALLOW_HTTP=true"))
        }
        Some(url) if ["http", "https"].contains(&url.scheme()) => {
            Ok(url.as_str().trim_end_matches('/').to_owned())
        }
        _ => Err(Error::Variable(variable, "is not of the form `https://HOST:PORT`")),
    }
}

/// Left without credentials, the client would ask the metadata service of the cloud.
fn with_credentials(
    mut builder: AmazonS3Builder,
    environment: &Environment,
) -> Result<AmazonS3Builder, Error> {
    for (name, key) in SECRETS {
        if let Some(value) = environment.header(name)? {
            builder = builder.with_config(key, value);
        }
    }
    let has_all = |names: [&str; 2]| names.iter().all(|name| environment.get(name).is_some());
    let is_anonymous = environment.is_on("AWS_SKIP_SIGNATURE")?;
    let has_a_source = is_anonymous
        || has_all(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
        || has_all(["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"])
        || environment.is_on("DOWNWIND_AWS_METADATA")?;
    if !has_a_source {
        return Err(Error::NoCredentials);
    }
    Ok(builder.with_skip_signature(is_anonymous))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.prefix.as_ref().is_empty() { "" } else { "/" };
        write!(f, "s3://{}{separator}{}", self.bucket, self.prefix)
    }
}
