//! Masks the credentials in URLs. No byte is looked at more than a few times.

use std::borrow::Cow;

use super::harmless;
use super::mask::MASK;

const SEPARATOR: &str = "://";

/// The parameters that name a git revision or a CI system's page, in lower case.
const HARMLESS_PARAMETERS: &str = "branch tag rev ref id by_index build buildid build_id \
    buildtypeid job jobid job_id run runid run_id attempt step view tab page project region";

/// Masks the `user:password` or token before the host of each URL, and the value of each
/// parameter that is not known to be harmless.
pub fn redact(text: &str) -> Cow<'_, str> {
    if !text.contains(SEPARATOR) {
        return Cow::Borrowed(text);
    }
    let mut redacted = String::new();
    for word in without_users(text).split_inclusive(ends_url) {
        let (before, url) = word.split_at(word.find(SEPARATOR).unwrap_or(word.len()));
        redacted.push_str(before);
        redacted.push_str(&without_parameters(url));
    }
    if redacted == text { Cow::Borrowed(text) } else { Cow::Owned(redacted) }
}

/// As [`redact`], for one link. It need not have a scheme.
pub fn redact_link(link: &str) -> String {
    without_parameters(&without_users(link))
}

/// The password of a URL, or the token that stands in its user's place.
pub(super) fn password(url: &str) -> Option<&str> {
    let (_, rest) = url.split_once(SEPARATOR)?;
    let credentials = &rest[..credentials_length(rest)?];
    Some(credentials.split_once(':').map_or(credentials, |(_, password)| password))
}

fn ends_url(character: char) -> bool {
    character.is_whitespace() || "\"<>`".contains(character)
}

fn without_users(text: &str) -> String {
    let mut pieces = text.split(SEPARATOR);
    let mut redacted = pieces.next().unwrap_or_default().to_owned();
    for rest in pieces {
        redacted.push_str(SEPARATOR);
        match credentials_length(rest) {
            Some(length) => redacted.extend([MASK, &rest[length..]]),
            None => redacted.push_str(rest),
        }
    }
    redacted
}

/// The length of the credentials at the start of what follows a URL's `://`.
fn credentials_length(rest: &str) -> Option<usize> {
    let url = rest.split(char::is_whitespace).next()?;
    let authority = url.split('/').next()?;
    authority.rfind('@').or_else(|| {
        // A password with an unescaped slash makes a bad URL, which tools then quote in full.
        let (_, port) = authority.rsplit(']').next()?.split_once(':')?;
        let is_port = !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit());
        if is_port { None } else { url.rfind('@') }
    })
}

fn without_parameters(text: &str) -> String {
    // What follows a URL in a sentence is no part of its last parameter.
    let url = text.trim_end_matches(|last| ends_url(last) || "':,.)".contains(last));
    let (page, fragment) = url.split_at(url.find('#').unwrap_or(url.len()));
    let (page, query) = page.split_at(page.find('?').unwrap_or(page.len()));
    let mut redacted = page.to_owned();
    push_parameters(&mut redacted, query);
    // Any other fragment is an anchor or a commit.
    if fragment.contains('=') {
        push_parameters(&mut redacted, fragment);
    } else {
        redacted.push_str(fragment);
    }
    redacted + &text[url.len()..]
}

/// `parameters` is empty, or starts with `?` or `#`.
fn push_parameters(redacted: &mut String, parameters: &str) {
    let Some((mut separator, parameters)) = parameters.split_at_checked(1) else { return };
    for parameter in parameters.split('&') {
        redacted.push_str(separator);
        separator = "&";
        let (name, value) = parameter.split_at(parameter.find('=').map_or(0, |equals| equals + 1));
        let bare_name = name.trim_end_matches('=').to_ascii_lowercase();
        // With a `=`, the value holds further parameters.
        let is_known = harmless::lists(HARMLESS_PARAMETERS, &bare_name) && !value.contains('=');
        let is_kept = is_known || harmless::is_setting(value);
        redacted.extend([name, if is_kept { value } else { MASK }]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_hidden_in_every_url() {
        assert_eq!(
            redact(
                "'https://me:p@ss@a.test/x.git' and http://token@b.test:80, ftp://me:a/b@c.test"
            ),
            "'https://***@a.test/x.git' and http://***@b.test:80, ftp://***@c.test"
        );
    }

    #[test]
    fn a_parameter_is_masked_unless_it_is_known_to_be_harmless() {
        assert_eq!(
            redact("access 'http://a.test/r.git?access_token=x/': no http://b.test?hunter2"),
            "access 'http://a.test/r.git?access_token=***': no http://b.test?***"
        );
        assert_eq!(
            redact_link("https://a:b@c.test/t?id=7&next=https://d.test&k=x=#access_token=z"),
            "https://***@c.test/t?id=7&next=***&k=***#access_token=***"
        );
        let harmless = "https://c.test/tokens/a=b?buildId=7654&view=logs#step";
        assert_eq!(redact_link(harmless), harmless);
    }

    #[test]
    fn other_text_is_untouched() {
        for text in [
            "https://a.test/@scope/x me@a.test why?x=y",
            "https://a.test:8080/x@1",
            "http://[::1]:80/x@1",
            "a v1.0.0 (https://a.test/a.git?branch=next#0123abcd)",
            "file:///a@b",
            "é://",
        ] {
            assert!(matches!(redact(text), Cow::Borrowed(same) if same == text), "{text}");
        }
    }
}
