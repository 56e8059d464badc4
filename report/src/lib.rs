//! Turns results into what people and scripts read.
//!
//! Invariant: every figure is a pure function of the rows of `results.jsonl`.

mod activation;
mod advice;
mod aggregate;
mod baselines;
mod by_skill;
mod calibration;
mod cases;
mod catalogue;
mod caveats;
mod checkup;
mod cluster;
mod comment;
mod comparison;
mod dossier;
mod dry_run;
mod export;
mod fields;
pub mod figures;
mod gates;
mod generation;
mod judge_score;
mod leaderboard;
mod markdown;
mod meta;
mod notice;
mod page;
mod plan;
mod plugin_eval;
mod rehearsal;
mod results_file;
mod row;
mod sensitivity;
mod sentence;
mod setups;
mod summary;
mod table;
mod terminal;
#[cfg(test)]
mod tests;
mod time;
mod trial_view;
mod two_runs;
mod validation;
mod why;

pub use activation::Activation;
pub use aggregate::pass_tally;
pub use by_skill::SkillSummary;
pub use calibration::Calibration;
pub use cases::CaseSummary;
pub use catalogue::{Catalogue, ListedAgent, ListedProvider, ListedSkill, ListedTask};
pub use caveats::{caveats_of_study, no_isolation};
pub use checkup::{Check, CheckStatus, Checkup};
pub use cluster::{cluster_status, removed, spend, standstill};
pub use comment::{Review, ReviewOptions};
pub use comparison::{
    Comparison, CostVerdict, Decision, Estimate, NextStep, Purchase, Range, Ratio, Verdict,
};
pub use dossier::{Block, Dossier, Effect, Headline, Matrix};
pub use dry_run::{DryRun, PlannedTask};
pub use export::{atif, badge, csv, junit, table_as_csv};
pub use gates::{Gate, Gates};
pub use generation::{GenerationCost, GenerationPlan};
pub use judge_score::{JudgeScore, LabelScore};
pub use leaderboard::{Entrant, Leaderboard};
pub use markdown::{MAX_JOB_SUMMARY_BYTES, markdown, markdown_within};
pub use meta::{Meta, PinnedSkill, PinnedTask};
pub use notice::{NOTIONAL_NOTICE, SCRIPTED_NOTICE};
pub use page::{ClusterPage, EVIDENCE_FOLDER, Live, Page, ReportPage, evidence_part};
pub use plan::{Plan, PlanOptions, past_costs};
pub use rehearsal::{Rehearsal, RehearsedSkill};
pub use results_file::{Results, read_results};
pub use row::{Activity, ModelUse, Original, Row, Status, Stopping};
pub use sensitivity::Sensitivity;
pub use summary::{ArmSummary, Summary, TaskFlag, TaskSummary, summarize, summarize_against};
pub use terminal::{draw, terminal};
pub use time::{now, time_of};
pub use trial_view::TrialView;
pub use two_runs::TwoRuns;
pub use validation::{Audit, TaskValidation, Validation};
pub use why::{Finding, FindingKind, TrialName, TrialPair, Why};

/// All that is known of a run, apart from its trials' files.
#[derive(Clone, Copy, Debug)]
pub struct RunView<'a> {
    /// Its figures.
    pub summary: &'a Summary,
    /// Its trials.
    pub rows: &'a [Row],
    /// What it pinned, unless only its rows are at hand.
    pub meta: Option<&'a Meta>,
}

impl<'a> RunView<'a> {
    /// The rows of one arm.
    fn rows_of(self, arm: &str) -> Vec<&'a Row> {
        let of_arm = self.rows_in_figures().filter(|(_, name, _)| *name == arm);
        let mut rows = Vec::from_iter(of_arm.map(|(.., row)| row));
        rows.sort_by_key(|row| (&row.task, row.trial));
        rows
    }

    /// The rows that an arm's verdict rests on.
    fn counted_rows_of(self, arm: &str) -> Vec<&'a Row> {
        let mut rows = self.rows_of(arm);
        if rows.iter().any(|row| !row.learned_on) {
            rows.retain(|row| !row.learned_on);
        }
        rows
    }
}
