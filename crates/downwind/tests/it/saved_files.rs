//! Files as editors save them give the same result as clean ones, and endless ones are refused.

use std::fs;

use downwind_testkit::Repo;

use crate::fixtures::{A_LIB, chain, switched, table, with_a_green};

/// A text as different editors save it.
fn savings(text: &str) -> [Vec<u8>; 3] {
    let padded = format!("\n{}\n\n", text.replace('\n', " \t\n"));
    [
        format!("\u{feff}{}", padded.replace('\n', "\r\n"))
            .replace("\u{feff}\r\n", "\u{feff}")
            .into(),
        padded.into(),
        format!("\u{feff}{}", text.trim_end()).encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ]
}

/// `args` names the file as `FILE`.
fn assert_same_result(repo: &Repo, clean: &str, args: &str) {
    let file = repo.scratch_folder().join("file");
    let run = |content: &[u8]| {
        fs::write(&file, content).unwrap();
        repo.downwind(args.replace("FILE", file.to_str().unwrap())).assert_success().stdout.clone()
    };
    let expected = run(clean.as_bytes());
    assert!(!expected.is_empty());
    for saved in savings(clean) {
        assert_eq!(run(&saved), expected, "{}", saved.escape_ascii());
    }
}

#[test]
fn config() {
    let repo = chain().build();
    repo.write("wéb/x.js", "");
    repo.edit(A_LIB);
    let config = "inert = [\n  'wéb', # the site\n]\n[trust]\nttl = '1d'\n";
    assert_same_result(&repo, config, "affected --config FILE");
}

#[test]
fn a_shard_takes_a_config_that_was_saved_in_another_way() {
    let repo = chain().build();
    let config = repo.scratch_folder().join("config");
    let plan = repo.scratch_folder().join("plan");
    let text = "[units.lines]\npaths = ['crates']\ntest = '''\ncd crates\ntest -d a\n'''\n";
    let with_files =
        |args| format!("{args} --plan {} --config {}", plan.display(), config.display());
    fs::write(&config, text).unwrap();
    repo.downwind(with_files("plan lines --all")).assert_success();
    fs::write(&config, format!("\u{feff}{text} \n").replace('\n', "\r\n")).unwrap();
    repo.downwind(with_files("test --shard 1"))
        .assert_success()
        .assert_stderr_has("command of lines");
}

#[test]
fn plan() {
    let repo = chain().build().scanning();
    let plan: serde_json::Value = repo.downwind("plan --base main").json();
    assert_same_result(&repo, &format!("{plan:#}\n"), "gate --plan FILE");
}

#[test]
fn export() {
    let repo = with_a_green(switched("a"), "");
    let clean = repo.downwind("store export").stdout;
    for saved in savings(&clean) {
        let folder = repo.scratch_folder();
        let elsewhere = repo.with_env("DOWNWIND_STORE", folder.join("store"));
        fs::write(folder.join("export"), saved).unwrap();
        elsewhere.downwind(format!("store import {}/export", folder.display())).assert_success();
        assert_eq!(elsewhere.downwind("store export").stdout, clean);
    }
}

#[test]
fn hashes() {
    let args = "bazel-diff get-impacted-targets -sh FILE -fh FILE";
    assert_same_result(&chain().build(), "{\n\"//a:é\": \"Rule#1~1\"\n}\n", args);
}

fn is_refused(args: &str, cause: &str) {
    let repo = chain().build();
    repo.write("latin1", b"lane = '\xe9'");
    fs::File::create(repo.path("sparse")).unwrap().set_len(2 << 30).unwrap();
    repo.downwind(args).assert_code(2).assert_stderr_has(cause);
}

table!(is_refused {
    config_in_another_encoding: "affected --config latin1", "not saved as UTF-8";
    endless_config: "affected --config /dev/zero", "limit of 16 MiB";
    huge_plan: "test --plan sparse --shard 1", "limit of 1024 MiB";
    huge_hashes: "bazel-diff get-impacted-targets -sh sparse -fh sparse", "limit of 1024 MiB";
    endless_export: "store import /dev/zero", "limit of 256 MiB";
});
