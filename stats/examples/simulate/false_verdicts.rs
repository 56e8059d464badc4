//! How often a skill that does nothing is said to help or hurt.

use crate::sequential::Sequential;
use skilltrial_stats::{Shape, StoppingRule, Tally, Verdict, corrected_level};

use crate::report::{Figure, Report, share_of};
use crate::trials::{DESIGNS, Design, Judge, LEVEL, RUNS, Random, add_trials, design, run, seeded};
use crate::worlds::{Rates, WORLDS};

pub const MOST_FALSE_VERDICTS: f64 = 0.06;
const SKILLS: usize = 6;
/// For runs that compute up to ten intervals each; the standard error is 0.3 points.
const SLOW_RUNS: u32 = 5_000;

pub fn measure(report: &mut Report) {
    let columns = [
        "Tasks × trials",
        "One skill",
        "Any of six skills",
        "With early stopping",
    ];
    report.table("False verdicts with no effect", &columns);
    for design in DESIGNS.into_iter().chain([design(12, 10)]) {
        let rule = StoppingRule::new(Shape::WangTsiatis, design.trials, LEVEL);
        let figures = [
            worst(design, RUNS, |tasks, judge, random| {
                is_false(judge.verdict(&run(tasks, design.trials, random), LEVEL))
            }),
            worst(design, SLOW_RUNS, |tasks, judge, random| {
                any_skill_errs(tasks, design, judge, random)
            }),
            worst(design, SLOW_RUNS, |tasks, _, random| {
                is_false(Sequential::new(tasks).run(&rule, design.trials, random))
            }),
        ];
        let mut cells = vec![design.to_string()];
        for figure in figures {
            report.require_at_most(MOST_FALSE_VERDICTS, figure, design);
            cells.push(figure.to_string());
        }
        report.row(&cells);
    }
}

fn worst(
    design: Design,
    runs: u32,
    errs: impl Fn(&[Rates], &mut Judge, &mut Random) -> bool,
) -> Figure {
    Figure::highest(WORLDS.iter().map(|world| {
        let mut random = seeded();
        let mut judge = Judge::default();
        let share = share_of(runs, || {
            errs(
                &world.draw_without_effect(design.tasks, &mut random),
                &mut judge,
                &mut random,
            )
        });
        Figure::new(share, world.name)
    }))
}

/// Every skill meets the same baseline trials, as in a real run.
fn any_skill_errs(tasks: &[Rates], design: Design, judge: &mut Judge, random: &mut Random) -> bool {
    let mut pairs = run(tasks, design.trials, random);
    (0..SKILLS).any(|_| {
        for (pair, rates) in pairs.iter_mut().zip(tasks) {
            pair.skill = Tally::default();
            add_trials(&mut pair.skill, rates.skill, design.trials, random);
        }
        is_false(judge.verdict(&pairs, corrected_level(SKILLS)))
    })
}

pub fn is_false(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Helps | Verdict::Hurts)
}
