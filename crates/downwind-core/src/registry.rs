//! The invalidator registry: each class of file that can change the graph or the configuration.

use std::fmt::Write;

/// Rises with every change to a rule or to the list of inert files.
pub const VERSION: u32 = 3;

/// One class of file, and how its changes are handled.
#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    /// The stable name that output uses.
    pub id: &'static str,
    /// How the class is recognised.
    pub recognised: Recognised,
    /// What follows a change to its targets, if anything can.
    pub evidence: Option<&'static str>,
    /// The widest set of targets that a change can affect.
    pub scope: &'static str,
    /// What a change does without the evidence.
    pub fallback: Fallback,
}

/// How the files of a [`Rule`] are found.
#[derive(Debug, PartialEq, Eq)]
pub enum Recognised {
    /// Files or folders with these paths, in the workspace's folder or any above it.
    Paths(&'static [&'static str]),
    /// These keys of the workspace's root manifest.
    RootKeys(&'static [&'static str]),
    /// By what the adapter finds, in words.
    Found(&'static str),
}

/// What happens to a change that no evidence models.
#[derive(Debug, PartialEq, Eq)]
pub enum Fallback {
    /// Every target is selected, and the outcome is `broadened`.
    Broaden,
    /// Every target is selected, and the outcome is `unknown`.
    Unknown,
}

macro_rules! rules {
    ($($title:literal { $($name:ident = $rule:expr;)* })*) => {
        $($(#[doc = concat!("See the row of [`RULES`] for `", stringify!($name), "`.")]
        pub static $name: Rule = $rule;)*)*

        /// Every rule.
        pub static RULES: &[&Rule] = &[$($(&$name,)*)*];

        /// The rules, under the names of the build systems that apply them.
        pub static SECTIONS: &[(&str, &[&Rule])] = &[$(($title, &[$(&$name),*])),*];
    };
}

const fn global(id: &'static str, recognised: Recognised) -> Rule {
    Rule { id, recognised, evidence: None, scope: "all", fallback: Fallback::Broaden }
}

const fn followed(
    id: &'static str,
    recognised: &'static str,
    evidence: &'static str,
    scope: &'static str,
) -> Rule {
    let recognised = Recognised::Found(recognised);
    Rule { id, recognised, evidence: Some(evidence), scope, fallback: Fallback::Unknown }
}

rules! {
  "Cargo" {
    MANIFEST = Rule {
        id: "manifest",
        recognised: Recognised::Found("The `Cargo.toml` of a member or of another path crate"),
        evidence: Some("`cargo metadata` on both sides, and the keys that it omits"),
        scope: "the crate, its dependents, and the users of features that it changes",
        fallback: Fallback::Unknown,
    };
    ROOT_MEMBERS = Rule {
        id: "root-members",
        recognised: Recognised::RootKeys(
            &["workspace.members", "workspace.exclude", "workspace.default-members"],
        ),
        evidence: Some("`cargo metadata` on both sides"),
        scope: "new members, and the users of features that change",
        fallback: Fallback::Unknown,
    };
    ROOT_INHERITED = Rule {
        id: "root-inherited",
        recognised: Recognised::RootKeys(
            &["workspace.dependencies", "workspace.package", "workspace.lints"],
        ),
        evidence: Some("Each crate's manifest, with what it inherits filled in"),
        scope: "the crates that inherit the changed key, and their dependents",
        fallback: Fallback::Unknown,
    };
    ROOT_PATCH = Rule {
        id: "root-patch",
        recognised: Recognised::RootKeys(&["patch", "replace"]),
        evidence: Some("The resolved graph on both sides"),
        scope: "the users of the patched crate",
        fallback: Fallback::Broaden,
    };
    LOCKFILE = Rule {
        id: "lockfile",
        recognised: Recognised::Found("`Cargo.lock` in the workspace's folder, or where `resolver.lockfile-path` puts it"),
        evidence: Some("The resolved graph on both sides, with each package's source and checksum"),
        scope: "the users of the changed packages",
        fallback: Fallback::Broaden,
    };
    RESOLUTION = Rule {
        id: "resolution",
        recognised: Recognised::Found("Any change in meaning to a manifest or the lockfile"),
        evidence: Some("`cargo tree --workspace` in a scratch skeleton of each side"),
        scope: "the crates whose build has other features",
        fallback: Fallback::Broaden,
    };
    ROOT_PROFILE = global("root-profile", Recognised::RootKeys(&["profile"]));
    ROOT_OTHER = global(
        "root-other",
        Recognised::Found(
            "Any other workspace-wide key, such as `workspace.resolver` or `workspace.metadata`",
        ),
    );
    CARGO_CONFIG = global(
        "cargo-config",
        Recognised::Paths(&[".cargo/config.toml", ".cargo/config"]),
    );
    TOOLCHAIN = global("toolchain", Recognised::Paths(&["rust-toolchain.toml", "rust-toolchain"]));
    NEXTEST_CONFIG = global("nextest-config", Recognised::Paths(&[".config/nextest.toml"]));
    SQLX = Rule {
        id: "sqlx",
        recognised: Recognised::Paths(&[".sqlx", "sqlx-data.json"]),
        evidence: Some("A dependency on a package whose name starts with `sqlx`"),
        scope: "crates that use sqlx",
        fallback: Fallback::Broaden,
    };
    UNOWNED_FILE = global(
        "unowned-file",
        Recognised::Found("A file that no crate owns, nothing names, and that is not inert"),
    );
  }
  "Bazel" {
    BUILD_FILE = followed(
        "build-file",
        "A BUILD file, or a file that its globs gain or lose",
        "The attributes and edges of each target, on both sides",
        "the tests that reach a changed target",
    );
    STARLARK_FILE = followed(
        "starlark-file",
        "A `.bzl` file that a package loads",
        "The targets that its macros make, and Bazel's hash of each rule's code",
        "the tests that reach a target of its rules or macros",
    );
    PACKAGE_LIST = followed(
        "package-list",
        "`.bazelignore` or `REPO.bazel`",
        "The targets on both sides",
        "the tests that appear, and those that reach a changed target",
    );
    MODULE_FILE = Rule {
        fallback: Fallback::Broaden,
        ..followed(
            "module-file",
            "`MODULE.bazel`, or a file that it includes",
            "The targets and files of each repository, and the names that lead to it",
            "the users of the changed repositories; all, for the module's own name",
        )
    };
    MODULE_LOCKFILE = followed(
        "module-lockfile",
        "`MODULE.bazel.lock`",
        "The targets and files of each repository",
        "the users of the changed targets",
    );
    REPOSITORY_INPUT = followed(
        "repository-input",
        "A file that a module extension or repository rule loads or reads, such as a lockfile or a patch",
        "The targets and files of each repository",
        "the users of the changed targets",
    );
    LOCAL_OVERRIDE = followed(
        "local-override",
        "A file of a module or repository that is kept in the checkout",
        "Its targets, with their sources traced back to the checkout",
        "the users of the changed targets",
    );
    BAZEL_TOOLCHAIN = followed(
        "bazel-toolchain",
        "A toolchain, its registration or its sources",
        "The toolchains that analysis resolves for each target",
        "the tests that reach a target which uses it",
    );
    PLATFORM = global(
        "platform",
        Recognised::Found("A platform that is in use, or a call of `register_execution_platforms`"),
    );
    BAZELRC = global(
        "bazelrc",
        Recognised::Found("An rc file or a file that it imports, comments and spacing aside"),
    );
    BAZEL_VERSION = global(
        "bazel-version",
        Recognised::Paths(&[".bazelversion", ".bazeliskrc", "tools/bazel"]),
    );
    WORKSPACE_FILE = followed(
        "workspace-file",
        "`WORKSPACE`, `WORKSPACE.bazel` or `WORKSPACE.bzlmod`, where Bazel reads it",
        "The targets and files of each repository",
        "the users of the changed repositories; all, for the workspace's own name",
    );
    OPTION_FILE = global(
        "option-file",
        Recognised::Found("A file that an option names, such as a status script, or `platform_mappings`"),
    );
    GIT_ATTRIBUTES = global(
        "git-attributes",
        Recognised::Found("A line of a `.gitattributes` that changes what is checked out, as `eol` or `filter` does"),
    );
    UNSUPPORTED_OPTION = Rule {
        fallback: Fallback::Unknown,
        ..global(
            "unsupported-option",
            Recognised::Found(
                "Any change under `--aspects`, `--experimental_action_listener` or `--package_path`",
            ),
        )
    };
  }
  "Cargo and Bazel" {
    DOWNWIND_CONFIG = global("downwind-config", Recognised::Paths(&["downwind.toml"]));
    GLOBAL_INPUT = global("global-input", Recognised::Found("A match of `global_inputs`"));
    CI_CONFIG = global(
        "ci-config",
        Recognised::Found("A CI file that runs downwind, itself or through a file that it names"),
    );
  }
}

impl Rule {
    /// The paths or keys by which this rule is recognised; none if it goes by something else.
    pub fn patterns(&self) -> &'static [&'static str] {
        match self.recognised {
            Recognised::Paths(patterns) | Recognised::RootKeys(patterns) => patterns,
            Recognised::Found(_) => &[],
        }
    }
}

/// The registry as the Markdown sections in the docs.
pub fn markdown() -> String {
    let section = |&(title, rules)| format!("## {title}\n\n{}", markdown_table(rules));
    Vec::from_iter(SECTIONS.iter().map(section)).join("\n")
}

fn markdown_table(rules: &[&Rule]) -> String {
    let mut table = String::from(
        "| Rule | Recognised by | Evidence | Widest scope | Without the evidence |\n|---|---|---|---|---|\n",
    );
    for rule in rules {
        let patterns = format!("`{}`", rule.patterns().join("`, `"));
        let recognised = match rule.recognised {
            Recognised::Paths(_) => patterns,
            Recognised::RootKeys(_) => format!("{patterns} in the root manifest"),
            Recognised::Found(words) => words.to_owned(),
        };
        let fallback = match rule.fallback {
            Fallback::Broaden => "all, `broadened`",
            Fallback::Unknown => "all, `unknown`",
        };
        let (id, evidence, scope) = (rule.id, rule.evidence.unwrap_or("None"), rule.scope);
        let _ = writeln!(table, "| `{id}` | {recognised} | {evidence} | {scope} | {fallback} |");
    }
    table
}
