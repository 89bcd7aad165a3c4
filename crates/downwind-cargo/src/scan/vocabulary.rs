//! The names from the standard library and well-known crates that the scan gives a meaning.

use bstr::ByteSlice;

macro_rules! word_lists {
    ($($(#[$doc:meta])* $name:ident: $($word:literal)|+;)*) => {
        $($(#[$doc])* pub(super) fn $name(word: &[u8]) -> bool {
            matches!(word, $($word)|+)
        })*
    };
}

word_lists! {
    /// Methods whose result is the same path in another type or wrapper.
    keeps_path: b"as_os_str" | b"as_path" | b"as_ref" | b"as_std_path" | b"as_str" | b"as_deref"
        | b"canonicalize" | b"canonicalize_utf8" | b"clone" | b"collect" | b"context" | b"display"
        | b"expect" | b"into" | b"into_iter" | b"into_os_string" | b"into_owned"
        | b"into_std_path_buf" | b"into_string" | b"iter" | b"map_err" | b"ok" | b"ok_or"
        | b"ok_or_else" | b"to_owned" | b"to_path_buf" | b"to_str" | b"to_string"
        | b"to_string_lossy" | b"try_into" | b"unwrap" | b"unwrap_or" | b"unwrap_or_default"
        | b"unwrap_or_else" | b"with_context";
    /// Methods that turn a folder's name into that of another folder, by its text.
    cuts_text: b"components" | b"replace" | b"replacen" | b"rsplit" | b"rsplit_once" | b"rsplitn"
        | b"split" | b"split_at" | b"split_once" | b"strip_suffix" | b"trim_end_matches";
    /// Methods that read nothing at the path that they are called on.
    only_inspects: b"ends_with" | b"extension" | b"file_name" | b"file_stem" | b"is_absolute"
        | b"is_empty" | b"is_err" | b"is_none" | b"is_ok" | b"is_relative" | b"is_some" | b"len"
        | b"starts_with";
    /// Methods whose argument is compared or shown, never opened.
    takes_plain_text: b"contains" | b"ends_with" | b"eq" | b"expect" | b"field" | b"find"
        | b"replace" | b"split" | b"split_once" | b"starts_with" | b"strip_prefix"
        | b"strip_suffix" | b"trim_end_matches" | b"trim_start_matches" | b"write_str";
    /// Tokens that move a path up.
    climbs: b"ancestors" | b"parent" | b"pop" | b"\"..\"" | b"with_file_name" | b"set_file_name";
    /// Methods that give a path another ending, or take its own away.
    changes_ending: b"file_prefix" | b"file_stem" | b"set_extension" | b"with_added_extension"
        | b"with_extension";
    /// Words of a script that move it to another folder.
    changes_folder: b"cd" | b"chdir" | b"cwd" | b"pushd";
    /// Parts of names that show a string to be run by a shell.
    suggests_shell: b"bash" | b"cmd" | b"sh" | b"shell";
    /// Parts of names that show a folder to hold the programs that Cargo builds.
    suggests_programs: b"bin" | b"bins" | b"exe" | b"profile" | b"target";
    /// Words that make a Cargo command compile more than libraries and binaries.
    compiles_tests: b"--all-targets" | b"--bench" | b"--benches" | b"--examples" | b"--test"
        | b"--tests" | b"bench" | b"nextest" | b"test";
    /// Tokens that do something any number of times.
    repeats: b"ancestors" | b"for" | b"loop" | b"while";
    /// Macros that give a string from a format.
    formats: b"format" | b"formatcp";
    /// Macros that take a format and print it, as build scripts do for Cargo.
    prints: b"print" | b"println";
    /// Functions that open what their argument names, or run a program there.
    opens: b"copy" | b"current_dir" | b"glob" | b"include" | b"open" | b"read" | b"read_dir"
        | b"read_to_string" | b"rerun_if_changed" | b"set_current_dir" | b"WalkDir" | b"WalkBuilder";
    /// Words whose presence shows that code reads files or starts programs.
    does_io: b"Command" | b"File" | b"OpenOptions" | b"WalkBuilder" | b"WalkDir" | b"fs" | b"fs_err"
        | b"glob" | b"read_dir" | b"read_to_string" | b"set_current_dir";
    /// Parts of names that show a value to be a folder whose files are read.
    suggests_folder: b"dir" | b"directory" | b"folder" | b"load" | b"repo" | b"root" | b"scan"
        | b"walk" | b"workspace";
    /// Parts of names that show a string to be the name of an environment variable.
    suggests_variable: b"ENV" | b"VAR" | b"env" | b"envvar" | b"getenv" | b"var";
    /// Calls that find the workspace's folder by asking a tool.
    finds_workspace: b"MetadataCommand" | b"get_project_root" | b"get_workspace_root"
        | b"\"--show-cdup\"" | b"\"--show-toplevel\"" | b"\"git rev-parse --show-toplevel\"" | b"\"locate-project\"";
    /// Functions and macros that find a workspace binary by its name.
    finds_binary: b"cargo_bin" | b"cargo_bin_cmd" | b"cargo_bin_opt" | b"get_cargo_bin"
        | b"get_test_bin";
    /// Cargo's commands that compile the workspace.
    compiles: b"b" | b"bench" | b"build" | b"check" | b"clippy" | b"install" | b"nextest" | b"r"
        | b"run" | b"rustc" | b"test" | b"xtask";
    /// Words that make a Cargo command read every member's manifest or sources.
    inspects: b"--workspace" | b"deny" | b"fmt" | b"hakari" | b"machete" | b"metadata" | b"sort" | b"tree";
    /// Macros that treat their strings as ordinary values.
    is_plain_macro: b"anyhow" | b"assert" | b"assert_eq" | b"assert_ne" | b"bail" | b"cfg"
        | b"concat" | b"dbg" | b"debug" | b"debug_assert" | b"ensure" | b"eprint" | b"eprintln"
        | b"error" | b"format" | b"format_args" | b"info" | b"json" | b"matches" | b"panic"
        | b"print" | b"println" | b"todo" | b"trace" | b"unimplemented" | b"unreachable" | b"vec"
        | b"warn" | b"write" | b"writeln";
    /// Attributes whose strings are no paths, or are read by the module walk.
    is_plain_attribute: b"allow" | b"cfg" | b"deprecated" | b"doc" | b"error" | b"expect"
        | b"feature" | b"ignore" | b"must_use" | b"path" | b"serde" | b"should_panic";
}

/// Whether `owner::function(x)` gives the path `x` again.
pub(super) fn converts_to_path(owner: &[u8], function: &[u8]) -> bool {
    match function {
        b"Ok" | b"Some" | b"absolute" | b"canonicalize" => true,
        b"new" | b"from" | b"from_iter" | b"from_path" | b"from_path_buf" | b"from_str"
        | b"try_from" | b"assert" => owner.contains_str("Path") || owner.ends_with(b"String"),
        _ => false,
    }
}

/// Whether a byte can be part of a variable's name.
pub(super) fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// Whether a word is written like a constant or an environment variable.
pub(super) fn is_constant_name(word: &[u8]) -> bool {
    word.len() > 1
        && word[0].is_ascii_uppercase()
        && word.iter().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
}
