//! The words of an rc file.

use bstr::ByteSlice;
use downwind_schema::digest::{Digest, Encoder};

type Line = Vec<Vec<u8>>;

/// Covers the words of every line; `None` if there are none.
pub(crate) fn meaning(text: &[u8]) -> Option<Digest> {
    digest(&lines(text))
}

/// The same for the lines with startup options.
pub(crate) fn meaning_of_startup(text: &[u8]) -> Option<Digest> {
    let mut lines = lines(text);
    lines.retain(|line| line[0].starts_with(b"startup"));
    digest(&lines)
}

fn digest(lines: &[Line]) -> Option<Digest> {
    let digest =
        lines.iter().fold(&mut Encoder::new("rc"), |encoder, line| encoder.list(line)).finish();
    (!lines.is_empty()).then_some(digest)
}

/// A flag that acts as if it stood on a `common` line, so that a command which does not know it
/// passes over it. Bazel's client hands the lines of rc files to the server in this form.
pub(crate) fn as_common(flag: &str) -> String {
    format!("--default_override=0:common={flag}")
}

/// The paths that it imports, or tries to, as they are written.
pub(crate) fn imports(text: &[u8]) -> Vec<String> {
    let is_import = |line: &Line| line[0] == b"import" || line[0].starts_with(b"try-import");
    let paths = lines(text).into_iter().filter(is_import).filter_map(|mut line| line.pop());
    paths.map(|path| path.to_str_lossy().into_owned()).collect()
}

/// A word as an rc file must spell it.
pub(crate) fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\\', "\\\\").replace('\'', "\\'"))
}

/// Bazel joins continued lines first, even within a comment.
fn lines(text: &[u8]) -> Vec<Line> {
    let joined = text.replace("\\\r\n", "").replace("\\\n", "");
    joined.lines().map(words).filter(|line| !line.is_empty()).collect()
}

fn words(line: &[u8]) -> Line {
    let mut words = Vec::new();
    let mut word = None::<Vec<u8>>;
    let mut quote = None;
    let mut bytes = line.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.get_or_insert_default().extend(bytes.next()),
            (_, Some(open)) if byte == open => quote = None,
            (b'#', None) => break,
            (b'\'' | b'"', None) => {
                quote = Some(byte);
                // An empty pair of quotes is a word too.
                word.get_or_insert_default();
            }
            (_, None) if byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_spacing_and_line_endings_mean_nothing() {
        let plain = meaning(b"build --copt=-O2 -k\n");
        assert_eq!(meaning(b"# why\r\n\r\n build  --copt='-O2' \\\r\n -k # so\r\n"), plain);
        assert_ne!(meaning(b"build --copt=-O2\n-k\n"), plain);
        assert_ne!(meaning(b"build --copt='#a'"), meaning(b"build --copt='#b'"));
        assert_eq!(meaning(b"# only this \\\nbuild -k\n"), None);
    }

    #[test]
    fn every_kind_of_import_is_found() {
        let text = b"import a\n# import b\ntry-import 'c d' # e\ntry-import-if-bazel-version >=8 f";
        assert_eq!(imports(text), ["a", "c d", "f"]);
    }

    #[test]
    fn a_quoted_word_reads_back() {
        let word = r#"--x=it's "a\b" #1"#;
        assert_eq!(words(quoted(word).as_bytes()), [word.as_bytes()]);
    }
}
