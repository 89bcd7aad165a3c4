//! The classes of file whose change widens a selection. Each build system adds its own.

/// Rises with every change to a rule of any build system, or to the list of inert files.
pub const RULES_VERSION: u32 = 4;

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

/// A file that nothing accounts for.
pub static UNOWNED_FILE: Rule = Rule::global(
    "unowned-file",
    Recognised::Found("A file that no crate owns, nothing names, and that is not inert"),
);
/// downwind's own config.
pub static DOWNWIND_CONFIG: Rule =
    Rule::global("downwind-config", Recognised::Paths(&["downwind.toml"]));
/// A file that config declares as an input of everything.
pub static GLOBAL_INPUT: Rule =
    Rule::global("global-input", Recognised::Found("A match of `global_inputs`"));
/// A CI file that sets the flags and the environment of the tests.
pub static CI_CONFIG: Rule = Rule::global(
    "ci-config",
    Recognised::Found("A CI file that runs downwind, itself or through a file that it names"),
);

/// The rules that apply in every build system.
pub static SHARED_RULES: &[&Rule] = &[&DOWNWIND_CONFIG, &GLOBAL_INPUT, &CI_CONFIG];

impl Rule {
    /// A class whose change selects every target.
    pub const fn global(id: &'static str, recognised: Recognised) -> Self {
        Self { id, recognised, evidence: None, scope: "all", fallback: Fallback::Broaden }
    }

    /// A class whose change the build system can follow to single targets.
    pub const fn followed(
        id: &'static str,
        recognised: &'static str,
        evidence: &'static str,
        scope: &'static str,
    ) -> Self {
        let recognised = Recognised::Found(recognised);
        Self { id, recognised, evidence: Some(evidence), scope, fallback: Fallback::Unknown }
    }

    /// The paths or keys by which this rule is recognised; none if it goes by something else.
    pub fn patterns(&self) -> &'static [&'static str] {
        match self.recognised {
            Recognised::Paths(patterns) | Recognised::RootKeys(patterns) => patterns,
            Recognised::Found(_) => &[],
        }
    }
}
