//! The workspaces that many topics start from.

use std::path::Path;
use std::time::{Duration, SystemTime};

use downwind_testkit::{Crate, Repo, Workspace, switch};

pub const A_LIB: &str = "crates/a/src/lib.rs";
pub const B_LIB: &str = "crates/b/src/lib.rs";
pub const OTHER_LIB: &str = "crates/other/src/lib.rs";
pub const A_MANIFEST: &str = "crates/a/Cargo.toml";

/// `b` depends on `a`, and `other` stands apart.
pub fn chain() -> Workspace {
    chain_from(Crate::lib("a"))
}

/// [`chain`], with the caller's own `a`.
pub fn chain_from(a: Crate) -> Workspace {
    Workspace::new().with(a).with(Crate::lib("b").dep("a")).with(Crate::lib("other"))
}

/// A library with a passing unit test and a passing doctest, both of which write to the journal.
pub fn tested(name: &str) -> Crate {
    Crate::lib(name).unit_test("").doctest("")
}

/// Adds config, ending in a `[trust]` table that `more` continues. Rechecks are off, since they
/// would make a skip a matter of chance.
pub fn trusting(workspace: Workspace, more: &str) -> Workspace {
    let rechecks = if more.contains("recheck_percent") { "" } else { "recheck_percent = 0\n" };
    workspace.file("downwind.toml", &format!("[trust]\n{rechecks}{more}\n")).unverified()
}

/// A library with a unit test alone, which fails while the switch of its name is on.
pub fn switched(name: &str) -> Crate {
    Crate::lib(name)
        .manifest("[lib]\ndoctest = false")
        .unit_test(&format!("assert!(!{});", switch(name)))
}

/// A workspace of `a` alone, which has passed.
pub fn with_a_green(a: Crate, more: &str) -> Repo {
    let repo = trusting(Workspace::new().with(a), more).build();
    repo.test_with("--all").assert_code(0).assert_cause("a", "no-green");
    repo
}

/// Turns each function of a `Runner` into two tests, one per runner.
macro_rules! with_each_runner {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn nextest() {
                super::$test(downwind_testkit::Runner::Nextest);
            }

            #[test]
            fn cargo() {
                super::$test(downwind_testkit::Runner::Cargo);
            }
        }
    )+};
}
pub(crate) use with_each_runner;

/// Makes a test of each row, so that rows run in parallel and fail by name.
macro_rules! table {
    ($check:ident { $($name:ident: $($argument:expr),+;)+ }) => {$(
        #[test]
        fn $name() {
            $check($($argument),+);
        }
    )+};
}
pub(crate) use table;

/// For a macro: the variable `VALUE`, or else `data/override` in the workspace, or else 1.
pub const READS_VALUE: &str = r#"let mut arguments = std::env::args().skip_while(|word| word != "--out-dir");
    let libraries = std::path::PathBuf::from(arguments.nth(1).unwrap());
    let file = libraries.ancestors().nth(3).unwrap().join("data/override");
    std::env::var("VALUE").ok().or(std::fs::read_to_string(file).ok()).unwrap_or("1".into())"#;

/// Has `a`, whose manifest ends in its dependencies, download `x`. There, a macro with this `body` gives
/// the text of the constant `VALUE`.
pub fn depend_on_macro_user(repo: &Repo, body: &str) {
    let code = format!(
        "use proc_macro::TokenStream;
        #[proc_macro] pub fn value(_: TokenStream) -> TokenStream {{ let text = {{ {body} }}; text.parse().unwrap() }}"
    );
    let manifest = "[package]\nname = 'inner'\nedition = '2021'\n[lib]\nproc-macro = true";
    let user = Crate::empty("x")
        .code("pub const VALUE: u32 = inner::value!();")
        .build_script(r#"println!("cargo:rerun-if-changed=build.rs");"#)
        .manifest("[dependencies]\ninner.path = 'inner'")
        .file("inner/Cargo.toml", manifest)
        .file("inner/src/lib.rs", &code);
    depend_on_download(repo, &user);
}

/// Has `a`, whose manifest ends in its dependencies, download the crate `x`.
pub fn depend_on_download(repo: &Repo, x: &Crate) {
    let upstream = repo.upstream(x);
    repo.append("crates/a/Cargo.toml", &format!("x = {{ git = '{}' }}", upstream.url()));
    repo.update_lockfile("--workspace");
}

/// Leaves of the target folder what rust-cache saves: the units of all crates but `a`.
pub fn keep_only_downloads(repo: &Repo) {
    let remove_from = |folder: &str, is_kept: fn(&str) -> bool| {
        for entry in std::fs::read_dir(repo.path(folder)).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            if !is_kept(&name) {
                repo.remove(&format!("{folder}/{name}"));
            }
        }
    };
    remove_from("target", |name| ["CACHEDIR.TAG", "debug"].contains(&name));
    remove_from("target/debug", |name| [".fingerprint", "build", "deps"].contains(&name));
    for folder in ["target/debug/.fingerprint", "target/debug/deps"] {
        remove_from(folder, |name| !name.starts_with("a-") && !name.starts_with("liba-"));
    }
}

/// For a library whose script sets `TEXT`.
pub const TEXT_FROM_SCRIPT: &str = r#"pub const TEXT: &str = env!("TEXT");"#;
/// For that script: it takes the variable `LIMIT`, and does not name it to Cargo.
pub const TEXT_FROM_VARIABLE: &str = r#"println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rustc-env=TEXT={}", std::env::var("LIMIT").unwrap_or_default());"#;

/// As a package manager installs a file.
pub fn write_with_old_time(file: &Path, text: &str) {
    std::fs::write(file, text).unwrap();
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
    std::fs::File::open(file).unwrap().set_modified(time).unwrap();
}
