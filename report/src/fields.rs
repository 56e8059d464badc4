//! Each arm's field, as a run's rows show it.

use std::collections::{BTreeMap, BTreeSet};

use skilltrial_domain::tasks_in_field;

use crate::Row;

/// A run's tasks, each with the skills that it was written for.
pub(crate) struct Fields<'a> {
    tasks: Vec<(&'a str, &'a [String])>,
}

impl<'a> Fields<'a> {
    pub fn of(rows: &'a [Row]) -> Self {
        let mut tasks = BTreeMap::<&str, &[String]>::new();
        for row in rows {
            // The first release stopped an arm by its results on every task.
            let counts_every_task = row.until_decided.is_some() && !row.is_allocated();
            let written_for = tasks.entry(&row.task).or_default();
            if !counts_every_task && !row.written_for.is_empty() {
                *written_for = &row.written_for;
            }
        }
        Self {
            tasks: tasks.into_iter().collect(),
        }
    }

    /// Whether the fields are suites that were written for skills.
    pub fn are_generated(&self) -> bool {
        self.tasks.iter().any(|(_, skills)| !skills.is_empty())
    }

    pub fn task_count(&self) -> usize {
        self.tasks.len()
    }

    /// The tasks that the verdict on the arm with these rows rests on.
    pub fn of_arm(&self, rows: &[&Row]) -> BTreeSet<&'a str> {
        let subject = rows
            .first()
            .map(|row| row.field.as_ref().unwrap_or(&row.skill));
        tasks_in_field(subject.map_or("", String::as_str), &self.tasks)
    }
}
