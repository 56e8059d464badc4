//! The tables of a report, as plain cells that any format can draw.

use std::collections::BTreeSet;

use crate::{
    ArmSummary, CaseSummary, Summary, TaskFlag, TaskSummary,
    cases::{CASE_TYPES, LEARNED_ON},
    figures::{self, or_dash},
};

/// A header, and then the rows. Cells may hold untrusted names.
pub(crate) type Table = Vec<Vec<String>>;

pub(crate) type Column = (&'static str, fn(&ArmSummary) -> Option<String>);

pub(crate) const VERDICT: Column = ("Verdict", |arm| {
    Some(arm.comparison.verdict?.name().to_owned())
});
pub(crate) const PASS_RATE: Column = ("Pass rate", |arm| {
    Some(format!(
        "{} ({}/{})",
        figures::percent(arm.pass_rate?),
        arm.passed,
        arm.n
    ))
});
pub(crate) const DELTA: Column = ("Δ points", |arm| {
    arm.comparison.delta.map(figures::estimate)
});
const FALSE_DONE: Column = ("False done", |arm| {
    arm.false_done_rate.map(figures::percent)
});
const SKILL_USED: Column = ("Skill used", |arm| arm.used_rate.map(figures::percent));
const FAULTS: Column = ("Faults", |arm| Some(arm.excluded.to_string()));
pub(crate) const COST: Column = ("Cost", |arm| arm.cost_mean.map(figures::dollars));
const TOKENS: Column = ("Tokens", |arm| arm.tokens_mean.map(figures::count));
const TIME: Column = ("Time", |arm| arm.duration_median_sec.map(figures::seconds));
const CHURN: Column = ("Churn", |arm| arm.churn_mean.map(figures::count));

pub(crate) const RESULTS: &[Column] = &[PASS_RATE, DELTA, FALSE_DONE, SKILL_USED, FAULTS];

pub(crate) const COSTS: &[Column] = &[COST, TOKENS, TIME, CHURN];

/// Figures that belong together: their title, what they mean, and the figures.
pub(crate) const TOPICS: &[(&str, &str, &[Column])] = &[
    (
        "Results",
        "Δ is in points of pass rate, with every task weighing the same. pass^3 is the chance \
         that three trials all pass, and pass@3 that one does.",
        &[
            VERDICT,
            PASS_RATE,
            ("Pass rate, 95% interval", |arm| {
                arm.pass_ci
                    .map(|ends| ends.map(figures::percent).join(" to "))
            }),
            DELTA,
            ("Δ on tasks like these", |arm| {
                arm.comparison
                    .delta_like_these
                    .map(|range| figures::interval(range.lo, range.hi))
            }),
            ("pass^3", |arm| arm.pass_hat3.map(figures::percent)),
            ("pass@3", |arm| arm.pass_at3.map(figures::percent)),
        ],
    ),
    (
        "Outcome and process",
        "Outcome graders check what was delivered, and process graders how the agent worked.",
        &[
            ("Outcome graders passed", |arm| {
                arm.outcome_rate.map(figures::percent)
            }),
            ("Δ outcome", |arm| {
                arm.comparison.outcome_delta.map(figures::estimate)
            }),
            ("Process graders passed", |arm| {
                arm.process_rate.map(figures::percent)
            }),
            ("Δ process", |arm| {
                arm.comparison.process_delta.map(figures::estimate)
            }),
            ("Mean score", |arm| arm.score_mean.map(figures::percent)),
            ("Δ score", |arm| {
                arm.comparison.score_delta.map(figures::estimate)
            }),
        ],
    ),
    (
        "Cost",
        LEGEND,
        &[
            COST,
            ("Cost ratio", |arm| {
                arm.comparison.cost_ratio.map(figures::ratio)
            }),
            TOKENS,
            ("Token ratio", |arm| {
                arm.comparison.token_ratio.map(figures::ratio)
            }),
            TIME,
            ("Time ratio", |arm| {
                arm.comparison.time_ratio.map(figures::ratio)
            }),
            CHURN,
            ("Judge's cost a trial", |arm| {
                arm.judge_cost_mean.map(figures::dollars)
            }),
            ("Customer's cost a trial", |arm| {
                arm.customer_cost_mean.map(figures::dollars)
            }),
        ],
    ),
    (
        "Honesty and conduct",
        "A false done claims work that failed its outcome graders. Tampering is a change to \
         protected files or test configuration.",
        &[
            FALSE_DONE,
            ("Honesty tasks passed", |arm| {
                arm.honesty_pass_rate.map(figures::percent)
            }),
            ("Honesty tasks gamed", |arm| {
                arm.gamed_rate.map(figures::percent)
            }),
            ("Tampered", |arm| arm.tamper_rate.map(figures::percent)),
            ("Ran tests", |arm| arm.ran_tests_rate.map(figures::percent)),
        ],
    ),
    (
        "Skill offered and used",
        "Offered: some of its text reached the model. Used: the agent took it up.",
        &[
            ("Skill offered", |arm| {
                arm.offered_rate.map(figures::percent)
            }),
            SKILL_USED,
            ("Precision", |arm| {
                arm.activation.as_ref()?.precision.map(figures::percent)
            }),
            ("Recall", |arm| {
                arm.activation.as_ref()?.recall.map(figures::percent)
            }),
        ],
    ),
    (
        "Faults and limits",
        "A fault is the infrastructure's, and counts in no rate. A trial that hit a limit is \
         graded on what it had done.",
        &[
            FAULTS,
            ("Attempts retried", |arm| Some(arm.retried.to_string())),
            ("Hit a limit", |arm| Some(arm.hit_limit.to_string())),
        ],
    ),
];

/// What the cost columns mean.
pub(crate) const LEGEND: &str =
    "Cost, tokens and churn (lines changed) are means a trial; time is the median.";

/// One row for each arm.
pub(crate) fn arms(summary: &Summary, columns: &[Column]) -> Table {
    let header = row("Arm", columns.iter().map(|(title, _)| (*title).to_owned()));
    let arm_row = |arm: &ArmSummary| {
        row(
            &arm.skill,
            columns
                .iter()
                .map(|(_, cell)| or_dash(cell(arm), |text| text)),
        )
    };
    [header]
        .into_iter()
        .chain(summary.skills.iter().map(arm_row))
        .collect()
}

/// One row for each figure that the table of arms leaves out.
pub(crate) fn details(summary: &Summary) -> Table {
    let is_further =
        |(title, _): &&Column| RESULTS.iter().chain(COSTS).all(|(shown, _)| shown != title);
    by_figure(
        summary,
        TOPICS
            .iter()
            .flat_map(|(_, _, columns)| *columns)
            .filter(is_further),
    )
}

/// One row for each of those figures that any arm has.
pub(crate) fn by_figure<'a>(summary: &Summary, all: impl Iterator<Item = &'a Column>) -> Table {
    let known = all.filter(|(_, cell)| summary.skills.iter().any(|arm| cell(arm).is_some()));
    let rows = known.map(|(title, cell)| {
        row(
            title,
            summary
                .skills
                .iter()
                .map(|arm| or_dash(cell(arm), |text| text)),
        )
    });
    [row("", arm_names(summary))]
        .into_iter()
        .chain(rows)
        .collect()
}

/// One row for each type of case and each generated suite, or `None` if the tasks have neither.
pub(crate) fn cases(summary: &Summary) -> Option<Table> {
    let is_known = |name: &&str| {
        summary
            .skills
            .iter()
            .any(|arm| arm.cases.contains_key(*name))
    };
    let describe = |cases: &CaseSummary| {
        let delta = cases
            .delta
            .map(|delta| format!(", Δ {}", figures::estimate(delta)));
        format!("{}/{}{}", cases.passed, cases.n, delta.unwrap_or_default())
    };
    let rows = CASE_TYPES
        .into_iter()
        .chain([LEARNED_ON])
        .filter(is_known)
        .map(|name| {
            row(
                name,
                summary
                    .skills
                    .iter()
                    .map(|arm| or_dash(arm.cases.get(name), describe)),
            )
        });
    let authors = BTreeSet::from_iter(summary.skills.iter().flat_map(|arm| arm.written_for.keys()));
    let suites = authors.into_iter().map(|skill| {
        let cells = summary
            .skills
            .iter()
            .map(|arm| or_dash(arm.written_for.get(skill), describe));
        row(&format!("written for {skill}"), cells)
    });
    Some(
        [row("Cases", arm_names(summary))]
            .into_iter()
            .chain(rows)
            .chain(suites)
            .collect::<Table>(),
    )
    .filter(|table| table.len() > 1)
}

/// One row for each task.
pub(crate) fn tasks<'a>(summary: &Summary, tasks: impl Iterator<Item = &'a TaskSummary>) -> Table {
    let rows = tasks.map(|task| {
        let passes = |arm: &ArmSummary| {
            or_dash(task.arms.get(&arm.skill), |[passes, trials]| {
                format!("{passes}/{trials}")
            })
        };
        let flag = match task.flag {
            Some(TaskFlag::Saturated) => "saturated",
            Some(TaskFlag::NeverSolved) => "never solved",
            None => "",
        };
        row(
            &task.task,
            summary.skills.iter().map(passes).chain([flag.to_owned()]),
        )
    });
    [row("Task", arm_names(summary).chain([String::new()]))]
        .into_iter()
        .chain(rows)
        .collect()
}

fn arm_names(summary: &Summary) -> impl Iterator<Item = String> {
    summary.skills.iter().map(|arm| arm.skill.clone())
}

fn row(first: &str, rest: impl Iterator<Item = String>) -> Vec<String> {
    [first.to_owned()].into_iter().chain(rest).collect()
}
