//! How often an arm that is the same as its baseline gets a decision, and a dearer one is found.

use skilltrial_stats::{
    CostVerdict, Decision, TaskSamples, bill_verdict, cost_verdict, decision, halved_risk,
};

use crate::costs::log_normal;
use crate::false_verdicts::MOST_FALSE_VERDICTS;
use crate::report::{Figure, Report, percent, share_of};
use crate::trials::{Design, Judge, LEVEL, MARGIN, RUNS, Random, design, run, seeded};
use crate::worlds::{WORLDS, World};

const MOST_WRONG_DECISIONS: f64 = 0.05;
const LEAST_POWER: f64 = 0.75;

/// A generated suite with the honesty task, and the default `--trials`.
const DEFAULT_SIZE: Design = design(7, 3);
const DEARER: f64 = 1.33;

/// The log-normal spreads of costs.
#[derive(Clone, Copy)]
struct Spreads {
    between_tasks: f64,
    between_trials: f64,
}

const SIMILAR_TASKS: Spreads = Spreads {
    between_tasks: 0.3,
    between_trials: 0.3,
};

pub fn measure(report: &mut Report) {
    measure_wrong_decisions(report);
    measure_power(report);
}

fn measure_wrong_decisions(report: &mut Report) {
    let columns = [
        "Tasks × trials",
        "Adopted",
        "Dropped",
        "Called cheaper or dearer",
    ];
    report.table(
        "Decisions on an arm that is the same as its baseline",
        &columns,
    );
    for design in [design(2, 3), DEFAULT_SIZE, design(12, 8), design(12, 40)] {
        let mut adopted = Vec::new();
        let mut dropped = Vec::new();
        for world in &WORLDS {
            let decisions = decide_without_effect(world, design);
            adopted.push(Figure::new(share(&decisions, Decision::Adopt), world.name));
            dropped.push(Figure::new(share(&decisions, Decision::Drop), world.name));
        }
        let mut cells = vec![design.to_string()];
        for figure in [Figure::highest(adopted), Figure::highest(dropped)] {
            report.require_at_most(MOST_WRONG_DECISIONS, figure, design);
            cells.push(figure.to_string());
        }
        let figure = Figure::new(false_cost_verdicts(design), "similar tasks");
        report.require_at_most(MOST_FALSE_VERDICTS, figure, design);
        cells.push(percent(figure.share));
        report.row(&cells);
    }
}

fn false_cost_verdicts(design: Design) -> f64 {
    let mut random = seeded();
    share_of(RUNS, || {
        let costs = draw_costs(design, SIMILAR_TASKS, 1.0, &mut random);
        cost_verdict(&costs, LEVEL) != CostVerdict::Inconclusive
    })
}

fn decide_without_effect(world: &World, design: Design) -> Vec<Decision> {
    let mut random = seeded();
    let mut judge = Judge::default();
    let mut decisions = Vec::new();
    for _ in 0..RUNS / 2 {
        let tasks = world.draw_without_effect(design.tasks, &mut random);
        let delta = judge.delta(&run(&tasks, design.trials, &mut random), LEVEL);
        let costs = draw_costs(design, SIMILAR_TASKS, 1.0, &mut random);
        let cost = bill_verdict(&costs, halved_risk(LEVEL));
        decisions.push(decision(delta.interval, cost, MARGIN));
    }
    decisions
}

fn share(decisions: &[Decision], wanted: Decision) -> f64 {
    let count = decisions.iter().filter(|made| **made == wanted).count();
    count as f64 / decisions.len() as f64
}

fn measure_power(report: &mut Report) {
    let columns = [
        "Spread between tasks",
        "Trials vary by σ = 0.2",
        "σ = 0.3",
        "σ = 0.5",
    ];
    report.table("A cost of 1.33× is called dearer, at 7 × 3", &columns);
    for between_tasks in [SIMILAR_TASKS.between_tasks, 0.6, 1.2] {
        let mut cells = vec![format!("σ = {between_tasks}")];
        for between_trials in [0.2, SIMILAR_TASKS.between_trials, 0.5] {
            cells.push(percent(power(Spreads {
                between_tasks,
                between_trials,
            })));
        }
        report.row(&cells);
    }
    let figure = Figure::new(power(SIMILAR_TASKS), "similar tasks");
    report.require_at_least(LEAST_POWER, figure, DEFAULT_SIZE);
}

fn power(spreads: Spreads) -> f64 {
    let mut random = seeded();
    share_of(RUNS, || {
        let costs = draw_costs(DEFAULT_SIZE, spreads, DEARER, &mut random);
        cost_verdict(&costs, LEVEL) == CostVerdict::Dearer
    })
}

fn draw_costs(
    design: Design,
    spreads: Spreads,
    ratio: f64,
    random: &mut Random,
) -> Vec<TaskSamples> {
    let mut tasks = Vec::new();
    for _ in 0..design.tasks {
        let mean = log_normal(spreads.between_tasks, random);
        let mut task = TaskSamples::default();
        for _ in 0..design.trials {
            task.skill
                .push(ratio * mean * log_normal(spreads.between_trials, random));
            task.baseline
                .push(mean * log_normal(spreads.between_trials, random));
        }
        tasks.push(task);
    }
    tasks
}
