//! Pairs of programs from the real compiler. Two that print different things never share a digest.

#![allow(clippy::unwrap_used)]
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::process::Command;

use downwind_binary::{DigestOptions, digest};
use tempfile::TempDir;

struct Program {
    file: Vec<u8>,
    output: Vec<u8>,
    options: DigestOptions,
}

impl Program {
    /// `main` calls the library's `run`.
    fn of(library: &str, is_optimised: bool) -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("a.rs"), library).unwrap();
        std::fs::write(folder.path().join("main.rs"), "fn main() { a::run() }").unwrap();
        for args in ["--crate-type=lib a.rs", "--extern=a=liba.rlib main.rs"] {
            let mut rustc = Command::new("rustc");
            rustc.current_dir(&folder).args(["--edition=2021", "--cap-lints=allow", "-g"]);
            if is_optimised {
                rustc.arg("-O");
            }
            rustc.args(args.split(' '));
            assert!(rustc.status().unwrap().success(), "{library}");
        }
        let path = folder.path().join("main");
        Self {
            file: std::fs::read(&path).unwrap(),
            output: Command::new(path).output().unwrap().stdout,
            options: DigestOptions { panic_lines: true, is_unoptimised: !is_optimised },
        }
    }

    fn digest(&self) -> downwind_schema::digest::Digest {
        digest(&self.file, self.options).unwrap()
    }
}

/// The program, and the same after one replacement.
fn pair(library: &str, old: &str, new: &str, is_optimised: bool) -> [Program; 2] {
    assert!(library.contains(old));
    [library, &library.replace(old, new)].map(|text| Program::of(text, is_optimised))
}

#[track_caller]
fn assert_told_apart(library: &str, old: &str, new: &str) {
    for is_optimised in [false, true] {
        let [before, after] = pair(library, old, new, is_optimised);
        assert_ne!(before.output, after.output, "the edit changes nothing");
        assert_ne!(before.digest(), after.digest(), "optimised: {is_optimised}");
    }
}

const TYPICAL: &str = r#"// top
    fn parse(text: &str) -> Result<u32, Box<dyn std::error::Error>> { Ok(text.parse::<u32>()? + 1) }
    pub fn run() {
        let words: Vec<String> = std::env::args().map(|word| word.len().min(1).to_string()).collect();
        assert!(words.len() < 5, "too many");
        println!("{}", parse(&words[0]).unwrap());
    }"#;

#[test]
fn unused_code_and_moved_lines_leave_the_digest_alone() {
    let unused = "pub fn unused() -> String { format!(\"{:?} more\", vec![1u8]) }\n\n";
    let [before, after] = pair(TYPICAL, "// top", unused, false);
    assert_eq!(before.digest(), after.digest());
    let strict = DigestOptions { panic_lines: false, is_unoptimised: true };
    assert_ne!(digest(&before.file, strict), digest(&after.file, strict));
}

#[test]
fn it_is_no_matter_which_crate_holds_the_copy_of_a_generic_function() {
    let used = r#"pub fn run() { println!("{}", format!("{:?}", std::env::args().count())) }"#;
    let wrapped = "pub fn run() { inner::run() }";
    let together = Program::of(&format!("mod inner {{ {used} }} {wrapped}"), false);
    let others = r#"mod other { pub fn unused() -> String { format!("{:?} x", 1usize) } }"#;
    let apart = Program::of(&format!("mod inner {{ {used} }} {wrapped} pub {others}"), false);
    assert_eq!(together.digest(), apart.digest());
}

#[test]
fn names_and_order_leave_the_digest_alone() {
    let first = "fn one() -> u8 { 1 }";
    let second = "fn two() -> u8 { 2 }";
    let run = r#"pub fn run() { println!("{} {}", one(), two()) }"#;
    let before = Program::of(&[first, second, run].join("\n"), false);
    let after = Program::of(&[second, first, run].join("\n").replace("two", "other"), false);
    assert_eq!(before.digest(), after.digest());
}

#[test]
fn changed_code_and_constants_show() {
    assert_told_apart(TYPICAL, "+ 1", "+ 2");
    let texts = r#"pub fn run() { println!("{:?}", std::hint::black_box(&["ab", "cd"])) }"#;
    assert_told_apart(texts, r#""ab", "cd""#, r#""cd", "ab""#);
    assert_told_apart(texts, "cd", r"cd\0");
}

#[test]
fn a_lost_terminator_shows() {
    // The texts differ in their trailing zeros alone, and no length is in the program.
    for (unit, terminated, bare) in [
        ("u8", r#""abc\0""#, r#""abc""#),
        ("u16", "[97u16, 98, 99, 100, 101, 0]", "[97u16, 98, 99, 100, 101]"),
    ] {
        let library = format!(
            r#"const START: *const {unit} = {terminated}.as_ptr();
            const NEXT: *const {unit} = [7; 9].as_ptr();
            pub fn run() {{
                let [start, _] = std::hint::black_box([START, NEXT]);
                print!("{{}}", (0..).take_while(|&at| unsafe {{ *start.add(at) }} != 0).count())
            }}"#
        );
        assert_told_apart(&library, terminated, bare);
    }
}

#[test]
fn a_lost_terminator_shows_beside_a_length_that_leaves_it_out() {
    let library = r#"const TEXTS: &[(*const u8, usize)] = &[("abc\0".as_ptr(), 3), ("other".as_ptr(), 5)];
        pub fn run() { print!("{}", unsafe { *std::hint::black_box(TEXTS)[0].0.add(3) }) }"#;
    assert_told_apart(library, r"abc\0", "abc");
}

#[test]
fn a_lost_alignment_shows() {
    for (item, reference) in [
        ("static PAGE: Page = Page([7; 4096]);", "&PAGE"),
        ("static mut PAGE: Page = Page([0; 4096]);", "&raw const PAGE"),
        ("const PAGE: &Page = &Page([7; 4096]);", "PAGE"),
        (
            "thread_local!(static PAGE: Page = const { Page([0; 4096]) });",
            "PAGE.with(|page| page as *const Page)",
        ),
    ] {
        let library = format!(
            r#"#[repr(C, align(4096))] struct Page([u8; 4096]); {item}
            pub fn run() {{ print!("{{}}", std::hint::black_box({reference} as *const Page) as usize % 4096) }}"#
        );
        let [before, after] = pair(&library, ", align(4096)", "", false);
        assert_eq!(before.output, b"0");
        assert_ne!(before.digest(), after.digest(), "{item}");
    }
}

/// Another static keeps the alignment of the section as it is.
#[test]
fn a_lost_alignment_shows_beside_a_larger_one() {
    let library = r#"#[repr(C, align(4096))] struct Page([u8; 4096]);
        #[repr(C, align(256))] struct Block([u8; 256]);
        static A: Page = Page([1; 4096]);
        static B: u8 = 2;
        static C: Block = Block([3; 256]);
        pub fn run() {
            let (_, _, block) = std::hint::black_box((&A, &B, &raw const C));
            print!("{}", block as usize % 256)
        }"#;
    assert_told_apart(library, ", align(256)", "");
}

#[test]
fn the_arms_of_a_match_show() {
    let library = r#"pub fn run() {
        match std::env::args().count() {
            1 => print!("a"), 2 => eprint!("b"), 3 => std::process::exit(0), 4 => panic!(), 5 => drop(vec![1]),
            _ => {}
        }
    }"#;
    assert_told_apart(library, r#"1 => print!("a"), 2"#, r#"2 => print!("a"), 1"#);
    let table = r#"pub fn run() {
        print!("{}", match std::env::args().count() { 1 => "a", 2 => "b", 3 => "c", 4 => "d", _ => "e" })
    }"#;
    assert_told_apart(table, r#"1 => "a", 2"#, r#"2 => "a", 1"#);
}

#[test]
fn statics_that_start_alike_are_two_things() {
    let library = r#"use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
        static A: AtomicU8 = AtomicU8::new(0);
        static B: AtomicU8 = AtomicU8::new(0);
        pub fn run() { A.store(1, SeqCst); B.store(2, SeqCst); print!("{}", A.load(SeqCst)) }"#;
    assert_told_apart(library, "A.load", "B.load");
}

#[test]
fn a_line_that_code_can_read_shows() {
    for library in [
        r#"pub fn run() { print!("{}", line!()) }"#,
        r#"#[track_caller] #[inline(never)] fn at() -> u32 { std::panic::Location::caller().line() }
        pub fn run() { print!("{}", at()) }"#,
        r#"#[derive(Debug)] struct At(u32);
        impl From<()> for At {
            #[track_caller] fn from(_: ()) -> At { At(std::panic::Location::caller().line()) }
        }
        fn fail() -> Result<(), At> { Ok(std::hint::black_box(Err(()))?) }
        pub fn run() { print!("{:?}", fail()) }"#,
        r#"pub fn run() {
            let mut seen = Vec::new();
            seen.push(std::panic::Location::caller());
            print!("{seen:?}")
        }"#,
        r#"pub fn run() {
            std::panic::set_hook(Box::new(|info| println!("{:?}", info.location())));
            std::env::args().nth(5).unwrap();
        }"#,
    ] {
        assert_told_apart(&format!("// top\n{library}"), "// top", "\n");
    }
}

#[test]
fn data_that_looks_like_a_location_shows() {
    let library = r#"const LIMITS: &[(&str, u32, u32)] = &[("a.rs", 100, 1)];
        pub fn run() { print!("{}", LIMITS.iter().next().unwrap().1) }"#;
    assert_told_apart(library, "100", "5");
}

#[test]
fn what_is_dropped_in_a_panic_shows() {
    let library = r#"struct Loud(u8);
        impl Drop for Loud { fn drop(&mut self) { println!("{}", self.0) } }
        fn fail() { std::env::args().nth(5).unwrap(); }
        pub fn run() { let loud = Loud(1); fail(); std::mem::forget(loud); }"#;
    assert_told_apart(
        library,
        "fail(); std::mem::forget(loud);",
        "std::mem::forget(loud); fail();",
    );
}

#[test]
fn a_damaged_file_causes_no_panic() {
    let Program { file, options, .. } = Program::of(TYPICAL, false);
    let mut random = fastrand::Rng::with_seed(1);
    assert_eq!(digest(b"#!/bin/sh\n", options), None);
    // The headers and the tables of the loader are at the two ends.
    let ends = [0..20_000, file.len() - 3_000..file.len()];
    let mut digests = std::collections::BTreeSet::new();
    for round in 0..40 {
        let mut damaged = file.clone();
        for _ in 0..1 + round % 8 {
            let at = random.usize(ends[round % 2].clone()) & !7;
            let value = [u64::MAX, u64::MAX - 7, 0, random.u64(..1 << 18)][random.usize(..4)];
            damaged[at..].iter_mut().zip(value.to_le_bytes()).for_each(|(old, new)| *old = new);
        }
        digests.insert(digest(&damaged, options));
    }
    assert!(digests.len() > 10);
}

#[test]
fn only_tests_with_a_static_or_a_setting_can_affect_each_other_in_their_process() {
    let has_state = |body: &str, optimisation: &str| {
        let folder = TempDir::new().unwrap();
        std::fs::write(
            folder.path().join("test.rs"),
            format!("#[test] fn run_test() {{ {body} }}"),
        )
        .unwrap();
        let mut rustc = Command::new("rustc");
        rustc.current_dir(&folder).args(["--edition=2021", "--test", optimisation, "test.rs"]);
        assert!(rustc.status().unwrap().success(), "{body}");
        downwind_binary::has_process_state(std::fs::File::open(folder.path().join("test")).unwrap())
    };
    let plain = r#"static WORDS: [&str; 1] = ["true"];
        let map: std::collections::HashMap<_, _> = std::env::vars().collect();
        std::process::Command::new(WORDS[map.len() % 1]).current_dir("/").status().unwrap();
        std::fs::read_dir("/").unwrap().for_each(|entry| println!("{:?}", entry.unwrap().metadata()));
        std::thread::spawn(|| std::fs::read_to_string("/dev/null")).join().unwrap().unwrap();"#;
    for optimisation in ["-Copt-level=0", "-Copt-level=3"] {
        assert!(!has_state(plain, optimisation), "{optimisation}");
        for body in [
            "static ONCE: std::sync::OnceLock<()> = std::sync::OnceLock::new(); ONCE.set(()).unwrap();",
            "thread_local!(static COUNT: std::cell::Cell<u8> = 0.into()); assert_eq!(COUNT.replace(1), 0);",
            r#"trait Count { fn next(&self) -> u8; }
            impl Count for std::path::Path { fn next(&self) -> u8 {
                static NEXT: std::sync::atomic::AtomicU8 = std::sync::atomic::AtomicU8::new(0);
                NEXT.fetch_add(1, std::sync::atomic::Ordering::SeqCst)
            } }
            assert_eq!(std::path::Path::new("").next(), 0);"#,
            r#"std::env::set_var("MODE", "fast");"#,
            r#"std::env::set_current_dir("/").unwrap();"#,
            "std::panic::set_hook(Box::new(|_| std::process::exit(1)));",
            r#"extern "C" { fn signal(number: i32, handler: usize); } unsafe { signal(13, 0) }"#,
        ] {
            assert!(has_state(body, optimisation), "{body} {optimisation}");
        }
    }
}

#[test]
fn a_macro_that_reads_more_than_its_tokens_is_told_from_one_that_does_not() {
    let may_read = |body: &str, optimisation: &str| {
        let folder = TempDir::new().unwrap();
        let code = format!(
            "use proc_macro::TokenStream; use std::path::Path;
            #[proc_macro] pub fn m(input: TokenStream) -> TokenStream {{
                let text = input.to_string(); let value = {{ {body} }};
                format!(\"{{value:?}}\").parse().unwrap()
            }}"
        );
        std::fs::write(folder.path().join("m.rs"), code).unwrap();
        let mut rustc = Command::new("rustc");
        rustc.current_dir(&folder).args(["--edition=2021", "--cap-lints=allow", optimisation]);
        rustc.args(["--crate-type=proc-macro", "--extern=proc_macro", "m.rs"]);
        assert!(rustc.status().unwrap().success(), "{body}");
        downwind_binary::may_read_outside(
            std::fs::File::open(folder.path().join("libm.so")).unwrap(),
        )
    };
    let plain = r#"static SEEN: std::sync::Mutex<u8> = std::sync::Mutex::new(0);
        eprintln!("{}", Path::new(&text).join("a").display());
        std::collections::HashMap::from([(text, *SEEN.lock().unwrap())])"#;
    for optimisation in ["-Copt-level=0", "-Copt-level=3"] {
        assert!(!may_read(plain, optimisation), "{optimisation}");
        for body in [
            "std::fs::read(text).ok()",
            "[text].map(std::env::var_os)",
            "Path::new(&text).exists()",
            "static ONCE: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
            ONCE.get_or_init(|| std::env::var(text).is_ok())",
            "Path::new(&text).is_file()",
            "std::process::Command::new(text).status().is_ok()",
            r#"extern "C" { fn getenv(name: *const u8) -> usize; } unsafe { getenv(text.as_ptr()) }"#,
        ] {
            assert!(may_read(body, optimisation), "{body} {optimisation}");
        }
    }
}
