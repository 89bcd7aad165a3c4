//! The user's words for Bazel, sorted into flags and target patterns.

/// The pattern that is meant when none is given.
const EVERYTHING: &str = "//...";

/// What the user would write after `bazel test`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BazelArgs {
    pub(crate) flags: Vec<String>,
    pub(crate) patterns: Vec<String>,
    /// The first pattern is the `//...` that stands in for none.
    pub(crate) is_default: bool,
    /// An rc file adds patterns to every call, after those of the command line.
    pub(crate) rc_has_patterns: bool,
}

impl BazelArgs {
    /// Sorts `words`, whose patterns follow `patterns`. With no positive pattern, `//...` is meant.
    ///
    /// Only Bazel knows whether the word after `--flag` is its value. It is taken for one here, and
    /// the preflight checks that against what Bazel made of it.
    pub fn new(patterns: &[String], words: &[String]) -> Self {
        let mut flags = Vec::<String>::new();
        let mut patterns = patterns.to_vec();
        let mut may_be_value = false;
        let mut words = words.iter();
        for word in words.by_ref().take_while(|word| *word != "--") {
            let is_flag = word.starts_with('-') && !is_negative(word);
            if is_flag || (may_be_value && !is_negative(word)) {
                flags.push(word.clone())
            } else {
                patterns.push(word.clone())
            }
            may_be_value = is_flag && !word.contains('=');
        }
        patterns.extend(words.cloned());
        let has_file = flags.iter().any(|flag| flag.starts_with("--target_pattern_file"));
        let is_default = !has_file && patterns.iter().all(|pattern| pattern.starts_with('-'));
        if is_default {
            patterns.insert(0, EVERYTHING.to_owned());
        }
        Self { flags, patterns, is_default, rc_has_patterns: false }
    }

    /// Takes back the `//...` that stood in for none, if there is one.
    pub(crate) fn drop_default(&mut self) -> bool {
        let was_default = std::mem::take(&mut self.is_default);
        if was_default {
            self.patterns.remove(0);
        }
        was_default
    }

    /// The same patterns, with more flags after these.
    pub(crate) fn with_flags(&self, more: &[String]) -> Self {
        Self { flags: [&self.flags, more].concat(), ..self.clone() }
    }

    /// The same flags, with the patterns that are meant when none is given.
    pub(crate) fn with_default_patterns(&self) -> Self {
        Self::new(&[], &self.flags)
    }
}

/// Whether `word` takes targets away, as `-//experimental/...` does.
fn is_negative(word: &str) -> bool {
    let is_path = |rest: &str| rest.contains(['/', ':', '@']) && !rest.contains('=');
    word.strip_prefix('-').is_some_and(|rest| !rest.starts_with('-') && is_path(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(patterns: &str, words: &str) -> (String, String) {
        let split = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        let args = BazelArgs::new(&split(patterns), &split(words));
        (args.flags.join(" "), args.patterns.join(" "))
    }

    #[test]
    fn patterns_are_found_among_flags() {
        assert_eq!(
            sorted("//a/...", "-c opt --config=ci //b:c --platforms //p:q -k -//a/x/... -- -y z"),
            (
                "-c opt --config=ci --platforms //p:q -k".into(),
                "//a/... //b:c -//a/x/... -y z".into()
            )
        );
    }

    #[test]
    fn everything_is_meant_unless_something_is_named() {
        assert_eq!(sorted("", "--//flag:x=1").1, "//...");
        assert_eq!(sorted("-//a/...", "").1, "//... -//a/...");
        assert_eq!(sorted("", "--target_pattern_file=f").1, "");
    }
}
