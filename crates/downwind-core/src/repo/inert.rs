//! The built-in list of files that affect no test unless something names them.

use bstr::ByteSlice;
use downwind_schema::path::RepoPath;

const PROSE_ENDINGS: &[&str] = &["md", "markdown", "mdx", "rst", "adoc"];
const DOCS_FOLDERS: &[&str] = &["docs", "doc"];
const DOCS_ENDINGS: &[&str] = &["txt", "png", "jpg", "jpeg", "gif", "svg", "webp", "ico"];
const NOTICES: &[&str] = &[
    "AUTHORS",
    "CHANGELOG",
    "CODEOWNERS",
    "CONTRIBUTORS",
    "COPYING",
    "COPYRIGHT",
    "LICENCE",
    "LICENSE",
    "NOTICE",
    "README",
    "UNLICENSE",
];
const FORGE_FILES: &[&str] = &[
    ".github/DISCUSSION_TEMPLATE",
    ".github/FUNDING.yml",
    ".github/ISSUE_TEMPLATE",
    ".github/PULL_REQUEST_TEMPLATE",
    ".github/dependabot.yaml",
    ".github/dependabot.yml",
    ".github/renovate.json",
    ".github/renovate.json5",
    ".gitea/ISSUE_TEMPLATE",
    ".gitlab/issue_templates",
    ".gitlab/merge_request_templates",
];
/// The settings of editors, formatters, linters and release tools. None is read by a build or a test.
const TOOL_SETTINGS: &[&str] = &[
    ".clippy.toml",
    ".codecov.yml",
    ".codespellrc",
    ".devcontainer",
    ".dockerignore",
    ".editorconfig",
    ".git-blame-ignore-revs",
    ".gitignore",
    ".idea",
    ".ignore",
    ".mailmap",
    ".markdownlint.json",
    ".markdownlint.yaml",
    ".pre-commit-config.yaml",
    ".prettierignore",
    ".prettierrc",
    ".release-plz.toml",
    ".rustfmt.toml",
    ".taplo.toml",
    ".typos.toml",
    ".vscode",
    ".zed",
    "CITATION.cff",
    "_typos.toml",
    "cliff.toml",
    "clippy.toml",
    "codecov.yml",
    "committed.toml",
    "deny.toml",
    "release-plz.toml",
    "release.toml",
    "renovate.json",
    "rustfmt.toml",
    "taplo.toml",
    "triagebot.toml",
    "typos.toml",
];
const TOOL_OUTPUTS: &[&str] = &[
    ".DS_Store",
    ".git",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".venv",
    "__pycache__",
    "node_modules",
    "target",
];
const CI_FILES: &[&str] = &[
    ".buildkite",
    ".circleci",
    ".cirrus.yml",
    ".forgejo/workflows",
    ".gitea/workflows",
    ".github/actions",
    ".github/workflows",
    ".gitlab-ci.yml",
    ".gitlab/ci",
    ".travis.yml",
    "Jenkinsfile",
    "azure-pipelines.yml",
];

/// Whether a file that no target owns, and that nothing names, affects no test.
pub fn is_inert(path: &RepoPath) -> bool {
    let is_setting = |name: &[u8]| TOOL_SETTINGS.iter().any(|known| known.as_bytes() == name);
    is_prose(path) || is_ci_file(path) || path.as_bytes().split_str("/").any(is_setting)
}

/// Whether a file is prose, a picture in the docs, a licence or a forge template.
pub fn is_prose(path: &RepoPath) -> bool {
    let name = path.file_name();
    let (stem, ending) = name.rsplit_once_str(".").unwrap_or((name, b""));
    let in_docs = || path.as_bytes().split_str("/").any(|folder| is_one_of(folder, DOCS_FOLDERS));
    // `LICENSE-MIT` and `LICENSE-APACHE-2.0` are notices; `license-check.sh` is not.
    let is_notice = || {
        let is_text = ending.iter().all(u8::is_ascii_digit) || ending == b"txt";
        let first_word = stem.split(|byte| b"-_".contains(byte)).next().unwrap_or(stem);
        is_text && NOTICES.iter().any(|notice| notice.as_bytes() == first_word)
    };
    is_one_of(ending, PROSE_ENDINGS)
        || is_notice()
        || (is_one_of(ending, DOCS_ENDINGS) && in_docs())
        || is_under_one_of(path, FORGE_FILES)
}

/// Whether a file configures a CI system. Such a file is inert unless it runs downwind.
pub fn is_ci_file(path: &RepoPath) -> bool {
    is_under_one_of(path, CI_FILES)
}

/// Whether a path is that of a folder in which CI files are looked for, such as `.github`.
pub fn holds_ci_files(folder: &RepoPath) -> bool {
    CI_FILES.iter().any(|path| RepoPath::new(path).is_within(folder))
}

/// Whether a file or folder with this name is what a tool keeps for itself, and derives from
/// tracked files.
pub fn is_tool_output(name: &[u8]) -> bool {
    TOOL_OUTPUTS.iter().any(|known| known.as_bytes() == name)
}

fn is_one_of(text: &[u8], list: &[&str]) -> bool {
    list.iter().any(|item| item.as_bytes().eq_ignore_ascii_case(text))
}

fn is_under_one_of(path: &RepoPath, list: &[&str]) -> bool {
    let rest = |item: &&str| path.as_bytes().strip_prefix(item.as_bytes());
    list.iter().filter_map(rest).any(|rest| rest.is_empty() || rest.starts_with(b"/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_told_from_code_with_a_similar_name() {
        let prose =
            ["a/README.md", "LICENSE-APACHE-2.0", "NOTICE.txt", "docs/img/a.png", "COPYING"];
        for path in prose {
            assert!(is_prose(&RepoPath::new(path)), "{path}");
        }
        for path in ["LICENSE_check.py", "docs/conf.py", "requirements.txt", "logo.png", "readme"] {
            assert!(!is_prose(&RepoPath::new(path)), "{path}");
        }
    }

    #[test]
    fn the_settings_of_tools_are_inert_unless_they_change_what_is_checked_out() {
        for path in ["deny.toml", "web/.gitignore", ".vscode/settings.json"] {
            assert!(is_inert(&RepoPath::new(path)), "{path}");
        }
        for path in [".gitattributes", "app-deny.toml", "settings.json"] {
            assert!(!is_inert(&RepoPath::new(path)), "{path}");
        }
    }

    #[test]
    fn ci_files_are_known_by_whole_components() {
        assert!(is_ci_file(&RepoPath::new(".github/workflows/ci.yml")));
        assert!(!is_ci_file(&RepoPath::new(".github/workflows-lib/x.sh")));
    }
}
