//! The user's options and patterns reach Bazel, and nothing of theirs is changed or given away.

use downwind_bazel::Session;
use downwind_core::select::MassMiss;
use downwind_engine::failure::FailureKind;

use crate::stage::{PRECISE, Stage, TESTS, affected, causes, universe};

pub fn the_universe_is_that_of_bazel_test(stage: &Stage) {
    stage.repo.append(".bazelrc", "test:quick --test_tag_filters=-small-data");
    let filtered = stage.probe("--config quick //app/... //app:manual_test -//app:db_test");
    assert_eq!(universe(&filtered), ["//app:api_test", "//app:manual_test"]);
    assert_eq!(affected(&filtered), ["//app:manual_test"]);

    let mut below = stage.bazel(":data_test");
    below.folder.push("app");
    assert_eq!(universe(&stage.try_probe(&below).unwrap()), ["//app:data_test"]);
    assert_eq!(universe(&stage.probe("//app:base")), [""; 0]);
}

pub fn patterns_in_an_rc_file_count(stage: &Stage) {
    let repo = &stage.repo;
    let file = stage.repo.path("patterns.txt");
    repo.write("patterns.txt", "//app:db_test\n");
    repo.append(".bazelrc", "test:some -- //app:api_test //app:data_test");
    repo.append(".bazelrc", "test:less -- -//app:db_test");
    repo.append(".bazelrc", &format!("test:file --target_pattern_file={}", file.display()));
    assert_eq!(universe(&stage.probe("--config=less")), ["//app:api_test", "//app:data_test"]);
    assert_eq!(universe(&stage.probe("--config=file")), ["//app:db_test"]);

    repo.append("app/api.txt", "changed for the rc's patterns");
    let probe = stage.probe_with("--config=some", PRECISE);
    assert_eq!(universe(&probe), ["//app:api_test", "//app:data_test"]);
    assert_eq!(affected(&probe), ["//app:api_test"]);
    assert!(stage.run("--config=some", &["//app:api_test"]).succeeded);
    assert_eq!(repo.take_tests_run(), ["//app:api_test"]);
}

pub fn analysis_may_be_kept_apart_from_execution(stage: &Stage) {
    let apart = "--noexperimental_merged_skyframe_analysis_execution";
    assert_eq!(universe(&stage.probe(apart)), TESTS);
    stage.repo.write("broken/BUILD", "script_test(");
    assert!(stage.try_probe(&stage.bazel(apart)).unwrap_err().cause.contains("broken"));
}

pub fn external_and_unusual_labels_come_back_usable(stage: &Stage) {
    let repo = &stage.repo;
    repo.write("ext/MODULE.bazel", "module(name = 'ext')\n");
    repo.write("ext/rules.bzl", repo.read("rules.bzl"));
    repo.package(
        "ext",
        "lib(name = 'l', srcs = ['BUILD'])\nscript_test(name = 't', data = [':l'])",
    );
    repo.append("MODULE.bazel", "bazel_dep(name = 'ext')");
    repo.append("MODULE.bazel", "local_path_override(module_name = 'ext', path = 'ext')");
    // Bazel 7 cannot build a name outside ASCII.
    let name = if stage.is_bazel_7 { "green" } else { "grün" };
    repo.package("names", &format!("script_test(name = '{name}')"));
    let args = "//names:all @ext//:t";
    let probe = stage.probe(args);
    assert_eq!(
        causes(&probe).iter().map(|cause| cause.replace('~', "+")).collect::<Vec<_>>(),
        [
            &format!("//names:{name}: Miss //names:{name} TestRunner"),
            "@@ext+//:t: Miss @@ext+//:l Strip"
        ]
    );
    assert!(stage.run(args, &universe(&probe)).succeeded);
    assert_eq!(affected(&stage.probe(args)), [""; 0]);
}

pub fn a_configured_executor_lends_only_its_cache(stage: &Stage) {
    stage.repo.edit("app/api.txt");
    let blobs = stage.cache.blobs();
    // This server executes nothing, so Bazel would stop if it were still taken for the executor.
    let probe = stage.probe(&format!("--remote_cache= --remote_executor={}", stage.cache.url()));
    assert_eq!(affected(&probe), ["//app:api_test"]);
    assert_eq!(stage.cache.blobs(), blobs);
}

const EXTENSION: &str = r#"
def _made(ctx):
    ctx.file("BUILD", "filegroup(name = 'made')")
made = repository_rule(_made)
def _extension(_):
    made(name = "made")
extension = module_extension(_extension)
"#;

pub fn the_lockfile_is_left_as_it_was(stage: &Stage) {
    const LOCKFILE: &str = "MODULE.bazel.lock";
    let repo = &stage.repo;
    repo.write("extension.bzl", EXTENSION);
    repo.append("MODULE.bazel", "use_repo(use_extension('//:extension.bzl', 'extension'), 'made')");
    let args = "//app:data_test @made --lockfile_mode=update";
    repo.bazel(format!("test {args}")).assert_success();
    let locked = repo.read(LOCKFILE);

    repo.append("extension.bzl", "# makes the lockfile stale");
    assert_eq!(affected(&stage.probe(args)), [""; 0]);
    assert_eq!(repo.read(LOCKFILE), locked);
    repo.bazel(format!("test {args}")).assert_success();
    assert_ne!(repo.read(LOCKFILE), locked);
}

pub fn bad_arguments_are_usage_errors(stage: &Stage) {
    for args in
        ["--no_such_flag", "--keep_going //app:api_test", "--copt", "--remote_header=s3cret"]
    {
        let failure = stage.try_probe(&stage.bazel(args)).unwrap_err();
        assert_eq!(failure.kind, FailureKind::Usage, "{args}: {failure:?}");
        assert!(!failure.cause.contains("s3cret"), "{failure:?}");
    }
}

pub fn other_flags_miss_and_show_in_the_key_options(stage: &Stage) {
    let probe = stage.probe("--test_env=TOKEN=s3cret");
    assert_eq!(affected(&probe), TESTS);
    assert!(matches!(probe.mass_miss(), Some(MassMiss::TestsOnly | MassMiss::Baseline)));

    let key_options = |args| Session::open(stage.bazel(args)).unwrap().key_options().unwrap();
    let usual = key_options("");
    let neutral = "--jobs=3 --remote_header=key=s3cret --test_output=all --remote_download_all \
                   --build_metadata=A=b --verbose_failures --test_tag_filters=x --keep_going \
                   --output_filter=x -c fastbuild";
    assert_eq!(key_options(neutral), usual);
    let other = key_options(
        "--test_env=TOKEN=s3cret --action_env=HOME --test_timeout=9 -c opt --javacopt=-g \
         --remote_default_exec_properties=os=x --define=only_for=others",
    );
    let differing = other.iter().filter(|(name, hash)| usual.get(*name) != Some(hash));
    assert_eq!(
        differing.map(|(name, _)| name).collect::<Vec<_>>(),
        [
            "--action_env=HOME",
            "--compilation_mode",
            "--define=only_for",
            "--javacopt",
            "--remote_default_exec_properties=os",
            "--test_env=TOKEN",
            "--test_timeout"
        ]
    );
}
