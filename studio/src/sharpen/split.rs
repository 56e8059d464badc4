//! Sets some tasks aside, so that a rewrite is judged on what played no part in making it.

use std::collections::BTreeSet;

use skilltrial_domain::{Digest, Task};

use crate::{
    scenarios::aim::{has_tag, section_of},
    study::Suite,
};

/// Lets a user choose them.
const HELD_OUT: &str = "held-out";

pub(super) struct Split<Tasks> {
    /// What chooses the rewrites.
    pub tuning: Tasks,
    /// What judges the result.
    pub held_out: Tasks,
}

pub(super) fn split(suite: &Suite, seed: u64) -> Split<Suite> {
    let scenarios = split_tasks(&suite.scenarios, seed);
    let triggers = split_tasks(&suite.triggers, seed);
    Split {
        tuning: Suite {
            scenarios: scenarios.tuning,
            triggers: triggers.tuning,
        },
        held_out: Suite {
            scenarios: scenarios.held_out,
            triggers: triggers.held_out,
        },
    }
}

/// How many of so many are held out: two in five.
pub(super) fn held_out_of(count: usize) -> usize {
    (2 * count + 2) / 5
}

/// Variants of one problem stay together.
fn split_tasks(tasks: &[Task], seed: u64) -> Split<Vec<Task>> {
    let tagged = tasks.iter().filter(|task| has_tag(&task.tags, HELD_OUT));
    let mut clusters: BTreeSet<_> = tagged.map(|task| &task.cluster).collect();
    if clusters.is_empty() {
        clusters = choose_clusters(tasks, seed);
    }
    let (held_out, tuning) = tasks
        .iter()
        .cloned()
        .partition(|task| clusters.contains(&task.cluster));
    Split { tuning, held_out }
}

/// The clusters to hold out, so that each section and kind of trigger is on both sides.
fn choose_clusters(tasks: &[Task], seed: u64) -> BTreeSet<&String> {
    let mut seen = BTreeSet::new();
    let mut firsts: Vec<_> = tasks
        .iter()
        .filter(|task| seen.insert(&task.cluster))
        .collect();
    firsts.sort_by_cached_key(|task| {
        (
            section_of(&task.tags),
            task.should_trigger(),
            Digest::of_json(&(seed, &task.cluster)),
        )
    });
    let mut chosen = BTreeSet::new();
    for (index, task) in firsts.into_iter().enumerate() {
        if held_out_of(index + 1) > held_out_of(index) {
            chosen.insert(&task.cluster);
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(number: usize) -> Task {
        Task {
            id: number.to_string(),
            cluster: (number / 2).to_string(),
            tags: vec![format!("section:{}", number / 10)],
            ..Task::default()
        }
    }

    #[test]
    fn two_in_five_are_held_out_by_whole_clusters_from_every_section() {
        let tasks: Vec<_> = (0..40).map(task).collect();
        for seed in 0..20 {
            let Split { tuning, held_out } = split_tasks(&tasks, seed);
            for held in &held_out {
                assert!(tuning.iter().all(|task| task.cluster != held.cluster));
            }
            let sections: BTreeSet<_> = held_out.iter().map(|task| &task.tags).collect();
            assert_eq!((tuning.len(), held_out.len(), sections.len()), (24, 16, 4));
        }
        assert_ne!(
            split_tasks(&tasks, 0).held_out,
            split_tasks(&tasks, 1).held_out
        );
    }
}
