//! What the stores on a server have in common: a runtime, TLS, and errors that show no secret.

use std::time::Duration;

use downwind_engine::failure::Failure;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::runtime::Runtime;

use crate::environment::Environment;
use crate::error::Error;

pub(crate) const LONGEST_CONNECT: Duration = Duration::from_secs(10);
/// Runs have a limit of their own. This one keeps upkeep from waiting for ever, and lets an idle
/// service wake up.
pub(crate) const LONGEST_SILENCE: Duration = Duration::from_secs(300);
pub(crate) const AUTHORITIES: &str = "DOWNWIND_STORE_CA";
const SHORTEST_UNMISTAKABLE: usize = 6;

/// Runs the asynchronous calls of one store, and words their failures.
pub(crate) struct Caller {
    runtime: Runtime,
    place: String,
    secrets: Vec<String>,
}

impl Caller {
    pub(crate) fn new(place: String, mut secrets: Vec<String>) -> Result<Self, Failure> {
        // The S3 client takes no provider but the default. This fails only if there is one already.
        let _ = cryptography().install_default();
        // The worker notices between calls when the server closes a pooled connection.
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(|error| Error::Io(error).at(&place))?;
        // One secret may be part of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.retain(|secret| !secret.is_empty());
        Ok(Self { runtime, place, secrets })
    }

    pub(crate) fn call<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Failure> {
        self.runtime.block_on(work).map_err(|error| self.without_secrets(error).at(&self.place))
    }

    /// Servers quote the credentials that they reject.
    fn without_secrets(&self, error: Error) -> Error {
        let Error::Server(fault, text) = error else { return error };
        let text = self.secrets.iter().fold(text, |text, secret| hidden(&text, secret));
        Error::Server(fault, text.replace(char::is_control, " "))
    }
}

/// A short secret, such as the user `ci`, is hidden only as a word: the gaps in others would spell it.
fn hidden(text: &str, secret: &str) -> String {
    let mut shown = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let is_inside_a_word = text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric);
        if secret.len() >= SHORTEST_UNMISTAKABLE || !is_inside_a_word {
            shown.extend([&text[copied..start], "***"]);
            copied = end;
        }
    }
    shown + &text[copied..]
}

/// An error with those of its causes that it does not quote itself.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.map(ToString::to_string).fold(error.to_string(), |text, cause| {
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}

#[expect(deprecated, reason = "the other provider takes minutes to compile from C")]
pub(crate) fn cryptography() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// The certificates in the PEM file that a variable names.
pub(crate) fn authorities(
    environment: &Environment,
    variable: &'static str,
) -> Result<Vec<CertificateDer<'static>>, Error> {
    let Some(path) = environment.get(variable) else { return Ok(Vec::new()) };
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    read.ok()
        .filter(|certificates| !certificates.is_empty())
        .ok_or(Error::Variable(variable, "names no readable file of PEM certificates"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_secret_is_hidden_anywhere_and_a_short_one_as_a_word() {
        assert_eq!(hidden("key%3Dhunter2&x=hunter2", "hunter2"), "key%3D***&x=***");
        assert_eq!(
            hidden("ci: insufficient rights for `ci`", "ci"),
            "***: insufficient rights for `***`"
        );
    }
}
