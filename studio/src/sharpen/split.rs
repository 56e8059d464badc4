//! Sets some tasks aside, so that a rewrite is judged on what played no part in making it.

use std::collections::BTreeSet;

use skilltrial_domain::{Digest, Task};

use crate::{
    scenarios::aim::{has_tag, section_of},
    study::Suite,
};

/// Lets a user choose them.
const HELD_OUT: &str = "held-out";

/// The tasks to tune on, and those that are held out.
pub(super) fn split(suite: &Suite, seed: u64) -> [Suite; 2] {
    let scenarios = halves(&suite.scenarios, seed);
    let triggers = halves(&suite.triggers, seed);
    [0, 1].map(|half| Suite {
        scenarios: scenarios[half].clone(),
        triggers: triggers[half].clone(),
    })
}

/// How many of so many are held out: two in five.
pub(super) fn held_out_of(count: usize) -> usize {
    (2 * count + 2) / 5
}

/// Variants of one problem stay together, and each section and kind of trigger is on both sides.
fn halves(tasks: &[Task], seed: u64) -> [Vec<Task>; 2] {
    let tagged = tasks.iter().filter(|task| has_tag(&task.tags, HELD_OUT));
    let mut held = BTreeSet::from_iter(tagged.map(|task| &task.cluster));
    if held.is_empty() {
        let mut seen = BTreeSet::new();
        let mut firsts = Vec::from_iter(tasks.iter().filter(|task| seen.insert(&task.cluster)));
        firsts.sort_by_cached_key(|it| {
            (
                section_of(&it.tags),
                it.should_trigger(),
                Digest::of_json(&(seed, &it.cluster)),
            )
        });
        let chosen = (0..)
            .zip(firsts)
            .filter(|(place, _)| held_out_of(place + 1) > held_out_of(*place));
        held.extend(chosen.map(|(_, task)| &task.cluster));
    }
    <(Vec<_>, Vec<_>)>::into(
        tasks
            .iter()
            .cloned()
            .partition(|task| !held.contains(&task.cluster)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_in_five_are_held_out_by_whole_clusters_from_every_section() {
        let task = |number: usize| Task {
            id: number.to_string(),
            cluster: (number / 2).to_string(),
            tags: vec![format!("section:{}", number / 10)],
            ..Task::default()
        };
        let tasks = Vec::from_iter((0..40).map(task));
        for seed in 0..20 {
            let [tuning, held] = halves(&tasks, seed);
            assert!(
                held.iter()
                    .all(|held| tuning.iter().all(|it| it.cluster != held.cluster))
            );
            let sections = BTreeSet::from_iter(held.iter().map(|it| &it.tags));
            assert_eq!((tuning.len(), held.len(), sections.len()), (24, 16, 4));
        }
        assert_ne!(halves(&tasks, 0), halves(&tasks, 1));
    }
}
