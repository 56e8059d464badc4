//! Runs that grow, or that give their tasks uneven trials.

use skilltrial_domain::{ArmHistory, Size};

use super::*;

#[test]
fn the_advised_trials_decide_it_at_the_level_of_a_grown_run() {
    let first = compare(&repeated("++-", 4), &repeated("+--", 4));
    let step = first.comparison.next_step.unwrap();
    assert_eq!(
        (step.buy, step.trials, step.more_tasks),
        (Purchase::Trials, 12, 12)
    );

    let grown = |thirds: usize| {
        let mut skill = rows("s", &repeated(&"++-".repeat(thirds), 4));
        for row in &mut skill {
            row.history = Some(ArmHistory {
                looks: vec![Size {
                    tasks: 4,
                    trials: 3,
                }],
                skills: 1,
                checked_by: None,
            });
        }
        skill.extend(rows("none", &repeated(&"+--".repeat(thirds), 4)));
        summarize(&skill, None).skills.remove(1).comparison.verdict
    };
    assert_eq!(grown(3), Some(Verdict::Inconclusive));
    assert_eq!(grown(4), Some(Verdict::Helps));
}

#[test]
fn tasks_that_disagree_call_for_more_tasks_at_the_price_of_every_arm() {
    let mut all = rows("s", "++++++ ++++++ +----- +++---");
    all.extend(rows("none", "+----- ++---- +++++- +++---"));
    for row in &mut all {
        row.cost_usd = Some(0.5);
    }
    let found = summarize(&all, None).skills.remove(1).comparison;
    let step = found.next_step.unwrap();
    assert_eq!(step.buy, Purchase::Tasks);
    assert!(step.trials <= 30);
    assert_eq!(
        step.cost_usd,
        Some(4.0 * f64::from(found.more_trials.unwrap()))
    );
}

#[test]
fn a_task_with_more_trials_has_no_more_say_in_a_rate() {
    let mut all = rows("s", "++ +-+-+-");
    all.extend(rows("none", "++ +-+-+-"));
    for row in &mut all {
        row.cost_usd = Some(if row.task == "t0" { 1.0 } else { 3.0 });
        row.look = Some([1, 2, 3, 3, 4, 4][row.trial as usize - 1]);
        row.until_decided = Some(Stopping {
            max_trials: 100,
            tasks: 2,
            skills: 1,
            adaptive: true,
        });
    }
    for arm in summarize(&all, None).skills {
        assert_eq!(
            (arm.n, arm.pass_rate, arm.cost_mean),
            (8, Some(0.75), Some(2.0))
        );
    }
}

#[test]
fn trials_that_a_resume_ran_days_after_their_partners_are_pointed_out() {
    for (day, is_said) in [(1, false), (3, true)] {
        let mut all = rows("s", "++- +--");
        all.extend(rows("none", "+-- +--"));
        for row in &mut all {
            let is_late = row.skill == "none" && row.task == "t0";
            let day = if is_late { day } else { 1 };
            row.ts = Some(format!("2026-01-0{day}T00:00:00Z"));
        }
        let sentence = summarize(&all, None).skills.remove(1).sentence.unwrap();
        assert_eq!(sentence.contains("3 of the trials of s ran over"), is_said);
    }
}
