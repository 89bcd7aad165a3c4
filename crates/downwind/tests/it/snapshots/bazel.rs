//! Sessions in a Bazel workspace, by its graph and by its cache.

use std::env;

use downwind_testkit::{BazelRepo, Repo};

use super::transcript::Transcript;

const RULES: &str = r#"
lib(name = "lib", srcs = ["lib.txt"])
script_test(name = "it", data = [":lib"], script = "! grep -q broken api/lib.out")
script_test(name = "other", script = "true")
"#;

/// `//api:it` depends on `api/lib.txt`, and `//api:other` stands apart.
fn workspace() -> BazelRepo {
    let repo = BazelRepo::new("9.0.0");
    repo.package("api", RULES);
    repo.write("api/lib.txt", "lib\n");
    repo.write("downwind.toml", "[trust]\nrecheck_percent = 0\n");
    repo.append(".gitignore", "/MODULE.bazel.lock");
    repo.append(".bazelrc", "build --disk_cache=~/cache");
    repo.commit();
    repo.git("switch --create feature");
    repo
}

/// A view in which `bazel` is the fixture's launcher.
fn with_bazel_on_path(repo: &BazelRepo) -> Repo {
    let folder = repo.scratch_folder();
    std::os::unix::fs::symlink(repo.launcher(), folder.join("bazel")).unwrap();
    repo.with_env("PATH", format!("{}:{}", folder.display(), env::var("PATH").unwrap()))
}

#[test]
fn bazel_graph_session() {
    let repo = workspace();
    let mut transcript = Transcript::new(&with_bazel_on_path(&repo));

    transcript.note("A source of `//api:lib` has changed.");
    repo.edit("api/lib.txt");
    transcript.run("affected");
    transcript.run("affected --format json");
    transcript.run("why //api:it //api:other");
    transcript.run("test");
    transcript.run("test --format json");

    transcript.note("The source now fails `//api:it`.");
    repo.append("api/lib.txt", "broken");
    transcript.run("test");
    transcript.run("test --format json");
    transcript.assert_snapshot("bazel_graph");

    transcript.store();
    transcript.assert_snapshot("bazel_graph_store");
}

#[test]
fn bazel_cache_session() {
    let repo = workspace();
    let mut transcript = Transcript::new(&with_bazel_on_path(&repo));
    transcript.run("test --via cache");

    transcript.note("A source of `//api:lib` has changed.");
    repo.edit("api/lib.txt");
    transcript.run("affected --via cache");
    transcript.run("affected --via cache --format json");
    transcript.run("why //api:it //api:other --via cache");
    transcript.run("test --via cache --format json");

    transcript.note("The source now fails `//api:it`.");
    repo.append("api/lib.txt", "broken");
    transcript.run("test --via cache");
    transcript.assert_snapshot("bazel_cache");

    transcript.store();
    transcript.assert_snapshot("bazel_cache_store");
}
