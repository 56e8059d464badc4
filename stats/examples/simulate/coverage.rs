//! How often each interval for Δ holds the truth.

use skilltrial_stats::{TaskPair, delta_like_these};

use crate::report::{Figure, Report};
use crate::trials::{
    DESIGNS, Design, Judge, LEAST_COVERAGE, LEVEL, RUNS, design, per_run, run, seeded,
};
use crate::worlds::{WORLDS, World, true_delta};

/// Where "tasks like these" falls short of [`LEAST_COVERAGE`], with a floor that only guards
/// against getting worse. Such runs may hold no task of a rare kind (7% of them at 12 tasks, for
/// one task in five), and then many trials make a narrow interval with no hint of what is missing.
const SHORTFALLS: [(Design, f64); 3] = [
    (design(12, 8), 0.91),
    (design(6, 8), 0.85),
    (design(3, 20), 0.80),
];

pub fn measure(report: &mut Report) {
    let columns = [
        "Tasks × trials",
        "On these tasks",
        "On tasks like these",
        "The same, next-worst world",
    ];
    report.table("Coverage of Δ", &columns);
    for design in DESIGNS.into_iter().chain([design(6, 8), design(3, 20)]) {
        let figures = WORLDS.each_ref().map(|world| coverage(world, design));
        let these = Figure::lowest(figures.map(|coverage| coverage.these));
        report.require_at_least(LEAST_COVERAGE, these, design);
        let mut cells = vec![design.to_string(), these.to_string()];
        if design.tasks < 2 {
            cells.extend(["none".to_owned(), "none".to_owned()]);
        } else {
            let like_these = figures.map(|coverage| coverage.like_these);
            cells.extend(check_like_these(report, design, &like_these));
        }
        report.row(&cells);
    }
}

/// The cells for the worst world, and for the worst of the rest.
fn check_like_these(report: &mut Report, design: Design, figures: &[Figure]) -> [String; 2] {
    let worst = Figure::lowest(figures.iter().copied());
    let others = Figure::lowest(
        figures
            .iter()
            .copied()
            .filter(|other| other.world != worst.world),
    );
    let shortfall = SHORTFALLS.iter().find(|(short, _)| *short == design);
    report.require_at_least(
        shortfall.map_or(LEAST_COVERAGE, |&(_, floor)| floor),
        worst,
        design,
    );
    if DESIGNS.contains(&design) {
        report.require_at_least(LEAST_COVERAGE, others, design);
    }
    [worst, others].map(|figure| {
        if figure.share < LEAST_COVERAGE {
            format!("**{figure}**")
        } else {
            figure.to_string()
        }
    })
}

/// How often each interval holds its truth, in one world.
#[derive(Clone, Copy)]
struct Coverage {
    these: Figure,
    like_these: Figure,
}

fn coverage(world: &World, design: Design) -> Coverage {
    let mut random = seeded();
    let mut judge = Judge::default();
    let mut these = 0;
    let mut like_these = 0;
    for _ in 0..RUNS {
        let tasks = world.draw(design.tasks, &mut random);
        let pairs = run(&tasks, design.trials, &mut random);
        let interval = judge.delta(&pairs, LEVEL).interval;
        these += u32::from(interval.contains(true_delta(&tasks)));

        // The hull holds whatever the narrower interval does, so it is seldom worth computing.
        like_these += u32::from(interval.contains(world.delta) || hull_holds(&pairs, world.delta));
    }
    Coverage {
        these: Figure::new(per_run(these), world.name),
        like_these: Figure::new(per_run(like_these), world.name),
    }
}

fn hull_holds(pairs: &[TaskPair], truth: f64) -> bool {
    let clusters: Vec<_> = pairs.iter().map(|&pair| vec![pair]).collect();
    delta_like_these(&clusters, LEVEL).is_some_and(|hull| hull.contains(truth))
}
