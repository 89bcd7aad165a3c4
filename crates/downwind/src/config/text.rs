//! The text of a config file, for errors that point into it.

use std::ops::Range;
use std::path::Path;

use downwind_core::{Digest, limits, nearest_name};
use downwind_engine::Failure;
use serde::de::DeserializeOwned;

use crate::text_file;

const LONGEST_QUOTE: usize = 200;
/// A cause may repeat a key or a value, and then list every key that is known.
const LONGEST_CAUSE: usize = 1000;

#[derive(Default)]
pub(super) struct Text {
    name: String,
    content: String,
    has_crlf: bool,
}

impl Text {
    pub(super) fn read(path: &Path, name: String) -> Result<Self, Failure> {
        let unreadable = |error| {
            let fix = if path.exists() {
                "config must be a TOML file, saved as UTF-8"
            } else {
                "check the path"
            };
            Failure::usage(format!("cannot read {name}: {error}"), fix)
        };
        let saved = text_file::read(path, limits::CONFIG).map_err(unreadable)?;
        // A command over several lines would keep each carriage return.
        Ok(Self { content: saved.replace("\r\n", "\n"), has_crlf: saved.contains("\r\n"), name })
    }

    /// An edited version, with the line endings that the file has.
    pub(super) fn with_own_endings(&self, edited: String) -> String {
        if self.has_crlf { edited.replace('\n', "\r\n") } else { edited }
    }

    pub(super) fn content(&self) -> &str {
        &self.content
    }

    /// Leaves out comments and layout.
    pub(super) fn meaning(&self) -> Result<Digest, Failure> {
        Ok(Digest::of("config", self.parse::<toml::Table>()?.to_string()))
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        toml::from_str(&self.content).map_err(|error| {
            // serde quotes what it found, and then each name that it knows.
            let mut quoted = error.message().split('`').skip(1).step_by(2);
            let found = quoted.next().filter(|_| error.message().starts_with("unknown"));
            let fix = match found.and_then(|found| nearest_name(found, quoted)) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => "`downwind generate schema config` describes every key".to_owned(),
            };
            self.refuse(error.span().unwrap_or_default(), error.message(), &fix)
        })
    }

    /// `file:line`.
    pub(super) fn place(&self, span: &Range<usize>) -> String {
        format!("{}:{}", self.name, self.line_index(span) + 1)
    }

    /// An error that names and quotes a line.
    pub(super) fn refuse(&self, span: Range<usize>, cause: &str, fix: &str) -> Failure {
        let line = self.content.lines().nth(self.line_index(&span)).unwrap_or_default();
        let quote = downwind_process::redact(line.trim());
        Failure::usage(
            format!(
                "{}: {cause:.LONGEST_CAUSE$}\n     | {quote:.LONGEST_QUOTE$}",
                self.place(&span)
            ),
            fix,
        )
    }

    fn line_index(&self, span: &Range<usize>) -> usize {
        self.content.bytes().take(span.start).filter(|&byte| byte == b'\n').count()
    }
}
