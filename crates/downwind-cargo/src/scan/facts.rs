//! What one file says about other files. Facts depend on the file's content alone, so they are
//! remembered by blob id.

use serde::{Deserialize, Serialize};

/// All that the scan found in one file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub(crate) modules: Vec<Module>,
    pub(crate) path_refs: Vec<PathRef>,
    /// Single words that would be a file or folder of the package, if it had one by that name.
    pub(crate) words: Vec<Word>,
    /// Those of them that are joined to a folder which the scan could not follow.
    pub(crate) joined_words: Vec<Word>,
    pub(crate) starts: Vec<ProgramStart>,
    /// Names that may be environment variables which the code reads. One that ends in `*` is a
    /// prefix, so `*` alone means that the code lists the whole environment.
    pub(crate) variables: Vec<Word>,
    /// Where code climbs from a folder that the scan could not follow.
    pub(crate) unresolved_parents: Vec<Place>,
    /// Where code may give a path that the scan could not follow another ending.
    pub(crate) new_endings: Vec<Place>,
    /// Where code passes its package's folder or the working folder to code that the scan cannot see.
    pub(crate) escaped_dirs: Vec<(Place, Confidence)>,
    /// It prints `rerun-if-…`, so as a build script it is not rerun for every change in its package.
    pub(crate) limits_reruns: bool,
    /// The file is too large to scan, and so may name any path.
    pub(crate) unscanned: Option<Place>,
}

/// Where in its file a fact was found.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) line: u32,
    /// Compiled only for tests or doctests.
    pub(crate) test_only: bool,
    /// Part of a macro's expansion, so compiled in whichever crate uses the macro.
    pub(crate) in_template: bool,
}

/// A `mod name;` declaration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Module {
    pub(crate) place: Place,
    /// `*` if a macro supplies it.
    pub(crate) name: Box<str>,
    /// The folders of the inline modules around it.
    pub(crate) nesting: Box<str>,
    /// The values of its `path` attributes.
    pub(crate) paths: Vec<Box<str>>,
    /// Whether the default location can apply: no `path` attribute is unconditional.
    pub(crate) by_name: bool,
}

/// A path that code spells out or computes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PathRef {
    pub(crate) place: Place,
    pub(crate) anchor: Anchor,
    /// From the anchor. `..` comes only first, and a last component `*` is not known.
    pub(crate) path: Box<str>,
    /// The path starts at the anchor or at any folder above it.
    pub(crate) upward: bool,
    /// The compiler or a macro may use it, and not only the program when it runs.
    pub(crate) in_macro: bool,
    pub(crate) confidence: Confidence,
}

/// What a [`PathRef`] is relative to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Anchor {
    /// The folder of the package that compiles this code.
    Package,
    /// The folder of the package whose test, build script or macro call is running.
    WorkingFolder,
    /// The folder of this file, for `include_str!` and `include_bytes!`.
    SourceFolder,
    /// The same, for `include!`, which makes the file Rust source.
    IncludedSource,
    /// Whatever the macro that receives it chooses.
    MacroArgument,
    /// The folder of this file, which is not Rust, or that of the package that uses it.
    Foreign,
    /// The workspace's folder.
    Workspace,
    /// The value of an environment variable, which Cargo's config may set to a folder.
    Variable(Box<str>),
    /// A value that the scan could not follow.
    Unknown,
}

/// How sure the scan is that a text is used as a path. This matters only for one that would take
/// in a whole folder above the crate, such as `..`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Confidence {
    /// It is a part of a longer text, or nothing near it handles files.
    Faint,
    /// Its file handles files.
    Possible,
    /// Its function reads files.
    Likely,
    /// It is built from a known folder, or handed to a function that opens files.
    Sure,
}

/// A string with no `/` in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Word {
    pub(crate) place: Place,
    pub(crate) text: Box<str>,
}

/// Code that starts a program which the workspace may build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProgramStart {
    pub(crate) place: Place,
    pub(crate) program: Program,
}

/// How a [`ProgramStart`] names its program. A name that ends in `*` is a prefix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Program {
    /// A binary or shared library, by its file name.
    Binary(Box<str>),
    /// An example, by its name.
    Example(Box<str>),
    /// The binaries of a package.
    Package(Box<str>),
    /// The tests, examples and benchmarks of a package.
    Tests(Box<str>),
    /// The binaries of the package that the code belongs to.
    OwnPackage,
    /// A command that is looked up on `PATH`, and may well be an installed one.
    Command(Box<str>),
}

impl Program {
    /// Any binary of the workspace.
    pub(crate) fn any_binary() -> Self {
        Self::Binary("*".into())
    }

    pub(crate) fn name(&self) -> Option<&str> {
        match self {
            Self::Binary(name)
            | Self::Example(name)
            | Self::Package(name)
            | Self::Tests(name)
            | Self::Command(name) => Some(name),
            Self::OwnPackage => None,
        }
    }

    pub(crate) fn is_any_binary(&self) -> bool {
        matches!(self, Self::Binary(name) | Self::Command(name) if &**name == "*")
    }
}

impl Facts {
    /// Takes in the facts of a doctest that starts `lines` lines into this file.
    pub(crate) fn add_doctest(&mut self, mut doctest: Facts, lines: u32) {
        let places = (doctest.modules.iter_mut().map(|fact| &mut fact.place))
            .chain(doctest.path_refs.iter_mut().map(|fact| &mut fact.place))
            .chain(doctest.words.iter_mut().map(|fact| &mut fact.place))
            .chain(doctest.joined_words.iter_mut().map(|fact| &mut fact.place))
            .chain(doctest.starts.iter_mut().map(|fact| &mut fact.place))
            .chain(doctest.variables.iter_mut().map(|fact| &mut fact.place))
            .chain(doctest.escaped_dirs.iter_mut().map(|(place, _)| place))
            .chain(&mut doctest.unresolved_parents)
            .chain(&mut doctest.new_endings);
        for place in places {
            *place = Place { line: place.line + lines, test_only: true, in_template: false };
        }
        self.modules.extend(doctest.modules.into_iter().filter(|module| !module.paths.is_empty()));
        self.path_refs.extend(doctest.path_refs);
        self.words.extend(doctest.words);
        self.joined_words.extend(doctest.joined_words);
        self.starts.extend(doctest.starts);
        self.variables.extend(doctest.variables);
        self.escaped_dirs.extend(doctest.escaped_dirs);
        self.unresolved_parents.extend(doctest.unresolved_parents);
        self.new_endings.extend(doctest.new_endings);
    }

    /// Keeps the first of each set of facts that differ only in their line.
    pub(crate) fn drop_repeats(&mut self) {
        let scope = |place: &Place| (place.test_only, place.in_template);
        for words in [&mut self.words, &mut self.joined_words, &mut self.variables] {
            words.sort_by(|a, b| (&a.text, scope(&a.place)).cmp(&(&b.text, scope(&b.place))));
            words.dedup_by(|a, b| a.text == b.text && scope(&a.place) == scope(&b.place));
        }
        self.path_refs.sort_by(|a, b| a.path.cmp(&b.path));
        self.path_refs.dedup_by(|a, b| {
            (&a.path, &a.anchor, a.upward, a.in_macro, a.confidence, scope(&a.place))
                == (&b.path, &b.anchor, b.upward, b.in_macro, b.confidence, scope(&b.place))
        });
        self.starts.dedup_by(|a, b| a.program == b.program && scope(&a.place) == scope(&b.place));
        self.escaped_dirs.dedup_by_key(|(place, confidence)| (scope(place), *confidence));
        self.unresolved_parents.dedup_by_key(|place| scope(place));
        self.new_endings.dedup_by_key(|place| scope(place));
    }
}

/// Whether a [`PathRef::path`] names nothing but its start or folders above that, as `../*` does.
pub(crate) fn is_vague(path: &str) -> bool {
    path.split('/').all(|component| matches!(component, "" | ".." | "*"))
}
