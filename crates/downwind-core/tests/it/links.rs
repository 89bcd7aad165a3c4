//! What declared inputs reach through symbolic links.

use std::sync::Arc;

use downwind_core::repo::{Entry, Links, Mode, ObjectId, PathGlobs, Tree};
use downwind_schema::path::RepoPath;

/// The files, the untracked paths and the unmatched patterns. An entry `a>b` is a link to `b`.
fn matching(entries: &str, pattern: &str) -> [String; 3] {
    let entry = |text: &str| {
        let (path, mode) = match text.split_once('>') {
            Some((path, _)) => (path, Mode::Symlink),
            None => (text, Mode::File),
        };
        Entry { path: RepoPath::new(path), mode, id: ObjectId::Sha1([0; 20]) }
    };
    let tree = Arc::new(Tree::new(entries.split(' ').map(entry).collect()));
    let targets = (entries.split(' ').filter_map(|text| text.split_once('>')))
        .map(|(path, target)| (tree.find(&RepoPath::new(path)).unwrap(), target.into()));
    let links = Links::new(tree.clone(), b"/checkout", targets.collect());
    let reached = links.matching(&PathGlobs::new(&RepoPath::root(), &[pattern]).unwrap());
    let files = reached.files.iter().map(|&file| tree[file].path.clone()).collect();
    [files, reached.untracked.into_iter().collect(), reached.unmatched]
        .map(|paths| paths.iter().map(RepoPath::to_string).collect::<Vec<_>>().join(" "))
}

#[test]
fn a_chain_of_links_brings_each_link_and_the_file() {
    assert_eq!(matching("a/x>../b b>/checkout/c c d", "a/x"), ["a/x b c", "", ""]);
}

#[test]
fn a_link_to_a_folder_brings_what_the_links_in_it_lead_to() {
    assert_eq!(matching("a>b b/x b/y>../c c d", "a"), ["a b/x b/y c", "", ""]);
}

#[test]
fn a_pattern_matches_through_a_link_to_a_folder() {
    for pattern in ["a/x.env", "a/*.env", "?/x.env"] {
        assert_eq!(matching("a>real real/x.env real/y", pattern), ["a real/x.env", "", ""]);
    }
    assert_eq!(matching("a>real real/y", "a/*.env"), ["a", "", "a/*.env"]);
}

#[test]
fn a_parent_is_that_of_the_folder_which_a_link_leads_to() {
    assert_eq!(matching("a>b/../x b>c/d c/d/y c/x x", "a"), ["a b c/x", "", ""]);
}

#[test]
fn a_link_that_leaves_the_tree_is_untracked() {
    let entries = "a/ignored>../built a/near>/checkout2/x a/up>../../x x";
    assert_eq!(matching(entries, "a"), ["a/ignored a/near a/up", "a/near a/up built", ""]);
}

#[test]
fn loops_end() {
    assert_eq!(matching("a>b b>a", "a"), ["a b", "a", ""]);
    assert_eq!(matching("here>. x.env y", "*.env"), ["x.env", "", ""]);
    let many: Vec<String> = (0..30).map(|number| format!("l{number}>.")).collect();
    assert!(matching(&format!("{} x.env", many.join(" ")), "**/*.env")[0].ends_with("x.env"));
}
