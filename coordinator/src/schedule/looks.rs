//! Looks at each arm after every complete round, and says when it needs no more trials.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use skilltrial_domain::{Outcome, RunSpec, TrialId, TrialResult};
use skilltrial_stats::{Shape, StoppingRule, Tally, TaskPair, corrected_level};

use super::{BASELINE, drift::Drift, order::Block};

pub(super) struct Looks {
    margin: f64,
    /// A look has as many further blocks as the run has tasks.
    tasks: usize,
    /// In the order that they were begun, and the place of each.
    blocks: Vec<Block>,
    places: HashMap<Block, usize>,
    /// Whether each finished trial passed. `None` for a fault.
    results: HashMap<TrialId, Option<bool>>,
    /// The arms that have not stopped.
    open: BTreeMap<u32, OpenArm>,
}

struct OpenArm {
    rule: StoppingRule,
    field: BTreeSet<u32>,
    /// How many of the first blocks are counted here.
    blocks_seen: usize,
    tasks: Vec<TaskPair>,
    /// On the tasks of its field.
    blocks_in_field: u32,
    skill_faults: u32,
    baseline_faults: u32,
}

impl Looks {
    pub fn new(spec: &RunSpec) -> Self {
        let shape = if spec.adaptive {
            Shape::WangTsiatis
        } else {
            Shape::Pocock
        };
        let mut open = BTreeMap::new();
        for (index, arm) in (0..).zip(&spec.arms).skip(1) {
            let history = spec.history_of(arm);
            let level = corrected_level(history.skills as usize);
            let arm = OpenArm {
                rule: StoppingRule::after(&history.earlier_rounds(), shape, spec.rounds, level)
                    .with_tasks_of_a_field(spec.adaptive && spec.has_generated_tasks()),
                field: spec.field_of(arm),
                blocks_seen: 0,
                tasks: vec![TaskPair::default(); spec.tasks.len()],
                blocks_in_field: 0,
                skill_faults: 0,
                baseline_faults: 0,
            };
            open.insert(index, arm);
        }
        Self {
            margin: spec.margin,
            tasks: spec.tasks.len(),
            blocks: Vec::new(),
            places: HashMap::new(),
            results: HashMap::new(),
            open,
        }
    }

    /// Whether an arm's trials are still wanted. The baseline's are, while any skill's are.
    pub fn wants(&self, arm: u32) -> bool {
        if arm == BASELINE {
            !self.open.is_empty()
        } else {
            self.open.contains_key(&arm)
        }
    }

    pub fn add_block(&mut self, block: Block) {
        self.places.insert(block, self.blocks.len());
        self.blocks.push(block);
    }

    /// The first look that has this block, from 1.
    pub fn look_of(&self, block: Block) -> Option<u32> {
        Some((self.places.get(&block)? / self.tasks) as u32 + 1)
    }

    pub fn record(&mut self, result: &TrialResult) {
        let passed = match &result.evidence.outcome {
            Outcome::Fault(_) => None,
            graded => Some(*graded == Outcome::Passed),
        };
        self.results.insert(result.trial, passed);
    }

    /// Takes every look that the results allow.
    pub fn advance(&mut self, drift: &Drift) {
        if drift.is_being_checked() {
            return;
        }
        self.open.retain(|&index, arm| {
            while let Some(block) = self.blocks.get(arm.blocks_seen)
                && let trial = block.trial_of(index)
                && let Some(&skill) = self.results.get(&trial)
                && let Some(&baseline) = self.results.get(&drift.control_of(trial))
            {
                arm.add_block(block.task, skill, baseline);
                if arm.blocks_seen % self.tasks == 0
                    && arm.stops_at((arm.blocks_seen / self.tasks) as u32, self.margin)
                {
                    return false;
                }
            }
            true
        });
    }

    /// A task's results in an open arm and the baseline together, as a mean over those arms.
    ///
    /// Only whole pairs of trials are counted, so it is the same whichever of the two passed.
    pub fn pooled(&self, task: u32) -> Tally {
        let mut sum = Tally::default();
        for arm in self.open.values() {
            let pooled = arm.tasks[task as usize].pooled();
            sum.passes += pooled.passes;
            sum.trials += pooled.trials;
        }
        sum.at_same_rate(sum.trials / self.open.len().max(1) as u32)
    }
}

impl OpenArm {
    fn add_block(&mut self, task: u32, skill: Option<bool>, baseline: Option<bool>) {
        self.blocks_seen += 1;
        let pair = &mut self.tasks[task as usize];
        if let Some(passed) = skill {
            pair.skill.add(passed);
        }
        if let Some(passed) = baseline {
            pair.baseline.add(passed);
        }
        if self.field.contains(&task) {
            self.blocks_in_field += 1;
            self.skill_faults += u32::from(skill.is_none());
            self.baseline_faults += u32::from(baseline.is_none());
        }
    }

    fn stops_at(&self, round: u32, margin: f64) -> bool {
        let faults = self.skill_faults.max(self.baseline_faults);
        let fault_share = f64::from(faults) / f64::from(self.blocks_in_field);
        let in_field = self.field.iter().map(|task| self.tasks[*task as usize]);
        let stop = self
            .rule
            .stop_at(round, &Vec::from_iter(in_field), margin, fault_share);
        stop.is_some()
    }
}
