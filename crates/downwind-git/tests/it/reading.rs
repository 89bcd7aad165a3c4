use std::fs;
use std::time::Duration;

use downwind_engine::failure::FailureKind;
use downwind_engine::repository::Repository;

use crate::repo::{Repo, entry, read, texts};

fn numbered(count: usize) -> (Repo, Vec<String>) {
    let names: Vec<_> = (0..count).map(|number| format!("file{number:03}")).collect();
    (Repo::with(&names.iter().map(String::as_str).collect::<Vec<_>>()), names)
}

fn packs(repo: &Repo) -> usize {
    let files = fs::read_dir(repo.path(".git/objects/pack")).unwrap();
    files.filter(|file| file.as_ref().unwrap().path().extension().unwrap() == "pack").count()
}

#[test]
fn each_revision_gives_its_own_content() {
    let repo = Repo::with(&["a"]);
    let big = "x".repeat(300_000);
    for (file, content) in [("big", &*big), ("empty", ""), ("twin", "a")] {
        repo.write(file, content);
    }
    repo.link("link", "a");
    repo.commit();
    repo.write("a", "edited");
    let git = repo.open();
    let commit = git.head(Some("HEAD")).unwrap().tree;
    assert_eq!(texts(&git, &commit), ["a", &big, "", "a", "a"]);
    assert_eq!(texts(&git, &git.head(None).unwrap().tree), ["edited", &big, "", "a", "a"]);
    assert_eq!(texts(&git, &commit), ["a", &big, "", "a", "a"]);
}

#[test]
fn big_batches_are_whole_from_the_disk_and_from_the_store() {
    let (repo, names) = numbered(250);
    for name in &names[..100] {
        repo.write(name, "edited");
    }
    let git = repo.open();
    assert_eq!(texts(&git, &git.head(Some("HEAD")).unwrap().tree), names);
}

#[test]
fn a_file_edited_after_the_listing_is_not_settled() {
    let repo = Repo::with(&["edited", "removed", "same"]);
    std::thread::sleep(Duration::from_millis(2100));
    let git = repo.open();
    let tree = git.head(None).unwrap().tree;
    repo.write("edited", "later");
    repo.remove("removed");
    let expected = [("later", false), ("removed", true), ("same", true)];
    assert_eq!(
        read(&git, &tree.entries().iter().collect::<Vec<_>>()).unwrap(),
        expected.map(|(text, settled)| (text.to_owned(), settled))
    );
}

#[test]
fn an_untracked_file_that_vanished_is_an_error() {
    let repo = Repo::with(&["a"]);
    repo.write("new", "only on disk");
    let git = repo.open();
    let tree = git.head(None).unwrap().tree;
    repo.remove("new");
    let error = read(&git, &[entry(&tree, "new")]).unwrap_err();
    assert!(error.cause.contains("lacks the content of new"), "{error}");
}

#[test]
fn a_blobless_clone_fetches_what_is_asked_for_at_once() {
    let (origin, names) = numbered(30);
    for name in &names[..20] {
        origin.write(name, "edited");
    }
    origin.commit();
    let repo = origin.clone_with(&["--filter=blob:none"]);
    repo.commits("not-pushed", 1);
    let before = packs(&repo);
    let git = repo.open();
    let old = git.head(Some("HEAD~2")).unwrap().tree;
    let new = git.head(Some("HEAD")).unwrap().tree;
    assert_eq!(packs(&repo), before);

    let wanted: Vec<_> = old.entries()[1..].iter().chain([entry(&new, "not-pushed")]).collect();
    let texts: Vec<_> = read(&git, &wanted).unwrap().into_iter().map(|(text, _)| text).collect();
    assert_eq!(texts, [&names[1..], &["not-pushed 0".to_owned()]].concat());
    assert_eq!(packs(&repo), before + 1);
    assert!(!repo.path(".git/FETCH_HEAD").exists());

    origin.remove(".git");
    assert!(read(&git, &wanted).is_ok());
    let error = read(&git, &[entry(&old, "file000")]).unwrap_err();
    assert_eq!(error.kind, FailureKind::Unavailable);
    assert!(error.cause.contains("partial clone lacks"), "{error}");
}

#[test]
fn a_lost_blob_matters_only_when_it_is_asked_for() {
    let repo = Repo::with(&["in/a", "out/lost"]);
    let id = repo.id("HEAD:out/lost").to_string();
    repo.git(&["sparse-checkout", "set", "in"]);
    repo.remove(&format!(".git/objects/{}/{}", &id[..2], &id[2..]));
    assert!(repo.changes().is_empty());
    let git = repo.open();
    let tree = git.base(None, None).unwrap().revision.tree;
    assert_eq!(read(&git, &[entry(&tree, "in/a")]).unwrap()[0].0, "in/a");
    assert!(read(&git, &[entry(&tree, "out/lost")]).unwrap_err().cause.contains("out/lost"));
}

#[test]
fn an_empty_batch_needs_no_repository() {
    let repo = Repo::with(&["a"]);
    let git = repo.open();
    repo.remove(".git");
    assert_eq!(read(&git, &[]).unwrap(), []);
}
