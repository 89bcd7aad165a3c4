use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Each path as `Anchor path`, with `^` if it may start higher up.
fn path_refs(source: &str) -> Vec<String> {
    let facts = scan(Language::Rust, source.as_bytes());
    let counts = |path_ref: &&PathRef| {
        path_ref.path.contains(char::is_alphabetic) || path_ref.confidence > Confidence::Faint
    };
    let show = |path_ref: &PathRef| {
        let upward = if path_ref.upward { "^" } else { "" };
        format!("{:?} {upward}{}", path_ref.anchor, path_ref.path).trim().to_owned()
    };
    facts.path_refs.iter().filter(counts).map(show).collect()
}

fn in_function(body: &str) -> String {
    let body = body.replace("DIR", r#"env!("CARGO_MANIFEST_DIR")"#);
    format!("fn f() {{ {} }}", body.replace(r#"OUT_env!("CARGO_MANIFEST_DIR")"#, "OUT_DIR"))
}

#[test]
fn each_spelling_of_one_path_gives_that_path_alone() {
    for body in [
        r#"read(concat!(DIR, "/../shared/", "x.txt"));"#,
        r#"read(Path::new(DIR).join("../shared/x.txt"));"#,
        r#"read(std::path::Path::new(&DIR).parent().unwrap().join("shared").join("x.txt"));"#,
        r#"read(PathBuf::from(DIR).join("..").join("shared/x.txt").canonicalize()?);"#,
        r#"read(Path::new(DIR).ancestors().nth(1).expect("a/b").join("shared/x.txt"));"#,
        r#"read(Path::new(DIR).parent().map(|p| p.join("shared/x.txt")).unwrap());"#,
        r#"read(Path::new(DIR).join("a").parent().and_then(Path::parent)?.join("shared/x.txt"));"#,
        r#"read(Path::new(DIR).with_file_name("shared").join("x.txt"));"#,
        r#"read(format!("{}/../shared/{}", DIR, "x.txt"));"#,
        r#"let dir = DIR; read(format!("{dir}/../shared/x.txt"));"#,
        r#"read(format!("{d}/../shared/x.txt", d = Path::new(DIR).display()));"#,
        r#"read(DIR.to_owned() + "/../shared/x.txt");"#,
        r#"read([DIR, "..", "shared", "x.txt"].iter().collect::<PathBuf>());"#,
        r#"let mut p = PathBuf::from(DIR); p.pop(); p.push("shared"); p.push("x.txt"); read(&p);"#,
        r#"let mut p = PathBuf::new(); p.push(DIR); p.push("../shared"); read(p.join("x.txt"));"#,
        r#"read(current_dir()?.join(DIR).join("../shared/x.txt"));"#,
        r#"let mut p = PathBuf::from(DIR); p = p.join("../shared"); read(p.join("x.txt"));"#,
        r#"let Some(up) = Path::new(DIR).parent() else { return }; read(up.join("shared/x.txt"));"#,
        r#"read(root().join(NAME)); const NAME: &str = "x.txt";
           fn root() -> PathBuf { Path::new(UP).join("shared") } const UP: &str = concat!(DIR, "/..");"#,
        r#"static NAME: &'static str = "x.txt"; read(Path::new(DIR).join("../shared").join(NAME));"#,
        r#"embed!("$CARGO_MANIFEST_DIR/../shared/x.txt");"#,
        r#"read(Path::new(DIR).join("..\\shared\\x.txt"));"#,
    ] {
        let source = in_function(body)
            .replace("$CARGO_MANIFEST_env!(\"CARGO_MANIFEST_DIR\")", "$CARGO_MANIFEST_DIR");
        assert_eq!(path_refs(&source), ["Package ../shared/x.txt"], "{body}");
    }
}

#[test]
fn what_cannot_be_followed_gives_the_folder_that_is_known() {
    for (body, expected) in [
        (r#"read(Path::new(DIR).join("../data").join(name));"#, "Package ../data/*"),
        (r#"read(format!("../data/case_{n}.txt"));"#, "WorkingFolder ../data/*"),
        (r#"read(Path::new(DIR).join("../b/target").join(name));"#, "Package ../b/target/*"),
        (r#"glob("../data/**/*.json");"#, "WorkingFolder ../data/*"),
        (r#"walk(Path::new(DIR).parent().unwrap());"#, "Package .."),
        (r#"walk(Path::new(DIR).ancestors().nth(depth));"#, "Package ^"),
        (r#"walk(DIR.trim_end_matches("x"));"#, "Package ^"),
        (r#"walk(current_dir()?.parent().unwrap());"#, "WorkingFolder .."),
        (r#"fs::read_dir("..");"#, "WorkingFolder .."),
        (
            r#"for dir in Path::new(DIR).ancestors() { read(dir.join("a.toml")); }"#,
            "Package ^a.toml",
        ),
        (r#"let mut p = PathBuf::from(DIR); loop { read(p.join("a")); p.pop(); }"#, "Package ^a"),
        (r#"let mut p = PathBuf::from(DIR); if x { p.pop(); } walk(p);"#, "Package ^"),
        (r#"MetadataCommand::new().exec();"#, "Workspace ^"),
        (r#"walk(current_exe()?.ancestors().nth(4));"#, "Workspace"),
        (r#"read(root.join("docs").join("a.md"));"#, "Unknown docs/a.md"),
        (r#"run("cc -I../include x.c");"#, "WorkingFolder ../include"),
        (r#"println!("cargo::rerun-if-changed=../proto");"#, "WorkingFolder ../proto"),
        (r#"include!("../x.in");"#, "IncludedSource ../x.in"),
        (r#"include_bytes!(concat!("../x/", env!("NAME")));"#, "SourceFolder ../x/*"),
        (r#"bindgen!({ path: "../wit" });"#, "MacroArgument ../wit"),
        (r#"#[grammar = "../x.pest"] struct P;"#, "MacroArgument ../x.pest"),
    ] {
        assert!(
            path_refs(&in_function(body)).contains(&expected.to_owned()),
            "{body}: {:?}",
            path_refs(&in_function(body))
        );
    }
}

#[test]
fn a_root_that_other_files_can_use_is_reported_where_it_is_made() {
    let root = r#"fn root() -> PathBuf { Path::new(env!("CARGO_MANIFEST_DIR")).join("..") }"#;
    assert_eq!(path_refs(&format!("{root} fn f() {{ root().is_absolute(); }}")), [""; 0]);
    assert_eq!(path_refs(root), ["Package .."], "an including file is its only possible user");
    assert_eq!(path_refs(&format!("pub {root}")), ["Package .."]);
    assert_eq!(path_refs(&format!("mod child; {root}")), ["Package .."]);
    assert_eq!(path_refs(&format!("impl Fixture for X {{ {root} }}")), ["Package .."]);
}

#[test]
fn dots_that_are_not_paths_are_ignored() {
    for body in [
        r#"match s { ".." | "." => fs::x(), _ => {} }"#,
        r#"if s == ".." || s.starts_with("../") { fs::x() }"#,
        r#"write!(f, "..");"#,
        r#"fn top() -> PathBuf { current_dir()?.join("..") } let top = other(); fs::read(top);"#,
        r#"/* read("../a") */ log(file!(), current_exe());"#,
        r#"include!(concat!(env!("OUT_DIR"), "/generated.rs"));"#,
        r#"let out = env::var("OUT_DIR")?; log(out.rsplit(MAIN_SEPARATOR).nth(3));"#,
    ] {
        assert_eq!(path_refs(&format!("fn f() {{ {body} }}")), [""; 0], "{body}");
    }
}

#[test]
fn only_code_that_needs_a_test_build_is_test_only() {
    for (code, test_only) in [
        ("#[cfg(test)] mod t { fn f() { READ } }", true),
        ("#[cfg(all(unix, test))] fn f() { READ }", true),
        ("#[tokio::test(start_paused = true)] async fn f() { READ }", true),
        ("#![cfg(test)] fn f() { READ }", true),
        ("/// ```\n/// # READ\n/// ```\nfn f() {}", true),
        ("/// Prose.\n///\n///     READ\nfn f() {}", true),
        ("#[cfg(any(test, feature = \"x\"))] fn f() { READ }", false),
        ("#[cfg(not(test))] fn f() { READ }", false),
        ("#[cfg(test)] use x; fn f() { READ }", false),
        ("#[cfg(test)] mod t {} fn f() { READ }", false),
        ("macro_rules! m { () => { #[test] fn f() { READ } } }", false),
    ] {
        let facts = scan(Language::Rust, code.replace("READ", r#"read("../x");"#).as_bytes());
        let line = code.lines().position(|line| line.contains("READ")).unwrap() as u32 + 1;
        let places: Vec<_> =
            facts.path_refs.iter().map(|m| (m.place.test_only, m.place.line)).collect();
        assert_eq!(places, [(test_only, line)], "{code}");
    }
}

#[test]
fn modules_carry_their_nesting_and_paths() {
    let source = br#"mod a { #[cfg_attr(unix, path = "u.rs")] pub(crate) mod r#b; } #[path = "../c.rs"] mod c;"#;
    let show = |m: &Module| format!("{} {} {:?} {}", m.nesting, m.name, m.paths, m.by_name);
    let modules: Vec<_> = scan(Language::Rust, source).modules.iter().map(show).collect();
    assert_eq!(modules, [r#"a b ["u.rs"] true"#, r#" c ["../c.rs"] false"#]);
}

#[test]
fn each_way_to_start_a_binary_names_it_or_all() {
    for (body, expected) in [
        (r#"Command::cargo_bin("cli");"#, r#"Binary("cli")"#),
        (r#"cargo_bin_cmd!();"#, "OwnPackage"),
        (r#"cargo_bin(name);"#, r#"Binary("*")"#),
        (r#"CargoBuild::new().package("cli").run();"#, r#"Package("cli")"#),
        (r#"Command::new(env!("CARGO")).args(["run", "--bin", "cli"]);"#, r#"Binary("cli")"#),
        (r#"Command::new(env!("CARGO")).args(["run", "-p", name, "-q"]);"#, r#"Package("*")"#),
        (r#"sh.args(["-c", "cargo run -q --package=cli"]);"#, r#"Package("cli")"#),
        (r#"run(current_exe()?.parent()?.parent()?.join("cli"));"#, r#"Binary("cli")"#),
        (
            r#"let mut p = current_exe()?; p.pop(); if p.ends_with("deps") { p.pop(); }
            run(p.join(format!("cli{}", EXE_SUFFIX)));"#,
            r#"Binary("cli*")"#,
        ),
        (r#"current_exe().map(|mut p| { p.pop(); p })"#, r#"Binary("*")"#),
        (r#"match current_exe() { Ok(p) => run(p.parent()), _ => {} }"#, r#"Binary("*")"#),
        (r#"run("../target/debug/examples/demo");"#, r#"Example("demo")"#),
        (
            r#"Command::new(env!("CARGO")) } fn g() { f().args(["run", "-p", "cli"]);"#,
            r#"Package("cli")"#,
        ),
        (r#"run("../target/wasm32-wasip1/release/guest.wasm");"#, r#"Binary("guest")"#),
        (r#"run(target_folder().join(profile).join("cli"));"#, r#"Command("cli")"#),
        (r#"run(folder.join(format!("cli{}", EXE_SUFFIX)));"#, r#"Command("cli*")"#),
        (r#"run("echo | ../../target/debug/cli --help");"#, r#"Binary("cli")"#),
        (r#"common::cargo().args(["run", "-p", "cli"]);"#, r#"Package("cli")"#),
        (r#"Command::new(env!("CARGO"))"#, r#"Command("*")"#),
        (r#"run(target_folder().join("debug").join("cli"));"#, r#"Binary("cli")"#),
        (r#"run(Path::new(env!("OUT_DIR")).join("../../../cli"));"#, r#"Binary("cli")"#),
        (r#"const BIN: &str = "cli"; Command::new(BIN);"#, r#"Command("cli")"#),
        (r#"duct::cmd("cli", args);"#, r#"Command("cli")"#),
        (r#"cmd!(sh, "cli --help");"#, r#"Command("cli")"#),
        (r#"names.map(cargo_bin);"#, r#"Binary("*")"#),
        (r#"sh.args(["-c", "cargo run -p cli@1.0.0"]);"#, r#"Package("cli")"#),
        (r#"trycmd::TestCases::new();"#, r#"Binary("*")"#),
    ] {
        let facts = scan(Language::Rust, in_function(body).as_bytes());
        let started: Vec<_> =
            facts.starts.iter().map(|start| format!("{:?}", start.program)).collect();
        assert_eq!(started, [expected], "{body}");
    }
}

#[test]
fn look_alikes_start_nothing() {
    for body in
        [r#"trybuild::TestCases::new();"#, r#"match tool { Cargo => "cargo", Rustc => "rustc" }"#]
    {
        assert_eq!(scan(Language::Rust, in_function(body).as_bytes()).starts, [], "{body}");
    }
}

#[test]
fn each_way_to_name_a_variable_is_noted() {
    for (code, expected) in [
        (r#"env!("lower");"#, &["lower"][..]),
        (r#"option_env!("A_B");"#, &["A_B"]),
        (r#"env::var_os("http_proxy");"#, &["http_proxy"]),
        (r#"env::var(Names::FROM_ELSEWHERE);"#, &["FROM_ELSEWHERE"]),
        (r#"flag("__INTERNAL_FLAG");"#, &["__INTERNAL_FLAG"]),
        (r#"env_flag("no_proxy"); other("word");"#, &["no_proxy"]),
        (r#"pub const PROXY_ENV: &'static str = "all_proxy";"#, &["all_proxy"]),
        (r#"env::var(format!("{}_{name}", "APP"));"#, &["APP", "APP_*"]),
        (r#"env::var(stringify!(APP_MODE));"#, &["APP_MODE"]),
        (r#"sh.args(["-c", "test -z \"${MODE:-$OTHER}\" $own"]);"#, &["MODE", "OTHER"]),
        (r#"env::var(format!("APP_{name}_URL"));"#, &["APP_*"]),
        (r#"for (name, _) in env::vars() {}"#, &["*"]),
        (r#"scope.vars();"#, &[]),
        (r#"struct A { #[arg(long, env)] #[doc(hidden)] pub db_url: String }"#, &["DB_URL"]),
        (r#"struct A { #[arg(env = "db")] url: String }"#, &["db"]),
        (r#"embed!("${ASSETS}/x");"#, &["ASSETS"]),
        (
            r#"print!("cargo:rerun-if-env-changed=a\ncargo::rerun-if-env-changed=B_{x}");"#,
            &["B_*", "a"],
        ),
        (r#"for v in ["CC"] { println!("cargo:rerun-if-env-changed={v}"); }"#, &["CC"]),
    ] {
        let facts = scan(Language::Rust, code.as_bytes());
        assert_eq!(
            facts.variables.iter().map(|word| &*word.text).collect::<Vec<_>>(),
            expected,
            "{code}"
        );
    }
}

#[test]
fn a_huge_function_is_taken_to_mean_the_most_that_it_can() {
    let facts = scan(
        Language::Rust,
        in_function(&r#"list.pop(); say("cargo");"#.repeat(20_000)).as_bytes(),
    );
    assert!(
        facts.starts.iter().any(|start| start.program == Program::any_binary())
            && !facts.unresolved_parents.is_empty()
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_token_soup_panics_or_hides_an_earlier_include(soup in prop::collection::vec(
        prop::sample::select(("( ) [ ] { } , ; . :: ! # = & | + ? \" ' r#\" /* /// \n ``` \"..\" \"{p}/x\" \"{}\" \"cargo\" \
             \"é\" p let mut fn const mod for in loop cfg test env format concat parent pop push join \
             map ancestors nth current_exe current_dir PathBuf new cargo_bin include path X é"
                .split(' ')).collect::<Vec<_>>()),
        0..60,
    )) {
        scan(Language::Rust, soup.join(" ").as_bytes());
        let source = format!("include_str!(\"../x\"); {}", soup.join(" "));
        prop_assert!(path_refs(&source).contains(&"SourceFolder ../x".to_owned()));
    }
}
