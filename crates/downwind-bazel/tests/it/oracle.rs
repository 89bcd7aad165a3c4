//! Seeded random edits, with `bazel test` as the oracle.

use crate::stage::{PRECISE, Stage, affected};

const LIBRARIES: usize = 10;
const TESTS: usize = 6;

/// `DOWNWIND_TEST_ROUNDS` sets how many rounds there are.
pub fn the_probe_foretells_what_bazel_executes(stage: &Stage) {
    let rounds = std::env::var("DOWNWIND_TEST_ROUNDS").map_or(4, |text| text.parse().unwrap());
    let repo = &stage.repo;
    let mut random = fastrand::Rng::with_seed(2);
    let some_libraries = |random: &mut fastrand::Rng, below: usize| {
        let count = random.usize(1..=2);
        random.choose_multiple((0..below).map(|number| format!(":l{number}")), count)
    };
    let test = |random: &mut fastrand::Rng, number: usize| {
        let data = some_libraries(random, LIBRARIES);
        let shards = random.usize(1..=2);
        format!("script_test(name = 't{number}', data = {data:?}, shard_count = {shards})")
    };
    let mut rules: Vec<_> = (0..TESTS).map(|number| test(&mut random, number)).collect();
    for number in 0..LIBRARIES {
        let deps = some_libraries(&mut random, number);
        rules.push(format!("lib(name = 'l{number}', srcs = ['{number}.txt'], deps = {deps:?})"));
        repo.write(format!("random/{number}.txt"), format!("{number}\n"));
    }
    repo.package("random", &rules.join("\n"));
    repo.bazel("test //random/...").assert_success();

    let mut executed = 0;
    let mut spared = 0;
    for round in 0..rounds {
        let mut has_comment = false;
        for _ in 0..random.usize(1..=2) {
            let source = format!("random/{}.txt", random.usize(..LIBRARIES));
            match random.usize(..3) {
                0 => repo.edit(&source),
                1 => {
                    repo.append(&source, &format!("# round {round}"));
                    has_comment = true;
                }
                _ => {
                    let number = random.usize(..TESTS);
                    rules[number] = test(&mut random, number);
                    repo.package("random", &rules.join("\n"));
                }
            }
        }
        let wide = stage.probe("//random/...");
        let precise = stage.probe_with("//random/...", PRECISE);
        repo.bazel("test //random/...").assert_success();
        let ran = repo.take_tests_run();
        assert_eq!(affected(&precise), ran, "round {round}");
        let wide = affected(&wide);
        assert!(ran.iter().all(|test| wide.contains(&&**test)), "round {round}: {wide:?}");
        assert!(has_comment || wide == ran, "round {round}: {wide:?}, but {ran:?} ran");
        executed += ran.len();
        spared += TESTS - ran.len();
    }
    assert!(executed > 0 && spared > 0, "the edits showed nothing");
}
