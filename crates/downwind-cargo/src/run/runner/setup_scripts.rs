//! nextest runs a setup script only if some test is in its filter. A test outside the filter may still
//! use the script's files or server, and then passes only for as long as those others are there.

use std::collections::BTreeMap;
use std::ffi::OsString;

use downwind_schema::ids::Suite;

use crate::run::call::nextest_config::{NextestConfig, SetupScript};
use crate::run::call::roles::Roles;
use crate::run::suite;

/// Each such suite, and each that has made its script run, with the reason why no pass of them counts.
/// `suites_matching` asks nextest which suites have a test in any of some filtersets.
pub(super) fn set_up_by_chance<'s>(
    config: &NextestConfig,
    suites: &[&Suite],
    roles: &Roles,
    suites_matching: impl Fn(&[String]) -> Option<Vec<&'s Suite>>,
) -> BTreeMap<Suite, String> {
    let mut triggers: BTreeMap<&[String], Option<Vec<&Suite>>> = BTreeMap::new();
    let mut unverified = BTreeMap::new();
    for &user in suites {
        for (command, used) in roles.setup_scripts_of(user) {
            for SetupScript { filtersets, .. } in scripts_with(config, &command) {
                if filtersets.iter().any(|filterset| filterset == "all()") {
                    continue;
                }
                let triggers =
                    triggers.entry(filtersets).or_insert_with(|| suites_matching(filtersets));
                // With no test in its filter, this script has not run.
                if triggers.as_ref().is_some_and(|all| all.is_empty() || all.contains(&user)) {
                    continue;
                }
                let reason = format!(
                    "{} uses {used}, which a setup script readies only for other tests; add it to that script's filter",
                    suite::binary_id(user)
                );
                for &suite in triggers.iter().flatten().chain([&user]) {
                    unverified.insert(suite.clone(), reason.clone());
                }
            }
        }
    }
    unverified
}

/// The scripts that a process with this command line may be. That is all of them if config has none like it.
fn scripts_with<'c>(config: &'c NextestConfig, command: &[OsString]) -> Vec<&'c SetupScript> {
    // Config quotes its words, and nextest may put a folder before the first.
    let plain =
        |text: &str| text.replace(|it: char| it.is_whitespace() || "'\"\\".contains(it), "");
    let started = plain(&command.join(" ".as_ref()).to_string_lossy());
    let is_started =
        |script: &&SetupScript| started.ends_with(plain(&script.command).trim_start_matches("./"));
    let all = config.setup_scripts.iter();
    let alike: Vec<&SetupScript> = all.clone().filter(is_started).collect();
    if alike.is_empty() { all.collect() } else { alike }
}
