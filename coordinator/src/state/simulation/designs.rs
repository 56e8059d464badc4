//! The runs that the simulation plays, and the trials that each must have when it is complete.

use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use skilltrial_domain::{
    Arm, ArmHistory, Digest, Evidence, Outcome, Recheck, RunSpec, Task, TrialId, TrialResult,
    Usage, Usd,
};
use skilltrial_report::{Row, summarize};

use crate::state::tests::spec;

/// A run's first spec, and then each that it grows to.
pub fn draw(seed: u64, random: &mut ChaCha8Rng) -> Vec<RunSpec> {
    let is_sequential = random.random_bool(0.3);
    let rounds = random.random_range(1..if is_sequential { 8 } else { 5 });
    let mut first = RunSpec {
        seed,
        max_spend: random
            .random_bool(0.3)
            .then(|| Usd(random.random_range(1..600))),
        until_decided: is_sequential,
        adaptive: is_sequential,
        margin: 0.05,
        ..spec(0, 0, rounds)
    };
    add_arms(&mut first, random.random_range(2..5));
    add_tasks(&mut first, random.random_range(1..5));
    if random.random_bool(0.3) {
        // All but one of them are written for the first skill.
        for task in &mut first.tasks[1..] {
            task.written_for = vec!["arm1".to_owned()];
        }
    }
    if random.random_bool(0.25) {
        reuse_baseline(&mut first, random);
    }
    let mut specs = vec![first];
    while specs.len() < 3 && random.random_bool(0.4) {
        specs.push(grown(&specs[specs.len() - 1], random));
    }
    specs
}

/// Each arm has a pass rate of its own on each task. So has each recheck, as after a drift.
pub fn outcome_of(seed: u64, trial: TrialId) -> Outcome {
    let cell = seed << 40 ^ u64::from(trial.arm) << 8 ^ u64::from(trial.task);
    let mut random = ChaCha8Rng::seed_from_u64(cell);
    let rate = [0.0, 0.5, 1.0][random.random_range(0..3)];
    random.set_stream(trial.round.into());
    if random.random_bool(rate) {
        Outcome::Passed
    } else {
        Outcome::Failed
    }
}

fn add_arms(spec: &mut RunSpec, count: usize) {
    for _ in 0..count {
        let id = match spec.arms.len() {
            0 => Arm::baseline().id,
            index => format!("arm{index}"),
        };
        spec.arms.push(Arm {
            id,
            ..Arm::default()
        });
    }
}

fn add_tasks(spec: &mut RunSpec, count: usize) {
    for _ in 0..count {
        spec.tasks.push(Task {
            id: format!("task{}", spec.tasks.len()),
            ..Task::default()
        });
    }
}

fn reuse_baseline(spec: &mut RunSpec, random: &mut ChaCha8Rng) {
    let older = random.random_range(1..=spec.rounds);
    for trial in trials_of(spec) {
        if trial.arm == 0 && trial.round <= older {
            let evidence = Evidence {
                outcome: outcome_of(spec.seed, trial),
                usage: Usage {
                    priced: Usd(1000),
                    ..Usage::default()
                },
                ..Evidence::default()
            };
            spec.reused.push(TrialResult {
                trial,
                attempt: 1,
                reused_from: Some("earlier".to_owned()),
                evidence,
                ..TrialResult::default()
            });
        }
    }
    add_recheck(spec, 1, vec![older; spec.tasks.len()], random);
}

fn grown(earlier: &RunSpec, random: &mut ChaCha8Rng) -> RunSpec {
    let mut spec = earlier.clone();
    spec.grown_from.push(Digest::of_json(earlier));
    for arm in &earlier.arms[1..] {
        let mut history = earlier.history_of(arm);
        history.looks.push(earlier.size_of(arm));
        spec.histories.insert(arm.id.clone(), history);
    }
    if spec.until_decided {
        spec.rounds += random.random_range(1..4);
        return spec;
    }
    spec.rounds += random.random_range(0..3);
    add_tasks(&mut spec, random.random_range(0..2));
    if random.random_bool(0.5) {
        add_arms(&mut spec, 1);
        let older = vec![earlier.rounds; earlier.tasks.len()];
        add_recheck(&mut spec, earlier.arms.len(), older, random);
    }
    spec
}

fn add_recheck(
    spec: &mut RunSpec,
    first_newcomer: usize,
    older: Vec<u32>,
    random: &mut ChaCha8Rng,
) {
    let id = format!("again{}", spec.rechecks.len());
    for arm in &spec.arms[first_newcomer..] {
        let history = ArmHistory {
            checked_by: Some(id.clone()),
            ..spec.history_of(arm)
        };
        spec.histories.insert(arm.id.clone(), history);
    }
    let checks = older
        .iter()
        .map(|older| random.random_range(0..=*older.min(&2)));
    spec.rechecks.push(Recheck {
        id,
        checks: checks.collect(),
        older,
        has_drifted: false,
    });
}

fn trials_of(spec: &RunSpec) -> BTreeSet<TrialId> {
    let mut trials = BTreeSet::new();
    for round in 1..=spec.rounds {
        for task in 0..spec.tasks.len() as u32 {
            trials.extend((0..spec.arms.len() as u32).map(|arm| TrialId { round, task, arm }));
        }
    }
    trials
}

/// Panics unless a complete run has just the trials that its design calls for.
pub fn check_complete(spec: &RunSpec, results: &[TrialResult]) {
    if spec.until_decided {
        check_sequential(spec, results);
        return;
    }
    let mut expected = trials_of(spec);
    for (index, recheck) in spec.rechecks.iter().enumerate() {
        let arm = Recheck::arm(index);
        let has_drifted = results
            .iter()
            .any(|result| result.trial.arm == arm && result.found_drift);
        for trial in trials_of(spec) {
            if recheck.is_check(trial) || (has_drifted && recheck.covers(trial)) {
                expected.insert(TrialId { arm, ..trial });
            }
        }
    }
    let found: BTreeSet<_> = results.iter().map(|result| result.trial).collect();
    assert_eq!(found, expected);
}

/// The report must find, from the rows alone, that each arm stopped or had all of its rounds.
fn check_sequential(spec: &RunSpec, results: &[TrialResult]) {
    let mut looks = BTreeMap::new();
    for result in results {
        let TrialId { round, task, arm } = result.trial;
        if arm > 0 && result.trial.recheck().is_none() {
            let earlier = looks.insert((task, round), result.look.unwrap());
            assert!(
                earlier.is_none() || earlier == result.look,
                "a block has two looks"
            );
        }
    }
    for look in looks.values() {
        let blocks = looks.values().filter(|other| *other == look).count();
        assert!(
            *look <= spec.rounds && blocks <= spec.tasks.len(),
            "a look is too large"
        );
    }

    let rows = results.iter().map(|result| Row::new(spec, result).unwrap());
    for arm in &summarize(&Vec::from_iter(rows), None).skills[1..] {
        let found = &arm.comparison;
        let rounds = found.stopped_after.or(found.given_up_after);
        let trials = rounds.unwrap_or(spec.rounds) as usize * spec.tasks.len();
        assert_eq!(
            arm.n + arm.excluded,
            trials,
            "the report stops {} elsewhere",
            arm.skill
        );
    }
}
