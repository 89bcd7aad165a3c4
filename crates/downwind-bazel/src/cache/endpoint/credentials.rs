//! The headers that Bazel would send to an HTTP cache. No error here quotes a value.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;

use crate::client::options::Options;
use crate::client::preflight::Preflight;
use crate::error::Error;

const HELPER_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct HelperReply {
    #[serde(default)]
    headers: BTreeMap<String, Vec<String>>,
}

/// The headers from flags, and those of the first source that has credentials: the address itself,
/// a credential helper, or `.netrc`.
pub(super) fn headers(url: &Url, preflight: &Preflight) -> Result<HeaderMap, Error> {
    let options = &preflight.options;
    let mut headers = HeaderMap::new();
    let flags = options.all("remote_header").chain(options.all("remote_cache_header"));
    for (name, value) in flags.filter_map(|header| header.split_once('=')) {
        append(&mut headers, name, value)?;
    }
    if !url.username().is_empty() {
        return Ok(headers);
    }
    let host = url.host_str().unwrap_or_default();
    if let Some(helper) = helper_for(host, options.all("credential_helper")) {
        for (name, values) in ask_helper(helper, url, preflight)?.headers {
            values.iter().try_for_each(|value| append(&mut headers, &name, value))?;
        }
    } else if let Some(login) = netrc_login(host, options) {
        headers.entry(AUTHORIZATION).or_insert(login);
    }
    Ok(headers)
}

fn append(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Error> {
    let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
    let (name, mut value) =
        header.ok_or_else(|| Error::Cache("a header for it is not valid HTTP".to_owned()))?;
    value.set_sensitive(true);
    headers.append(name, value);
    Ok(())
}

/// The most specific of the `[SCOPE=]PATH` values that covers `host`, and the last among equals.
fn helper_for<'a>(host: &str, values: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let ranked = values.filter_map(|value| match value.split_once('=') {
        None => Some((0, value)),
        Some((scope, path)) if scope == host => Some((usize::MAX, path)),
        Some((scope, path)) => {
            let rest = host.strip_suffix(scope.strip_prefix("*.")?)?;
            (rest.is_empty() || rest.ends_with('.')).then_some((scope.len(), path))
        }
    });
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, path)| path)
}

fn ask_helper(helper: &str, url: &Url, preflight: &Preflight) -> Result<HelperReply, Error> {
    let failed = |how: &str| Error::Cache(format!("the credential helper {helper} {how}"));
    let program = match helper.strip_prefix("%workspace%") {
        Some(rest) => preflight.workspace.join(rest.trim_start_matches('/')),
        None => PathBuf::from(helper),
    };
    let mut command = Command::new(program);
    command.arg("get").current_dir(&preflight.workspace);
    let request = serde_json::json!({ "uri": url.as_str() }).to_string();
    let mut reply = Vec::new();
    let collect = &mut |chunk: &[u8]| reply.extend(chunk);
    let output = downwind_os::capture_chunks(
        &mut command,
        request.as_bytes(),
        Some(HELPER_TIMEOUT),
        collect,
    )
    .map_err(|error| failed(&format!("failed: {error}")))?;
    if !output.status.success() {
        return Err(failed(&format!("stopped with {}", output.status)));
    }
    serde_json::from_slice(&reply).map_err(|_| failed("did not print the expected JSON"))
}

fn netrc_login(host: &str, options: &Options) -> Option<HeaderValue> {
    let in_home = || Some(PathBuf::from(options.variable("HOME")?).join(".netrc"));
    let file = options.variable("NETRC").map(PathBuf::from).or_else(in_home)?;
    let hosts = netrc::Netrc::from_file(&file).ok()?.hosts;
    let entry = hosts.get(host).or_else(|| hosts.get("default"))?;
    let pair = format!("{}:{}", entry.login, entry.password);
    let encoded = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, pair);
    let mut value = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_helper_is_chosen() {
        let values = ["any", "*.a.test=wide", "*.b.a.test=narrow", "c.b.a.test=exact"];
        let chosen = |host| helper_for(host, values.into_iter());
        assert_eq!(chosen("c.b.a.test"), Some("exact"));
        assert_eq!(chosen("d.b.a.test"), Some("narrow"));
        assert_eq!(chosen("a.test"), Some("wide"));
        assert_eq!(chosen("nota.test"), Some("any"));
        assert_eq!(helper_for("b.test", values[1..].iter().copied()), None);
    }
}
