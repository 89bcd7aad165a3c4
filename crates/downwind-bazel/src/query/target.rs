//! One target of a query's answer, reduced to digests as soon as it arrives.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};
use serde::{Deserialize, Serialize};

use super::layout::DiskLayout;
use super::wire;
use crate::label::{self, Label};
use crate::text::repaired;

/// Messages within an attribute nest no deeper than this.
const DEEPEST: usize = 6;

/// In the order in which Bazel looks for them.
const BUILD_FILES: [&str; 2] = ["BUILD.bazel", "BUILD"];

/// Some of Bazel's own rules can tell whether an attribute is written out, but none does so for these.
const COMMON_ATTRIBUTES: [&str; 14] = [
    "args",
    "data",
    "deps",
    "env",
    "exec_properties",
    "features",
    "flaky",
    "local",
    "size",
    "srcs",
    "tags",
    "target_compatible_with",
    "testonly",
    "timeout",
];

/// Stored models and digests hold the number of each variant, so their order must stay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum TargetKind {
    #[default]
    Rule,
    SourceFile,
    GeneratedFile,
    /// A group of packages or of environments.
    Group,
}

/// What downwind keeps of one target of an answer.
#[derive(Clone, Default)]
pub(crate) struct QueriedTarget {
    pub(crate) label: Arc<str>,
    /// The checksum of its configuration; empty if it has none.
    pub(crate) configuration: Arc<str>,
    pub(crate) kind: TargetKind,
    pub(crate) rule_kind: Arc<str>,
    pub(crate) definition: Digest,
    pub(crate) defined_in: Vec<RepoPath>,
    pub(crate) implementation: Option<(Digest, Option<RepoPath>)>,
    /// What it names, in every branch of every `select`.
    pub(crate) inputs: Vec<Arc<str>>,
    /// One of those that does not load, and so may be anything.
    pub(crate) unloaded_input: Option<Arc<str>>,
    pub(crate) has_select: bool,
    pub(crate) tags: Vec<Arc<str>>,
    pub(crate) size: Option<Arc<str>>,
    pub(crate) variables: Vec<Arc<str>>,
    pub(crate) stamp: i32,
    /// What a `toolchain` declares, unless a `select` chooses that.
    pub(crate) toolchain: Option<Arc<str>>,
    /// Whether its rule was made while a BUILD file loaded. Bazel then has no hash of the code.
    pub(crate) has_unhashed_code: bool,
    /// Whether a scratch copy was asked, and the rule is one of the checkout.
    pub(crate) reaches_checkout: bool,
}

pub(crate) struct TargetReader<'a> {
    pub(crate) layout: &'a DiskLayout<'a>,
    /// Attributes that the user wants left out of digests.
    pub(crate) ignored: &'a [String],
}

impl TargetReader<'_> {
    /// `None` for a kind of target that is not known here.
    pub(crate) fn read_target(&self, target: wire::Target) -> Option<QueriedTarget> {
        let plain = |name: &[u8], kind, lists: &[&[String]]| {
            let mut encoder = Encoder::new("bazel target");
            encoder.number(kind as u64).bytes(name);
            let definition =
                lists.iter().fold(&mut encoder, |encoder, list| encoder.list(list)).finish();
            QueriedTarget {
                label: label::from_query(name),
                kind,
                definition,
                ..QueriedTarget::default()
            }
        };
        if let Some(rule) = target.rule {
            self.rule(rule)
        } else if let Some(file) = target.source_file {
            Some(plain(&file.name, TargetKind::SourceFile, &[&file.visibility_label]))
        } else if let Some(file) = target.generated_file {
            Some(QueriedTarget {
                inputs: vec![label::from_query(&file.generating_rule)],
                defined_in: self.file_of(&file.location).into_iter().collect::<Vec<_>>(),
                ..plain(&file.name, TargetKind::GeneratedFile, &[])
            })
        } else {
            let group = target.package_group.or(target.environment_group)?;
            let queried = plain(&group.name, TargetKind::Group, &[&group.members, &group.others]);
            let defined_in: Vec<_> = self.build_file_of(&queried.label).into_iter().collect();
            Some(QueriedTarget { defined_in, ..queried })
        }
    }

    fn rule(&self, rule: wire::Rule) -> Option<QueriedTarget> {
        let frames = [&rule.location].into_iter().chain(&rule.instantiation_stack);
        let mut queried = QueriedTarget {
            label: label::from_query(&rule.name),
            rule_kind: rule.rule_class.as_str().into(),
            defined_in: frames.filter_map(|frame| self.file_of(frame)).collect(),
            inputs: rule.rule_input.iter().map(|input| label::from_query(input)).collect(),
            has_unhashed_code: rule
                .definition_stack
                .first()
                .is_some_and(|frame| is_build_file(frame)),
            reaches_checkout: self.layout.reaches_checkout(Path::new(&*repaired(&rule.location))),
            ..QueriedTarget::default()
        };
        queried.defined_in.dedup();
        let mut encoder = Encoder::new("bazel rule");
        // A rule can see which of the two names its BUILD file has.
        encoder
            .bytes(&rule.rule_class)
            .list(&rule.default_setting)
            .bytes(file_name(&rule.location));
        let code_file = rule.definition_stack.first().and_then(|frame| self.file_of(frame));
        for attribute in &rule.attribute {
            let wire::AttributeHeader { name, is_explicit, selects } =
                Message::decode(attribute.clone()).ok()?;
            queried.has_select |= selects.is_some();
            let value = || wire::AttributeValue::decode(&**attribute).ok();
            let list = || Some(value()?.string_list_value.into_iter().map(Arc::from).collect());
            match &*name {
                // This attribute holds a line number, which any edit above the rule would change.
                b"generator_location" => continue,
                b"$rule_implementation_hash" => {
                    queried.implementation =
                        Some((Digest::of("bazel code", attribute), code_file.clone()));
                    continue;
                }
                b"tags" => queried.tags = list()?,
                b"env_inherit" => queried.variables = list()?,
                b"size" => queried.size = Some(value()?.string_value.into()),
                b"toolchain" if rule.rule_class == "toolchain" => {
                    let named = Some(value()?.string_value).filter(|name| !name.is_empty());
                    queried.toolchain = named.map(|name| label::from_query(name.as_bytes()));
                }
                b"stamp" => queried.stamp = value()?.int_value,
                _ => {}
            }
            if self.ignored.iter().any(|ignored| ignored.as_bytes() == name) {
                continue;
            }
            // A rule of the repository sees only the value.
            let is_common = || COMMON_ATTRIBUTES.iter().any(|common| common.as_bytes() == name);
            let only_value_counts = is_explicit && (code_file.is_some() || is_common());
            let implicit = if only_value_counts { as_if_implicit(attribute) } else { None };
            self.encode(implicit.as_deref().unwrap_or(attribute), DEEPEST, &mut encoder);
        }
        Some(QueriedTarget { definition: encoder.finish(), ..queried })
    }

    /// A message that holds a path of this machine is hashed field by field, since its length
    /// prefixes depend on the length of that path.
    fn encode(&self, value: &[u8], depth: usize, encoder: &mut Encoder) {
        let portable = self.layout.portable(value);
        let holds_path = matches!(portable, Cow::Owned(_)) && depth > 0;
        let parts = if holds_path { fields(value) } else { None };
        let Some(fields) = parts else {
            encoder.number(0).bytes(portable);
            return;
        };
        encoder.number(fields.len() as u64);
        for (tag, field) in fields {
            self.encode(field, depth - 1, encoder.number(tag.into()));
        }
    }

    /// The file of the tree in `path:line:column`. It only serves to explain a change.
    fn file_of(&self, location: &str) -> Option<RepoPath> {
        let path = repaired(location.split(':').next()?);
        let work_tree = self.layout.work_tree;
        let found = match Path::new(&*path) {
            absolute if absolute.is_absolute() => self.layout.inside(absolute)?,
            _ => work_tree.workspace.join(&*path)?,
        };
        // The tree's own copy of the path is shared, which saves an allocation for each target.
        Some(work_tree.tree.get(&found)?.path.clone())
    }

    /// Whether a label is in a package that the main repository does not have.
    pub(super) fn is_in_no_package(&self, label: &str) -> bool {
        let Label { repository, package, .. } = Label::parse(label);
        let work_tree = self.layout.work_tree;
        let folder = work_tree.on_disk(&work_tree.workspace.child(package));
        repository.is_empty() && BUILD_FILES.iter().all(|name| !folder.join(name).exists())
    }

    fn build_file_of(&self, label: &str) -> Option<RepoPath> {
        let label = Some(Label::parse(label)).filter(|label| label.repository.is_empty())?;
        let folder = self.layout.work_tree.workspace.child(label.package);
        let candidates = BUILD_FILES.map(|name| folder.child(name));
        candidates.into_iter().find(|path| self.layout.work_tree.tree.get(path).is_some())
    }
}

/// The last part of the path in `path:line:column`.
fn file_name(location: &str) -> &str {
    location.rsplit('/').next().and_then(|rest| rest.split(':').next()).unwrap_or_default()
}

fn is_build_file(location: &str) -> bool {
    BUILD_FILES.contains(&file_name(location))
}

/// An attribute as Bazel would encode it if the BUILD file left it out.
fn as_if_implicit(attribute: &[u8]) -> Option<Vec<u8>> {
    let (_, flag) = fields(attribute)?.into_iter().find(|(tag, _)| *tag == wire::IS_EXPLICIT)?;
    let mut implicit = attribute.to_vec();
    implicit[attribute.element_offset(flag.first()?)?] = 0;
    Some(implicit)
}

/// The tag and bytes of each field, if `message` is one.
fn fields(mut message: &[u8]) -> Option<Vec<(u32, &[u8])>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let (tag, wire_type) = decode_key(&mut message).ok()?;
        let start = message;
        let number = decode_varint(&mut message).ok()?;
        let (field, rest) = match wire_type {
            WireType::Varint => start.split_at(start.len() - message.len()),
            WireType::LengthDelimited => message.split_at_checked(number.try_into().ok()?)?,
            _ => return None,
        };
        fields.push((tag, field));
        message = rest;
    }
    Some(fields)
}
