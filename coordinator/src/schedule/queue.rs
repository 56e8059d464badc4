//! Which trials a run still needs, and in which order.
//!
//! Invariant: all of it follows from the spec and the stored attempts, so that a restart, a resume
//! and growth take the same path.

use std::collections::{BTreeMap, HashSet, VecDeque};

use skilltrial_domain::{RunSpec, TrialId, TrialResult};

use super::{
    BASELINE,
    allocation::Allocation,
    drift::Drift,
    looks::Looks,
    order::{Block, Order},
};

pub(super) struct Queue {
    arms: u32,
    /// The blocks that are not begun, and how many those are.
    blocks: Box<dyn Iterator<Item = (Block, Vec<u32>)> + Send>,
    blocks_left: u64,
    /// The trials of the blocks that are begun, and how many of them each arm has.
    waiting: VecDeque<TrialId>,
    waiting_by_arm: BTreeMap<u32, u64>,
    /// The trials that the store has an attempt of, until their block is begun.
    started: HashSet<TrialId>,
    drift: Drift,
    looks: Option<Looks>,
    allocation: Option<Allocation>,
}

impl Queue {
    pub fn new(spec: &RunSpec) -> Self {
        let shard = spec.shard;
        let tasks = spec.tasks.len();
        let blocks = Order::new(spec).filter(move |(block, _)| {
            shard.is_none_or(|shard| shard.holds(block.trial_of(BASELINE), tasks))
        });
        let mut queue = Self {
            arms: spec.arms.len() as u32,
            blocks: Box::new(blocks),
            blocks_left: 0,
            waiting: VecDeque::new(),
            waiting_by_arm: BTreeMap::new(),
            started: HashSet::new(),
            drift: Drift::default(),
            looks: None,
            allocation: None,
        };
        if spec.stored.is_empty() {
            queue.blocks_left = spec.block_count();
            queue.drift = Drift::new(spec);
            queue.looks = spec.until_decided.then(|| Looks::new(spec));
            queue.allocation = (spec.until_decided && spec.adaptive).then(|| Allocation::new(spec));
        }
        let stored = spec.stored.iter().map(|stored| stored.trial);
        for trial in stored.chain(queue.drift.checks()) {
            queue.push(trial);
        }
        queue
    }

    /// The next trial to lease. Unwanted ones before it are dropped.
    pub fn pop(&mut self) -> Option<TrialId> {
        while self.has_next() {
            let Some(trial) = self.waiting.pop_front() else {
                self.begin_block(None);
                continue;
            };
            *self.waiting_by_arm.entry(trial.arm).or_default() -= 1;
            if self.wants(trial) {
                return Some(trial);
            }
        }
        None
    }

    /// The checks for drift stand first, and nothing follows until they are done.
    pub fn has_next(&self) -> bool {
        if self.drift.is_being_checked() {
            let first = self.waiting.front();
            first.is_some_and(|trial| self.drift.is_check(*trial))
        } else {
            self.len() > 0
        }
    }

    /// How many trials it would give, if no further arm stopped and no drift were found.
    pub fn len(&self) -> u64 {
        let waiting = self.waiting_by_arm.iter();
        let waiting = waiting.filter(|(arm, _)| self.wants_arm(**arm));
        let mut count: u64 = waiting.map(|(_, count)| count).sum();
        count += self.waiting_checks();
        let arms = (0..self.arms).filter(|arm| self.wants_arm(*arm)).count() as u64;
        if arms > 0 {
            count += self.blocks_left * arms;
            // Those that are left are reused trials of the baseline, which spare a block one trial.
            if !self.drift.is_found() {
                count -= self.blocks_left.min(self.started.len() as u64);
            }
        }
        count
    }

    pub fn wants(&self, trial: TrialId) -> bool {
        self.drift.is_check(trial) || self.wants_arm(trial.arm)
    }

    pub fn is_sequential(&self) -> bool {
        self.looks.is_some()
    }

    /// Takes a trial's result, and adds to it what the report must know. Drift is noted on the last
    /// check, so that the store never has the one without the other.
    pub fn finish(&mut self, result: &mut TrialResult) {
        self.drift.record(result);
        result.found_drift = self.drift.is_shown_by(result.trial);
        self.drift.keep_finding(result);
        if let Some(looks) = &mut self.looks {
            result.look = looks.look_of(Block::of(result.trial));
            looks.record(result);
            looks.advance(&self.drift);
        }
    }

    /// Takes an attempt that the store has, before [`Self::restore`].
    pub fn replay(&mut self, record: &TrialResult, is_result: bool) {
        self.drift.keep_finding(record);
        if is_result {
            self.drift.record(record);
            if let Some(looks) = &mut self.looks {
                looks.record(record);
            }
        }
    }

    /// Takes up a run in which these trials have attempts, in the order of their first leases.
    /// The `reused` ones had no lease.
    pub fn restore(&mut self, leased: &[TrialId], reused: &HashSet<TrialId>) {
        self.started = leased.iter().chain(reused).copied().collect();
        self.waiting_by_arm.clear();
        for trial in std::mem::take(&mut self.waiting) {
            self.push(trial);
        }
        if self.allocation.is_some() {
            let mut seen = HashSet::new();
            for &trial in leased {
                if !self.drift.is_check(trial) && seen.insert(Block::of(trial)) {
                    self.begin_block(Some(Block::of(trial)));
                }
            }
        } else {
            while !self.started.is_empty() && self.blocks_left > 0 {
                self.begin_block(None);
            }
        }
    }

    /// `chosen` is the block that the allocation gave this place before a restart.
    fn begin_block(&mut self, chosen: Option<Block>) {
        let Some((mut block, arms)) = self.blocks.next() else {
            self.blocks_left = 0;
            return;
        };
        self.blocks_left -= 1;
        if let Some(looks) = &mut self.looks {
            if let Some(allocation) = &mut self.allocation {
                block = chosen.unwrap_or_else(|| allocation.choose(block, looks));
                allocation.count(block);
            }
            looks.add_block(block);
            looks.advance(&self.drift);
        }
        for arm in arms {
            self.push(block.trial_of(arm));
            if arm == BASELINE {
                for trial in self.drift.repeats_of(block) {
                    self.push(trial);
                }
            }
        }
    }

    fn push(&mut self, trial: TrialId) {
        if !self.started.remove(&trial) {
            self.waiting.push_back(trial);
            *self.waiting_by_arm.entry(trial.arm).or_default() += 1;
        }
    }

    /// Those that [`Self::wants_arm`] leaves out.
    fn waiting_checks(&self) -> u64 {
        let checks = self.waiting.iter();
        let checks = checks.take_while(|trial| self.drift.is_check(**trial));
        checks.filter(|trial| !self.wants_arm(trial.arm)).count() as u64
    }

    fn wants_arm(&self, arm: u32) -> bool {
        let arm = match self.drift.is_found_by(arm) {
            Some(false) => return false,
            Some(true) => BASELINE,
            None => arm,
        };
        self.looks.as_ref().is_none_or(|looks| looks.wants(arm))
    }
}
