//! The rules of the architecture that the compiler does not hold. These tests read the sources.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use regex_lite::Regex;
use walkdir::WalkDir;

use crate::docs::own_file;

/// A module's path inside its crate, such as `["record", "verify"]`.
type ModulePath = Vec<String>;

/// One file of a crate's `src`.
struct Source {
    path: PathBuf,
    module: ModulePath,
    /// Its text, without comments and unit tests.
    code: String,
}

fn sources(crate_name: &str) -> Vec<Source> {
    let root = own_file(&format!("crates/{crate_name}/src"));
    let mut sources = Vec::new();
    for entry in WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        if path.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let relative = path.strip_prefix(&root).unwrap().with_extension("");
        let names = relative.iter().map(|name| name.to_string_lossy().into_owned());
        let module = names.filter(|name| name != "mod" && name != "lib").collect();
        let text = fs::read_to_string(&path).unwrap();
        let before_tests = text.split("#[cfg(test)]\nmod tests").next().unwrap();
        let lines = before_tests.lines().filter(|line| !line.trim_start().starts_with("//"));
        sources.push(Source { path, module, code: lines.collect::<Vec<_>>().join("\n") });
    }
    assert!(!sources.is_empty(), "{crate_name} has no sources");
    sources
}

fn crate_names() -> Vec<String> {
    let entries = fs::read_dir(own_file("crates")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[track_caller]
fn assert_never_written(pattern: &str, crate_name: &str) {
    let pattern = Regex::new(pattern).unwrap();
    for Source { path, code, .. } in sources(crate_name) {
        let line = code.lines().find(|line| pattern.is_match(line));
        assert_eq!(line, None, "in {}", path.display());
    }
}

#[test]
fn the_core_and_the_engine_name_no_build_system() {
    for crate_name in ["downwind-core", "downwind-engine"] {
        assert_never_written("(?i)cargo|nextest|bazel", crate_name);
    }
}

#[test]
fn the_pure_crates_have_no_files_processes_or_clock() {
    for crate_name in ["downwind-schema", "downwind-core", "downwind-report"] {
        assert_never_written(r"\b(fs|env|process|net)::|::now\(", crate_name);
    }
}

#[test]
fn the_engine_neither_prints_nor_reads_the_environment() {
    assert_never_written(r"println!|\benv::|io::std(out|err)", "downwind-engine");
}

#[test]
fn unix_calls_stay_where_a_port_would_look_for_them() {
    let allowed = ["downwind-os", "downwind-trace", "downwind-testkit"];
    for crate_name in crate_names().iter().filter(|name| !allowed.contains(&name.as_str())) {
        assert_never_written(r"\bos::(unix|fd|linux)\b|\b(libc|nix|rustix|procfs)::", crate_name);
    }
}

/// The modules that a source names through `crate::` or `super::`.
fn used_modules(source: &Source, modules: &BTreeSet<&ModulePath>) -> Vec<ModulePath> {
    let path_pattern = Regex::new(r"\b(?:crate|super)(?:::\w+|::\{)+").unwrap();
    let mut used = Vec::new();
    for found in path_pattern.find_iter(&source.code) {
        let mut module = source.module.clone();
        for segment in found.as_str().split("::") {
            match segment {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                name => module.push(name.to_owned()),
            }
        }
        // The last segments name an item.
        while !module.is_empty() && !modules.contains(&module) {
            module.pop();
        }
        used.push(module);
    }
    used
}

/// What each module uses beside it. A use from one folder into another counts for the two folders.
fn uses_among_siblings(sources: &[Source]) -> BTreeMap<ModulePath, BTreeSet<ModulePath>> {
    let modules = sources.iter().map(|source| &source.module).collect();
    let mut uses: BTreeMap<ModulePath, BTreeSet<ModulePath>> = BTreeMap::new();
    for source in sources {
        for used in used_modules(source, &modules) {
            let pairs = source.module.iter().zip(&used);
            let shared = pairs.take_while(|(ours, theirs)| ours == theirs).count();
            let sibling = |path: &ModulePath| path.iter().take(shared + 1).cloned().collect();
            if used != source.module {
                uses.entry(sibling(&source.module)).or_default().insert(sibling(&used));
            }
        }
    }
    uses
}

#[test]
fn no_modules_form_a_cycle() {
    let mut cycles = BTreeMap::new();
    for crate_name in crate_names() {
        let mut uses = uses_among_siblings(&sources(&crate_name));
        // Taking away, again and again, each module that uses none of the rest leaves the cycles.
        loop {
            let left: BTreeSet<ModulePath> = uses.keys().cloned().collect();
            uses.retain(|_, used| {
                used.retain(|module| left.contains(module));
                !used.is_empty()
            });
            if uses.len() == left.len() {
                break;
            }
        }
        if !uses.is_empty() {
            cycles.insert(crate_name, uses);
        }
    }
    assert!(cycles.is_empty(), "{cycles:?}");
}
