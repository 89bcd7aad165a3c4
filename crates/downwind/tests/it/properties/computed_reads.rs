//! Tests, build scripts and macros that read files and variables by computed names. A clean run of
//! Cargo says which tests fail, and the model which of them have new inputs.

use std::collections::{BTreeMap, BTreeSet};

use downwind_testkit::{Crate, Repo, Workspace, journal_entry};
use fastrand::Rng;

use super::{is_full_run, seeds};
use crate::fixtures::trusting;

const WORKSPACES: u64 = 2;
const CHANGES_PER_WORKSPACE: usize = 8;
const CRATES: usize = 4;
/// Of each kind.
const SOURCES: usize = 3;
/// A test fails if anything that it rests on has read this.
const BAD: &str = "bad";

/// Something to read. Each is absent or holds a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    TrackedFile(usize),
    IgnoredFile(usize),
    /// The word is the name of its one entry.
    Folder(usize),
    Variable(usize),
}

/// Who reads a source for a crate.
#[derive(Debug)]
struct Member {
    by_test: Source,
    by_script: Option<Source>,
    by_macro: Option<Source>,
    /// An earlier member.
    dependency: Option<usize>,
}

type Words = BTreeMap<Source, &'static str>;

impl Source {
    fn random(rng: &mut Rng) -> Self {
        [Self::TrackedFile, Self::IgnoredFile, Self::Folder, Self::Variable][rng.usize(..4)](
            rng.usize(..SOURCES),
        )
    }

    fn name(self) -> String {
        match self {
            Self::TrackedFile(number) => format!("data/tracked{number}"),
            Self::IgnoredFile(number) => format!("data/ignored{number}"),
            Self::Folder(number) => format!("data/folder{number}"),
            Self::Variable(number) => format!("WORD_{number}"),
        }
    }

    /// A Rust expression for its word. The name is spelt backwards.
    fn expression(self) -> String {
        let computed = |text: String| {
            format!(
                "{:?}.chars().rev().collect::<String>()",
                text.chars().rev().collect::<String>()
            )
        };
        let path = format!(
            r#"std::env::var("CARGO_MANIFEST_DIR").unwrap() + &{}"#,
            computed(format!("/../../{}", self.name()))
        );
        match self {
            Self::TrackedFile(_) | Self::IgnoredFile(_) => {
                format!("std::fs::read_to_string({path}).unwrap_or_default()")
            }
            Self::Folder(_) => format!(
                "std::fs::read_dir({path}).into_iter().flatten().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect::<String>()"
            ),
            Self::Variable(_) => {
                format!("std::env::var({}).unwrap_or_default()", computed(self.name()))
            }
        }
    }

    fn set(self, repo: &Repo, word: Option<&str>) {
        if repo.path(self.name()).exists() {
            repo.remove(&self.name());
        }
        match (self, word) {
            (Self::Variable(_), _) | (_, None) => {}
            (Self::Folder(_), Some(word)) => repo.write(format!("{}/{word}", self.name()), ""),
            (_, Some(word)) => repo.write(self.name(), word),
        }
    }
}

fn random_members(rng: &mut Rng) -> Vec<Member> {
    let member = |position: usize| Member {
        by_test: Source::random(rng),
        by_script: rng.bool().then(|| Source::random(rng)),
        by_macro: rng.bool().then(|| Source::random(rng)),
        dependency: (position > 0 && rng.bool()).then(|| rng.usize(..position)),
    };
    (0..CRATES).map(member).collect()
}

fn workspace(members: &[Member]) -> Workspace {
    let mut macros = Crate::empty("macros")
        .manifest("[lib]\nproc-macro = true\ndoctest = false\ntest = false")
        .code("extern crate proc_macro;");
    let mut workspace = Workspace::new().file("data/.gitignore", "ignored*\n");
    for (position, member) in members.iter().enumerate() {
        let name = format!("m{position}");
        let mut package = Crate::empty(&name).manifest("[lib]\ndoctest = false\ntest = false");
        let mut words = vec!["String::new()".to_owned()];
        if let Some(source) = member.by_script {
            let prints = format!(
                r#"println!("cargo::rerun-if-changed=build.rs\ncargo::rustc-env=WORD={{}}", {});"#,
                source.expression()
            );
            package = package.build_script(&prints);
            words.push(r#"env!("WORD")"#.to_owned());
        }
        if let Some(source) = member.by_macro {
            macros = macros.code(&format!(
                r#"#[proc_macro] pub fn {name}(_: proc_macro::TokenStream) -> proc_macro::TokenStream {{ format!("{{:?}}", {}).parse().unwrap() }}"#,
                source.expression()
            ));
            package = package.dep("macros");
            words.push(format!("macros::{name}!()"));
        }
        if let Some(dependency) = member.dependency {
            package = package.dep(&*format!("m{dependency}"));
            words.push(format!("&m{dependency}::words()"));
        }
        let test = format!(
            "{} if ({name}::words() + &{}).contains({BAD:?}) {{ {} panic!() }}",
            journal_entry(&name),
            member.by_test.expression(),
            journal_entry(&format!("failed {name}")),
        );
        workspace = workspace.with(
            package
                .code(&format!("pub fn words() -> String {{ {} }}", words.join(" + ")))
                .test(&test),
        );
    }
    trusting(workspace.with(macros), "")
}

/// The words that a member's test rests on.
fn inputs(members: &[Member], position: usize, words: &Words) -> Vec<Option<&'static str>> {
    let chain = std::iter::successors(Some(&members[position]), |member| {
        Some(&members[member.dependency?])
    });
    let of_builds = chain.flat_map(|member| [member.by_script, member.by_macro]).flatten();
    of_builds.chain([members[position].by_test]).map(|source| words.get(&source).copied()).collect()
}

fn with_variables(repo: &Repo, words: &Words) -> Repo {
    let variables = words.iter().filter(|(source, _)| matches!(source, Source::Variable(_)));
    variables.fold(repo.clone(), |repo, (source, word)| repo.with_env(&source.name(), word))
}

#[test]
fn exactly_the_tests_with_new_or_failing_inputs_run() {
    let mut failures = 0;
    let mut skips = 0;
    for seed in seeds(WORKSPACES) {
        let mut rng = Rng::with_seed(seed);
        let members = random_members(&mut rng);
        let repo = workspace(&members).build();
        let read: Vec<Source> = members
            .iter()
            .flat_map(|member| [Some(member.by_test), member.by_script, member.by_macro])
            .flatten()
            .collect();
        let mut words = Words::new();
        let mut passes = BTreeSet::new();
        for _ in 0..=CHANGES_PER_WORKSPACE {
            let repo = with_variables(&repo, &words);
            repo.with_env("CARGO_TARGET_DIR", repo.scratch_folder())
                .cargo("test --workspace --no-fail-fast");
            let mut expected = repo.take_journal();
            let failed: Vec<String> =
                expected.extract_if(.., |entry| entry.starts_with("failed")).collect();
            assert_eq!(expected.len(), CRATES, "bad fixture: Cargo has not run every test");
            expected.retain(|name| {
                let position = name[1..].parse().unwrap();
                failed.contains(&format!("failed {name}"))
                    || passes.insert((position, inputs(&members, position, &words)))
            });
            failures += failed.len();
            skips += CRATES - expected.len();

            let expected: Vec<&str> = expected.iter().chain(&failed).map(String::as_str).collect();
            repo.test().assert_code(i32::from(!failed.is_empty())).assert_journal(&expected);

            let source = if rng.u8(..4) == 0 {
                Source::random(&mut rng)
            } else {
                read[rng.usize(..read.len())]
            };
            let word = [None, Some("one"), Some("two"), Some(BAD)][rng.usize(..4)];
            eprintln!("{source:?} becomes {word:?} in {members:?}");
            source.set(&repo, word);
            words.remove(&source);
            words.extend(word.map(|word| (source, word)));
            if rng.bool() {
                repo.commit_to_base();
            }
        }
    }
    if is_full_run(WORKSPACES) {
        assert!(failures > 0 && skips > 0, "{failures} failures and {skips} skips show too little");
    }
}
