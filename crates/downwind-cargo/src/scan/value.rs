//! What the scan knows about the value of an expression that may be a path.

use super::facts::{Anchor, Confidence};

/// Stands for any text that is not known.
pub(super) const WILD: &str = "*";

/// No path that code spells out is longer.
pub(super) const LONGEST_PATH: usize = 512;

// Where Cargo puts things, from the workspace's folder. Only the depths matter.
pub(super) const TEST_EXECUTABLE: &str = "target/profile/deps/self";
pub(super) const BINARY: &str = "target/profile/self";
pub(super) const OUT_DIR: &str = "target/profile/build/package/out";
pub(super) const TARGET_TMPDIR: &str = "target/tmp";

/// A path, as far as it is known.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Value {
    pub(super) anchor: Anchor,
    /// From the anchor, as written so far.
    pub(super) text: String,
    pub(super) unknown_depth: UnknownDepth,
    pub(super) confidence: Confidence,
    /// It was found from the place of the running program.
    pub(super) near_executable: bool,
}

/// How far above its anchor a [`Value`] may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum UnknownDepth {
    None,
    /// A conditional step or two.
    Little,
    /// A loop or a search.
    Any,
}

impl Value {
    pub(super) fn new(anchor: Anchor, text: &str, confidence: Confidence) -> Self {
        let near_executable =
            anchor == Anchor::Workspace && matches!(text, TEST_EXECUTABLE | BINARY);
        Self {
            anchor,
            text: text.to_owned(),
            unknown_depth: UnknownDepth::None,
            confidence,
            near_executable,
        }
    }

    /// The folder or file that an environment variable holds.
    pub(super) fn of_variable(name: &str, at_compile_time: bool) -> Self {
        let package = if at_compile_time { Anchor::Package } else { Anchor::WorkingFolder };
        let (anchor, text) = match name {
            "CARGO_MANIFEST_DIR" => (package, "."),
            "CARGO_MANIFEST_PATH" => (package, "Cargo.toml"),
            "PWD" => return Self::new(Anchor::WorkingFolder, ".", Confidence::Possible),
            "CARGO_RUSTC_CURRENT_DIR" => (Anchor::Workspace, "."),
            "OUT_DIR" => (Anchor::Workspace, OUT_DIR),
            "CARGO_TARGET_TMPDIR" => (Anchor::Workspace, TARGET_TMPDIR),
            "CARGO_TARGET_DIR" => (Anchor::Workspace, "target"),
            _ if name.contains("_BIN_EXE_") => (Anchor::Workspace, BINARY),
            _ => (Anchor::Variable(name.into()), "."),
        };
        Self::new(anchor, text, Confidence::Sure)
    }

    /// As `Path::join`.
    pub(super) fn join(&mut self, path: &str) {
        if !self.text.is_empty() || self.anchor == Anchor::Unknown {
            self.text.push('/');
        }
        self.text.push_str(path);
        if self.text.len() > 4 * LONGEST_PATH {
            self.climb_unknown(UnknownDepth::Any);
        }
    }

    /// As string concatenation.
    pub(super) fn append(&mut self, text: &str) {
        if self.text == "." && !text.starts_with(['/', '\\', '*']) && !text.is_empty() {
            // The name of the anchor itself grows, which gives some sibling of it. A variable that
            // grows is mostly no path, as a version is not.
            self.text =
                if matches!(self.anchor, Anchor::Variable(_)) { WILD } else { "../*" }.to_owned();
        } else if self.text == "." && text.starts_with('*') {
            self.text.push('/');
        }
        self.text.push_str(text);
    }

    /// As `Path::parent`, `steps` times. A working folder whose parent is taken is surely used as a path.
    pub(super) fn climb(&mut self, steps: usize) {
        for _ in 0..steps.min(64) {
            self.join("..");
        }
        if self.anchor == Anchor::WorkingFolder && self.text.starts_with("./..") {
            self.confidence = Confidence::Sure;
        }
    }

    /// Climbs by a number of steps that is not known.
    pub(super) fn climb_unknown(&mut self, unknown_depth: UnknownDepth) {
        self.unknown_depth = self.unknown_depth.max(unknown_depth);
        self.text = ".".to_owned();
    }

    /// The components, with `..` only at the start.
    pub(super) fn components(&self) -> Vec<&str> {
        let mut components = Vec::new();
        for component in self.text.split(['/', '\\']) {
            match component {
                "" | "." => {}
                ".." if components.last().is_some_and(|last| *last != "..") => {
                    components.pop();
                }
                name => components.push(name),
            }
        }
        components
    }

    /// Whether a `..` follows an unknown part, which may have been a whole path.
    pub(super) fn climbs_from_unknown(&self) -> bool {
        let is_whole = |head: &str| head.is_empty() || head.ends_with('/') && !head.ends_with("//");
        let is_left = |(at, _)| self.text[at..].starts_with("*/..") && is_whole(&self.text[..at]);
        self.text.match_indices('*').any(is_left)
    }

    /// Whether it names files in unknown folders above, as `../*/x.txt` does.
    pub(super) fn is_pattern_above(&self) -> bool {
        let components = self.components();
        components.first() == Some(&"..")
            && components.iter().any(|name| name.contains(char::is_alphanumeric))
    }

    /// The normal form of [`PathRef::path`](super::facts::PathRef::path).
    pub(super) fn path(&self) -> String {
        let mut components = self.components();
        if let Some(unknown) =
            components.iter().position(|name| name.contains(['*', '?', '{', '$']))
        {
            components.truncate(unknown);
            components.push(WILD);
        }
        components.join("/")
    }

    /// Whether it is worth following through variables: a plain word in a string is not.
    pub(super) fn leads_somewhere(&self) -> bool {
        match self.anchor {
            Anchor::Unknown => false,
            Anchor::WorkingFolder | Anchor::MacroArgument => {
                self.text.is_empty() || self.text.starts_with('.') && self.is_dotted()
            }
            _ => true,
        }
    }

    fn is_dotted(&self) -> bool {
        matches!(self.text.split(['/', '\\']).next(), Some("." | ".."))
    }
}
