//! Makes the spec of a run that grows. Every earlier trial keeps its place in it.

use std::collections::HashMap;

use skilltrial_domain::{Arm, ArmHistory, Digest, Problem, Recheck, RunSpec, Task};
use skilltrial_report::Row;
use skilltrial_stats::{Tally, drift_checks};

use crate::plan::default_cap;

/// A run as it stands.
pub(crate) struct Growing<'a> {
    pub spec: &'a RunSpec,
    pub digest: Digest,
}

impl Growing<'_> {
    /// With that many trials of each arm on each task.
    pub fn with_rounds(&self, rounds: u32) -> Result<RunSpec, Problem> {
        self.check_can_grow(false)?;
        self.finish(RunSpec {
            rounds,
            ..self.spec.clone()
        })
    }

    /// With the further arms, tasks and trials that `wanted` has. `rows` are the run's results.
    pub fn with_all_of(&self, wanted: &RunSpec, rows: &[Row]) -> Result<RunSpec, Problem> {
        let earlier = self.spec;
        let mut prices = wanted.prices.clone();
        prices.0.extend(earlier.prices.0.clone());
        let mut spec = RunSpec {
            arms: arms_in_order(earlier, wanted),
            tasks: tasks_in_order(earlier, wanted),
            rounds: wanted.rounds,
            prices,
            // New arms may need more of a worker.
            other_agent_hashes: wanted.other_agent_hashes.clone(),
            platform: wanted.platform.clone(),
            customer: wanted.customer.clone(),
            broken: wanted.broken.clone(),
            caveats: wanted.caveats.clone(),
            spent_before: earlier.spent_before + wanted.spent_before,
            ..earlier.clone()
        };
        let newcomers = Vec::from_iter(earlier.arms.len()..spec.arms.len());
        let baseline = baseline_tallies(earlier, rows);
        if spec.has_baseline() {
            let older = vec![earlier.rounds; earlier.tasks.len()];
            // What drifted once is not like today's trials, whatever a few of them show.
            let has_drifted = rows.iter().any(|row| row.found_drift);
            add_recheck(&mut spec, &newcomers, older, &baseline, has_drifted);
        }
        self.finish(spec)
    }

    /// `is_wider`: by arms or tasks, and not only by trials.
    pub fn check_can_grow(&self, is_wider: bool) -> Result<(), Problem> {
        let with_reuse = "start a new run in another --out, and pass this run's folder to --reuse";
        if self.spec.is_regrade() {
            let remedy = "grow the original run, and then regrade it";
            Err(Problem::new("a regraded run can't grow", remedy))
        } else if is_wider && self.spec.shard.is_some() {
            let remedy = "give every shard more --trials, or start a new run in another --out";
            Err(Problem::new(
                "a shard can't take more arms or tasks",
                remedy,
            ))
        } else if is_wider && self.spec.until_decided {
            let cause =
                "a run with --until-decided can take more trials, but no more arms or tasks";
            Err(Problem::new(cause, with_reuse))
        } else {
            Ok(())
        }
    }

    fn finish(&self, mut spec: RunSpec) -> Result<RunSpec, Problem> {
        let earlier = self.spec;
        spec.grown_from.push(self.digest.clone());
        if earlier.has_baseline() {
            for (before, now) in earlier.arms.iter().zip(&spec.arms).skip(1) {
                let mut history = earlier.history_of(before);
                if earlier.size_of(before) != spec.size_of(now) {
                    history.looks.push(earlier.size_of(before));
                }
                spec.histories.insert(now.id.clone(), history);
            }
        }
        if let Some(cap) = earlier.default_cap {
            spec.default_cap = Some(default_cap::of(&spec).max(cap));
        }
        spec.check()?;
        Ok(spec)
    }
}

/// Whether `wanted` has arms or tasks that `earlier` lacks.
pub(crate) fn is_wider(earlier: &RunSpec, wanted: &RunSpec) -> bool {
    wanted.arms.len() > earlier.arms.len() || wanted.tasks.len() > earlier.tasks.len()
}

/// Has the baseline's `older` rounds of each task checked for drift, for the arms with those indices.
pub(crate) fn add_recheck(
    spec: &mut RunSpec,
    newcomers: &[usize],
    older: Vec<u32>,
    baseline: &[Tally],
    has_drifted: bool,
) {
    // No verdict of theirs rests on any other task.
    let fields = newcomers
        .iter()
        .flat_map(|arm| spec.field_of(&spec.arms[*arm]));
    let mut checked = vec![Tally::default(); older.len()];
    let mut has_older = false;
    for task in fields.map(|task| task as usize) {
        if older.get(task).is_some_and(|rounds| *rounds > 0) {
            checked[task] = baseline[task];
            has_older = true;
        }
    }
    if !has_older {
        return;
    }
    let id = match spec.rechecks.len() {
        0 => format!("{}-again", spec.arms[0].id),
        count => format!("{}-again-{}", spec.arms[0].id, count + 1),
    };
    for arm in newcomers.iter().map(|index| &spec.arms[*index]) {
        let history = ArmHistory {
            checked_by: Some(id.clone()),
            ..spec.history_of(arm)
        };
        spec.histories.insert(arm.id.clone(), history);
    }
    spec.rechecks.push(Recheck {
        id,
        older,
        checks: if has_drifted {
            Vec::new()
        } else {
            drift_checks(&checked)
        },
        has_drifted,
    });
}

fn arms_in_order(earlier: &RunSpec, wanted: &RunSpec) -> Vec<Arm> {
    let mut arms = wanted.arms.clone();
    arms.sort_by_key(|arm| {
        let place = earlier.arms.iter().position(|old| old.id == arm.id);
        place.unwrap_or(usize::MAX)
    });
    arms
}

/// The earlier ones stay as they were checked, though they may now be in more arms' fields.
fn tasks_in_order(earlier: &RunSpec, wanted: &RunSpec) -> Vec<Task> {
    let mut tasks = earlier.tasks.clone();
    let places: HashMap<_, _> = earlier.tasks.iter().map(|task| &task.id).zip(0..).collect();
    for task in &wanted.tasks {
        match places.get(&task.id) {
            Some(&place) => {
                let old: &mut Task = &mut tasks[place];
                old.written_for.clone_from(&task.written_for);
                old.learned_on = task.learned_on;
            }
            None => tasks.push(task.clone()),
        }
    }
    tasks
}

fn baseline_tallies(spec: &RunSpec, rows: &[Row]) -> Vec<Tally> {
    let mut by_task = HashMap::<_, Tally>::new();
    for row in rows {
        if row.skill == spec.arms[0].id && !row.is_fault() {
            by_task.entry(&row.task).or_default().add(row.pass);
        }
    }
    let tasks = spec.tasks.iter();
    tasks
        .map(|task| by_task.remove(&task.id).unwrap_or_default())
        .collect()
}
