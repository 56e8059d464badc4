//! An arm's field: the tasks that its verdict rests on.

use std::collections::BTreeSet;

use crate::{Arm, ArmKey, RunSpec};

/// The tasks that were generated for the skill `subject`. If none were, it is all that were
/// generated for any skill, or else every task.
///
/// Each task comes with the skills that it was written for.
pub fn tasks_in_field<Key: Copy + Ord>(subject: &str, tasks: &[(Key, &[String])]) -> BTreeSet<Key> {
    let mut own = BTreeSet::new();
    let mut generated = BTreeSet::new();
    for &(task, written_for) in tasks {
        if written_for.iter().any(|skill| skill == subject) {
            own.insert(task);
        }
        if !written_for.is_empty() {
            generated.insert(task);
        }
    }
    if !own.is_empty() {
        own
    } else if !generated.is_empty() {
        generated
    } else {
        tasks.iter().map(|(task, _)| *task).collect()
    }
}

impl RunSpec {
    /// The name by which tasks are written for an arm: its skills', or for a placebo, those of the
    /// arm that it stands in for.
    pub fn subject_of<'a>(&'a self, arm: &'a Arm) -> &'a str {
        let original = arm
            .setup
            .as_ref()
            .and_then(|setup| setup.placebo_of.as_ref());
        let original = self.arms.iter().find(|other| Some(&other.id) == original);
        let arm = original.unwrap_or(arm);
        let skills = arm
            .setup
            .as_ref()
            .and_then(|setup| setup.description.get(ArmKey::Skills.name()));
        skills.unwrap_or(&arm.id)
    }

    /// Whether any of its tasks was written for a skill.
    pub fn has_generated_tasks(&self) -> bool {
        self.tasks.iter().any(|task| !task.written_for.is_empty())
    }

    /// The indices of the tasks of an arm's field.
    pub fn field_of(&self, arm: &Arm) -> BTreeSet<u32> {
        let written_for = self.tasks.iter().map(|task| &task.written_for[..]);
        let tasks: Vec<_> = (0..).zip(written_for).collect();
        // The first release stopped an arm by its results on every task.
        if self.until_decided && !self.adaptive {
            return tasks.iter().map(|(task, _)| *task).collect();
        }
        tasks_in_field(self.subject_of(arm), &tasks)
    }

    /// How many arms are compared with the baseline in that arm's field, and so share one risk.
    pub fn arms_in_field_of(&self, arm: &Arm) -> u32 {
        let others = self.arms.iter().skip(1);
        if !self.has_generated_tasks() {
            return others.count() as u32;
        }
        let field = self.field_of(arm);
        others.filter(|other| self.field_of(other) == field).count() as u32
    }
}
