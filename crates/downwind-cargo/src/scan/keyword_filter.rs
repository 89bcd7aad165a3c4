//! Rules out most words of a file by their first byte and length, before any is compared.

/// Each word at which the scanner acts by name. One that is missing here is never seen.
const KEYWORDS: &[&str] = &[
    "CARGO",
    "CargoBuild",
    "Command",
    "MetadataCommand",
    "TestCases",
    "ancestors",
    "cargo_bin",
    "cargo_bin_cmd",
    "cargo_bin_opt",
    "cmd",
    "current_dir",
    "current_exe",
    "embed_migrations",
    "env",
    "file",
    "file_prefix",
    "file_stem",
    "get_cargo_bin",
    "get_project_root",
    "get_test_bin",
    "get_workspace_root",
    "let",
    "migrate",
    "mod",
    "new",
    "option_env",
    "parent",
    "pop",
    "rerun_if_changed",
    "set_extension",
    "set_file_name",
    "var",
    "var_os",
    "vars",
    "vars_os",
    "with_added_extension",
    "with_extension",
    "with_file_name",
];

/// For each first byte, a bit for each length. It starts with the keywords.
#[derive(Clone, Debug)]
pub(super) struct KeywordFilter([u32; 256]);

impl Default for KeywordFilter {
    fn default() -> Self {
        let mut filter = Self([0; 256]);
        for word in KEYWORDS {
            filter.add(word.as_bytes());
        }
        filter
    }
}

impl KeywordFilter {
    pub(super) fn add(&mut self, word: &[u8]) {
        let (row, bit) = row_and_bit(word);
        self.0[row] |= bit;
    }

    /// Never false for a word that was added.
    pub(super) fn admits(&self, word: &[u8]) -> bool {
        let (row, bit) = row_and_bit(word);
        self.0[row] & bit != 0
    }
}

fn row_and_bit(word: &[u8]) -> (usize, u32) {
    (word.first().copied().unwrap_or_default().into(), 1 << (word.len() % 32))
}
