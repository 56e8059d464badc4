//! How often the interval for a cost ratio holds the true ratio on the drawn tasks.

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use rand::RngExt;
use skilltrial_stats::TaskSamples;

use crate::cost_methods::{ALTERNATIVES, CHOSEN, Method};
use crate::report::{Figure, Report, percent};
use crate::trials::{DESIGNS, LEAST_COVERAGE, RUNS, Random, seeded};

/// The alternatives have no bound to meet, and the bootstrap is slow.
const ALTERNATIVE_RUNS: u32 = 1_000;

/// Log-normal spreads of the tasks' mean costs, and of the skill's effect on them.
const TASK_SPREAD: f64 = 1.2;
const EFFECT_SPREAD: f64 = 0.4;

struct CostWorld {
    name: &'static str,
    /// One trial's cost as a multiple of its expected cost; the mean is 1.
    noise: fn(&Trial, &mut Random) -> f64,
}

struct Trial {
    with_skill: bool,
    /// The task's mean cost without the skill; 1 on average.
    task_cost: f64,
}

const WORLDS: [CostWorld; 6] = [
    CostWorld {
        name: "mild",
        noise: |_, random| log_normal(0.3, random),
    },
    CostWorld {
        name: "heavy tail",
        noise: |_, random| log_normal(1.0, random),
    },
    CostWorld {
        name: "runaways",
        noise: |_, random| with_runaways(random),
    },
    CostWorld {
        name: "early exits",
        noise: |_, random| {
            log_normal(0.4, random) * if random.random_bool(0.2) { 0.02 } else { 1.0 } / 0.804
        },
    },
    CostWorld {
        name: "noisy skill",
        noise: |trial, random| log_normal(if trial.with_skill { 0.8 } else { 0.3 }, random),
    },
    CostWorld {
        name: "noisy dear tasks",
        noise: |trial, random| {
            log_normal(
                0.1 + 0.8 * trial.task_cost / (1.0 + trial.task_cost),
                random,
            )
        },
    },
];

/// A small run often sees no runaway at all, so this is shown but cannot be bounded.
const SKILL_RUNAWAYS: CostWorld = CostWorld {
    name: "runaways with the skill only",
    noise: |trial, random| {
        if trial.with_skill {
            with_runaways(random)
        } else {
            log_normal(0.3, random)
        }
    },
};

/// A design in which each task and arm may keep a different number of trials.
struct CostDesign {
    name: String,
    tasks: usize,
    trials: RangeInclusive<u32>,
}

pub fn measure(report: &mut Report) {
    let columns = [
        "Tasks × trials",
        "skilltrial",
        "Paired t",
        "Welch t",
        "Bootstrap",
        "skilltrial, runaways with the skill only (no bound)",
    ];
    report.table("Coverage of the cost ratio", &columns);
    let even = DESIGNS.map(|design| CostDesign {
        name: design.to_string(),
        tasks: design.tasks,
        trials: design.trials..=design.trials,
    });
    let further = [
        CostDesign {
            name: "20 × 1".to_owned(),
            tasks: 20,
            trials: 1..=1,
        },
        CostDesign {
            name: "6 × 1 to 3".to_owned(),
            tasks: 6,
            trials: 1..=3,
        },
    ];
    for design in even.iter().chain(&further) {
        let chosen = worst(&WORLDS, design, CHOSEN, RUNS).expect("every design has an interval");
        report.require_at_least(LEAST_COVERAGE, chosen, &design.name);
        let alternatives =
            ALTERNATIVES.map(|method| worst(&WORLDS, design, method, ALTERNATIVE_RUNS));
        let unbounded = worst(&[SKILL_RUNAWAYS], design, CHOSEN, RUNS);
        let mut cells = vec![design.name.clone(), chosen.to_string()];
        for figure in alternatives.into_iter().chain([unbounded]) {
            cells.push(figure.map_or("none".to_owned(), |figure| percent(figure.share)));
        }
        report.row(&cells);
    }
}

/// `None` if the method fails to give an interval in any run.
fn worst(worlds: &[CostWorld], design: &CostDesign, method: Method, runs: u32) -> Option<Figure> {
    let mut figures = Vec::new();
    for world in worlds {
        let mut random = seeded();
        let mut held = 0;
        for _ in 0..runs {
            let (tasks, truth) = draw(world, design, &mut random);
            held += u32::from(method(&tasks, &mut random)?.contains(truth));
        }
        figures.push(Figure {
            share: f64::from(held) / f64::from(runs),
            world: world.name,
        });
    }
    Some(Figure::lowest(figures))
}

/// A run's costs, and the true ratio on its tasks.
fn draw(world: &CostWorld, design: &CostDesign, random: &mut Random) -> (Vec<TaskSamples>, f64) {
    let mut tasks = Vec::new();
    let mut skill_total = 0.0;
    let mut baseline_total = 0.0;
    for _ in 0..design.tasks {
        let task_cost = log_normal(TASK_SPREAD, random);
        let skill_cost = task_cost * 1.3 * log_normal(EFFECT_SPREAD, random);
        let skill_trial = Trial {
            with_skill: true,
            task_cost,
        };
        let baseline_trial = Trial {
            with_skill: false,
            task_cost,
        };
        tasks.push(TaskSamples {
            skill: draw_costs(world, design, &skill_trial, skill_cost, random),
            baseline: draw_costs(world, design, &baseline_trial, task_cost, random),
        });
        skill_total += skill_cost;
        baseline_total += task_cost;
    }
    (tasks, skill_total / baseline_total)
}

/// The costs of one arm of one task.
fn draw_costs(
    world: &CostWorld,
    design: &CostDesign,
    trial: &Trial,
    mean: f64,
    random: &mut Random,
) -> Vec<f64> {
    let count = random.random_range(design.trials.clone());
    (0..count)
        .map(|_| mean * (world.noise)(trial, random))
        .collect()
}

/// One trial in ten costs five times the usual.
fn with_runaways(random: &mut Random) -> f64 {
    log_normal(0.3, random) * if random.random_bool(0.1) { 5.0 } else { 1.0 } / 1.4
}

/// A log-normal value with mean 1, by Box and Muller's transform.
pub fn log_normal(spread: f64, random: &mut Random) -> f64 {
    let radius = (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt();
    let normal = radius * (TAU * random.random::<f64>()).cos();
    (spread * normal - spread * spread / 2.0).exp()
}
