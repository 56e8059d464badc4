//! Reaches a verdict on the trials that a comparison rests on.

use std::collections::BTreeMap;

use skilltrial_domain::{CaveatCode, Group};
use skilltrial_stats::{self as stats, Stop, Tally, TaskPair, TaskSamples};

use super::{NextStep, extent::Extent, paired::Paired};
use crate::{
    Comparison, CostVerdict, Decision, Estimate, Range, Row, Verdict,
    aggregate::{graded, rate_of, select, share},
};

/// One look at the data, as sequential tests use the word: the rows so far, and the level for them.
pub(crate) struct Look<'a> {
    pub skill: Vec<&'a Row>,
    pub baseline: Vec<&'a Row>,
    /// Those of the same rounds on tasks outside the arm's field.
    pub other_skill: Vec<&'a Row>,
    pub(super) other_baseline: Vec<&'a Row>,
    /// It shows whether the tasks can tell any arms apart.
    pub(super) third_arm: Vec<&'a Row>,
    pub(super) level: f64,
    pub(super) extent: Extent,
}

impl<'a> Look<'a> {
    /// Every row, at just that level.
    pub fn whole(skill: &[&'a Row], baseline: &[&'a Row], level: f64) -> Self {
        Self {
            skill: skill.to_vec(),
            baseline: baseline.to_vec(),
            other_skill: Vec::new(),
            other_baseline: Vec::new(),
            third_arm: Vec::new(),
            level,
            extent: Extent::Whole {
                level,
                first_trials: skill.len() as f64,
            },
        }
    }

    pub fn compare(&self, margin: f64) -> Comparison {
        let paired = self.paired();
        let level = self.level;
        let passes = paired.passes();
        let withheld = self.reason_to_withhold(&paired, margin);
        let verdict = match withheld {
            Some(code) if code.invalidates() => Verdict::Invalid,
            Some(_) => Verdict::Inconclusive,
            None => match self.verdict(&passes, margin) {
                stats::Verdict::Helps => Verdict::Helps,
                stats::Verdict::Hurts => Verdict::Hurts,
                stats::Verdict::Equivalent => Verdict::Equivalent,
                stats::Verdict::Inconclusive => Verdict::Inconclusive,
                stats::Verdict::Invalid => Verdict::Invalid,
            },
        };
        let more_trials = if verdict == Verdict::Inconclusive && withheld.is_none() {
            stats::more_rounds_to_decide(
                &passes,
                |more| self.level_after(more, passes.len()),
                margin,
            )
        } else {
            None
        };
        let like_these = stats::delta_like_these(&paired.clusters(), level);
        let cost_verdict = if verdict == Verdict::Invalid {
            stats::CostVerdict::Inconclusive
        } else {
            self.judge_cost(&paired, stats::cost_verdict, level)
        };
        let decision = match withheld {
            Some(_) => stats::Decision::Undecided,
            None => self.decide(&paired, margin),
        };
        Comparison {
            verdict: Some(verdict),
            cost_verdict: Some(match cost_verdict {
                stats::CostVerdict::Cheaper => CostVerdict::Cheaper,
                stats::CostVerdict::Dearer => CostVerdict::Dearer,
                stats::CostVerdict::Inconclusive => CostVerdict::Inconclusive,
            }),
            decision: Some(match decision {
                stats::Decision::Adopt => Decision::Adopt,
                stats::Decision::Drop => Decision::Drop,
                stats::Decision::Undecided => Decision::Undecided,
            }),
            withheld,
            level: Some(level),
            delta: self.estimate(&passes),
            delta_like_these: like_these.map(|interval| Range {
                lo: interval.lo,
                hi: interval.hi,
            }),
            outcome_delta: self.delta_by_group(&paired, Group::Outcome),
            process_delta: self.delta_by_group(&paired, Group::Process),
            score_delta: self.estimate(&paired.tallies(|row| row.score)),
            cost_ratio: paired.ratio(Row::comparable_cost, level),
            typical_cost_ratio: paired.typical_cost_ratio(stats::halved_risk(level)),
            token_ratio: paired.ratio(Row::tokens, level),
            time_ratio: paired.ratio(|row| row.duration_ms, level),
            shared_tasks: Some(passes.len()),
            saturated: (!paired.is_empty()).then(|| paired.rows().all(|row| row.pass)),
            more_trials,
            next_step: more_trials.and_then(|more| NextStep::of(self, &passes, more, margin)),
            baseline_pass_rate: rate_of(&graded(&self.baseline), |row| Some(row.pass)),
            stopped_after: self.extent.stopped_after(Stop::Decided),
            given_up_after: self.extent.stopped_after(Stop::Futile),
        }
    }

    /// Whether some task both passed and failed, in one arm or across the two.
    pub fn has_varied_task(&self) -> bool {
        self.paired().has_varied_task()
    }

    /// Δ in pass rate on the tasks whose rows are chosen, in its field or outside it.
    pub fn delta_among(&self, is_chosen: impl Fn(&Row) -> bool) -> Option<Estimate> {
        let mut skill = select(&self.skill, &is_chosen);
        skill.extend(select(&self.other_skill, &is_chosen));
        let mut baseline = select(&self.baseline, &is_chosen);
        baseline.extend(select(&self.other_baseline, &is_chosen));
        self.estimate(&Paired::new(&skill, &baseline).passes())
    }

    /// The level of the look that `more` further rounds on that many tasks would bring.
    fn level_after(&self, more: u32, tasks: usize) -> f64 {
        if more == 0 {
            return self.level;
        }
        let trials = self.skill.len() + more as usize * tasks;
        self.extent.level_after(more, trials)
    }

    fn paired(&self) -> Paired<'a> {
        Paired::new(&self.skill, &self.baseline)
    }

    fn delta_by_group(&self, paired: &Paired, group: Group) -> Option<Estimate> {
        self.estimate(&paired.tallies(|row| row.passed_group(group).map(f64::from)))
    }

    fn estimate(&self, pairs: &[TaskPair]) -> Option<Estimate> {
        let found = stats::delta(pairs, self.level)?;
        Some(Estimate {
            delta: found.delta,
            lo: found.interval.lo,
            hi: found.interval.hi,
        })
    }

    fn verdict(&self, passes: &[TaskPair], margin: f64) -> stats::Verdict {
        let interval = stats::delta(passes, self.level).map(|delta| delta.interval);
        stats::verdict(interval, margin, self.worst_share(Row::is_fault))
    }

    /// The attempts that are lost tend to be the dear ones, so it must hold with their spend too.
    fn judge_cost(
        &self,
        paired: &Paired,
        judge: fn(&[TaskSamples], f64) -> stats::CostVerdict,
        level: f64,
    ) -> stats::CostVerdict {
        let costs = paired.samples(Row::comparable_cost).unwrap_or_default();
        let verdict = judge(&costs, level);
        if !self.has_lost_attempts() {
            return verdict;
        }
        let with_retries = paired.samples(Row::cost_with_retries).unwrap_or_default();
        if judge(&with_retries, level) == verdict {
            verdict
        } else {
            stats::CostVerdict::Inconclusive
        }
    }

    /// As a verdict must, it has to hold whichever way the lost attempts would have gone.
    fn decide(&self, paired: &Paired, margin: f64) -> stats::Decision {
        let cost = self.judge_cost(paired, stats::bill_verdict, stats::halved_risk(self.level));
        let decision = self.decision_on(&paired.passes(), cost, margin);
        if !self.has_lost_attempts() {
            return decision;
        }
        let if_all_passed = self.decision_on(&self.with_lost_attempts(true), cost, margin);
        let if_all_failed = self.decision_on(&self.with_lost_attempts(false), cost, margin);
        if if_all_passed == decision && if_all_failed == decision {
            decision
        } else {
            stats::Decision::Undecided
        }
    }

    fn decision_on(
        &self,
        passes: &[TaskPair],
        cost: stats::CostVerdict,
        margin: f64,
    ) -> stats::Decision {
        match stats::delta(passes, self.level) {
            Some(delta) => stats::decision(delta.interval, cost, margin),
            None => stats::Decision::Undecided,
        }
    }

    fn has_lost_attempts(&self) -> bool {
        let mut rows = self.skill.iter().chain(&self.baseline);
        rows.any(|row| row.attempts_lost() > 0)
    }

    /// The share of trials of which that holds, in whichever arm has more.
    pub(super) fn worst_share(&self, holds: fn(&Row) -> bool) -> f64 {
        share(&self.skill, holds).max(share(&self.baseline, holds))
    }

    fn reason_to_withhold(&self, paired: &Paired, margin: f64) -> Option<CaveatCode> {
        let mut of_all_arms = graded(&self.third_arm);
        of_all_arms.extend(paired.rows());
        if self.worst_share(Row::is_fault) > stats::MAX_FAULT_SHARE {
            Some(CaveatCode::TooManyFaults)
        } else if paired.is_empty() {
            Some(CaveatCode::NotCompared)
        } else if self.worst_share(|row| !row.broken.is_empty()) > stats::MAX_FAULT_SHARE {
            Some(CaveatCode::ArmBroken)
        } else if paired.rows().all(Row::has_crashed) {
            Some(CaveatCode::AllCrashed)
        } else if of_all_arms.iter().all(|row| row.pass) {
            Some(CaveatCode::AllPassed)
        } else if of_all_arms.iter().all(|row| !row.pass) {
            Some(CaveatCode::AllFailed)
        } else if !self.survives_lost_attempts(paired, margin) {
            Some(CaveatCode::LostAttempts)
        } else if self.rests_on_one_task(paired, margin) {
            Some(CaveatCode::OneTask)
        } else {
            None
        }
    }

    /// Generated tasks stand for a field. The user's own are the very thing that is asked about.
    fn rests_on_one_task(&self, paired: &Paired, margin: f64) -> bool {
        if paired.rows().any(|row| row.written_for.is_empty()) {
            return false;
        }
        let passes = paired.passes();
        match self.verdict(&passes, margin) {
            stats::Verdict::Helps | stats::Verdict::Hurts => stats::rests_on_one_task(&passes),
            stats::Verdict::Equivalent => passes.len() == 1,
            _ => false,
        }
    }

    /// Longer attempts meet more faults, so leaving those out or retrying them selects on the outcome.
    fn survives_lost_attempts(&self, paired: &Paired, margin: f64) -> bool {
        if !self.has_lost_attempts() {
            return true;
        }
        let verdict = self.verdict(&paired.passes(), margin);
        if !verdict.is_decided() {
            return true;
        }
        let if_all_passed = self.verdict(&self.with_lost_attempts(true), margin);
        let if_all_failed = self.verdict(&self.with_lost_attempts(false), margin);
        if_all_passed == verdict && if_all_failed == verdict
    }

    fn with_lost_attempts(&self, as_passes: bool) -> Vec<TaskPair> {
        let baseline_tallies = tallies_with_lost_attempts(&self.baseline, as_passes);
        let mut pairs = Vec::new();
        for (task, skill) in tallies_with_lost_attempts(&self.skill, as_passes) {
            if let Some(&baseline) = baseline_tallies.get(task) {
                pairs.push(TaskPair { skill, baseline });
            }
        }
        pairs
    }
}

/// One arm's passes by task, with each lost attempt counted as a trial.
fn tallies_with_lost_attempts<'a>(rows: &[&'a Row], as_passes: bool) -> BTreeMap<&'a str, Tally> {
    let mut tasks = BTreeMap::<&str, Tally>::new();
    for row in rows {
        let tally = tasks.entry(&row.task).or_default();
        let lost = row.attempts_lost();
        tally.trials = tally
            .trials
            .saturating_add(lost)
            .saturating_add(u32::from(!row.is_fault()));
        tally.passes += f64::from(row.pass);
        if as_passes {
            tally.passes += f64::from(lost);
        }
    }
    tasks.retain(|_, tally| tally.trials > 0);
    tasks
}
