//! Stopping, growing, allocating and checking for drift.

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use skilltrial_stats::*;
use statrs::distribution::{ContinuousCDF, Normal};

fn critical(level: f64) -> String {
    format!("{:.3}", Normal::standard().inverse_cdf(0.5 + level / 2.0))
}

fn tally(passes: u32, trials: u32) -> Tally {
    Tally {
        passes: passes.into(),
        trials,
    }
}

fn suite(tasks: usize, skill: u32, baseline: u32, trials: u32) -> Vec<TaskPair> {
    let pair = TaskPair {
        skill: tally(skill, trials),
        baseline: tally(baseline, trials),
    };
    vec![pair; tasks]
}

#[test]
fn the_boundary_matches_wang_and_tsiatis_s_constants() {
    let last = |looks| critical(Boundary::new(Shape::WangTsiatis, looks, 0.95).level_at(looks));
    assert_eq!([2, 5].map(last), ["2.038", "2.136"]);
}

#[test]
fn an_arm_with_no_trend_is_given_up_unless_it_is_about_to_be_equivalent() {
    let rule = StoppingRule::new(Shape::WangTsiatis, 20, 0.95);
    assert_eq!(rule.stop_at(4, &suite(7, 2, 2, 4), 0.05, 0.0), None);
    assert_eq!(
        rule.stop_at(6, &suite(7, 3, 3, 6), 0.05, 0.0),
        Some(Stop::Futile)
    );
    assert_eq!(rule.stop_at(6, &suite(7, 3, 3, 6), 0.2, 0.0), None);
    assert_eq!(rule.stop_at(6, &suite(7, 4, 3, 6), 0.05, 0.0), None);
    assert_eq!(
        rule.stop_at(6, &suite(7, 6, 3, 6), 0.05, 0.0),
        Some(Stop::Decided)
    );
    assert_eq!(rule.stop_at(6, &suite(7, 6, 3, 6), 0.05, 0.3), None);
}

#[test]
fn one_task_of_a_field_stops_no_arm() {
    let rule = StoppingRule::new(Shape::WangTsiatis, 10, 0.95);
    let tasks = [suite(1, 8, 0, 8), suite(5, 8, 8, 8)].concat();
    assert_eq!(rule.stop_at(8, &tasks, 0.05, 0.0), Some(Stop::Decided));
    assert_eq!(
        rule.with_tasks_of_a_field(true)
            .stop_at(8, &tasks, 0.05, 0.0),
        None
    );
}

#[test]
fn growth_keeps_the_earlier_levels_and_takes_back_a_futile_stop() {
    let first = StoppingRule::new(Shape::WangTsiatis, 10, 0.95);
    let grown = StoppingRule::after(&[10], Shape::WangTsiatis, 12, 0.95);
    assert_eq!(grown.level_at(10), first.level_at(10));
    assert_eq!(grown.level_at(11), grown_level(0.95, 1.1));
    assert_eq!(
        first.stop_at(6, &suite(7, 3, 3, 6), 0.05, 0.0),
        Some(Stop::Futile)
    );
    assert_eq!(grown.stop_at(6, &suite(7, 3, 3, 6), 0.05, 0.0), None);
}

#[test]
fn a_task_with_mixed_results_is_worth_more_than_a_settled_one() {
    assert!(worth_of_block(tally(5, 10), 5) > worth_of_block(tally(10, 10), 5));
    assert!(worth_of_block(tally(10, 10), 5) > worth_of_block(tally(50, 100), 50));
}

#[test]
fn checks_go_to_both_ends_and_find_a_model_that_changed() {
    let stored = [3, 3, 0, 3, 1, 2, 3].map(|passes| tally(passes, 3));
    let checks = drift_checks(&stored);
    assert_eq!(checks, [0, 0, 1, 1, 1, 0, 1]);
    let all_pass = checks.iter().map(|count| tally(*count, *count));
    assert!(has_drifted(&Vec::from_iter(all_pass), &stored));
    let as_before = [0, 0, 0, 1, 0, 0, 1].into_iter().zip(checks);
    let as_before = as_before.map(|(passes, trials)| tally(passes, trials));
    assert!(!has_drifted(&Vec::from_iter(as_before), &stored));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn the_checks_are_a_fifth_and_fit_their_tasks(counts in vec((0..30u32, 0..30u32), 0..9)) {
        let stored: Vec<_> = counts.iter().map(|(passes, failures)| tally(*passes, passes + failures)).collect();
        let checks = drift_checks(&stored);
        prop_assert_eq!(checks.iter().sum::<u32>(), stored.iter().map(|one| one.trials).sum::<u32>() / 5);
        prop_assert!(checks.iter().zip(&stored).all(|(checks, one)| *checks <= one.trials));
    }

    #[test]
    fn an_arm_is_decided_just_when_its_interval_says_so(
        counts in vec((0..=8u32, 0..=8u32, 8..12u32), 1..9), margin in 0.0..0.5
    ) {
        let tasks: Vec<_> = counts.iter().map(|(skill, baseline, trials)| {
            TaskPair { skill: tally(*skill, 8), baseline: tally(*baseline, *trials) }
        }).collect();
        let interval = delta(&tasks, 0.95).map(|found| found.interval);
        let stop = StoppingRule::new(Shape::WangTsiatis, 1, 0.95).stop_at(1, &tasks, margin, 0.0);
        prop_assert_eq!(stop == Some(Stop::Decided), verdict(interval, margin, 0.0).is_decided());
    }
}
