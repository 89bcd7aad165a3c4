//! Random changes that keep a workspace building.

use downwind_testkit::Repo;
use fastrand::Rng;

use super::model::{Model, SHARED_MODULE, SHARED_TEXTS, Script, leaf, name};

/// Changes the repository, and the model with it. Each change is announced, for a failure to show.
pub fn edit_at_random(repo: &Repo, model: &mut Model, rng: &mut Rng) {
    let index = rng.usize(..model.members.len());
    let in_member = |path: &str| format!("crates/{}/{path}", name(index));
    match rng.u8(..13) {
        0 => edit_file(repo, &in_member("src/lib.rs")),
        1 => edit_file(repo, &in_member("src/part.rs")),
        2 => edit_file(repo, &in_member("src/checks.rs")),
        3 => edit_file(repo, rng.choice(SHARED_TEXTS).unwrap()),
        4 => edit_file(repo, SHARED_MODULE),
        5 => add_test(repo, &in_member(&format!("tests/t{}.rs", rng.u16(..)))),
        6 => bump_third_party(repo),
        // A script that names no file reruns even for a comment in its manifest.
        7 if model.members[index].script == Script::Silent => add_comment(repo, "Cargo.toml"),
        7 => add_comment(repo, &in_member("Cargo.toml")),
        8 => edit_manifests(repo, model, |model| model.add_edge(rng)),
        9 => edit_manifests(repo, model, |model| model.members[index].extra_by_default ^= true),
        10 => edit_manifests(repo, model, |model| {
            model.members[index].edges.pop_first();
        }),
        _ => edit_manifests(repo, model, |model| {
            if let Some(edge) = rng.choice(model.members[index].edges.values_mut()) {
                edge.wants_extra ^= true;
            }
        }),
    }
}

fn edit_file(repo: &Repo, path: &str) {
    eprintln!("edit {path}");
    repo.edit(path);
}

fn add_test(repo: &Repo, path: &str) {
    eprintln!("add {path}");
    repo.write(path, "#[test]\nfn added() {}\n");
}

fn add_comment(repo: &Repo, path: &str) {
    eprintln!("comment on {path}");
    repo.append(path, "# A comment.");
}

fn bump_third_party(repo: &Repo) {
    let version = format!("1.{}.0", repo.git("rev-list --count HEAD"));
    eprintln!("bump leaf to {version}");
    repo.publish(&leaf().version(&version));
    repo.update_lockfile("");
}

fn edit_manifests(repo: &Repo, model: &mut Model, change: impl FnOnce(&mut Model)) {
    let before = model.workspace().render();
    change(model);
    for (path, content) in model.workspace().render() {
        if before[&path] != content {
            eprintln!("rewrite {path} from\n{}to\n{content}", before[&path]);
            repo.write(path, content);
        }
    }
    repo.update_lockfile("--workspace");
}
