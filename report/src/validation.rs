//! Whether each task is sound: its fixture fails and its solution passes, every time.

use std::collections::BTreeMap;

use serde::Serialize;
use skilltrial_domain::text::{counted, one_line, printable};

use crate::{
    draw, figures,
    notice::notices,
    table::{self, Table},
};

/// The finding for a suite.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    /// The version of this document.
    pub format_version: u32,
    /// How often each fixture and solution was graded.
    pub repeats: u32,
    /// The tasks.
    pub tasks: Vec<TaskValidation>,
    /// The audit, if one was asked for.
    pub audit: Option<Audit>,
}

/// A model's check of the hidden tests.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    /// The model. Empty if no task could be put to it.
    pub model: String,
    /// Whether that is the scripted one.
    pub scripted: bool,
    /// Whether its dollars are a subscription's.
    pub notional: bool,
    /// What it cost, if that is known.
    pub cost_usd: Option<f64>,
    /// Why each task that was due for an audit got none.
    pub unanswered: BTreeMap<String, String>,
}

/// The finding for one task.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskValidation {
    /// The task.
    pub task: String,
    /// Whether it has no flaw.
    pub valid: bool,
    /// How often the untouched workspace passed; `None` if no grader looks at files.
    pub fixture_passes: Option<u32>,
    /// How often the solution passed; `None` if it was not tried.
    pub solution_passes: Option<u32>,
    /// How many tests the solution passed every time.
    pub tests_passed: usize,
    /// Whether the audit found its hidden tests fair; `None` if it was not audited.
    pub fair: Option<bool>,
    /// Whether a fault kept its fixture or its solution from being graded.
    pub fault: bool,
    /// Whether that fault was in the task's own tools.
    #[serde(skip)]
    pub tools_failed: bool,
    /// What is wrong with it.
    pub flaws: Vec<String>,
    /// Part of what was printed when its solution or its image failed.
    pub test_output: Option<String>,
}

impl Validation {
    /// Whether every task is valid.
    pub fn succeeded(&self) -> bool {
        self.tasks.iter().all(|task| task.valid)
    }

    /// Whether every task that was due for an audit got one.
    pub fn is_complete(&self) -> bool {
        self.audit
            .as_ref()
            .is_none_or(|audit| audit.unanswered.is_empty())
    }

    /// For a terminal.
    pub fn terminal(&self) -> String {
        let mut text = draw(&self.table()) + "\n\n";
        for task in &self.tasks {
            if let Some(output) = &task.test_output {
                let source = match task.solution_passes {
                    Some(_) => format!("The tests of {}, on its solution", task.task),
                    None => format!("The image of {}", task.task),
                };
                text += &printable(&format!("{source}:\n{output}\n\n"));
            }
        }
        if let Some(audit) = &self.audit {
            text += &audit.terminal(&self.tasks);
        }
        let tasks = counted(self.tasks.len(), "task");
        let broken = self.tasks.iter().filter(|task| !task.valid).count();
        format!("{text}{tasks}, {broken} broken\n")
    }

    fn table(&self) -> Table {
        let header = ["Task", "Fixture passes", "Solution passes", "Tests", ""];
        let mut table = vec![table::row(&header)];
        for task in &self.tasks {
            let finding = if !task.valid {
                format!("BROKEN: {}", task.flaws.join("; "))
            } else if task.fixture_passes.is_none() {
                "not checked: no grader looks at files".to_owned()
            } else {
                "ok".to_owned()
            };
            table.push(vec![
                task.task.clone(),
                self.out_of_repeats(task.fixture_passes),
                self.out_of_repeats(task.solution_passes),
                task.tests_passed.to_string(),
                finding,
            ]);
        }
        table
    }

    fn out_of_repeats(&self, passes: Option<u32>) -> String {
        figures::or_dash(passes, |passes| format!("{passes}/{}", self.repeats))
    }
}

impl Audit {
    fn terminal(&self, tasks: &[TaskValidation]) -> String {
        let mut lines = notices(self.scripted, self.notional);
        for (task, cause) in &self.unanswered {
            lines.push(format!("NOT AUDITED: {task}: {cause}"));
        }
        if !self.model.is_empty() {
            let audited = tasks.iter().filter(|task| task.fair.is_some()).count();
            let unfair = tasks.iter().filter(|task| task.fair == Some(false)).count();
            let cost = self
                .cost_usd
                .map_or("an unknown cost".to_owned(), figures::dollars);
            lines.push(format!(
                "{} audited {} for {cost}, and found {unfair} unfair.",
                self.model,
                counted(audited, "task")
            ));
        }
        lines.iter().map(|line| one_line(line) + "\n").collect()
    }
}
