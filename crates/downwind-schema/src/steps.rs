//! What the steps of builds and runs were seen to use.
//!
//! A step is one call of a compiler, one run of a build script, or the run of one check.

use std::fmt;
use std::sync::Arc;

use bstr::{ByteSlice, ByteVec};
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::ids::CheckId;
use crate::path::RepoPath;

/// The name of a step, which is the same in every checkout: its group, a space, and its own name.
/// The steps of a group, such as a target, are stored under one key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StepId(Arc<str>);

/// Something that a step has used, as text. A later release may store kinds that this one cannot read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Input(Arc<str>);

/// What an [`Input`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InputKind {
    /// What is at a path.
    Path(Place, Look, Vec<u8>),
    /// Whether any folder above the checkout holds this name, as a search upwards would find it.
    Above(Vec<u8>),
    /// Where a search of `PATH` finds the program with this name.
    Program(Vec<u8>),
    /// Where the system's loader finds the shared library with this name.
    Library(Vec<u8>),
    /// A library with this file name that the step's build puts where all checks of that build search first. It
    /// has no state.
    OfferedLibrary(Vec<u8>),
    /// A part of the repository's own state, in the words of its version control system.
    Repository(Vec<u8>),
    /// Whether the repository's files include this path, which the step makes or removes. It is absolute
    /// if it is outside the checkout.
    Generated(Vec<u8>),
    /// A path in the build's output that the step makes. It has no state.
    LeftOutput(Vec<u8>),
    /// A path that the step makes or clears for itself, named as those two are, or a port that it opens.
    /// Another step could get in its way there. It has no state.
    Claim(Vec<u8>),
    /// A path that the build has made and the step uses, or the shape of one of its own, named alike.
    /// Only what another step leaves there can get in its way. It has no state.
    Provided(Vec<u8>),
    /// Whether a temporary path, where the step found nothing, is still empty or as the step left it. The
    /// name is the digest of the latter, a space, and the path.
    Vacancy(Vec<u8>),
    /// Whether a file can be written at this path outside the checkout, as the step does without looking.
    Writable(Vec<u8>),
    /// A folder that another check had made when the step used it, named alike. It has no state.
    Borrowed(Vec<u8>),
    /// Whether, and by which protocol, anything on this machine listens on the port with this number, or at `@` and the name of an
    /// abstract socket.
    Port(Vec<u8>),
    /// Which of the standard streams are terminals, and how wide those are.
    Terminal,
    /// Whether the folder at this path is private or read-only. The path is absolute if it is outside the checkout.
    Permissions(Vec<u8>),
    /// Where the folders of the build's output are, as seen from the checkout.
    OutputPlaces,
    /// Which programs and libraries a full run builds at or below this name.
    Products(Vec<u8>),
    /// The value of an environment variable.
    Variable(Vec<u8>),
    /// Which variables there are, apart from those that differ in every job.
    VariableNames,
}

/// Where a path starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// At the checkout's top folder. It may lead out of it.
    Checkout,
    /// At the root of the file system.
    Machine,
    /// At the folder of the build's output.
    Output,
}

/// How closely a step has looked at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Look {
    /// At whether there is a file, a folder or nothing, and at where a link leads.
    Kind,
    /// Also at a file's content.
    Content,
    /// Also at the names in a folder.
    Entries,
}

/// The start of the hash of what an input was. It explains, and decides nothing. 0 means absent.
pub type ShortState = u32;

/// What one step was seen to use.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredStep {
    /// Its inputs in the checkout, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<(Input, ShortState)>,
    /// Names the record that has its other inputs. Most steps have the same as many others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<Digest>,
    /// The keys of the nodes of the graph that say how it is built or run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<(Arc<str>, ShortState)>,
    /// The steps whose outputs it has used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<StepId>,
    /// What those steps had used. It only helps to choose among records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_state: Option<ShortState>,
    /// Why it may have used more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hole: Option<Hole>,
}

/// Why not all that a step uses is known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hole {
    /// What the step does, as a clause that starts with "it".
    pub cause: String,
    /// What the user can do about it.
    pub remedy: String,
    /// The step fails under a watch, and so runs without one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unwatchable: bool,
}

/// The kinds of path, by the word that starts their text.
const PATH_WORDS: [(&str, Place, Look); 9] = [
    ("path", Place::Checkout, Look::Kind),
    ("file", Place::Checkout, Look::Content),
    ("folder", Place::Checkout, Look::Entries),
    ("machine-path", Place::Machine, Look::Kind),
    ("machine-file", Place::Machine, Look::Content),
    ("machine-folder", Place::Machine, Look::Entries),
    ("output-path", Place::Output, Look::Kind),
    ("output-file", Place::Output, Look::Content),
    ("output-folder", Place::Output, Look::Entries),
];

impl StepId {
    /// The group of the steps that belong to no target, such as those of a vendored library.
    pub const OTHERS: &str = "(others)";

    /// `group` holds no space.
    pub fn new(group: &str, name: &str) -> Self {
        Self(format!("{group} {name}").into())
    }

    /// The step that runs a check.
    pub fn of_check(check: &CheckId) -> Self {
        Self::of_run(&check.target, &check.suite)
    }

    /// The step that runs a suite or a command of a target.
    pub fn of_run(target: &str, suite: &str) -> Self {
        Self(format!("{target} run {suite}").into())
    }

    /// The step that runs the part `index` of a suite that has `count` of them.
    pub fn of_part(check: &CheckId, index: usize, count: usize) -> Self {
        Self::of_run(&check.target, &format!("{} (part {index} of {count})", check.suite))
    }

    /// Whether it runs a check, and builds nothing.
    pub fn is_of_run(&self) -> bool {
        self.name().starts_with("run ")
    }

    /// Most often the id of a target.
    pub fn group(&self) -> &str {
        self.0.split_once(' ').map_or(&self.0, |(group, _)| group)
    }

    /// Unique in its group.
    pub fn name(&self) -> &str {
        self.0.split_once(' ').map_or("", |(_, name)| name)
    }

    /// The whole id.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Input {
    /// The [repository state](InputKind::Repository) that is the commit which is checked out.
    pub const COMMIT: &str = "commit";
    /// The state that is the list of tracked files, with their contents.
    pub const INDEX: &str = "index";

    /// What is at a path.
    pub fn path(place: Place, look: Look, path: impl AsRef<[u8]>) -> Self {
        InputKind::Path(place, look, path.as_ref().to_vec()).into()
    }

    /// The inputs that show whether a file is there, and what it holds.
    pub fn showing(place: Place, file: &RepoPath) -> [Self; 3] {
        [(Look::Kind, file), (Look::Content, file), (Look::Entries, &file.parent())]
            .map(|(look, path)| Self::path(place, look, path.as_bytes()))
    }

    /// The file, if it names one that its step leaves behind.
    pub fn left_file(&self) -> Option<(Place, RepoPath)> {
        // Most inputs are of other kinds, and need not be decoded.
        if !["generated ", "left-output "].iter().any(|word| self.0.starts_with(word)) {
            return None;
        }
        match self.kind()? {
            InputKind::Generated(path) if path.starts_with(b"/") => {
                Some((Place::Machine, RepoPath::new(path)))
            }
            InputKind::Generated(path) => Some((Place::Checkout, RepoPath::new(path))),
            InputKind::LeftOutput(path) => Some((Place::Output, RepoPath::new(path))),
            _ => None,
        }
    }

    /// Whether it is a [claim](InputKind::Claim).
    pub fn is_claim(&self) -> bool {
        self.0.starts_with("claim ")
    }

    /// Whether it is [a library that its build offers](InputKind::OfferedLibrary).
    pub fn is_offered_library(&self) -> bool {
        self.0.starts_with("offered-library ")
    }

    /// Whether it is [a folder of another check](InputKind::Borrowed).
    pub fn is_borrowed(&self) -> bool {
        self.0.starts_with("borrowed ")
    }

    /// The value of an environment variable.
    pub fn variable(name: impl AsRef<[u8]>) -> Self {
        InputKind::Variable(name.as_ref().to_vec()).into()
    }

    /// `None` for a kind of a later release.
    pub fn kind(&self) -> Option<InputKind> {
        let (word, name) = self.0.split_once(' ')?;
        let name = if name.contains('\\') { Vec::unescape_bytes(name) } else { name.into() };
        if let Some(&(_, place, look)) = PATH_WORDS.iter().find(|(known, ..)| *known == word) {
            return Some(InputKind::Path(place, look, name));
        }
        Some(match word {
            "above" => InputKind::Above(name),
            "program" => InputKind::Program(name),
            "library" => InputKind::Library(name),
            "offered-library" => InputKind::OfferedLibrary(name),
            "repository" => InputKind::Repository(name),
            "generated" => InputKind::Generated(name),
            "left-output" => InputKind::LeftOutput(name),
            "claim" => InputKind::Claim(name),
            "borrowed" => InputKind::Borrowed(name),
            "provided" => InputKind::Provided(name),
            "vacancy" => InputKind::Vacancy(name),
            "writable" => InputKind::Writable(name),
            "port" => InputKind::Port(name),
            "terminal" => InputKind::Terminal,
            "permissions" => InputKind::Permissions(name),
            "outputs" => InputKind::OutputPlaces,
            "products" => InputKind::Products(name),
            "variable" => InputKind::Variable(name),
            "variables" => InputKind::VariableNames,
            _ => return None,
        })
    }

    /// Whether it is a path that starts at the checkout.
    pub fn is_in_checkout(&self) -> bool {
        ["path ", "file ", "folder "].iter().any(|word| self.0.starts_with(word))
    }

    /// As it is stored.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<InputKind> for Input {
    fn from(kind: InputKind) -> Self {
        let (word, name): (&str, &[u8]) = match &kind {
            InputKind::Path(place, look, path) => {
                let mut words =
                    PATH_WORDS.iter().filter(|known| (known.1, known.2) == (*place, *look));
                (words.next().map_or("", |(word, ..)| word), path)
            }
            InputKind::Above(name) => ("above", name),
            InputKind::Program(name) => ("program", name),
            InputKind::Library(name) => ("library", name),
            InputKind::OfferedLibrary(name) => ("offered-library", name),
            InputKind::Repository(name) => ("repository", name),
            InputKind::Generated(path) => ("generated", path),
            InputKind::LeftOutput(path) => ("left-output", path),
            InputKind::Claim(path) => ("claim", path),
            InputKind::Borrowed(path) => ("borrowed", path),
            InputKind::Provided(path) => ("provided", path),
            InputKind::Vacancy(name) => ("vacancy", name),
            InputKind::Writable(path) => ("writable", path),
            InputKind::Port(number) => ("port", number),
            InputKind::Terminal => ("terminal", b""),
            InputKind::Permissions(path) => ("permissions", path),
            InputKind::OutputPlaces => ("outputs", b""),
            InputKind::Products(name) => ("products", name),
            InputKind::Variable(name) => ("variable", name),
            InputKind::VariableNames => ("variables", b""),
        };
        // A space needs no escape, since only the first one ends the word.
        let pieces = name.split_str(" ").map(|piece| piece.escape_bytes().to_string());
        Self(format!("{word} {}", pieces.collect::<Vec<_>>().join(" ")).into())
    }
}

/// In words, on one line.
impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (_, name) = self.0.split_once(' ').unwrap_or_default();
        let name = name.replace(char::is_control, "?");
        match self.kind() {
            Some(InputKind::Path(place, look, _)) => {
                let prefix = if look == Look::Entries { "the names in " } else { "" };
                match place {
                    Place::Output => write!(f, "{prefix}{name} in the build's output"),
                    _ if name.is_empty() => write!(f, "{prefix}the repository's root"),
                    _ => write!(f, "{prefix}{name}"),
                }
            }
            Some(InputKind::Above(_)) => write!(f, "{name} above the repository"),
            Some(InputKind::Program(_)) => write!(f, "the place of {name} on PATH"),
            Some(InputKind::Library(_)) => write!(f, "the place of the library {name}"),
            Some(InputKind::OfferedLibrary(_)) => write!(f, "its own library {name}"),
            Some(InputKind::Repository(_)) => write!(f, "the repository's {name}"),
            Some(InputKind::Generated(_)) => write!(f, "whether git knows {name}"),
            Some(InputKind::LeftOutput(_)) => write!(f, "its own {name} in the build's output"),
            Some(InputKind::Claim(_)) => write!(f, "its own {name}"),
            Some(InputKind::Borrowed(_)) => write!(f, "another check's {name}"),
            Some(InputKind::Provided(_)) => write!(f, "the build's {name}"),
            Some(InputKind::Vacancy(_)) => {
                write!(f, "what others have left at {}", name.split_once(' ').unwrap_or_default().1)
            }
            Some(InputKind::Writable(_)) => write!(f, "whether {name} can be written"),
            Some(InputKind::Port(_)) => write!(f, "whether port {name} is served"),
            Some(InputKind::Terminal) => f.write_str("the terminal"),
            Some(InputKind::Permissions(_)) => write!(f, "the permissions of {name}"),
            Some(InputKind::OutputPlaces) => f.write_str("the place of the build's output"),
            Some(InputKind::Products(_)) if name.is_empty() => {
                f.write_str("the programs that a full run builds")
            }
            Some(InputKind::Products(_)) => write!(f, "whether a full run builds {name}"),
            Some(InputKind::Variable(_)) => write!(f, "the variable {name}"),
            Some(InputKind::VariableNames) => f.write_str("the list of variables"),
            None => f.write_str(&name),
        }
    }
}

impl Hole {
    /// Of a step that runs under the watch all the same.
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into(), is_unwatchable: false }
    }
}

impl fmt::Display for Hole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{}; {}", self.cause, self.remedy).replace(char::is_control, "?"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_its_text() {
        for name in
            [&b"a b/c"[..], b"", b"back\\x41slash", b"line\nend", b"\xff\xfe", "é".as_bytes()]
        {
            for (_, place, look) in PATH_WORDS {
                let kind = InputKind::Path(place, look, name.to_vec());
                assert_eq!(Input::from(kind.clone()).kind(), Some(kind));
            }
        }
    }

    #[test]
    fn a_kind_of_a_later_release_is_kept_and_not_understood() {
        let input: Input = serde_json::from_str(r#""socket 80""#).unwrap();
        assert_eq!((input.kind(), input.as_str()), (None, "socket 80"));
    }
}
