use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, SystemTime};

use downwind_core::repo::Mode;
use downwind_engine::repository::{Checkout, Repository};

use crate::repo::{Repo, changes, entry, paths, texts};

#[test]
fn every_kind_of_edit_matches_the_commit_that_git_would_make() {
    for format in ["--object-format=sha1", "--object-format=sha256"] {
        let repo = Repo::empty(&[format]);
        let files =
            "staged unstaged both deleted mode to-link to-folder to-file/x old uncached same";
        for file in files.split(' ') {
            repo.write(file, file);
        }
        repo.write(".gitignore", "ignored\n");
        repo.link("link", "same");
        repo.link("from-link", "same");
        repo.commit();

        repo.write("staged", "1");
        repo.write("both", "2");
        repo.git(&["add", "staged", "both"]);
        repo.git(&["mv", "old", "renamed"]);
        repo.git(&["rm", "--cached", "uncached"]);
        for file in ["deleted", "to-link", "to-folder", "to-file", "link", "from-link"] {
            repo.remove(file);
        }
        let written = "both unstaged new/file ignored to-folder/x to-file from-link intended";
        for file in written.split(' ') {
            repo.write(file, "3");
        }
        repo.git(&["add", "--intent-to-add", "intended"]);
        repo.chmod("mode", 0o755);
        repo.chmod("new/file", 0o755);
        repo.link("to-link", "same");
        repo.link("link", "nowhere");
        repo.link("new-link", "new");

        assert_eq!(repo.changes().len(), 17, "{:#?}", repo.changes());
        repo.assert_matches_commit();
    }
}

#[test]
fn any_file_name_works() {
    let repo = Repo::with(&["plain"]);
    let names: [&[u8]; 10] = [
        b"a\nb",
        b"\"q\"",
        b"-dash",
        b"*[?]",
        b"\xff\xfe",
        b"t\tab",
        b"cr\r",
        b" s ",
        b"b\\s",
        b":x",
    ];
    for content in ["untracked", "modified"] {
        for name in names {
            repo.write(OsStr::from_bytes(name), content);
        }
        assert_eq!(repo.changes().len(), names.len());
        let git = repo.open();
        let read = texts(&git, &git.head(None).unwrap().tree);
        assert_eq!(read.iter().filter(|text| *text == content).count(), names.len());
        repo.assert_matches_commit();
    }
}

#[test]
fn a_folder_replaced_by_a_link_to_a_copy_loses_its_files() {
    let repo = Repo::with(&["folder/same", "folder/edited"]);
    fs::rename(repo.path("folder"), repo.path("copy")).unwrap();
    repo.link("folder", "copy");
    repo.write("copy/edited", "edited");
    repo.assert_matches_commit();
}

#[test]
fn ids_are_those_after_filters() {
    let repo = Repo::with(&["a"]);
    repo.git(&["config", "core.autocrlf", "true"]);
    repo.git(&["config", "filter.upper.clean", "tr a-z A-Z"]);
    repo.write(".gitattributes", "*.up filter=upper\n");
    repo.write("a", "one\r\ntwo\r\n");
    repo.write("b.up", "quiet");
    repo.link("link.up", "quiet");
    repo.assert_matches_commit();
}

#[test]
fn modes_follow_the_config_where_the_file_system_has_none() {
    let repo = Repo::with(&["plain", "script"]);
    repo.chmod("script", 0o755);
    repo.link("link", "plain");
    repo.commit();
    repo.git(&["config", "core.fileMode", "false"]);
    repo.git(&["config", "core.symlinks", "false"]);
    repo.remove("link");
    for (file, mode) in [("plain", 0o755), ("script", 0o644), ("new", 0o755), ("link", 0o644)] {
        repo.write(file, "edited");
        repo.chmod(file, mode);
    }
    let git = repo.open();
    let tree = git.head(None).unwrap().tree;
    assert_eq!(entry(&tree, "link").mode, Mode::Symlink);
    assert_eq!(texts(&git, &tree), ["edited"; 4]);
    repo.assert_matches_commit();
}

#[test]
fn a_conflict_is_what_the_disk_holds() {
    let repo = Repo::with(&["both", "gone"]);
    repo.git(&["checkout", "-b", "other"]);
    repo.write("gone", "theirs");
    repo.commits("both", 1);
    repo.git(&["checkout", "main"]);
    repo.remove("gone");
    repo.commits("both", 2);
    assert!(!repo.try_git(&["merge", "other"]).status.success());
    assert_eq!(repo.changes(), ["Modified both", "Added gone"]);
    repo.remove("gone");
    repo.assert_matches_commit();
}

#[test]
fn edits_that_git_was_told_to_overlook_are_seen() {
    let repo = Repo::with(&["assumed", "assumed-gone", "assumed-same", "both", "skipped"]);
    repo.git(&["update-index", "--assume-unchanged", "assumed", "assumed-gone", "assumed-same"]);
    repo.git(&["update-index", "--assume-unchanged", "both"]);
    repo.git(&["update-index", "--skip-worktree", "skipped", "both"]);
    for file in ["assumed", "both", "skipped"] {
        repo.write(file, "edited");
    }
    repo.remove("assumed-gone");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    let expected =
        ["Modified assumed", "Removed assumed-gone", "Modified both", "Modified skipped"];
    assert_eq!(repo.changes(), expected);
    assert_eq!(repo.open().head(None).unwrap().checkout, Checkout::Full);
}

#[test]
fn settings_cannot_hide_an_edit() {
    let repo = Repo::with(&["é"]);
    let backdate = || {
        let file = fs::File::open(repo.path("é")).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1000)).unwrap();
    };
    repo.write(".git/silent-monitor", "#!/bin/sh\nprintf 'token\\0'\n");
    repo.chmod(".git/silent-monitor", 0o755);
    for (key, value) in [
        ("core.fsmonitor", ".git/silent-monitor"),
        ("core.checkStat", "minimal"),
        ("core.trustCtime", "false"),
        ("core.abbrev", "5"),
        ("color.ui", "always"),
        ("status.showUntrackedFiles", "no"),
    ] {
        repo.git(&["config", key, value]);
    }
    backdate();
    repo.git(&["status"]);
    repo.git(&["status"]);
    // Same size and time, as after `rsync --times`.
    repo.write("copy", "ab");
    fs::rename(repo.path("copy"), repo.path("é")).unwrap();
    backdate();
    repo.write("new", "");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    assert_eq!(repo.changes(), ["Added new", "Modified é"]);
}

#[test]
fn a_sparse_checkout_keeps_its_absent_files() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let repo = Repo::with(&["in/a", "out/b", "out/deep/c"]);
        repo.git(&["sparse-checkout", "set", "--cone", index, "in"]);
        let git = repo.open();
        let head = git.head(None).unwrap();
        assert_eq!(head.checkout, Checkout::Sparse);
        assert_eq!(texts(&git, &head.tree), ["in/a", "out/b", "out/deep/c"]);
        assert!(repo.changes().is_empty());

        repo.write("out/b", "edited");
        repo.write("out/new", "");
        assert_eq!(repo.changes(), ["Modified out/b", "Added out/new"]);
    }
}

#[test]
fn each_listing_is_fresh() {
    let repo = Repo::with(&["a"]);
    let git = repo.open();
    assert!(changes(&git, "HEAD").is_empty());
    repo.write("b", "");
    let commit = repo.commit();
    let head = git.head(None).unwrap();
    assert_eq!((paths(&head.tree), head.commit), (vec!["a".into(), "b".into()], Some(commit)));
}

#[test]
fn listing_writes_neither_the_index_nor_objects() {
    let repo = Repo::with(&["edited", "rewritten"]);
    repo.remove("rewritten");
    repo.write("rewritten", "rewritten");
    repo.write("edited", "new content");
    repo.link("link", "target");
    let state = || (fs::read(repo.path(".git/index")).unwrap(), repo.git(&["count-objects"]));
    let before = state();
    assert_eq!(repo.changes(), ["Modified edited", "Added link"]);
    assert_eq!(state(), before);
}

#[test]
fn a_damaged_index_leaves_the_files_on_disk_and_a_doubt() {
    let repo = Repo::with(&["a"]);
    repo.write(".git/index", "not an index");
    let head = repo.open().head(None).unwrap();
    assert!(head.evidence_lost.unwrap().cause.contains("`git ls-files` failed"));
    assert_eq!(head.tree.entries().len(), 1);
}
