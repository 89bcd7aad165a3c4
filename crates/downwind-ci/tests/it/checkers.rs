//! Other people's tools, as judges of what downwind writes.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

/// A program that `scripts/test` installs in the folder `package`.
pub fn tool(package: &str, program: &str) -> PathBuf {
    downwind_testkit::tool(package).join("bin").join(program)
}

/// Runs `command` on a file for each document. The error is all that it printed.
fn judge(command: &mut Command, documents: &[String]) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    for (index, document) in documents.iter().enumerate() {
        let path = folder.path().join(format!("{index}.yml"));
        fs::write(&path, document).unwrap();
        command.arg(path);
    }
    let output = command.current_dir(&folder).output().unwrap();
    let [out, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(out) } else { Err(out + &errors) }
}

pub fn actionlint(workflows: &[String]) -> Result<String, String> {
    judge(&mut Command::new(tool("actionlint", "actionlint")), workflows)
}

/// `name` is `buildkite` or `gitlab-ci`.
pub fn schema(name: &str, pipelines: &[String]) -> Result<String, String> {
    let mut command = Command::new(tool("check-jsonschema", "check-jsonschema"));
    judge(command.args(["--no-cache", "--builtin-schema", &format!("vendor.{name}")]), pipelines)
}

/// What a YAML parser reads. It refuses duplicate keys and unprintable characters.
pub fn yaml(document: &str) -> Value {
    let program = "import json, pathlib, sys, ruamel.yaml as y; \
                   print(json.dumps(y.YAML(typ='safe').load(pathlib.Path(sys.argv[1]))))";
    let mut command = Command::new(tool("check-jsonschema", "python"));
    let json = judge(command.args(["-c", program]), &[document.to_owned()]).unwrap();
    serde_json::from_str(&json).unwrap()
}

/// The grammar of `buildkite-agent pipeline upload`, for text that must have no variable in it.
pub fn after_buildkite_upload(text: &str) -> String {
    let mut result = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' if characters.next_if_eq(&'\\').is_some() => result.push_str(r"\\"),
            '\\' | '$' if characters.next_if_eq(&'$').is_some() => result.push('$'),
            '$' => panic!("the upload would interpolate {text:?}"),
            other => result.push(other),
        }
    }
    result
}
