//! The commands that only look: `why`, `doctor` and `replay`.

use std::sync::Arc;

use downwind_core::replay::{FullRun, roll_up};
use downwind_core::repo::Tree;
use downwind_engine::decide::{MissingPass, missing_pass};
use downwind_engine::doctor::{DoctorRequest, diagnose};
use downwind_engine::failure::Failure;
use downwind_engine::pipeline;
use downwind_engine::replay::{FullRunner, commits_to_replay, replay};
use downwind_engine::request::Usage;
use downwind_schema::doctor::Diagnosis;
use downwind_schema::learned::{LearnedInput, LearnedKind};
use downwind_testkit::toy::ToyBackend;

use crate::fixture::{Fixture, fail};

/// Why the first check, that of `app`, has no green.
fn why_no_green(fixture: &Fixture) -> String {
    fixture.with_context(|context| {
        let plan = pipeline::why(context).unwrap().1.unwrap();
        match missing_pass(context, &plan, plan.checks().next().unwrap()) {
            MissingPass::NoneOnRecord => "none on record".to_owned(),
            MissingPass::Untrusted(pass) => format!("passed in {}", pass.scope),
            MissingPass::PartsDiffer(_, parts) => parts.join(", "),
            _ => "something else".to_owned(),
        }
    })
}

fn doctor(fixture: &Fixture, request: DoctorRequest) -> Diagnosis {
    fixture.with_context(|context| diagnose(context, request)).unwrap()
}

#[test]
fn why_records_nothing_and_tells_what_keeps_the_last_pass_from_counting() {
    let mut fixture = Fixture::new().without_base();
    assert_eq!(why_no_green(&fixture), "none on record");
    assert!(fixture.store.records().is_empty());

    fixture.store.is_shared = true;
    fixture.ci.scope = "topic";
    fixture.test();
    fixture.ci.scope = "main";
    assert_eq!(why_no_green(&fixture), "passed in topic");
    fixture.request.salt = Some("salt".to_owned());
    assert_eq!(why_no_green(&fixture), "salt");
}

#[test]
fn why_decides_nothing_about_a_commit_that_is_not_checked_out() {
    let mut fixture = Fixture::new();
    fixture.repo.edit("app/code");
    fixture.request.head = Some(fixture.repo.commit());
    fixture.request.usage = Usage::Explaining;
    fixture.repo.git("switch main");
    let (selected, plan) = fixture.with_context(pipeline::why).unwrap();
    assert_eq!(selected.affected().count(), 1);
    assert!(plan.is_none());
}

#[test]
fn doctor_names_a_variable_that_keeps_greens_from_matching() {
    let mut fixture = Fixture::new().without_base();
    for value in ["1", "2", "3"] {
        fixture.set_variable("TOY_FLAGS", value);
        fixture.test();
    }
    let findings = doctor(&fixture, DoctorRequest::default()).findings;
    let found: Vec<_> = findings.iter().map(|finding| (finding.id, &*finding.subject)).collect();
    assert_eq!(found, [("varying-variable", "TOY_FLAGS")]);
}

#[test]
fn doctor_writes_learned_inputs_into_config_only_when_asked() {
    let fixture = Fixture::with_config("").without_base();
    let run = fixture.test_with(|_, report| {
        let input = LearnedKind::TestInput("other/code".to_owned());
        report.learned_inputs.insert(LearnedInput { package: "app".to_owned(), input });
    });
    run.assert_told("InputsLearned");
    assert_eq!(doctor(&fixture, DoctorRequest::default()).findings.len(), 1);
    assert_eq!(fixture.repo.read("downwind.toml"), "");

    doctor(&fixture, DoctorRequest { fix: true, ..DoctorRequest::default() });
    assert!(fixture.repo.read("downwind.toml").contains("other/code"));
    assert!(doctor(&fixture, DoctorRequest::default()).findings.is_empty());
}

/// Runs in which `other` fails from the second on, although none of its inputs has changed.
struct HiddenDependency {
    fixture: Fixture,
    runs: usize,
}

impl FullRunner for HiddenDependency {
    fn run(&mut self, _: Arc<Tree>) -> Result<FullRun, Failure> {
        self.runs += 1;
        let run = self.fixture.test_with(|job, report| {
            if self.runs > 1 {
                fail("other", job, report);
            }
        });
        Ok(roll_up(run.tested.plan.checks().map(|check| check.finished())))
    }
}

#[test]
fn replay_selects_for_each_commit_and_finds_a_skip_that_was_wrong() {
    let mut fixture = Fixture::new();
    fixture.request.usage = Usage::Listing;
    for path in ["core/code", "app/code"] {
        fixture.repo.edit(path);
        fixture.repo.commit();
    }
    let mut runner = HiddenDependency { fixture: Fixture::new().without_base(), runs: 0 };
    runner.fixture.request.shadow = true;
    let replayed = fixture.with_context(|context| {
        let commits = commits_to_replay(context.repository().unwrap(), "HEAD", 10).unwrap();
        replay(&ToyBackend, context, &commits, Some(&mut runner), &|| {}).unwrap()
    });

    let selected = replayed.iter().map(|commit| commit.backtest.as_ref().unwrap().selected);
    assert_eq!(selected.collect::<Vec<_>>(), [2, 1]);
    assert_eq!(replayed[0].audited.as_ref().unwrap().misses, ["other"]);
    assert_eq!(replayed[1].audited.as_ref().unwrap().already_failing, ["other"]);
    assert!(fixture.store.records().is_empty());
}
