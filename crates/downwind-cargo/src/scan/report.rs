//! Turns a path that can be followed no further into facts.

use std::sync::LazyLock;

use bstr::ByteSlice;
use memchr::memmem::Finder;

use super::facts::{Anchor, Confidence, Mention, Program, Word};
use super::flow::Expression;
use super::outputs::Output;
use super::rust::Reader;
use super::value::{Drift, Value, WILD};
use super::{programs, vocabulary as words};

static PARENT_FOLDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("../"));

impl Reader<'_> {
    /// Reports a value at the place where the code hands it on.
    pub(super) fn report(&mut self, expression: &Expression, at: usize) {
        let (tokens, outline) = (self.flow.tokens, self.flow.outline);
        let mut value = expression.value.clone();
        let open = tokens.parent(expression.span.start);
        let is_spelled_out = value.anchor == Anchor::WorkingFolder && tokens.quoted(at).is_some();
        match outline.macro_name(open) {
            Some(name @ (b"include" | b"include_str" | b"include_bytes")) => {
                value.confidence = Confidence::Sure;
                if is_spelled_out {
                    value.anchor = if name == b"include" {
                        Anchor::IncludedSource
                    } else {
                        Anchor::SourceFolder
                    };
                }
            }
            _ if is_spelled_out && self.is_macro_argument(at) => {
                value.anchor = Anchor::MacroArgument
            }
            _ => {}
        }
        let is_opened =
            words::opens(tokens.before(open, 1)) || words::opens(tokens.before(open, 3));
        if is_opened && is_spelled_out {
            value.confidence = Confidence::Sure;
        }

        // In a root package, nothing else would show that prose is read.
        let is_prose_glob = value.text == "*.md" && value.anchor != Anchor::Unknown;
        if is_prose_glob {
            value.text.insert_str(0, "./");
            value.confidence = value.confidence.max(Confidence::Possible);
        }

        if value.climbs_from_unknown() {
            self.facts.blind_climbs.push(outline.place(at));
        }
        if value.text.starts_with('/') && value.anchor != Anchor::Unknown
            || self.report_output(&value, at)
        {
            return;
        }
        let path = value.path();
        let is_vague = path.split('/').all(|component| matches!(component, "" | ".." | WILD));
        let upward = value.drift != Drift::None;
        let is_working_folder = value.anchor == Anchor::WorkingFolder
            && !is_spelled_out
            && value.confidence > Confidence::Faint
            && value.text.starts_with('.')
            && !path.ends_with(WILD);
        if is_vague && (value.anchor == Anchor::Package || is_working_folder) {
            self.facts.handovers.push((outline.place(at), value.confidence));
        }
        if is_vague
            && (upward || path.starts_with(".."))
            && matches!(value.anchor, Anchor::Variable(_))
        {
            // The variable's default may be a folder of the repository.
            self.facts.blind_climbs.push(outline.place(at));
        }
        match value.anchor {
            Anchor::Unknown if is_vague => {
                if upward || path.starts_with("..") {
                    self.facts.blind_climbs.push(outline.place(at));
                }
            }
            // `file!()` alone, as in a log message, and an empty `PathBuf`.
            Anchor::SourceFolder if path == "self" => {}
            Anchor::WorkingFolder if value.text.is_empty() => {}
            Anchor::WorkingFolder | Anchor::Unknown
                if !is_vague
                    && !upward
                    && !path.contains('/')
                    && value.confidence < Confidence::Sure =>
            {
                if !path.contains(' ') || path.contains('.') {
                    let word = Word { place: outline.place(at), text: path.into() };
                    self.facts
                        .joined_words
                        .extend((value.anchor == Anchor::Unknown).then(|| word.clone()));
                    self.facts.words.push(word);
                }
            }
            // Text such as `{} of {}` is no path of unknown files.
            _ if path == WILD
                && !value.text.starts_with("./")
                && value.confidence < Confidence::Sure
                && !value.text.starts_with("**/") => {}
            _ => {
                let confidence =
                    if is_vague { self.weigh(&value, expression, at) } else { value.confidence };
                let (place, anchor) = (outline.place(at), value.anchor);
                self.facts.mentions.push(Mention {
                    place,
                    anchor,
                    path: path.into(),
                    upward,
                    in_macro: self.is_in_macro(at),
                    confidence,
                });
            }
        }
    }

    /// A string that names a file is reported even where its variable is followed, since code that
    /// the scan does not understand may use it from another folder.
    pub(super) fn report_if_exact(&mut self, expression: &Expression, at: usize) {
        let names_file = || {
            expression
                .value
                .components()
                .last()
                .is_some_and(|name| name.contains('.') && *name != "..")
        };
        if self.flow.tokens.quoted(at).is_some() && names_file() {
            self.report(expression, at);
        }
    }

    /// Handles a path into the target folder, which holds programs but no inputs.
    fn report_output(&mut self, value: &Value, at: usize) -> bool {
        let program = match Output::at(value) {
            Output::Built(program) => program,
            Output::Scratch => return true,
            Output::Elsewhere(program) => {
                let program =
                    program.or_else(|| programs::named_in_unknown_folder(&self.flow, value, at));
                self.note_starts(at, Vec::from_iter(program));
                return false;
            }
        };
        // The program's own path, handed to code that climbs from it out of the scan's sight.
        let body = || self.flow.outline.function_body(at);
        let tokens = self.flow.tokens;
        let climbs_unseen =
            || tokens.at(at) == b"current_exe" && body().any(|at| words::climbs(tokens.at(at)));
        let program = program.or_else(|| climbs_unseen().then(Program::unclear));
        self.note_starts(at, Vec::from_iter(program));
        value.drift != Drift::Any
    }

    /// How likely it is that a text such as `..` is opened.
    fn weigh(&self, value: &Value, expression: &Expression, at: usize) -> Confidence {
        let tokens = self.flow.tokens;
        let is_compared = |token: &[u8]| matches!(token, b"==" | b"!=");
        let (before, after) =
            (tokens.before(expression.span.start, 1), tokens.at(expression.span.end));
        if is_compared(before) || is_compared(after) {
            return Confidence::Faint;
        }
        let is_bare_cwd =
            value.path().trim_end_matches(WILD).is_empty() && value.drift == Drift::None;
        let does_io = |at| words::does_io(tokens.at(at));
        if value.confidence == Confidence::Sure {
            Confidence::Sure
        } else if !is_bare_cwd && self.flow.outline.function_body(at).any(does_io) {
            Confidence::Likely
        } else if *self.does_io.get_or_init(|| (0..tokens.len()).any(does_io))
            || value.is_pattern_above()
            || !is_bare_cwd && self.is_called_a_folder(expression.span.start)
        {
            Confidence::Possible
        } else {
            value.confidence
        }
    }

    /// Whether the constant, field or function that takes the value at `at` is named for folders.
    /// A constant is taken for one whatever its name.
    fn is_called_a_folder(&self, at: usize) -> bool {
        let tokens = self.flow.tokens;
        let taker = match tokens.before(at, 1) {
            b"=" => tokens.statement_before(at).find(|&name| tokens.at(name + 1) == b":"),
            b":" => at.checked_sub(2),
            _ => tokens.parent(at).checked_sub(1),
        };
        let name = taker.map(|name| tokens.at(name)).unwrap_or_default();
        words::is_constant_name(name)
            || name.to_ascii_lowercase().split_str("_").any(words::suggests_folder)
    }

    /// Whether the string at `at` is only compared, shown, or read by the compiler itself.
    pub(super) fn is_plain_text(&self, at: usize) -> bool {
        let (tokens, outline) = (self.flow.tokens, self.flow.outline);
        let open = tokens.parent(at);
        let in_plain_attribute = || {
            let mut groups =
                tokens.enclosing(at).take_while(|&open| outline.macro_name(open).is_none());
            groups.any(|open| {
                outline.is_attribute(open) && words::is_plain_attribute(tokens.at(open + 1))
            })
        };
        let is_put_in = tokens.before(at, 1) == b"," && tokens.at(at).starts_with(b"\"../");
        matches!(tokens.before(at, 1), b"==" | b"!=")
            || matches!(tokens.at(at + 1), b"==" | b"!=" | b"=>" | b"|")
                && !self.is_macro_argument(at)
            || (tokens.before(open, 2) == b"."
                && words::takes_plain_text(tokens.before(open, 1))
                && !is_put_in)
            || matches!(outline.macro_name(open), Some(b"matches" | b"env" | b"option_env"))
            || in_plain_attribute()
    }

    /// The same as a macro's argument, with `include!` and its like, or else a macro's own name.
    fn is_in_macro(&self, at: usize) -> bool {
        let (tokens, outline) = (self.flow.tokens, self.flow.outline);
        let includes = |open| outline.macro_name(open).is_some_and(|it| it.starts_with(b"include"));
        let is_called = tokens.at(at + 1) == b"!" && !words::is_plain_macro(tokens.at(at));
        self.is_macro_argument(at) || is_called || tokens.enclosing(at).any(includes)
    }

    fn is_macro_argument(&self, at: usize) -> bool {
        let (tokens, outline) = (self.flow.tokens, self.flow.outline);
        let mut groups =
            tokens.enclosing(at).take_while(|&open| outline.function_name(open).is_none());
        groups.any(|open| {
            outline.is_attribute(open)
                || outline.macro_name(open).is_some_and(|name| !words::is_plain_macro(name))
        })
    }

    /// Reports paths within a longer text, as in `-I../include` or `cat ../data/x`.
    pub(super) fn note_embedded_paths(&mut self, at: usize, raw: &[u8]) {
        let ends_path = |byte: &u8| byte.is_ascii_whitespace() || b"\"'`,;:)]>\\".contains(byte);
        // A flag may end in the dots, as `-I..` does.
        let is_flag = raw.starts_with(b"-") && !raw.contains(&b' ');
        let last =
            (is_flag && raw.ends_with(b"..") && !raw.ends_with(b"...")).then(|| raw.len() - 2);
        let mut resume = 0;
        for start in PARENT_FOLDER.find_iter(raw).chain(last) {
            if start < resume {
                continue;
            }
            resume =
                raw[start..].iter().position(ends_path).map_or(raw.len(), |length| start + length);
            let value = Value::new(
                Anchor::WorkingFolder,
                &raw[start..resume].to_str_lossy(),
                Confidence::Faint,
            );
            let is_whole = start == 0 && resume == raw.len();
            let head = &raw[..start];
            // A placeholder that opens the text is followed as part of the format.
            let continues_placeholder = head.ends_with(b"}/")
                && !head.starts_with(b"$")
                && head.rfind_byte(b'{').is_some_and(|open| open > 0);
            let is_inside_path =
                head.ends_with(b"/") && !head.ends_with(b"//") && !continues_placeholder;
            if !is_whole && !is_inside_path {
                self.note_starts(at, Vec::from_iter(Output::at(&value).program()));
                let place = self.flow.outline.place(at);
                let is_path =
                    is_flag || value.is_pattern_above() && programs::is_for_a_shell(&self.flow, at);
                let confidence = if is_path { Confidence::Possible } else { value.confidence };
                let anchor = value.anchor.clone();
                self.facts.mentions.push(Mention {
                    place,
                    anchor,
                    path: value.path().into(),
                    upward: false,
                    in_macro: self.is_in_macro(at),
                    confidence,
                });
            }
        }
    }

    /// Notes `x.pop();` where `x` may be a path that is not being followed.
    pub(super) fn note_pop(&mut self, at: usize) {
        let is_exhausted = self.searches_body(at);
        let (tokens, outline) = (self.flow.tokens, self.flow.outline);
        let handles_paths =
            |at| tokens.at(at).ends_with(b"PathBuf") || words::does_io(tokens.at(at));
        let is_followed = self.flow.bindings.find(tokens.before(at, 2), at).is_some();
        let in_function = || {
            let body = outline.function_body(at);
            tokens.statement_before(body.start).last().unwrap_or(body.start)..body.end
        };
        if !is_followed && (is_exhausted || in_function().any(handles_paths)) {
            self.facts.blind_climbs.push(outline.place(at));
        }
    }

    /// Notes `Path::parent(x)`, and `x.set_file_name(…)` where `x` is not being followed.
    pub(super) fn note_unfollowed_climb(&mut self, at: usize) {
        let (tokens, owner) = (self.flow.tokens, self.flow.tokens.before(at, 2));
        let climbs = match (tokens.before(at, 1), tokens.at(at)) {
            (b"::", _) => owner.contains_str("Path") && !self.flow.is_absorbed(at),
            (b".", b"set_file_name") => self.flow.bindings.find(owner, at).is_none(),
            _ => false,
        };
        if climbs {
            self.facts.blind_climbs.push(self.flow.outline.place(at));
        }
    }

    /// Notes a string such as `.out` or `{stem}.out`, which may become the ending of a path.
    pub(super) fn note_new_ending(&mut self, at: usize, raw: &[u8]) {
        let rest =
            raw.strip_prefix(b"{").and_then(|it| it.split_once_str("}")).map_or(raw, |it| it.1);
        if let [b'.', first, ending @ ..] = rest
            && first.is_ascii_alphabetic()
            && ending.iter().all(|byte| words::is_in_name(byte) || *byte == b'.')
        {
            self.facts.new_endings.push(self.flow.outline.place(at));
        }
    }

    /// Notes the folder that the macro named at `at` reads if it is given none.
    pub(super) fn note_default_folder(&mut self, at: usize, folder: &str) {
        if self.flow.tokens.reads(at + 1, &["!", "(", ")"]) {
            let value = Value::new(Anchor::Package, folder, Confidence::Sure);
            self.report(&Expression { value, span: at..at + 4 }, at);
        }
    }

    /// Notes code that asks Cargo or git where the workspace is.
    pub(super) fn note_workspace_search(&mut self, at: usize) {
        let tokens = self.flow.tokens;
        let import =
            tokens.enclosing(at).take_while(|&open| tokens.before(open, 1) == b"::").last();
        if tokens.statement_before(import.unwrap_or(at)).all(|at| tokens.at(at) != b"use") {
            self.note_whole_workspace(at, Confidence::Sure);
        }
    }

    pub(super) fn note_whole_workspace(&mut self, at: usize, confidence: Confidence) {
        let (place, anchor) = (self.flow.outline.place(at), Anchor::Workspace);
        self.facts.mentions.push(Mention {
            place,
            anchor,
            path: "".into(),
            upward: true,
            in_macro: self.is_in_macro(at),
            confidence,
        });
    }
}
