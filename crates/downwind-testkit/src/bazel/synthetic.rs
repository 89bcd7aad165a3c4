//! Large generated Bazel workspaces, shaped like a monorepo.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::BazelRepo;

const LAYERS: usize = 10;
const LIBRARIES: usize = 8;
const TESTS: usize = 2;

/// Writes the packages `p0` and so on, with `targets` rules in all. A package has a chain of
/// libraries with one source each, `0.txt` and so on, and uses up to three packages of lower layers.
pub fn synthetic_packages(repo: &BazelRepo, targets: usize, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let packages = targets.div_ceil(LIBRARIES + TESTS);
    for package in 0..packages {
        let below = package - package % packages.div_ceil(LAYERS);
        let used =
            (0..3.min(below)).map(|_| format!("//p{}:l{}", rng.usize(..below), LIBRARIES - 1));
        let mut deps: Vec<_> = used.collect::<BTreeSet<_>>().into_iter().collect();
        let mut rules = String::new();
        for number in 0..LIBRARIES {
            rules +=
                &format!("lib(name = 'l{number}', srcs = ['{number}.txt'], deps = {deps:?})\n");
            repo.write(format!("p{package}/{number}.txt"), format!("{package} {number}\n"));
            deps = vec![format!(":l{number}")];
        }
        for number in 0..TESTS {
            rules += &format!(
                "script_test(name = 't{number}', data = [':l{}'])\n",
                LIBRARIES - 1 - number
            );
        }
        repo.package(&format!("p{package}"), &rules);
    }
}
