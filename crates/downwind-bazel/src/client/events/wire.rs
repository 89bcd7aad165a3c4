//! The parts of Bazel's build events that downwind reads, as `--build_event_json_file` spells them.
//! A field with its default value is left out there.

use serde::Deserialize;
use serde::de::IgnoredAny;

macro_rules! messages {
    ($($name:ident { $($field:ident: $kind:ty),* $(,)? })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub(crate) struct $name { $(pub(crate) $field: $kind),* }
    )*};
}

messages! {
    Event {
        id: Id,
        children: Vec<Id>,
        last_message: bool,
        aborted: Option<Aborted>,
        started: Option<Started>,
        options_parsed: Option<OptionsParsed>,
        unstructured_command_line: Option<Words>,
        structured_command_line: Option<CommandLine>,
        configured: Option<Configured>,
        completed: Option<Completed>,
        action: Option<Action>,
        test_result: Option<TestResult>,
        test_summary: Option<TestSummary>,
        finished: Option<Finished>,
    }
    Id {
        pattern: Option<IgnoredAny>,
        target_configured: Option<Subject>,
        target_completed: Option<Subject>,
        configured_label: Option<Subject>,
        unconfigured_label: Option<Subject>,
        action_completed: Option<Subject>,
        test_result: Option<Subject>,
        test_summary: Option<Subject>,
    }
    Subject { label: String, aspect: String, primary_output: String, run: u32, shard: u32, configuration: ConfigurationId }
    ConfigurationId { id: String }
    Aborted { reason: String, description: String }
    Started { build_tool_version: String, workspace_directory: String }
    OptionsParsed { cmd_line: Vec<String> }
    Words { args: Vec<String> }
    CommandLine { command_line_label: String, sections: Vec<Section> }
    Section { section_label: String, chunk_list: Chunks, option_list: OptionList }
    Chunks { chunk: Vec<String> }
    OptionList { option: Vec<Flag> }
    Flag {
        combined_form: String,
        option_name: String,
        option_value: String,
        effect_tags: Vec<String>,
        metadata_tags: Vec<String>,
    }
    Configured { target_kind: String, test_size: Option<String>, tag: Vec<String> }
    Completed { success: bool, tag: Vec<String>, failure_detail: FailureDetail }
    Action { success: bool, r#type: String, failure_detail: FailureDetail }
    FailureDetail { message: String, spawn: Code }
    Finished { failure_detail: FailureDetail }
    Code { code: String }
    TestResult { status: String, execution_info: ExecutionInfo, test_action_output: Vec<File> }
    ExecutionInfo { strategy: String, cached_remotely: bool }
    File { name: String, uri: String }
    TestSummary { overall_status: String, total_run_duration_millis: String }
}
