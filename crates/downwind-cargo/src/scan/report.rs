//! Turns a path that can be followed no further into facts.

use bstr::ByteSlice;

use super::facts::{Anchor, Confidence, Mention, Program, Word};
use super::flow::Expression;
use super::outputs::Output;
use super::rust::Reader;
use super::value::{Drift, Value, WILD};
use super::{programs, vocabulary as words};

impl Reader<'_> {
    /// Reports a value at the place where the code hands it on.
    pub(super) fn report(&mut self, expression: &Expression, at: usize) {
        let tokens = self.flow.tokens;
        let outline = self.flow.outline;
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
                let place = outline.place(at);
                let anchor = value.anchor;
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
                self.note_starts(at, program.into_iter().collect::<Vec<_>>());
                return false;
            }
        };
        // The program's own path, handed to code that climbs from it out of the scan's sight.
        let body = || self.flow.outline.function_body(at);
        let tokens = self.flow.tokens;
        let climbs_unseen =
            || tokens.at(at) == b"current_exe" && body().any(|at| words::climbs(tokens.at(at)));
        let program = program.or_else(|| climbs_unseen().then(Program::unclear));
        self.note_starts(at, program.into_iter().collect::<Vec<_>>());
        value.drift != Drift::Any
    }

    /// How likely it is that a text such as `..` is opened.
    fn weigh(&self, value: &Value, expression: &Expression, at: usize) -> Confidence {
        let tokens = self.flow.tokens;
        let is_compared = |token: &[u8]| matches!(token, b"==" | b"!=");
        let before = tokens.before(expression.span.start, 1);
        let after = tokens.at(expression.span.end);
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
        let tokens = self.flow.tokens;
        let outline = self.flow.outline;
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
    pub(super) fn is_in_macro(&self, at: usize) -> bool {
        let tokens = self.flow.tokens;
        let outline = self.flow.outline;
        let includes = |open| outline.macro_name(open).is_some_and(|it| it.starts_with(b"include"));
        let is_called = tokens.at(at + 1) == b"!" && !words::is_plain_macro(tokens.at(at));
        self.is_macro_argument(at) || is_called || tokens.enclosing(at).any(includes)
    }

    fn is_macro_argument(&self, at: usize) -> bool {
        let tokens = self.flow.tokens;
        let outline = self.flow.outline;
        let mut groups =
            tokens.enclosing(at).take_while(|&open| outline.function_name(open).is_none());
        groups.any(|open| {
            outline.is_attribute(open)
                || outline.macro_name(open).is_some_and(|name| !words::is_plain_macro(name))
        })
    }
}
