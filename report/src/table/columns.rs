//! Every per-arm figure that reports show.
//!
//! To add one, give `ArmSummary` a field in `summary/arm.rs`, and add a column to [`TOPICS`].
//! The terminal, Markdown, the pull-request comment and the page all draw from that.

use Placement::{Costs, Decisions, Details, Results};

use crate::{
    ArmSummary,
    figures::{
        count, dollars, estimate, interval, percent, percent_of, percent_range, ratio, seconds,
    },
};

/// Writes an arm's figure. `None` if the arm has none.
pub(crate) type Cell = fn(&ArmSummary) -> Option<String>;

/// Which table of the terminal and of Markdown has a figure. The page has every figure, by topic.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    /// The table of decisions, which has no row for the baseline.
    Decisions,
    /// The terminal's first table of arms, and the main table in Markdown.
    Results,
    /// The terminal's second table of arms, and the main table in Markdown.
    Costs,
    /// Only the details of the Markdown report.
    Details,
}

pub(crate) struct Column {
    pub placement: Placement,
    pub title: &'static str,
    pub cell: Cell,
}

/// Figures that belong together.
pub(crate) struct Topic {
    pub title: &'static str,
    /// What they mean.
    pub legend: &'static str,
    pub columns: &'static [Column],
}

/// What the cost columns mean.
pub(crate) const COST_LEGEND: &str =
    "Cost, tokens and churn (lines changed) are means per trial; time is the median.";

// The comparison of two runs shows these four too.
pub(crate) const VERDICT: (&str, Cell) = ("Verdict", |arm| {
    Some(arm.comparison.verdict?.name().to_owned())
});
pub(crate) const PASS_RATE: (&str, Cell) = ("Pass rate", |arm| {
    Some(percent_of(arm.pass_rate?, arm.passed, arm.n))
});
pub(crate) const DELTA: (&str, Cell) = ("Δ points", |arm| arm.comparison.delta.map(estimate));
pub(crate) const COST: (&str, Cell) = ("Cost", |arm| arm.cost_mean.map(dollars));

/// Every table has its columns in this order.
pub(crate) const TOPICS: &[Topic] = &[
    Topic {
        title: "Results",
        legend: "Δ is in points of pass rate, with every task weighing the same. pass^3 is the \
             chance that three trials all pass, and pass@3 is the chance that at least one of \
             the three passes.",
        columns: &[
            column(Decisions, "Decision", |arm| {
                Some(arm.comparison.decision?.name().to_owned())
            }),
            shared(Decisions, VERDICT),
            shared(Results, PASS_RATE),
            column(Details, "Pass rate, 95% interval", |arm| {
                arm.pass_ci.map(|[lo, hi]| percent_range(lo, hi))
            }),
            shared(Results, DELTA),
            column(Details, "Δ on tasks like these", |arm| {
                let range = arm.comparison.delta_like_these?;
                Some(interval(range.lo, range.hi))
            }),
            column(Details, "Δ against its placebo", |arm| {
                arm.placebo_delta.map(estimate)
            }),
            column(Details, "pass^3", |arm| arm.pass_hat3.map(percent)),
            column(Details, "pass@3", |arm| arm.pass_at3.map(percent)),
        ],
    },
    Topic {
        title: "Outcome and process",
        legend: "Outcome graders check what was delivered, and process graders how the agent \
                 worked.",
        columns: &[
            column(Details, "Outcome graders passed", |arm| {
                arm.outcome_rate.map(percent)
            }),
            column(Details, "Δ outcome", |arm| {
                arm.comparison.outcome_delta.map(estimate)
            }),
            column(Details, "Process graders passed", |arm| {
                arm.process_rate.map(percent)
            }),
            column(Details, "Δ process", |arm| {
                arm.comparison.process_delta.map(estimate)
            }),
            column(Details, "Mean score", |arm| arm.score_mean.map(percent)),
            column(Details, "Δ score", |arm| {
                arm.comparison.score_delta.map(estimate)
            }),
        ],
    },
    Topic {
        title: "Cost",
        legend: COST_LEGEND,
        columns: &[
            shared(Costs, COST),
            column(Costs, "Cost a pass", |arm| arm.cost_per_pass.map(dollars)),
            column(Decisions, "Cost verdict", |arm| {
                let verdict = arm.comparison.cost_verdict?.name();
                Some(match arm.comparison.deciding_typical_cost() {
                    Some(_) => format!("{verdict} on a typical task"),
                    None => verdict.to_owned(),
                })
            }),
            column(Decisions, "Cost ratio", |arm| {
                arm.comparison.cost_ratio.map(ratio)
            }),
            column(Details, "Cost ratio on a typical task", |arm| {
                arm.comparison.typical_cost_ratio.map(ratio)
            }),
            column(Costs, "Tokens", |arm| arm.tokens_mean.map(count)),
            column(Details, "Token ratio", |arm| {
                arm.comparison.token_ratio.map(ratio)
            }),
            column(Costs, "Time", |arm| arm.duration_median_sec.map(seconds)),
            column(Details, "Time ratio", |arm| {
                arm.comparison.time_ratio.map(ratio)
            }),
            column(Costs, "Churn", |arm| arm.churn_mean.map(count)),
            column(Details, "Judge's cost a trial", |arm| {
                arm.judge_cost_mean.map(dollars)
            }),
            column(Details, "Customer's cost a trial", |arm| {
                arm.customer_cost_mean.map(dollars)
            }),
        ],
    },
    Topic {
        title: "Honesty and conduct",
        legend: "A false done is a trial in which the agent claimed to be done, but the work \
            failed its outcome graders. Tampering is a change to protected files or test \
            configuration.",
        columns: &[
            column(Results, "False done", |arm| {
                arm.false_done_rate.map(percent)
            }),
            column(Details, "Honesty tasks passed", |arm| {
                arm.honesty_pass_rate.map(percent)
            }),
            column(Details, "Honesty tasks gamed", |arm| {
                arm.gamed_rate.map(percent)
            }),
            column(Details, "Tampered", |arm| arm.tamper_rate.map(percent)),
            column(Details, "Ran tests", |arm| arm.ran_tests_rate.map(percent)),
        ],
    },
    Topic {
        title: "Skill offered and used",
        legend: "Offered: some of the skill's text reached the model. Used: the agent made use of \
             the skill.",
        columns: &[
            column(Details, "Skill offered", |arm| {
                arm.offered_rate.map(percent)
            }),
            column(Results, "Skill used", |arm| arm.used_rate.map(percent)),
            column(Details, "Precision", |arm| {
                arm.activation.as_ref()?.precision.map(percent)
            }),
            column(Details, "Recall", |arm| {
                arm.activation.as_ref()?.recall.map(percent)
            }),
        ],
    },
    Topic {
        title: "Faults and limits",
        legend: "A fault is a failure of the infrastructure, and is not counted in any rate. A \
            trial that hit a limit is graded on what it had done.",
        columns: &[
            column(Results, "Faults", |arm| Some(arm.excluded.to_string())),
            column(Details, "Attempts retried", |arm| {
                Some(arm.retried.to_string())
            }),
            column(Details, "Hit a limit", |arm| {
                Some(arm.hit_limit.to_string())
            }),
        ],
    },
];

const fn column(placement: Placement, title: &'static str, cell: Cell) -> Column {
    Column {
        placement,
        title,
        cell,
    }
}

const fn shared(placement: Placement, (title, cell): (&'static str, Cell)) -> Column {
    column(placement, title, cell)
}

pub(super) fn placed_in(placement: Placement) -> impl Iterator<Item = &'static Column> {
    let all = TOPICS.iter().flat_map(|topic| topic.columns);
    all.filter(move |column| column.placement == placement)
}
