//! What must hold for the source scanner, whatever it is given.

pub use crate::run::fuzzing as runner_output;
use crate::scan::{Facts, Language, scan};

const RUST: &str = r##"//! ```
//! let _ = include_str!("../README.md");
//! ```
#![doc = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../intro.md"))]
#[cfg_attr(unix, path = "../unix.rs")] mod system;
const DATA: &str = r#"../data"#;
fn root() -> PathBuf { Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().into() }
macro_rules! each { ($name:ident) => { mod $name; } }
#[cfg(test)]
mod tests {
    #[test]
    fn reads<'a>() {
        let mut path = root().parent().unwrap().join(format!("{DATA}/{}\u{e9}.txt", 'x'));
        path.pop(); /* a /* nested */ comment */
        for name in ["a", "b"] { path.push(name); }
        Command::cargo_bin("cli").env("A", env::var(format!("APP_{name}")).unwrap());
        Command::new("cargo").args(["run", "-p", "cli"]).current_dir(env::current_exe().unwrap());
        println!("cargo:rerun-if-changed=../proto\ncargo::rerun-if-env-changed=B");
    }
}
"##;

/// A file in each language.
pub fn samples() -> Vec<Vec<u8>> {
    let others = [
        "# Title\n\n```rust,no_run\n# include!(\"../a.rs\");\n```\n\n    open(\"../b\");\n",
        "#!/bin/sh\n./scripts/ci.sh && downwind test\n",
        "#include \"../common/a.h\"\n",
    ];
    [RUST].iter().chain(&others).map(|sample| sample.as_bytes().to_vec()).collect()
}

/// Panics if the scanner does, lets `content` hide what comes before it, or cannot remember a scan.
pub fn check(content: &[u8]) {
    for language in
        [Language::Rust, Language::Markdown, Language::Script, Language::Foreign, Language::Shell]
    {
        let facts = scan(language, content);
        let stored = postcard::to_stdvec(&facts).unwrap_or_default();
        assert_eq!(postcard::from_bytes::<Facts>(&stored).ok(), Some(facts));
    }
    let facts = scan(Language::Rust, &[b"include_str!(\"../first\");\n", content].concat());
    assert!(facts.path_refs.iter().any(|path_ref| &*path_ref.path == "../first"));
}
