//! Whose greens a run reads.

use downwind_testkit::Repo;

use super::{Planned, crates, pull_request, push_to_main, with_named_store};

fn is_green(repo: &Repo) -> bool {
    repo.downwind("why a --all").assert_success().stdout.contains("it passed with these inputs")
}

fn on_branch(repo: &Repo, name: &str) -> Repo {
    pull_request(repo, "acme/app", name, "main")
}

#[test]
fn a_branch_reads_the_trusted_scope_and_its_own() {
    let repo = with_named_store(&crates("a", ""));
    let main = push_to_main(&repo, "");
    let one = on_branch(&repo, "one");
    let two = on_branch(&repo, "two");
    one.test_with("--all").assert_code(0);
    assert_eq!([&main, &one, &two].map(is_green), [false, true, false]);
    two.downwind("why a --all").assert_stdout_has("does not trust the passes of that branch");
    main.test_with("--all").assert_journal(&["a:unit"]);
    assert!(is_green(&two));

    repo.append("downwind.toml", "branch = 'stable'");
    assert!(!is_green(&two));
}

#[test]
fn sharing_lets_the_trusted_branch_read_its_pull_requests_and_never_a_forks() {
    let repo = with_named_store(&crates("a", "share = true"));
    let main = push_to_main(&repo, "");
    let fork = pull_request(&repo, "other/app", "main", "main");
    fork.test_with("--all").assert_code(0);
    assert_eq!([&main, &fork].map(is_green), [false, false]);
    on_branch(&repo, "one").test_with("--all").assert_journal(&["a:unit"]);
    assert_eq!([&main, &fork].map(is_green), [true, true]);
}

#[test]
fn outside_ci_the_scope_is_the_branch_and_ones_own_store_has_none() {
    let own = crates("a", "");
    let named = with_named_store(&own);
    for repo in [&own, &named] {
        repo.test_with("--all").assert_journal(&["a:unit"]);
    }
    own.git("checkout --quiet -b other");
    assert_eq!([&own, &named].map(is_green), [true, false]);
}

#[test]
fn a_pull_request_from_main_writes_nothing_that_main_reads_even_with_mains_plan() {
    let repo = with_named_store(&crates("a", ""));
    let main = push_to_main(&repo, "");
    let request = pull_request(&repo, "acme/app", "main", "feature");
    Planned::new(&main, "--all").run_all(&request).gate(&request, "").assert_success();
    assert_eq!([&main, &request].map(is_green), [false, true]);
    let results = repo.records("mark");
    assert!(results.iter().all(|result| result["scope"] == "pr:main"), "{results:?}");
}
