//! The meaning of a manifest. Every key counts, except for spellings that Cargo treats alike.

use std::collections::BTreeSet;

use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use toml::{Table, Value};

use super::package::{
    ArtifactUse, CargoTarget, Dependency, DependencyKind, Origin, Package, TargetKind,
};

const DEPENDENCY_TABLES: &[(&str, DependencyKind)] = &[
    ("dependencies", DependencyKind::Normal),
    ("build-dependencies", DependencyKind::Build),
    ("build_dependencies", DependencyKind::Build),
    ("dev-dependencies", DependencyKind::Dev),
    ("dev_dependencies", DependencyKind::Dev),
];
const OTHER_TARGETS: &[&str] = &["bin", "test", "bench", "example"];
const PACKAGE_KEYS: &[&str] = &["package", "lib", "features", "lints", "badges", "target"];

/// A parsed manifest and its folder.
pub(super) struct Manifest {
    pub(super) folder: RepoPath,
    pub(super) table: Table,
}

/// One entry of a dependency table, in normal form.
struct Declaration {
    platform: String,
    alias: String,
    kind: DependencyKind,
    details: Table,
    origin: Origin,
}

impl Manifest {
    pub(super) fn get(&self, path: &[&str]) -> Option<&Value> {
        let (first, rest) = path.split_first()?;
        rest.iter().try_fold(self.table.get(*first)?, |value, key| value.get(key))
    }

    /// Whether a target has `harness = false`, which `cargo metadata` leaves out.
    pub(super) fn has_own_harness(&self, target: &CargoTarget) -> bool {
        let is_target =
            |entry: &&Value| entry.get("name").and_then(Value::as_str) == Some(&target.name);
        let listed = |key| self.get(&[key])?.as_array()?.iter().find(is_target);
        let entry = match target.kind {
            TargetKind::BuildScript => None,
            TargetKind::Binary => listed("bin"),
            TargetKind::Example => listed("example"),
            TargetKind::Test => listed("test"),
            TargetKind::Bench => listed("bench"),
            TargetKind::Library | TargetKind::SharedLibrary | TargetKind::ProcMacro => {
                self.get(&["lib"])
            }
        };
        entry.and_then(|entry| entry.get("harness")?.as_bool()) == Some(false)
    }

    /// What the manifest means for the library, and what for the other targets.
    pub(super) fn meanings(&self, root: &Manifest) -> (Digest, Digest) {
        let mut library = Encoder::new("library manifest");
        let mut tests = Encoder::new("test manifest");
        for (key, value) in &self.table {
            let encoder = if OTHER_TARGETS.contains(&&**key) { &mut tests } else { &mut library };
            match (&**key, value) {
                ("package", Value::Table(_)) => encode(encoder.bytes(key), &self.package(root)),
                ("features", Value::Table(features)) => {
                    let sorted = features.iter().map(|(name, list)| {
                        (name.clone(), sorted_set(list.as_array().into_iter().flatten()))
                    });
                    encode(encoder.bytes(key), &Value::Table(sorted.collect()));
                }
                ("lints", _) => {
                    encode(encoder.bytes(key), root.fill(value, &["workspace", "lints"]))
                }
                ("target", _) => {}
                _ if is_dependency_table(key)
                    || self.folder == root.folder && is_workspace_key(key) => {}
                _ => encode(encoder.bytes(key), value),
            }
        }
        for declaration in self.declarations(root) {
            let Declaration { platform, alias, kind, details, .. } = declaration;
            let encoder = if kind == DependencyKind::Dev { &mut tests } else { &mut library };
            encode(
                encoder.number(kind as u64).bytes(platform).bytes(alias),
                &Value::Table(details),
            );
        }
        (library.finish(), tests.finish())
    }

    /// The values that Cargo passes to tests as `CARGO_PKG_*`, and the rest of their table.
    pub(super) fn description(&self, root: &Manifest) -> Digest {
        let mut encoder = Encoder::new("package table");
        encode(&mut encoder, &self.package(root));
        encoder.finish()
    }

    fn package(&self, root: &Manifest) -> Value {
        let inherit = |(key, value): (&String, &Value)| {
            (key.clone(), root.fill(value, &["workspace", "package", key]).clone())
        };
        let own = self.get(&["package"]).and_then(Value::as_table).into_iter().flatten();
        Value::Table(own.map(inherit).collect())
    }

    /// The keys of a root manifest that are about the whole workspace.
    pub(super) fn root_keys(&self) -> Vec<(String, Digest)> {
        let workspace = self.get(&["workspace"]).and_then(Value::as_table).into_iter().flatten();
        let top = self.table.iter().filter(|(key, _)| is_workspace_key(key) && *key != "workspace");
        (workspace.map(|(key, value)| (format!("workspace.{key}"), value)))
            .chain(top.map(|(key, value)| (key.clone(), value)))
            .map(|(key, value)| {
                let mut encoder = Encoder::new("root key");
                encode(&mut encoder, value);
                (key, encoder.finish())
            })
            .collect()
    }

    pub(super) fn uses_first_resolver(&self) -> bool {
        let text = |path: &[&str]| {
            self.get(path)
                .map(|value| self.fill(value, &["workspace", "package", "edition"]))
                .and_then(Value::as_str)
        };
        match text(&["workspace", "resolver"]).or_else(|| text(&["package", "resolver"])) {
            Some(resolver) => resolver == "1",
            None => text(&["package", "edition"]).is_none_or(|edition| edition < "2021"),
        }
    }

    /// The path crates in `[patch]` and `[replace]`. Cargo's config has the same form.
    pub(super) fn patches(&self) -> Vec<Origin> {
        let values = |value| Value::as_table(value).into_iter().flat_map(Table::values);
        let tables =
            self.table.get("patch").into_iter().flat_map(values).chain(self.table.get("replace"));
        tables
            .flat_map(values)
            .filter_map(|entry| Some(self.origin(entry.get("path")?.as_str()?)))
            .collect()
    }

    /// Describes a path crate that is no member, and that `cargo metadata --no-deps` leaves out.
    pub(super) fn non_member(&self, root: &Manifest) -> Package {
        let text = |path: &[&str]| self.get(path).and_then(Value::as_str);
        let version = self
            .get(&["package", "version"])
            .map(|value| root.fill(value, &["workspace", "package", "version"]));
        let name = text(&["package", "name"]).unwrap_or_default().to_owned();
        let is_macro = ["proc-macro", "proc_macro"]
            .iter()
            .any(|key| self.get(&["lib", key]).and_then(Value::as_bool) == Some(true));
        let target = |kind, path: &str| CargoTarget {
            name: name.clone(),
            kind,
            source: self.folder.join(path),
            is_tested: false,
            has_doctests: false,
            is_conditional: false,
            is_linkable: kind != TargetKind::BuildScript,
            is_dylib: false,
            has_own_harness: false,
        };
        let library = if is_macro { TargetKind::ProcMacro } else { TargetKind::Library };
        let dependency = |declaration: Declaration| {
            let text = |key| declaration.details.get(key).and_then(Value::as_str);
            let artifact = declaration.details.get("artifact").map(|kinds| {
                let kinds = kinds.as_array().map_or(std::slice::from_ref(kinds), Vec::as_slice);
                ArtifactUse::new(kinds.iter().filter_map(Value::as_str), text("target").is_some())
            });
            Dependency {
                artifact,
                name: text("package").unwrap_or(&declaration.alias).to_owned(),
                requirement: text("version").unwrap_or("*").to_owned(),
                alias: declaration.alias,
                kind: declaration.kind,
                origin: declaration.origin,
            }
        };
        let built = self
            .declarations(root)
            .into_iter()
            .filter(|declaration| declaration.kind != DependencyKind::Dev);
        let (library_meaning, test_meaning) = self.meanings(root);
        Package {
            version: version.and_then(Value::as_str).unwrap_or("0.0.0").to_owned(),
            folder: self.folder.clone(),
            is_member: false,
            dependencies: built.map(dependency).collect(),
            targets: vec![
                target(library, text(&["lib", "path"]).unwrap_or("src/lib.rs")),
                target(TargetKind::BuildScript, text(&["package", "build"]).unwrap_or("build.rs")),
            ],
            features: Vec::new(),
            readme: text(&["package", "readme"]).map(str::to_owned),
            license_file: text(&["package", "license-file"]).map(str::to_owned),
            name,
            description: self.description(root),
            library_meaning,
            test_meaning,
        }
    }

    /// The binaries of a path crate that is no member. Those in `src/bin` are found by their place.
    pub(super) fn binaries(&self) -> Vec<CargoTarget> {
        let listed = self.get(&["bin"]).and_then(Value::as_array).into_iter().flatten();
        let paths = listed.filter_map(|binary| binary.get("path")?.as_str());
        let target = |path: &str| CargoTarget {
            name: path.to_owned(),
            kind: TargetKind::Binary,
            source: self.folder.join(path),
            is_tested: false,
            has_doctests: false,
            is_conditional: false,
            is_linkable: false,
            is_dylib: false,
            has_own_harness: false,
        };
        paths.chain(["src/main.rs"]).map(target).collect()
    }

    /// The value at `path` of this root manifest if `value` says to inherit it; else `value`.
    fn fill<'a>(&'a self, value: &'a Value, path: &[&str]) -> &'a Value {
        if inherits(value) { self.get(path).unwrap_or(value) } else { value }
    }

    fn origin(&self, path: &str) -> Origin {
        self.folder.join(path).map_or_else(|| Origin::Outside(path.to_owned()), Origin::Folder)
    }

    fn declarations(&self, root: &Manifest) -> Vec<Declaration> {
        let platforms = self.get(&["target"]).and_then(Value::as_table).into_iter().flatten();
        let platforms =
            platforms.filter_map(|(platform, tables)| Some((&**platform, tables.as_table()?)));
        let mut found = Vec::new();
        for (platform, tables) in [("", &self.table)].into_iter().chain(platforms) {
            for &(key, kind) in DEPENDENCY_TABLES {
                for (alias, value) in
                    tables.get(key).and_then(Value::as_table).into_iter().flatten()
                {
                    let (details, origin) = self.normal_form(root, alias, value);
                    found.push(Declaration {
                        platform: platform.to_owned(),
                        alias: alias.clone(),
                        kind,
                        details,
                        origin,
                    });
                }
            }
        }
        found
    }

    fn normal_form(&self, root: &Manifest, alias: &str, value: &Value) -> (Table, Origin) {
        let table = |value: &Value| match value {
            Value::Table(table) => table.clone(),
            version => Table::from_iter([("version".to_owned(), version.clone())]),
        };
        let mut details = table(root.fill(value, &["workspace", "dependencies", alias]));
        let mut features: Vec<_> = details.remove("features").into_iter().collect();
        let owner = if inherits(value) { root } else { self };
        let origin = details
            .get("path")
            .and_then(Value::as_str)
            .map_or(Origin::ThirdParty, |path| owner.origin(path));
        if inherits(value) {
            for (key, own) in table(value) {
                match &*key {
                    "workspace" => {}
                    "features" => features.push(own),
                    "optional" => {
                        details.insert(key, own);
                    }
                    // How it combines with the inherited value is for Cargo to say.
                    _ => {
                        details.insert(format!("own {key}"), own);
                    }
                }
            }
        }
        details.insert(
            "features".to_owned(),
            sorted_set(features.iter().filter_map(Value::as_array).flatten()),
        );
        if let Origin::Folder(folder) = &origin {
            details.insert("path".to_owned(), folder.to_text().as_ref().into());
        }
        if let Some(Ok(requirement)) =
            details.get("version").and_then(Value::as_str).map(semver::VersionReq::parse)
        {
            details.insert("version".to_owned(), requirement.to_string().into());
        }
        details.retain(|key, value| {
            !matches!(
                (key, value.as_bool()),
                ("optional", Some(false)) | ("default-features", Some(true))
            )
        });
        (details, origin)
    }
}

fn inherits(value: &Value) -> bool {
    value.get("workspace").and_then(Value::as_bool) == Some(true)
}

pub(crate) fn is_dependency_table(key: &str) -> bool {
    DEPENDENCY_TABLES.iter().any(|(name, _)| *name == key)
}

fn is_workspace_key(key: &str) -> bool {
    !PACKAGE_KEYS.contains(&key) && !OTHER_TARGETS.contains(&key) && !is_dependency_table(key)
}

fn sorted_set<'a>(values: impl Iterator<Item = &'a Value>) -> Value {
    let names: BTreeSet<&str> = values.filter_map(Value::as_str).collect();
    names.into_iter().collect::<Vec<_>>().into()
}

/// Tables iterate in key order, so the layout of the file makes no difference.
fn encode(encoder: &mut Encoder, value: &Value) {
    encoder.bytes(value.type_str());
    match value {
        Value::Table(table) => {
            encoder.number(table.len() as u64);
            for (key, value) in table {
                encode(encoder.bytes(key), value);
            }
        }
        Value::Array(values) => {
            encoder.number(values.len() as u64);
            for value in values {
                encode(encoder, value);
            }
        }
        Value::String(text) => {
            encoder.bytes(text);
        }
        scalar => {
            encoder.bytes(scalar.to_string());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meanings(root: &str, member: &str) -> (Digest, Digest) {
        let manifest = |folder, text: &str| Manifest {
            folder: RepoPath::new(folder),
            table: text.parse().unwrap(),
        };
        manifest("a", member).meanings(&manifest("", root))
    }

    #[test]
    fn spelling_order_and_inheritance_do_not_change_the_meaning() {
        let plain =
            "[package]\nversion='1.0.0'\n[dependencies]\nx='1'\ny={path='../y',features=['p','q']}";
        let root = "[workspace]\npackage.version='1.0.0'\ndependencies.y={path='y',features=['q']}";
        let respelt = "# why\n[dependencies.y]\nworkspace=true\nfeatures=['p']\n[dependencies.x]\n\
                       version='^1'\noptional=false\n[package]\nversion.workspace=true";
        assert_eq!(meanings("", plain), meanings(root, respelt));
    }

    #[test]
    fn each_key_reaches_the_library_or_only_the_tests() {
        let (library, tests) = meanings("", "");
        for text in [
            "[dev-dependencies]\nx='1'",
            "[target.'cfg(unix)'.dev-dependencies]\nx='1'",
            "[[test]]\nharness=false",
        ] {
            assert!(meanings("", text).0 == library && meanings("", text).1 != tests, "{text}");
        }
        for text in
            ["[target.'cfg(unix)'.build-dependencies]\nx='1'", "[lib]\nname='b'", "[hints]\nx=true"]
        {
            assert_ne!(meanings("", text).0, library, "{text}");
        }
        let lints = |level| {
            meanings(
                &format!("[workspace.lints.rust]\nunused='{level}'"),
                "[lints]\nworkspace=true",
            )
        };
        assert_ne!(lints("deny"), lints("warn"));
    }
}
