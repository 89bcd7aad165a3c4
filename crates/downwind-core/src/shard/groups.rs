//! The ways to sort work into groups, each of which has its own runners and its own verdict.

use std::collections::BTreeSet;
use std::str::FromStr;

use downwind_schema::ids::CheckId;

use crate::graph::TargetInfo;

/// The group of all that no listed prefix or tag matches.
const OTHER: &str = "other";
/// Bazel's sizes, each with its default time limit in seconds.
const SIZES: [(&str, u64); 3] = [("small", 60), ("medium", 300), ("large", 900)];
const LARGEST_SIZE: &str = "enormous";

/// What decides the group of a check.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum GroupBy {
    /// There is one group.
    #[default]
    Nothing,
    /// Its unit.
    Unit,
    /// The start of its package's folder.
    Path(Prefix),
    /// The start of its label or package name.
    Label(Prefix),
    /// Its kind of rule.
    Language,
    /// The first of these tags that it has, or with none listed, the first of its own.
    Tag(Vec<String>),
    /// The size that it declares, or else the one that its recorded time would need.
    Size,
}

/// How much of a path or name makes the group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Prefix {
    /// This many parts.
    Depth(usize),
    /// The longest of these that matches.
    Listed(Vec<String>),
}

/// Text that names no [`GroupBy`].
#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is no way to group; write `unit`, `language`, `size`, `tag`, `tag:A,B`, or `path` or \
     `label`, alone or with a depth or prefixes, as in `path:2` and `label://api,//web`"
)]
pub struct GroupByError(String);

impl FromStr for GroupBy {
    type Err = GroupByError;

    fn from_str(text: &str) -> Result<Self, GroupByError> {
        let (kind, rest) = text.split_once([':', '=']).unwrap_or((text, ""));
        let words = rest.split(',').map(str::trim).filter(|word| !word.is_empty());
        let list: Vec<_> = words.map(str::to_owned).collect();
        let prefix = || match rest.trim().parse() {
            Ok(depth) => Prefix::Depth(depth),
            Err(_) if list.is_empty() => Prefix::Depth(1),
            Err(_) => Prefix::Listed(list.clone()),
        };
        Ok(match (kind.trim(), list.is_empty()) {
            ("none", true) => Self::Nothing,
            ("unit", true) => Self::Unit,
            ("path" | "prefix", _) => Self::Path(prefix()),
            ("label", _) => Self::Label(prefix()),
            ("language" | "kind", true) => Self::Language,
            ("tag", _) => Self::Tag(list),
            ("size", true) => Self::Size,
            _ => return Err(GroupByError(text.to_owned())),
        })
    }
}

impl GroupBy {
    /// The name of the one group that [`Self::Nothing`] gives.
    pub const WHOLE: &str = "all";

    /// The groups of these checks, and those that exist whatever the checks are.
    pub fn names<'a>(
        &self,
        checks: impl Iterator<Item = &'a CheckId>,
        target_info: &dyn Fn(&str) -> TargetInfo,
    ) -> BTreeSet<String> {
        let fixed = match self {
            Self::Nothing => return [Self::WHOLE.to_owned()].into(),
            Self::Size => SIZES.iter().map(|(size, _)| *size).chain([LARGEST_SIZE]).collect(),
            _ => Vec::new(),
        };
        let found = checks.map(|id| self.group(id, || target_info(&id.target), 0));
        fixed.into_iter().map(str::to_owned).chain(found).collect()
    }

    /// `ms` is the time of the check's whole target.
    pub(super) fn group(
        &self,
        id: &CheckId,
        target_info: impl FnOnce() -> TargetInfo,
        ms: u64,
    ) -> String {
        match self {
            Self::Nothing => Self::WHOLE.to_owned(),
            Self::Unit => id.unit.to_string(),
            Self::Path(prefix) => prefix.of(&target_info().folder.to_text(), '/'),
            Self::Label(prefix) if id.target.contains("//") => prefix.of(&id.target, '/'),
            Self::Label(prefix) => prefix.of(&id.target, '-'),
            Self::Language => {
                let kind = target_info().kind;
                let language = kind.trim_start_matches('_').trim_end_matches("_test");
                if language.is_empty() { OTHER } else { language }.to_owned()
            }
            Self::Tag(listed) => {
                let own = target_info().tags;
                let mut listed = listed.iter().map(String::as_str).peekable();
                let tag = match listed.peek() {
                    None => own.iter().min().map(|tag| &**tag),
                    Some(_) => listed.find(|tag| own.iter().any(|own| **own == **tag)),
                };
                tag.unwrap_or(OTHER).to_owned()
            }
            Self::Size => {
                let needed = SIZES.iter().find(|(_, seconds)| ms <= seconds * 1000);
                let needed = needed.map_or(LARGEST_SIZE, |(size, _)| size);
                target_info().size.map_or_else(|| needed.to_owned(), |size| size.to_lowercase())
            }
        }
    }
}

impl Prefix {
    /// The group of a path, label or name whose parts `separator` divides.
    fn of(&self, name: &str, separator: char) -> String {
        match self {
            Self::Depth(depth) => {
                let start = name.find("//").map_or(0, |at| at + "//".len());
                // In a label, the name after the colon is no part of the package.
                let package =
                    if start > 0 { name[start..].split(':').next().unwrap_or(name) } else { name };
                let end = package.match_indices(separator).nth(depth.saturating_sub(1));
                match &name[..start + end.map_or(package.len(), |(at, _)| at)] {
                    "" => ".".to_owned(),
                    prefix => prefix.to_owned(),
                }
            }
            Self::Listed(prefixes) => {
                let stems =
                    prefixes.iter().map(|prefix| prefix.trim_end_matches(['.', '*', separator]));
                let starts = |stem: &&str| {
                    let rest = name.strip_prefix(*stem);
                    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([separator, ':']))
                };
                stems.filter(starts).max_by_key(|stem| stem.len()).unwrap_or(OTHER).to_owned()
            }
        }
    }
}
