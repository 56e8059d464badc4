//! False verdicts in runs that are grown and read again and again, or that reuse a baseline.

use skilltrial_stats::{
    Shape, StoppingRule, Tally, TaskPair, Verdict, drift_checks, grown_level, has_drifted,
};

use crate::false_verdicts::{MOST_FALSE_VERDICTS, is_false};
use crate::mixes::{MIXES, TASKS};
use crate::report::{Figure, Report, percent, share_of};
use crate::sequential::Sequential;
use crate::trials::{Judge, LEVEL, RUNS, Random, add_rounds, add_trials, design, run, seeded};
use crate::worlds::Rates;

const READINGS: u32 = 30;

pub fn measure(report: &mut Report) {
    let columns = ["Run", MIXES[0].name, MIXES[1].name, MIXES[2].name];
    report.table("False verdicts at any of 30 readings", &columns);
    for first in [1, 3, 10] {
        let title = format!("{}, grown a round at a time", design(TASKS, first));
        add_row(report, &title, true, |tasks, random| {
            errs_while_growing(tasks, first, 1, random)
        });
    }
    let title = format!("{}, grown by three rounds at a time", design(TASKS, 3));
    add_row(report, &title, true, |tasks, random| {
        errs_while_growing(tasks, 3, 3, random)
    });
    let rule = StoppingRule::new(Shape::WangTsiatis, 10, LEVEL);
    let title = "`--until-decided` with 10 rounds, grown a round at a time";
    add_row(report, title, true, |tasks, random| {
        errs_until_decided(tasks, rule, 10, random)
    });
    let title = format!(
        "{} on a reused baseline, grown a round at a time",
        design(TASKS, 3)
    );
    add_row(report, &title, true, |tasks, random| {
        let (pairs, _) = against_stored_baseline(tasks, 3, 0.0, random);
        errs_from(pairs, tasks, 1, random)
    });

    report.table("False verdicts against a reused baseline", &columns);
    for rounds in [3, 20] {
        for drift in [0.0, 0.1, 0.25, 0.5, 1.0] {
            let title = match drift {
                0.0 => format!("{}, no drift", design(TASKS, rounds)),
                _ => format!(
                    "{}, {:.0}% of failures now pass",
                    design(TASKS, rounds),
                    100.0 * drift
                ),
            };
            add_row(report, &title, drift == 0.0, |tasks, random| {
                let (pairs, _) = against_stored_baseline(tasks, rounds, drift, random);
                is_false(verdict_of(&pairs, LEVEL))
            });
        }
    }

    report.table("A baseline is run again though nothing drifted", &columns);
    for rounds in [3, 20] {
        let title = design(TASKS, rounds).to_string();
        add_row(report, &title, false, |tasks, random| {
            let (_, is_run_again) = against_stored_baseline(tasks, rounds, 0.0, random);
            is_run_again
        });
    }
}

fn add_row(
    report: &mut Report,
    title: &str,
    has_bound: bool,
    errs: impl Fn(&[Rates], &mut Random) -> bool,
) {
    let mut cells = vec![title.to_owned()];
    for mix in &MIXES {
        let mut random = seeded();
        let share = share_of(RUNS, || errs(&mix.draw(0.0, &mut random), &mut random));
        if has_bound {
            report.require_at_most(MOST_FALSE_VERDICTS, Figure::new(share, mix.name), title);
        }
        cells.push(percent(share));
    }
    report.row(&cells);
}

fn errs_while_growing(tasks: &[Rates], first: u32, step: u32, random: &mut Random) -> bool {
    errs_from(run(tasks, first, random), tasks, step, random)
}

/// Reads `pairs`, and then again after each `step` further rounds.
fn errs_from(mut pairs: Vec<TaskPair>, tasks: &[Rates], step: u32, random: &mut Random) -> bool {
    let first = f64::from(pairs[0].skill.trials);
    let mut level = LEVEL;
    for _ in 0..READINGS {
        if is_false(verdict_of(&pairs, level)) {
            return true;
        }
        add_rounds(&mut pairs, tasks, step, random);
        level = grown_level(LEVEL, f64::from(pairs[0].skill.trials) / first);
    }
    false
}

fn errs_until_decided(
    tasks: &[Rates],
    mut rule: StoppingRule,
    first: u32,
    random: &mut Random,
) -> bool {
    let mut run = Sequential::new(tasks);
    for rounds in first..first + READINGS {
        let verdict = run.run(&rule, rounds, random);
        if verdict != Verdict::Inconclusive {
            return is_false(verdict);
        }
        rule = rule.grown_to(rounds + 1);
    }
    false
}

/// A new arm beside a stored baseline, or beside a new one if the checks find drift, and whether they did.
///
/// Since the baseline was stored, the model has come to pass a share `drift` of what it failed.
fn against_stored_baseline(
    tasks: &[Rates],
    rounds: u32,
    drift: f64,
    random: &mut Random,
) -> (Vec<TaskPair>, bool) {
    let mut pairs = vec![TaskPair::default(); tasks.len()];
    let mut rates_now = Vec::new();
    for (pair, rates) in pairs.iter_mut().zip(tasks) {
        let now = Rates::closing(rates.baseline, drift).skill;
        add_trials(&mut pair.baseline, rates.baseline, rounds, random);
        add_trials(&mut pair.skill, now, rounds, random);
        rates_now.push(now);
    }
    let stored: Vec<_> = pairs.iter().map(|pair| pair.baseline).collect();
    let checks = drift_checks(&stored);
    let mut fresh = vec![Tally::default(); tasks.len()];
    for (task, tally) in fresh.iter_mut().enumerate() {
        add_trials(tally, rates_now[task], checks[task], random);
    }
    let is_run_again = has_drifted(&fresh, &stored);
    if is_run_again {
        for (task, mut again) in fresh.into_iter().enumerate() {
            add_trials(&mut again, rates_now[task], rounds - checks[task], random);
            pairs[task].baseline = again;
        }
    }
    (pairs, is_run_again)
}

fn verdict_of(pairs: &[TaskPair], level: f64) -> Verdict {
    Judge::default().verdict(pairs, level)
}
