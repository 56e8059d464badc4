//! What early stopping saves on a real gain, and what it costs.

use rand::RngExt;
use skilltrial_stats::{Shape, StoppingRule, Verdict};

use crate::report::{Figure, Report, percent, share_of};
use crate::sequential::Sequential;
use crate::trials::{Design, Judge, LEAST_COVERAGE, LEVEL, RUNS, design, per_run, run, seeded};
use crate::worlds::{EVEN_GAIN, Rates, World, true_delta};

const DESIGN: Design = design(12, 10);
const LEAST_SAVING: f64 = 0.4;

const GAINS: [World; 4] = [
    EVEN_GAIN,
    // Rates either side of a half are the noisiest, so this is the hardest 25 points to see.
    World {
        name: "37.5% to 62.5%",
        delta: 0.25,
        draw_task: |_| Rates::gaining(0.375, 0.25),
    },
    World {
        name: "70% to 95%",
        delta: 0.25,
        draw_task: |_| Rates::gaining(0.7, 0.25),
    },
    World {
        name: "half the tasks gain 50",
        delta: 0.25,
        draw_task: |random| {
            Rates::gaining(
                random.random_range(0.1..0.5),
                if random.random() { 0.5 } else { 0.0 },
            )
        },
    },
];

pub fn measure(report: &mut Report) {
    report.table(
        "Early stopping on a 25-point gain, 12 tasks, up to 10 rounds",
        &[
            "World",
            "Trials saved",
            "`helps`",
            "`helps` without stopping",
            "Coverage",
            "Mean Δ",
        ],
    );
    let rule = StoppingRule::new(Shape::WangTsiatis, DESIGN.trials, LEVEL);
    for world in &GAINS {
        let mut random = seeded();
        let mut judge = Judge::default();
        let mut rounds = 0;
        let mut helped = 0;
        let mut held = 0;
        let mut deltas = 0.0;
        for _ in 0..RUNS {
            let tasks = world.draw(DESIGN.tasks, &mut random);
            let mut run = Sequential::new(&tasks);
            let verdict = run.run(&rule, DESIGN.trials, &mut random);
            let found = run.delta(&rule);
            rounds += run.rounds;
            helped += u32::from(verdict == Verdict::Helps);
            held += u32::from(found.interval.contains(true_delta(&tasks)));
            deltas += found.delta;
        }
        let helped_without_stopping = share_of(RUNS, || {
            let tasks = world.draw(DESIGN.tasks, &mut random);
            judge.verdict(&run(&tasks, DESIGN.trials, &mut random), LEVEL) == Verdict::Helps
        });
        let saved = 1.0 - per_run(rounds) / f64::from(DESIGN.trials);

        report.require_at_least(LEAST_SAVING, Figure::new(saved, world.name), "trials saved");
        report.require_at_least(
            LEAST_COVERAGE,
            Figure::new(per_run(held), world.name),
            "coverage",
        );
        report.row(&[
            world.name.to_owned(),
            percent(saved),
            percent(per_run(helped)),
            percent(helped_without_stopping),
            percent(per_run(held)),
            format!("{:.1}", 100.0 * deltas / f64::from(RUNS)),
        ]);
    }
}
