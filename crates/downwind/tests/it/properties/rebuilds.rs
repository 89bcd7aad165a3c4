//! Real Cargo as the oracle.

use fastrand::Rng;

use super::edits::edit_at_random;
use super::model::Model;
use super::{is_full_run, seeds};

const WORKSPACES: u64 = 4;
const EDITS_PER_WORKSPACE: usize = 8;

#[test]
fn selection_holds_all_that_cargo_rebuilds() {
    let mut partial_rebuilds = 0;
    let mut partial_selections = 0;
    for seed in seeds(WORKSPACES) {
        let mut rng = Rng::with_seed(seed);
        let mut model = Model::random(&mut rng);
        let repo = model.workspace().build();
        let size = model.members.len();
        assert_eq!(repo.rebuilt_members().len(), size, "the first build compiles every member");
        for _ in 0..EDITS_PER_WORKSPACE {
            edit_at_random(&repo, &mut model, &mut rng);
            let rebuilt = repo.rebuilt_members();
            let rebuilt: Vec<_> = rebuilt.iter().map(String::as_str).collect();
            eprintln!("Cargo rebuilt {rebuilt:?}");
            let selection = repo.affected();
            selection.assert_includes(&rebuilt);
            assert_ne!(selection.outcome, "unknown", "{selection}");
            partial_rebuilds += u64::from((1..size).contains(&rebuilt.len()));
            partial_selections += u64::from((1..size).contains(&selection.affected.len()));
            repo.commit_to_base();
        }
    }
    if is_full_run(WORKSPACES) {
        assert!(partial_rebuilds >= WORKSPACES, "too few edits rebuilt only some members");
        assert!(partial_selections >= WORKSPACES, "too few edits selected only some members");
    }
}
