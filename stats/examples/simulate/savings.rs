//! How many trials `--until-decided` takes, beside a run of fixed size with the same power.

use skilltrial_stats::{Shape, StoppingRule, Verdict};

use crate::false_verdicts::{MOST_FALSE_VERDICTS, is_false};
use crate::mixes::{FITTED, MIXES, Mix};
use crate::report::{Figure, Report, percent};
use crate::sequential::Sequential;
use crate::trials::{Judge, LEAST_COVERAGE, LEVEL, run, seeded, seeded_apart};
use crate::worlds::{Rates, true_delta};

const GAIN: f64 = 0.1;
const POWER: f64 = 0.8;
const RUNS: u32 = 4_000;
const MOST_ROUNDS: u32 = 128;

/// The bounds on the fitted mix.
const MOST_WITH_GAIN: f64 = 0.67;
const MOST_WITHOUT_GAIN: f64 = 0.6;

/// Means over the runs of one design.
#[derive(Default)]
struct Outcome {
    rounds: f64,
    helps: f64,
    false_verdicts: f64,
    coverage: f64,
}

pub fn measure(report: &mut Report) {
    let columns = [
        "Mix",
        "Fixed `--trials`",
        "`--trials` with `--until-decided`",
        "Share of the trials, at +10",
        "Share, for a useless skill",
        "Coverage at +10",
        "False verdicts",
    ];
    report.table("Trials for 80% power at +10 points", &columns);
    for mix in &MIXES {
        measure_mix(report, mix);
    }
}

fn measure_mix(report: &mut Report, mix: &Mix) {
    let suites = mix.suites(GAIN, RUNS, &mut seeded());
    let fixed = rounds_for_power(|rounds| fixed_power(&suites, rounds));
    let most = rounds_for_power(|rounds| sequential(&suites, rounds).helps);
    let most = most.ceil() as u32;
    let helpful = sequential(&suites, most);
    let with_gain = helpful.rounds / fixed;
    let useless = sequential(&mix.suites(0.0, RUNS, &mut seeded()), most);
    let without_gain = useless.rounds / fixed;

    let false_verdicts = Figure::new(useless.false_verdicts, mix.name);
    report.require_at_most(MOST_FALSE_VERDICTS, false_verdicts, "false verdicts");
    report.require_at_least(
        LEAST_COVERAGE,
        Figure::new(helpful.coverage, mix.name),
        "coverage",
    );
    if mix.name == FITTED.name {
        let with_gain = Figure::new(with_gain, mix.name);
        report.require_at_most(MOST_WITH_GAIN, with_gain, "trials at +10");
        let without_gain = Figure::new(without_gain, mix.name);
        report.require_at_most(MOST_WITHOUT_GAIN, without_gain, "trials with no gain");
    }
    report.row(&[
        mix.name.to_owned(),
        format!("{fixed:.0}"),
        most.to_string(),
        format!("{with_gain:.2}"),
        format!("{without_gain:.2}"),
        percent(helpful.coverage),
        percent(useless.false_verdicts),
    ]);
}

/// Between two whole numbers of rounds, power is taken to rise in a straight line.
fn rounds_for_power(power_of: impl Fn(u32) -> f64) -> f64 {
    let mut too_few = 0;
    let mut enough = MOST_ROUNDS;
    let mut low_power = 0.0;
    let mut high_power = 1.0;
    while enough - too_few > 1 {
        let middle = u32::midpoint(too_few, enough);
        let power = power_of(middle);
        if power >= POWER {
            enough = middle;
            high_power = power;
        } else {
            too_few = middle;
            low_power = power;
        }
    }
    f64::from(too_few) + (POWER - low_power) / (high_power - low_power)
}

fn fixed_power(suites: &[Vec<Rates>], rounds: u32) -> f64 {
    let mut random = seeded_apart();
    let mut judge = Judge::default();
    let helped = suites
        .iter()
        .filter(|tasks| judge.verdict(&run(tasks, rounds, &mut random), LEVEL) == Verdict::Helps);
    helped.count() as f64 / suites.len() as f64
}

fn sequential(suites: &[Vec<Rates>], most_rounds: u32) -> Outcome {
    let mut random = seeded_apart();
    let rule = StoppingRule::new(Shape::WangTsiatis, most_rounds, LEVEL);
    let weight = 1.0 / suites.len() as f64;
    let mut outcome = Outcome::default();
    for tasks in suites {
        let mut run = Sequential::new(tasks);
        let verdict = run.run(&rule, most_rounds, &mut random);
        outcome.rounds += weight * f64::from(run.rounds);
        let holds = run.delta(&rule).interval.contains(true_delta(tasks));
        outcome.coverage += weight * f64::from(holds);
        outcome.helps += weight * f64::from(verdict == Verdict::Helps);
        outcome.false_verdicts += weight * f64::from(is_false(verdict));
    }
    outcome
}
