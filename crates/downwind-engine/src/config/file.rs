//! The keys of `downwind.toml`. They are part of the public contract, and their comments make the
//! schema and `docs/reference/config.md`. Each build system adds keys of its own.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use downwind_schema::decisions::InputEvidence;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

type List = Vec<Spanned<String>>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    /// The folders of [several workspaces](../concepts/workspaces.md) that are selected, planned and gated as one
    #[schemars(with = "Vec<String>")]
    pub(super) workspaces: List,
    /// As `--build-system`
    #[schemars(with = "Option<String>")]
    pub(super) build_system: Option<Spanned<String>>,
    /// Files that affect no test, unless a source or config names them
    #[schemars(with = "Vec<String>")]
    pub(super) inert: List,
    /// Files that affect every test
    #[schemars(with = "Vec<String>")]
    pub(super) global_inputs: List,
    /// The label that runs are recorded under, unless `--lane` gives one
    pub(super) lane: Option<String>,
    pub(super) trust: TrustTable,
    pub(super) store: StoreTable,
    pub(super) gates: GatesTable,
    pub(super) plan: PlanTable,
    #[schemars(with = "BTreeMap<String, UnitTable>")]
    pub(super) units: BTreeMap<Spanned<String>, UnitTable>,
    #[schemars(with = "BTreeMap<String, TaskTable>")]
    pub(super) tasks: BTreeMap<Spanned<String>, TaskTable>,
    #[schemars(with = "BTreeMap<String, CrateTable>")]
    pub(super) crates: BTreeMap<Spanned<String>, CrateTable>,
}

/// One table for each package name. Paths that the scan resolved still count.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct CrateTable {
    /// Inputs of the crate, and so of its dependents. Replaces all widening by its code
    #[schemars(with = "Option<Vec<String>>")]
    pub(super) inputs: Option<List>,
    /// Inputs of its tests alone. Replaces widening by its test code
    #[schemars(with = "Option<Vec<String>>")]
    pub(super) test_inputs: Option<List>,
    /// Packages that it needs without a dependency. Their binaries are built first. Replaces
    /// "every binary"
    #[schemars(with = "Option<Vec<String>>")]
    pub(super) depends_on: Option<List>,
    /// Variables that it reads and no source names. They go into its fingerprint and its dependents'
    #[serde(default)]
    pub(super) env: Vec<String>,
    #[serde(default)]
    pub(super) learned: LearnedTable,
}

/// [Learned inputs](../concepts/scan.md#learned-inputs), as `doctor --fix` writes them. They replace no
/// widening. Paths have no patterns, and one that ends in `/` stands for the names in that folder.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct LearnedTable {
    /// What its build reads
    #[schemars(with = "Vec<String>")]
    pub(super) inputs: List,
    /// What its tests read
    #[schemars(with = "Vec<String>")]
    pub(super) test_inputs: List,
    /// The packages whose programs its tests start
    #[schemars(with = "Vec<String>")]
    pub(super) programs: List,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct TrustTable {
    /// As `--evidence`; by default `"observed"`
    pub(super) evidence: InputEvidence,
    /// How long a [pass](../concepts/passes.md) lasts; by default `"7d"`
    #[schemars(with = "Option<String>")]
    pub(super) ttl: Option<Spanned<String>>,
    /// The share of earlier passes that are checked again; by default 5
    #[schemars(with = "Option<f64>", range(min = 0, max = 100))]
    pub(super) recheck_percent: Option<Spanned<f64>>,
    /// As `--shadow`
    pub(super) shadow: bool,
    /// Any text. Changing it makes every test run again
    pub(super) salt: Option<String>,
    /// Variables for every fingerprint. `*` matches any part of a name
    #[schemars(with = "Vec<String>")]
    pub(super) env: List,
    /// Variables to leave out of fingerprints, such as a run number
    #[schemars(with = "Vec<String>")]
    pub(super) ignore_env: List,
    /// Local ports and socket paths, as strings, whose servers read no file of the repository. A test
    /// that talks to another [always runs](../concepts/watching.md#holes)
    #[schemars(with = "Vec<String>")]
    pub(super) services: List,
    /// The branch [whose passes](../concepts/shards.md#whose-passes-count) every other may skip on; by default the
    /// default branch
    pub(super) branch: Option<String>,
    /// Whether all branches of the repository skip on each other's passes
    pub(super) share: bool,
}

/// The flags of [`plan`](../concepts/shards.md#plan) replace these.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct PlanTable {
    /// How many shards to make, or with a duration, how many at most; by default 1
    pub(super) shards: Option<NonZeroUsize>,
    /// About how long a shard may take
    #[schemars(with = "Option<String>")]
    pub(super) shard_duration: Option<Spanned<String>>,
    /// As `--group-by`
    #[schemars(with = "Option<String>")]
    pub(super) group_by: Option<Spanned<String>>,
    /// Whether a crate that takes longer than a shard should is [split over several](../concepts/shards.md#splitting-a-crate); by default `true`
    pub(super) split_crates: Option<bool>,
    /// Says that no test of a binary affects another, so that it is split even if they share a static, a file or a port
    pub(super) independent_tests: bool,
    /// Whether a shard's failure stops the others, in the generated pipelines
    pub(super) fail_fast: bool,
    /// The runner label of shards
    pub(super) runner: Option<String>,
    /// A label for each group that has its own
    pub(super) runners: BTreeMap<String, String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct StoreTable {
    /// How long all look-ups together, or one write, may take before the run goes on without the
    /// store; by default `"10s"`
    #[schemars(with = "Option<String>")]
    pub(super) timeout: Option<Spanned<String>>,
}

/// The binaries that are compiled as [binary builds](../concepts/units.md#binary-builds).
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct GatesTable {
    /// The binaries that come first. The others follow by how many workspace crates each is built
    /// from
    #[schemars(with = "Vec<String>")]
    pub(super) rank: List,
    /// How many to compile in one run. The rest are listed as `unchecked`. It never limits tests,
    /// or a gate that is red
    pub(super) max: Option<usize>,
    /// Binaries that are not deployed
    #[schemars(with = "Vec<String>")]
    pub(super) exclude: List,
    /// Arguments for these builds. They also take `--target`, `--release` and Cargo's global flags
    /// from the tests'
    #[schemars(with = "Vec<String>")]
    pub(super) args: List,
}

/// One table for each [unit](../concepts/units.md).
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct UnitTable {
    /// Package names or globs
    #[schemars(with = "Vec<String>")]
    pub(super) crates: List,
    /// Files that are inputs of its crates' tests and of its commands
    #[schemars(with = "Vec<String>")]
    pub(super) paths: List,
    /// Features to turn on
    pub(super) features: Vec<String>,
    /// Added to the runner's arguments
    #[schemars(with = "Vec<String>")]
    pub(super) args: List,
    /// Set for its build, tests and commands
    #[schemars(with = "BTreeMap<String, String>")]
    pub(super) env: BTreeMap<Spanned<String>, String>,
    /// For all its work together. The whole process tree is then ended
    #[schemars(with = "Option<String>")]
    pub(super) timeout: Option<Spanned<String>>,
    /// It runs whenever the change affects it, even if it has passed with the same inputs
    pub(super) always_run: bool,
    /// A command that succeeds if the service that it needs is up. If it fails, the tests still
    /// run, and neither read nor write results. It is asked before and after the run, and gets a
    /// minute, or the unit's `timeout`. It must prepare no file for the tests, since it is not
    /// watched, and not asked if they are all skipped
    pub(super) ready: Option<String>,
    /// A command for tests that Cargo does not know. An earlier pass can skip it
    pub(super) test: Option<String>,
    /// A command that runs whenever the unit is selected, even if its tests are skipped
    pub(super) build: Option<String>,
    /// A command that runs after a successful `build`, which always runs with it. A unit that has
    /// one acts as if it had `always_run`
    pub(super) smoke: Option<String>,
}

/// One table for each [task](../concepts/tasks.md).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct TaskTable {
    /// The shell command. `{packages}` stands for the crates that need it; without that, they go last
    #[schemars(with = "String")]
    pub(super) run: Spanned<String>,
    /// Package names or globs; by default every crate
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub(super) crates: List,
    /// Those among them that it leaves out
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub(super) exclude: List,
    /// It is given no crates, and passes or fails as a whole
    #[serde(default)]
    pub(super) whole_repository: bool,
    /// As `+TOOLCHAIN`, for this task alone
    pub(super) toolchain: Option<String>,
    /// Set for the command
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub(super) env: BTreeMap<Spanned<String>, String>,
    /// For all its calls together. The whole process tree is then ended
    #[schemars(with = "Option<String>")]
    pub(super) timeout: Option<Spanned<String>>,
    /// It runs whenever the change affects it, even if it has passed with the same inputs
    #[serde(default)]
    pub(super) always_run: bool,
}
