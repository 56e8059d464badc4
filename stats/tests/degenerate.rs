//! Input that supports no answer gives `None`, never NaN, a panic or false certainty.

use skilltrial_stats::*;

const TASK: TaskPair = TaskPair {
    skill: Tally {
        passes: 3.0,
        trials: 4,
    },
    baseline: Tally {
        passes: 1.0,
        trials: 4,
    },
};

fn ratio_of(skill: &[f64], baseline: &[f64]) -> Option<Ratio> {
    ratio(
        &[TaskSamples {
            skill: skill.to_vec(),
            baseline: baseline.to_vec(),
        }],
        0.95,
    )
}

fn without_interval(ratio: f64) -> Option<Ratio> {
    Some(Ratio {
        ratio,
        interval: None,
    })
}

/// A task with these passes, of three trials in each arm.
fn of_three(skill: f64, baseline: f64) -> TaskPair {
    TaskPair {
        skill: Tally {
            passes: skill,
            trials: 3,
        },
        baseline: Tally {
            passes: baseline,
            trials: 3,
        },
    }
}

#[test]
fn nothing_gives_nothing() {
    assert_eq!(wilson(Tally::default(), 0.95), None);
    assert_eq!(delta(&[], 0.95), None);
    assert_eq!(delta(&[TaskPair::default()], 0.95), None);
    assert_eq!(delta_like_these(&[vec![], vec![]], 0.95), None);
    assert_eq!(ratio(&[], 0.95), None);
    assert_eq!(
        more_rounds_to_decide(&[TaskPair::default()], |_| 0.95, 0.05),
        None
    );
    assert_eq!(rounds_to_detect(&[], 0.1, 0.95, 0.8), None);
}

#[test]
fn a_task_with_an_empty_arm_is_ignored() {
    let unpaired = TaskPair {
        baseline: Tally::default(),
        ..TASK
    };
    assert_eq!(delta(&[TASK, unpaired], 0.95), delta(&[TASK], 0.95));
    assert_eq!(
        delta_like_these(&[vec![TASK, TASK], vec![unpaired]], 0.95),
        None
    );
    assert_eq!(
        more_rounds_to_decide(&[TASK, unpaired], |_| 0.95, 0.05),
        more_rounds_to_decide(&[TASK], |_| 0.95, 0.05)
    );
}

#[test]
fn an_impossible_tally_spoils_the_whole_answer() {
    for passes in [-1.0, 5.0, f64::NAN, f64::INFINITY] {
        let broken = TaskPair {
            skill: Tally { passes, trials: 4 },
            ..TASK
        };
        assert_eq!(wilson(broken.skill, 0.95), None);
        assert_eq!(delta(&[TASK, broken], 0.95), None);
        assert_eq!(
            delta_like_these(&[vec![TASK], vec![TASK], vec![broken]], 0.95),
            None
        );
        assert_eq!(more_rounds_to_decide(&[TASK, broken], |_| 0.95, 0.05), None);
    }
}

#[test]
fn an_impossible_level_gives_no_interval() {
    let costs = [TaskSamples {
        skill: vec![1.0, 2.0],
        baseline: vec![1.0, 3.0],
    }];
    for level in [0.0, 1.0, 95.0, -1.0, f64::NAN] {
        assert_eq!(wilson(TASK.skill, level), None);
        assert_eq!(delta(&[TASK], level), None);
        assert_eq!(
            delta(&[TASK], Boundary::new(Shape::Pocock, 5, level).level_at(1)),
            None
        );
        assert_eq!(ratio(&costs, level).unwrap().interval, None);
        assert_eq!(rounds_to_detect(&[0.5], 0.1, level, 0.8), None);
        assert_eq!(rounds_to_detect(&[0.5], 0.1, 0.95, level), None);
    }
}

#[test]
fn thirds_that_cancel_give_a_plain_zero() {
    let found = delta(&[of_three(1.0, 0.0), of_three(2.0, 3.0)], 0.95).unwrap();
    assert_eq!(found.delta.to_string(), "0");
}

#[test]
fn the_interval_spans_a_gap_in_the_accepted_set() {
    // Zero itself is rejected here, but differences just below it are accepted.
    let once = Tally {
        passes: 1.0,
        trials: 1,
    };
    let mut tasks = vec![
        TaskPair {
            skill: once,
            baseline: once
        };
        9
    ];
    tasks.push(TaskPair {
        skill: Tally {
            passes: 8.0,
            trials: 8,
        },
        baseline: Tally {
            passes: 0.0,
            trials: 8,
        },
    });
    assert!(delta(&tasks, 0.95).unwrap().interval.lo < -0.1);
}

#[test]
fn pass_k_needs_k_trials() {
    for (passes, trials, k) in [(2, 2, 3), (0, 0, 0), (1, 2, 0), (3, 2, 1)] {
        assert_eq!(pass_hat_k(passes, trials, k), None);
        assert_eq!(pass_at_k(passes, trials, k), None);
    }
}

#[test]
fn a_plan_needs_an_effect_that_fits() {
    for (rate, effect) in [
        (1.0, 0.1),
        (0.0, -0.1),
        (0.95, 0.1),
        (0.5, 0.0),
        (0.5, 0.001),
    ] {
        assert_eq!(
            rounds_to_detect(&[rate], effect, 0.95, 0.8),
            None,
            "{rate} {effect}"
        );
    }
    assert_eq!(rounds_to_detect(&[0.5], f64::NAN, 0.95, 0.8), None);
    assert_eq!(rounds_to_detect(&[f64::NAN], 0.1, 0.95, 0.8), None);
    assert!(rounds_to_detect(&[0.9], 0.1, 0.95, 0.8).is_some());
    assert_eq!(rounds_to_detect(&[0.0; 6], 1.0, 0.95, 0.8), Some(1));
}

#[test]
fn a_ratio_needs_possible_amounts_and_a_baseline() {
    assert_eq!(ratio_of(&[1.0], &[0.0]), None);
    assert_eq!(ratio_of(&[0.0], &[0.0]), None);
    for value in [-1.0, f64::NAN, f64::INFINITY] {
        assert_eq!(ratio_of(&[2.0, value], &[1.0, 2.0]), None);
        assert_eq!(ratio_of(&[1.0, 2.0], &[2.0, value]), None);
    }
}

#[test]
fn a_ratio_without_visible_spread_has_no_interval() {
    assert_eq!(ratio_of(&[2.0], &[1.0]), without_interval(2.0));
    assert_eq!(ratio_of(&[1.0, 3.0], &[1.0]), without_interval(2.0));
    assert_eq!(ratio_of(&[0.1; 3], &[0.1; 3]), without_interval(1.0));
    assert_eq!(ratio_of(&[0.0; 3], &[1.0, 2.0]), without_interval(0.0));
    assert_eq!(
        ratio_of(&[0.0, 0.0, 3.0], &[1.0, 3.0]),
        without_interval(0.5)
    );
}

#[test]
fn a_boundary_exists_for_any_number_of_rounds() {
    let levels = [0, 100, 1_000, u32::MAX]
        .map(|rounds| Boundary::new(Shape::Pocock, rounds, 0.95).level_at(1));
    assert_eq!(levels[0], 0.95);
    assert!(levels.is_sorted() && levels[3] < 1.0, "{levels:?}");
}

#[test]
fn thousands_of_tasks_give_narrow_intervals() {
    let tasks: Vec<_> = (0..5_000)
        .map(|task| TaskPair {
            skill: Tally {
                passes: 1.0 + f64::from(task) / 5_000.0,
                trials: 3,
            },
            baseline: Tally {
                passes: 1.0,
                trials: 3,
            },
        })
        .collect();
    let clusters: Vec<_> = tasks.iter().map(|&task| vec![task]).collect();
    let interval = delta_like_these(&clusters, 0.95).unwrap();
    assert!(0.15 < interval.lo && interval.hi < 0.18, "{interval:?}");

    let costs = vec![
        TaskSamples {
            skill: vec![2.0, 4.0],
            baseline: vec![1.0, 2.0]
        };
        5_000
    ];
    let interval = ratio(&costs, 0.95).unwrap().interval.unwrap();
    assert!(1.95 < interval.lo && interval.hi < 2.05, "{interval:?}");
}
