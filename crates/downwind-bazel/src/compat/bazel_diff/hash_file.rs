//! A file of hashes: a JSON object from each label to `[Type#]hash~directHash`.

use std::collections::BTreeMap;
use std::str::FromStr;

use downwind_core::graph::RULES_VERSION;
use downwind_schema::digest::{Digest, Encoder};
use serde::Deserialize;

use crate::model::graph::FORMAT;

/// For each label, those that it depends on.
pub type Edges = BTreeMap<String, Vec<String>>;

/// How many of a hash's 64 digits name its producer.
const PREFIX_LENGTH: usize = 12;

/// The kinds of target, in the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TargetType {
    /// A file of a package.
    SourceFile,
    /// An output that a rule declares.
    GeneratedFile,
    /// An instance of a rule.
    Rule,
}

/// The hashes of one revision.
#[derive(Debug, Default)]
pub struct HashFile(pub(super) BTreeMap<String, Hashes>);

#[derive(Debug)]
pub(super) struct Hashes {
    pub(super) kind: Option<TargetType>,
    /// Covers all that the target reaches.
    pub(super) whole: String,
    /// Covers its own attributes and sources.
    pub(super) direct: String,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an object of labels and hashes")]
enum Shape {
    WithMetadata { hashes: BTreeMap<String, String> },
    Flat(BTreeMap<String, String>),
}

impl FromStr for TargetType {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = [Self::SourceFile, Self::GeneratedFile, Self::Rule].into_iter();
        let mut found = found.filter(|kind| format!("{kind:?}") == name);
        found.next().ok_or_else(|| "the types are SourceFile, GeneratedFile and Rule".to_owned())
    }
}

impl Hashes {
    pub(super) fn new(kind: TargetType, whole: Digest, direct: Digest) -> Self {
        let text = |digest: Digest| format!("{}{digest:.*}", producer_prefix(), 64 - PREFIX_LENGTH);
        Self { kind: Some(kind), whole: text(whole), direct: text(direct) }
    }
}

/// The digits that start each hash. A flat file has no other place to say which program made it.
fn producer_prefix() -> String {
    let versions =
        Encoder::new("producer").number(FORMAT.into()).number(RULES_VERSION.into()).finish();
    format!("{versions:.PREFIX_LENGTH$}")
}

impl HashFile {
    /// Reads either shape of the file.
    pub fn parse(text: &[u8]) -> Result<Self, serde_json::Error> {
        let (Shape::WithMetadata { hashes } | Shape::Flat(hashes)) = serde_json::from_slice(text)?;
        let parse = |(label, text): (String, String)| {
            let (kind, rest) = text.split_once('#').unwrap_or(("", &text));
            let (whole, direct) = rest.split_once('~').unwrap_or((rest, ""));
            (
                label,
                Hashes {
                    kind: kind.parse().ok(),
                    whole: whole.to_owned(),
                    direct: direct.to_owned(),
                },
            )
        };
        Ok(Self(hashes.into_iter().map(parse).collect()))
    }

    /// The flat shape, with the targets of these types, or all if there are none.
    pub fn entries(&self, types: &[TargetType], shows_types: bool) -> BTreeMap<&str, String> {
        let is_wanted = |kind| types.is_empty() || types.iter().any(|wanted| Some(*wanted) == kind);
        let wanted = self.0.iter().filter(|(_, hashes)| is_wanted(hashes.kind));
        let entries = wanted.map(|(label, Hashes { kind, whole, direct })| {
            let text = match kind {
                Some(kind) if shows_types => format!("{kind:?}#{whole}~{direct}"),
                _ => format!("{whole}~{direct}"),
            };
            (&**label, text)
        });
        entries.collect()
    }

    /// Whether this version of downwind made every hash in it.
    pub fn is_own(&self) -> bool {
        let prefix = producer_prefix();
        self.0.values().all(|hashes| hashes.whole.len() == 64 && hashes.whole.starts_with(&prefix))
    }
}
