//! Whether a planned run reaches the power it was planned for.

use skilltrial_stats::{Verdict, rounds_to_detect};

use crate::report::{Figure, Report, percent, share_of};
use crate::trials::{Judge, LEVEL, RUNS, run, seeded};
use crate::worlds::Rates;

const POWERS: [f64; 2] = [0.8, 0.9];
/// Two and a half standard errors of a measured power of 80%.
const NOISE: f64 = 0.01;

/// The baseline rates to cycle through, the number of tasks, and the effect.
const PLANS: [(&[f64], usize, f64); 9] = [
    (&[0.5], 1, 0.3),
    (&[0.1], 1, 0.8),
    (&[0.2, 0.6], 2, 0.25),
    (&[0.5], 6, 0.1),
    (&[0.9], 6, 0.1),
    (&[1.0], 6, -0.1),
    (&[0.0, 1.0, 1.0], 6, 0.15),
    (&[0.1, 0.4, 0.7], 12, 0.25),
    (&[0.3, 0.6, 0.8, 0.95], 20, -0.15),
];

pub fn measure(report: &mut Report) {
    report.table(
        "Power of planned runs",
        &[
            "Tasks",
            "Baseline rates",
            "Effect",
            "Trials for 80%",
            "Power",
            "Trials for 90%",
            "Power",
        ],
    );
    for (pattern, tasks, effect) in PLANS {
        let baselines: Vec<f64> = pattern.iter().copied().cycle().take(tasks).collect();
        let rates: Vec<String> = pattern
            .iter()
            .map(|rate| format!("{:.0}%", 100.0 * rate))
            .collect();
        let mut cells = vec![
            tasks.to_string(),
            rates.join(", "),
            format!("{:+.0}", 100.0 * effect),
        ];
        for power in POWERS {
            let rounds = rounds_to_detect(&baselines, effect, LEVEL, power).expect("effect fits");
            let share = reached_power(&baselines, effect, rounds);
            let figure = Figure::new(share, "as planned");
            report.require_at_least(power - NOISE, figure, cells[..3].join("; "));
            cells.extend([rounds.to_string(), percent(share)]);
        }
        report.row(&cells);
    }
}

fn reached_power(baselines: &[f64], effect: f64, rounds: u32) -> f64 {
    let total_headroom: f64 = baselines.iter().map(|&rate| headroom(rate, effect)).sum();
    let mean_headroom = total_headroom / baselines.len() as f64;
    let tasks: Vec<Rates> = baselines
        .iter()
        .map(|&rate| Rates::gaining(rate, effect * headroom(rate, effect) / mean_headroom))
        .collect();
    let wanted = if effect > 0.0 {
        Verdict::Helps
    } else {
        Verdict::Hurts
    };
    let mut random = seeded();
    let mut judge = Judge::default();
    share_of(RUNS, || {
        judge.verdict(&run(&tasks, rounds, &mut random), LEVEL) == wanted
    })
}

/// How far a pass rate can move in the direction of `effect`.
fn headroom(rate: f64, effect: f64) -> f64 {
    if effect > 0.0 { 1.0 - rate } else { rate }
}
