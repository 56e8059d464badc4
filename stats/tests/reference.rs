//! Published and independently computed values.

use skilltrial_stats::*;
use statrs::distribution::{ContinuousCDF, Normal};

fn tally(passes: u32, trials: u32) -> Tally {
    Tally {
        passes: f64::from(passes),
        trials,
    }
}

fn suite(skill: &[u32], baseline: &[u32], trials: u32) -> Vec<TaskPair> {
    skill
        .iter()
        .zip(baseline)
        .map(|(&skill, &baseline)| TaskPair {
            skill: tally(skill, trials),
            baseline: tally(baseline, trials),
        })
        .collect()
}

fn ends(interval: Option<Interval>) -> String {
    interval.map_or("none".to_owned(), |Interval { lo, hi }| {
        format!("{lo:.4}, {hi:.4}")
    })
}

#[track_caller]
fn check_delta(tasks: &[TaskPair], expected: &str) {
    let found = delta(tasks, 0.95).unwrap();
    let clusters: Vec<_> = tasks.iter().map(|&task| vec![task]).collect();
    let like_these = ends(delta_like_these(&clusters, 0.95));
    assert_eq!(
        format!(
            "{:.4} | {} | {like_these}",
            found.delta,
            ends(Some(found.interval))
        ),
        expected
    );
}

#[test]
fn one_task() {
    let unequal = TaskPair {
        skill: tally(56, 70),
        baseline: tally(48, 80),
    };
    check_delta(&[unequal], "0.2000 | 0.0528, 0.3382 | none");
    check_delta(&suite(&[9], &[3], 10), "0.6000 | 0.1700, 0.8406 | none");
    check_delta(&suite(&[10], &[0], 10), "1.0000 | 0.6636, 1.0000 | none");
}

#[test]
fn a_saturated_suite_keeps_its_width() {
    check_delta(
        &suite(&[3; 6], &[3; 6], 3),
        "0.0000 | -0.2039, 0.2039 | -0.2039, 0.2039",
    );
}

#[test]
fn an_even_gain() {
    let tasks = suite(&[5, 4, 5, 3, 5, 2], &[2, 1, 4, 0, 3, 2], 5);
    check_delta(&tasks, "0.4000 | 0.1814, 0.5951 | 0.1345, 0.6655");
}

#[test]
fn a_gain_on_one_task_in_six() {
    let tasks = suite(&[8; 6], &[0, 8, 8, 8, 8, 8], 8);
    check_delta(&tasks, "0.1667 | 0.0610, 0.3141 | -0.2618, 0.5951");
}

#[test]
fn equal_clusters_give_the_paired_t_of_their_means() {
    let tasks = suite(&[5, 4, 5, 3, 5, 2], &[2, 1, 4, 0, 3, 2], 5);
    let clusters: Vec<_> = tasks.chunks(2).map(<[_]>::to_vec).collect();
    // The means are 0.6, 0.4 and 0.2, so the reach is 4.3027 × 0.2 ÷ √3.
    assert_eq!(ends(delta_like_these(&clusters, 0.95)), "-0.0968, 0.8968");
}

#[test]
fn unequal_clusters_stay_centred_on_the_mean_over_tasks() {
    let tasks = suite(&[60, 60, 50, 40], &[50; 4], 100);
    let clusters = [tasks[..2].to_vec(), vec![tasks[2]], vec![tasks[3]]];
    // 0.025 ± 4.3027 × √(0.15² ÷ 0.5 + 0.025² ÷ 0.75 + 0.125² ÷ 0.75) ÷ 4.
    assert_eq!(ends(delta_like_these(&clusters, 0.95)), "-0.2527, 0.3027");
}

#[test]
fn wilson_matches_newcombe() {
    assert_eq!(ends(wilson(tally(81, 263), 0.95)), "0.2553, 0.3662");
    assert_eq!(ends(wilson(tally(0, 20), 0.95)), "0.0000, 0.1611");
    assert_eq!(ends(wilson(tally(1, 29), 0.95)), "0.0061, 0.1718");
}

#[test]
fn the_correction_divides_the_error() {
    assert_eq!([0, 1, 5].map(corrected_level), [0.95, 0.95, 0.99]);
}

#[test]
fn pass_k_counts_subsets() {
    assert!((pass_hat_k(6, 8, 3).unwrap() - 20.0 / 56.0).abs() < 1e-12);
    assert!((pass_at_k(2, 8, 3).unwrap() - 36.0 / 56.0).abs() < 1e-12);
    assert_eq!(pass_hat_k(2, 8, 3), Some(0.0));
    assert_eq!(pass_at_k(6, 8, 3), Some(1.0));
}

fn verdict_on(lo: f64, hi: f64, fault_share: f64) -> Verdict {
    verdict(Some(Interval { lo, hi }), 0.05, fault_share)
}

#[test]
fn verdicts_follow_the_interval() {
    assert_eq!(verdict_on(0.01, 0.04, 0.0), Verdict::Helps);
    assert_eq!(verdict_on(-0.3, -0.01, 0.0), Verdict::Hurts);
    assert_eq!(verdict_on(-0.05, 0.05, 0.0), Verdict::Equivalent);
    assert_eq!(verdict_on(0.0, 0.3, 0.0), Verdict::Inconclusive);
    assert_eq!(verdict_on(0.1, 0.3, 3.0 / 15.0), Verdict::Helps);
    assert_eq!(verdict_on(0.1, 0.3, 0.21), Verdict::Invalid);
    assert_eq!(verdict(None, 0.05, 0.0), Verdict::Inconclusive);
    assert_eq!(verdict(None, 0.05, 1.0), Verdict::Invalid);
}

/// The critical values for 1, 2, 5, 10 and 20 looks.
fn constants(level: f64) -> [String; 5] {
    [1, 2, 5, 10, 20].map(|looks| {
        let per_look = Boundary::new(Shape::Pocock, looks, level).level_at(1);
        let critical = Normal::standard().inverse_cdf(0.5 + per_look / 2.0);
        format!("{critical:.3}")
    })
}

#[test]
fn the_boundary_matches_pocock_s_constants() {
    assert_eq!(
        constants(0.90),
        ["1.645", "1.875", "2.122", "2.270", "2.392"]
    );
    assert_eq!(
        constants(0.95),
        ["1.960", "2.178", "2.413", "2.555", "2.672"]
    );
    assert_eq!(
        constants(0.99),
        ["2.576", "2.772", "2.986", "3.117", "3.225"]
    );
    assert_eq!(Boundary::new(Shape::Pocock, 1, 0.95).level_at(1), 0.95);
}

#[test]
fn a_saturated_suite_needs_many_rounds_to_be_equivalent() {
    // The upper end δ solves δ ÷ (1 − δ) = 2z² ÷ (6(2n − 1)), which is 0.05 at n = 12.7.
    assert_eq!(
        more_rounds_to_decide(&suite(&[3; 6], &[3; 6], 3), |_| 0.95, 0.05),
        Some(10)
    );
}

#[test]
fn further_rounds_are_zero_when_decided_and_none_when_out_of_reach() {
    assert_eq!(
        more_rounds_to_decide(&suite(&[9], &[3], 10), |_| 0.95, 0.05),
        Some(0)
    );
    assert_eq!(
        more_rounds_to_decide(&suite(&[5], &[5], 10), |_| 0.95, 0.01),
        None
    );
}

#[test]
fn a_plan_for_one_task_is_near_the_textbook_size() {
    // 50% against 60% takes 388 in each arm, or 408 with Fleiss's continuity correction.
    let rounds = rounds_to_detect(&[0.5], 0.1, 0.95, 0.8).unwrap();
    assert!((388..=408).contains(&rounds), "{rounds}");
}

#[test]
fn a_ratio_weighs_tasks_equally_whatever_their_trials() {
    let tasks = [
        TaskSamples {
            skill: vec![1.0, 2.0, 3.0, 2.0],
            baseline: vec![1.0],
        },
        TaskSamples {
            skill: vec![10.0],
            baseline: vec![8.0, 10.0],
        },
        TaskSamples {
            skill: vec![99.0],
            baseline: vec![],
        },
    ];
    assert_eq!(ratio(&tasks, 0.95).unwrap().ratio, 1.2);
}

#[test]
fn a_ratio_for_one_task() {
    let task = TaskSamples {
        skill: vec![2.0, 4.0, 8.0],
        baseline: vec![1.0, 2.0, 4.0],
    };
    // Each arm's logs have a deviation of ln 2, so the reach is 4.3027 × ln 2 × √(2/3).
    assert_eq!(
        ends(ratio(&[task], 0.95).unwrap().interval),
        "0.1752, 22.8338"
    );
}

/// The manual quotes this as a limit: so few outcomes are possible that 5% cannot be hit.
#[test]
fn one_task_of_four_coin_flips_errs_seven_times_in_a_hundred() {
    let mut false_verdicts = 0;
    for skill_flips in 0..16_u32 {
        for baseline_flips in 0..16_u32 {
            let tasks = suite(
                &[skill_flips.count_ones()],
                &[baseline_flips.count_ones()],
                4,
            );
            if !delta(&tasks, 0.95).unwrap().interval.contains(0.0) {
                false_verdicts += 1;
            }
        }
    }
    assert_eq!(false_verdicts, 18); // Of 256.
}
