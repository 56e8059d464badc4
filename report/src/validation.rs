//! Whether each task is sound: its fixture fails and its solution passes, every time.

use serde::Serialize;
use skilltrial_domain::text::{counted, printable};

use crate::draw;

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
    /// What is wrong with it.
    pub flaws: Vec<String>,
    /// Part of what the tests printed when its solution failed.
    pub test_output: Option<String>,
}

impl Validation {
    /// Whether every task is valid.
    pub fn succeeded(&self) -> bool {
        self.tasks.iter().all(|task| task.valid)
    }

    /// For a terminal.
    pub fn terminal(&self) -> String {
        let passes = |count: Option<u32>| {
            crate::figures::or_dash(count, |count| format!("{count}/{}", self.repeats))
        };
        let mut table = vec![
            ["Task", "Fixture passes", "Solution passes", "Tests", ""].map(str::to_owned).to_vec(),
        ];
        for task in &self.tasks {
            let finding = match (task.valid, task.fixture_passes) {
                (true, Some(_)) => "ok".to_owned(),
                (true, None) => "not checked: no grader looks at files".to_owned(),
                (false, _) => format!("BROKEN: {}", task.flaws.join("; ")),
            };
            table.push(vec![
                task.task.clone(),
                passes(task.fixture_passes),
                passes(task.solution_passes),
                task.tests_passed.to_string(),
                finding,
            ]);
        }
        let broken = self.tasks.iter().filter(|task| !task.valid).count();
        let outputs = self.tasks.iter().filter_map(|task| {
            Some(printable(&format!(
                "The tests of {}, on its solution:\n{}\n\n",
                task.task,
                task.test_output.as_ref()?
            )))
        });
        format!(
            "{}\n\n{}{}, {broken} broken\n",
            draw(&table),
            outputs.collect::<String>(),
            counted(self.tasks.len(), "task")
        )
    }
}
