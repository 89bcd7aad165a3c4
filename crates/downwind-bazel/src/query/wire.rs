//! The parts of Bazel's query protos that downwind reads.
//!
//! Attributes stay encoded, so that a type which a later Bazel adds is still hashed.

use prost::Message;

#[derive(Message)]
pub(crate) struct Target {
    #[prost(message, optional, tag = "2")]
    pub(crate) rule: Option<Rule>,
    #[prost(message, optional, tag = "3")]
    pub(crate) source_file: Option<SourceFile>,
    #[prost(message, optional, tag = "4")]
    pub(crate) generated_file: Option<GeneratedFile>,
    #[prost(message, optional, tag = "5")]
    pub(crate) package_group: Option<Group>,
    #[prost(message, optional, tag = "6")]
    pub(crate) environment_group: Option<Group>,
}

#[derive(Message)]
pub(crate) struct Rule {
    #[prost(bytes, tag = "1")]
    pub(crate) name: Vec<u8>,
    #[prost(string, tag = "2")]
    pub(crate) rule_class: String,
    #[prost(string, tag = "3")]
    pub(crate) location: String,
    #[prost(bytes = "bytes", repeated, tag = "4")]
    pub(crate) attribute: Vec<prost::bytes::Bytes>,
    #[prost(bytes, repeated, tag = "5")]
    pub(crate) rule_input: Vec<Vec<u8>>,
    /// The features of its package.
    #[prost(string, repeated, tag = "7")]
    pub(crate) default_setting: Vec<String>,
    #[prost(string, repeated, tag = "13")]
    pub(crate) instantiation_stack: Vec<String>,
    #[prost(string, repeated, tag = "14")]
    pub(crate) definition_stack: Vec<String>,
}

/// The tag of [`AttributeHeader::is_explicit`].
pub(crate) const IS_EXPLICIT: u32 = 13;

#[derive(Message)]
pub(crate) struct AttributeHeader {
    #[prost(bytes = "bytes", tag = "1")]
    pub(crate) name: prost::bytes::Bytes,
    /// Whether the BUILD file gives it, be it with the default value.
    #[prost(bool, tag = "13")]
    pub(crate) is_explicit: bool,
    #[prost(bytes = "bytes", optional, tag = "21")]
    pub(crate) selects: Option<prost::bytes::Bytes>,
}

#[derive(Message)]
pub(crate) struct AttributeValue {
    #[prost(int32, tag = "3")]
    pub(crate) int_value: i32,
    #[prost(string, tag = "5")]
    pub(crate) string_value: String,
    #[prost(string, repeated, tag = "6")]
    pub(crate) string_list_value: Vec<String>,
}

#[derive(Message)]
pub(crate) struct SourceFile {
    #[prost(bytes, tag = "1")]
    pub(crate) name: Vec<u8>,
    #[prost(string, repeated, tag = "5")]
    pub(crate) visibility_label: Vec<String>,
}

#[derive(Message)]
pub(crate) struct GeneratedFile {
    #[prost(bytes, tag = "1")]
    pub(crate) name: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub(crate) generating_rule: Vec<u8>,
    #[prost(string, tag = "3")]
    pub(crate) location: String,
}

/// Both kinds of group have a name and two lists.
#[derive(Message)]
pub(crate) struct Group {
    #[prost(bytes, tag = "1")]
    pub(crate) name: Vec<u8>,
    #[prost(string, repeated, tag = "2")]
    pub(crate) members: Vec<String>,
    #[prost(string, repeated, tag = "3")]
    pub(crate) others: Vec<String>,
}

#[derive(Message)]
pub(crate) struct CqueryResult {
    #[prost(message, repeated, tag = "1")]
    pub(crate) results: Vec<ConfiguredTarget>,
}

#[derive(Message)]
pub(crate) struct ConfiguredTarget {
    #[prost(message, optional, tag = "1")]
    pub(crate) target: Option<Target>,
    #[prost(message, optional, tag = "2")]
    pub(crate) configuration: Option<Configuration>,
}

#[derive(Message)]
pub(crate) struct Configuration {
    #[prost(string, tag = "4")]
    pub(crate) checksum: String,
}
