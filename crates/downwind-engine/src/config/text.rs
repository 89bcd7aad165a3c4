//! The text of a config file, for errors that point into it.

use std::ops::Range;
use std::path::Path;

use downwind_core::repo::{limits, nearest_name};
use downwind_schema::digest::Digest;
use serde::de::DeserializeOwned;

use crate::failure::Failure;
use crate::text_file;

const LONGEST_QUOTE: usize = 200;
/// A cause may repeat a key or a value, and then list every key that is known.
const LONGEST_CAUSE: usize = 1000;

#[derive(Clone, Debug, Default)]
pub(super) struct ConfigText {
    name: String,
    content: String,
    has_crlf: bool,
}

impl ConfigText {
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
        Ok(Digest::of("config", self.parse::<toml::Table>(|_| true, &[])?.to_string()))
    }

    /// Reads the top-level keys that `is_wanted` accepts. An error about an unknown one also
    /// offers `other_keys`, which belong to someone else.
    pub(super) fn parse<T: DeserializeOwned>(
        &self,
        is_wanted: impl Fn(&str) -> bool,
        other_keys: &[&str],
    ) -> Result<T, Failure> {
        let mut table = toml::de::DeTable::parse(&self.content)
            .map_err(|error| self.explain(&error, error.message()))?;
        let entries = std::mem::take(table.get_mut()).into_iter();
        *table.get_mut() = entries.filter(|(key, _)| is_wanted(key.get_ref())).collect();
        let top_level: Vec<Range<usize>> = table.get_ref().keys().map(|key| key.span()).collect();
        T::deserialize(toml::de::Deserializer::from(table)).map_err(|error| {
            let mut message = error.message().to_owned();
            let is_top_level = error.span().is_some_and(|span| top_level.contains(&span));
            if is_top_level && message.starts_with("unknown field") {
                message.extend(other_keys.iter().map(|key| format!(", `{key}`")));
            }
            self.explain(&error, &message)
        })
    }

    fn explain(&self, error: &toml::de::Error, message: &str) -> Failure {
        // serde quotes what it found, and then each name that it knows.
        let mut quoted = message.split('`').skip(1).step_by(2);
        let found = if message.starts_with("unknown") { quoted.next() } else { None };
        let fix = match found.and_then(|found| nearest_name(found, quoted)) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "`downwind generate schema config` describes every key".to_owned(),
        };
        self.refuse(error.span().unwrap_or_default(), message, &fix)
    }

    /// `file:line`.
    pub(super) fn place(&self, span: &Range<usize>) -> String {
        format!("{}:{}", self.name, self.line_index(span) + 1)
    }

    /// An error that names and quotes a line.
    pub(super) fn refuse(&self, span: Range<usize>, cause: &str, fix: &str) -> Failure {
        let line = self.content.lines().nth(self.line_index(&span)).unwrap_or_default();
        let quote = downwind_os::redact(line.trim());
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
