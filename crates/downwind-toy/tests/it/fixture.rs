//! A toy workspace, and the program that runs in it.

use downwind_testkit::{Args, Repo, Run};

const MANIFEST: &str = r#"
core = { files = ["core"] }
app = { files = ["app"], deps = ["core"] }
other = { files = ["other"] }
"#;

/// `app` depends on `core`, and `other` stands alone. No green is rechecked.
pub fn workspace(config: &str) -> Repo {
    Repo::with_files(&[
        ("toy.toml", MANIFEST),
        ("downwind.toml", &format!("trust.recheck_percent = 0\n{config}")),
        ("core/code", "core\n"),
        ("app/code", "app\n"),
        ("other/code", "other\n"),
    ])
}

pub fn toy(repo: &Repo, args: impl Args) -> Run {
    Run::of(repo.command(env!("CARGO_BIN_EXE_downwind-toy")).args(args.words()))
}
