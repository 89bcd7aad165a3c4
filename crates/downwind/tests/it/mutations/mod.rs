//! Every rule of the invalidator registry, against what Cargo and Bazel really rerun.

mod bazel;
mod cargo;

use std::collections::BTreeSet;
use std::ops::Deref;

use downwind_core::graph::SHARED_RULES;
use downwind_testkit::{Expected, Mutation, Repo};

/// Makes a list of mutations from rows of `rule, name => expected, change;`.
macro_rules! mutations {
    ($($rule:literal, $name:literal => $expected:expr, $apply:expr;)+) => {
        vec![$(downwind_testkit::Mutation { rule: $rule, name: $name, expected: $expected, apply: $apply }),+]
    };
}

use mutations;

/// A workspace whose config makes `seed.cfg` a global input.
trait Seeded: Deref<Target = Repo> {}

fn of_every_system<M: Seeded>() -> Vec<Mutation<M>> {
    use Expected::{BroadenedToAll, Mapped};
    mutations![
        "downwind-config", "a new key" => BroadenedToAll, |repo| repo.replace("downwind.toml", "global", "inert = ['x']\nglobal");
        "global-input", "a seed file" => BroadenedToAll, |repo| repo.edit("seed.cfg");
        "ci-config", "a workflow that runs downwind through a script" => BroadenedToAll, |repo| {
            repo.write(".github/workflows/ci.yml", "run: .github/workflows/test.sh\n");
            repo.write(".github/workflows/test.sh", "downwind test\n");
        };
        "ci-config", "another workflow" => Mapped(&[]), |repo| repo.write(".github/workflows/lint.yml", "run: true\n");
    ]
}

#[test]
fn every_rule_has_a_mutation_on_each_system_that_applies_it() {
    fn rules<M>(mutations: &[Mutation<M>]) -> BTreeSet<&'static str> {
        mutations.iter().map(|mutation| mutation.rule).filter(|rule| *rule != "source").collect()
    }
    for (system, mutated) in [("cargo", rules(&cargo::all())), ("bazel", rules(&bazel::all()))] {
        let backend = downwind::BACKENDS.iter().find(|backend| backend.name() == system).unwrap();
        let registered = backend.rules().iter().chain(SHARED_RULES).map(|rule| rule.id);
        assert_eq!(mutated, registered.collect(), "the rules of {system}");
    }
}
