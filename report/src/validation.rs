//! Whether each task is sound: its fixture fails and its solution passes, every time.

use std::collections::BTreeMap;

use serde::Serialize;
use skilltrial_domain::text::{counted, one_line, printable};

use crate::{NOTIONAL_NOTICE, SCRIPTED_NOTICE, draw, figures};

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
        let passes = |count: Option<u32>| {
            figures::or_dash(count, |count| format!("{count}/{}", self.repeats))
        };
        let mut table = vec![
            ["Task", "Fixture passes", "Solution passes", "Tests", ""]
                .map(str::to_owned)
                .to_vec(),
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
                "{}:\n{}\n\n",
                match task.solution_passes {
                    Some(_) => format!("The tests of {}, on its solution", task.task),
                    None => format!("The image of {}", task.task),
                },
                task.test_output.as_ref()?
            )))
        });
        let audit = self
            .audit
            .as_ref()
            .map(|audit| audit.terminal(&self.tasks))
            .unwrap_or_default();
        format!(
            "{}\n\n{}{audit}{}, {broken} broken\n",
            draw(&table),
            outputs.collect::<String>(),
            counted(self.tasks.len(), "task")
        )
    }
}

impl Audit {
    fn terminal(&self, tasks: &[TaskValidation]) -> String {
        let count = |wanted: Option<bool>| tasks.iter().filter(|task| task.fair == wanted).count();
        let fair = count(Some(true));
        let unfair = count(Some(false));
        let cost = self
            .cost_usd
            .map_or("an unknown cost".to_owned(), figures::dollars);
        let notice = self.scripted.then(|| SCRIPTED_NOTICE.to_owned());
        let gaps = self
            .unanswered
            .iter()
            .map(|(task, cause)| format!("NOT AUDITED: {task}: {cause}"));
        let total = format!(
            "{} audited {} for {cost}, and found {unfair} unfair.",
            self.model,
            counted(fair + unfair, "task")
        );
        let notional = self.notional.then(|| NOTIONAL_NOTICE.to_owned());
        notice
            .into_iter()
            .chain(notional)
            .chain(gaps)
            .chain((!self.model.is_empty()).then_some(total))
            .map(|line| one_line(&line) + "\n")
            .collect()
    }
}
