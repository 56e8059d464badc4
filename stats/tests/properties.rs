//! What must hold for any data.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use skilltrial_stats::*;

fn tally(trials: u32) -> impl Strategy<Value = Tally> {
    let most = f64::from(trials);
    prop_oneof![
        Just(0.0),
        Just(most),
        (0..=trials).prop_map(f64::from),
        0.0..most
    ]
    .prop_map(move |passes| Tally { passes, trials })
}

fn any_tally() -> impl Strategy<Value = Tally> {
    (1..12_u32).prop_flat_map(tally)
}

fn tasks() -> impl Strategy<Value = Vec<TaskPair>> {
    vec(
        (any_tally(), any_tally()).prop_map(|(skill, baseline)| TaskPair { skill, baseline }),
        1..8,
    )
}

fn balanced_tasks() -> impl Strategy<Value = Vec<TaskPair>> {
    (1..12_u32).prop_flat_map(|trials| {
        let arms = (tally(trials), tally(trials));
        vec(
            arms.prop_map(|(skill, baseline)| TaskPair { skill, baseline }),
            1..8,
        )
    })
}

fn arm_costs() -> impl Strategy<Value = Vec<f64>> {
    vec(prop_oneof![1 => Just(0.0), 9 => 0.01..100.0], 0..5)
}

fn costs() -> impl Strategy<Value = Vec<TaskSamples>> {
    vec(
        (arm_costs(), arm_costs()).prop_map(|(skill, baseline)| TaskSamples { skill, baseline }),
        0..6,
    )
}

fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-6 * a.abs().max(1.0)
}

/// The score test at 95%, with the restricted rates found by search instead of from the cubic.
/// Positive where `candidate` is accepted.
fn slack_by_search(tasks: &[TaskPair], candidate: f64) -> f64 {
    let variance: f64 = tasks
        .iter()
        .map(|task| variance_by_search(task, candidate))
        .sum();
    let distance: f64 = tasks
        .iter()
        .map(|task| task.difference().unwrap() - candidate)
        .sum();
    1.959_963_985 * variance.max(0.0).sqrt() - distance.abs()
}

fn variance_by_search(task: &TaskPair, candidate: f64) -> f64 {
    let mut lo = candidate.max(0.0);
    let mut hi = (1.0 + candidate).min(1.0);
    for _ in 0..45 {
        let rate = f64::midpoint(lo, hi);
        if likelihood_slope(task.skill, rate) + likelihood_slope(task.baseline, rate - candidate)
            > 0.0
        {
            lo = rate;
        } else {
            hi = rate;
        }
    }
    let with = f64::from(task.skill.trials);
    let without = f64::from(task.baseline.trials);
    let skill = lo;
    let baseline = lo - candidate;
    (skill * (1.0 - skill) / with + baseline * (1.0 - baseline) / without) * (with + without)
        / (with + without - 1.0)
}

fn likelihood_slope(arm: Tally, rate: f64) -> f64 {
    arm.passes / rate.max(1e-300) - (f64::from(arm.trials) - arm.passes) / (1.0 - rate).max(1e-300)
}

fn grown(arm: Tally, rounds: u32) -> Tally {
    Tally {
        passes: arm.rate().unwrap() * f64::from(arm.trials + rounds),
        trials: arm.trials + rounds,
    }
}

fn is_decided_after(tasks: &[TaskPair], rounds: u32) -> bool {
    let tasks: Vec<_> = tasks
        .iter()
        .map(|task| TaskPair {
            skill: grown(task.skill, rounds),
            baseline: grown(task.baseline, rounds),
        })
        .collect();
    verdict(Some(delta(&tasks, 0.95).unwrap().interval), 0.05, 0.0).is_decided()
}

fn in_cents(values: &[f64]) -> Vec<f64> {
    values.iter().map(|value| 100.0 * value).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_interval_has_width_and_holds_delta(tasks in tasks(), level in 0.5..0.9999) {
        let Delta { delta, interval } = delta(&tasks, level).unwrap();
        prop_assert!(-1.0 <= interval.lo && interval.lo < interval.hi && interval.hi <= 1.0);
        prop_assert!(interval.contains(delta));
    }

    #[test]
    fn the_interval_is_what_the_score_test_accepts(tasks in tasks()) {
        let interval = delta(&tasks, 0.95).unwrap().interval;
        prop_assert!(slack_by_search(&tasks, interval.lo).abs() < 1e-4);
        prop_assert!(slack_by_search(&tasks, interval.hi).abs() < 1e-4);
        for candidate in (-49..50).map(|step| f64::from(step) / 50.0) {
            prop_assert!(interval.contains(candidate) || slack_by_search(&tasks, candidate) < 1e-4);
        }
    }

    #[test]
    fn swapping_the_arms_mirrors_the_interval(tasks in tasks()) {
        let swapped: Vec<_> = tasks
            .iter()
            .map(|task| TaskPair { skill: task.baseline, baseline: task.skill })
            .collect();
        let interval = delta(&tasks, 0.95).unwrap().interval;
        let mirrored = delta(&swapped, 0.95).unwrap().interval;
        prop_assert!(is_close(interval.lo, -mirrored.hi) && is_close(interval.hi, -mirrored.lo));
    }

    #[test]
    fn task_order_changes_nothing(tasks in tasks()) {
        let reversed: Vec<_> = tasks.iter().rev().copied().collect();
        prop_assert_eq!(delta(&tasks, 0.95), delta(&reversed, 0.95));
    }

    #[test]
    fn a_higher_level_widens_the_interval(tasks in tasks()) {
        let narrow = delta(&tasks, 0.95).unwrap().interval;
        let wide = delta(&tasks, 0.99).unwrap().interval;
        prop_assert!(wide.contains(narrow.lo) && wide.contains(narrow.hi));
    }

    #[test]
    fn tasks_like_these_is_never_the_narrower(tasks in tasks(), size in 1..4_usize) {
        let clusters: Vec<_> = tasks.chunks(size).map(<[_]>::to_vec).collect();
        let these = delta(&tasks, 0.95).unwrap().interval;
        let hull = delta_like_these(&clusters, 0.95);
        prop_assert_eq!(hull.is_some(), clusters.len() > 1);
        if let Some(hull) = hull {
            prop_assert!(hull.contains(these.lo) && hull.contains(these.hi));
            prop_assert!(-1.0 <= hull.lo && hull.hi <= 1.0);
        }
    }

    #[test]
    fn wilson_holds_the_rate(tally in (1..500_u32).prop_flat_map(tally), level in 0.5..0.9999) {
        let interval = wilson(tally, level).unwrap();
        prop_assert!(0.0 <= interval.lo && interval.lo < interval.hi && interval.hi <= 1.0);
        prop_assert!(interval.contains(tally.rate().unwrap()));
    }

    #[test]
    fn pass_k_brackets_the_rate(passes in 0..50_u32, failures in 0..50_u32, k in 1..10_u32) {
        let trials = passes + failures;
        if k <= trials {
            let rate = f64::from(passes) / f64::from(trials);
            prop_assert!(pass_hat_k(passes, trials, k).unwrap() <= rate + 1e-12);
            prop_assert!(pass_at_k(passes, trials, k).unwrap() >= rate - 1e-12);
        }
    }

    #[test]
    fn the_further_rounds_are_the_fewest_that_decide(tasks in balanced_tasks()) {
        let rounds = more_rounds_to_decide(&tasks, |_| 0.95, 0.05);
        prop_assert!(rounds.is_none_or(|rounds| is_decided_after(&tasks, rounds)));
        for fewer in (0..rounds.unwrap_or(1_001)).rev().take(20) {
            prop_assert!(!is_decided_after(&tasks, fewer));
        }
    }

    #[test]
    fn harder_questions_need_more_rounds(rates in vec(0.0..0.7, 1..8), effect in 0.1..0.3) {
        let rounds = |effect, level, power| rounds_to_detect(&rates, effect, level, power).unwrap();
        let plain = rounds(effect, 0.95, 0.8);
        prop_assert!(rounds(effect / 2.0, 0.95, 0.8) >= plain);
        prop_assert!(rounds(effect, 0.99, 0.8) >= plain);
        prop_assert!(rounds(effect, 0.95, 0.9) >= plain);
    }

    #[test]
    fn a_boundary_is_between_no_correction_and_bonferroni(
        rounds in 2..12_u32,
        level in prop_oneof![0.01..0.9, 0.9..0.999_999],
    ) {
        let per_look = Boundary::new(Shape::Pocock, rounds, level).level_at(rounds);
        prop_assert!(level < per_look && per_look < 1.0 - (1.0 - level) / f64::from(rounds));
    }

    #[test]
    fn a_ratio_is_finite_and_inside_its_interval(tasks in costs()) {
        if let Some(Ratio { ratio, interval }) = ratio(&tasks, 0.95) {
            prop_assert!(ratio.is_finite() && ratio >= 0.0);
            if let Some(Interval { lo, hi }) = interval {
                prop_assert!(0.0 <= lo && lo < ratio && ratio < hi && hi.is_finite());
            }
        }
    }

    #[test]
    fn a_ratio_inverts_with_the_arms_and_ignores_units(tasks in costs()) {
        let swapped: Vec<_> = tasks
            .iter()
            .map(|task| TaskSamples { skill: in_cents(&task.baseline), baseline: in_cents(&task.skill) })
            .collect();
        if let Some(interval) = ratio(&tasks, 0.95).and_then(|found| found.interval) {
            let inverse = ratio(&swapped, 0.95).unwrap().interval.unwrap();
            prop_assert!(is_close(interval.lo * inverse.hi, 1.0));
            prop_assert!(is_close(interval.hi * inverse.lo, 1.0));
        }
    }
}
