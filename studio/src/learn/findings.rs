//! What each method learned.

use std::path::PathBuf;

use serde::Serialize;
use skilltrial_client::RunOptions;
use skilltrial_domain::text::counted;
use skilltrial_report::{Block, GenerationCost, Headline, Verdict};

use super::Round;
use crate::pipeline::{Report, caveat_of_sandbox};

/// The skills that were learned. Nothing here says whether they help.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Learning {
    /// The agent and model.
    pub learner: String,
    /// The ids of the tasks that it saw.
    pub learned_on: Vec<String>,
    /// How many others are left to measure on.
    pub unseen: usize,
    /// Each method, in order.
    pub methods: Vec<MethodResult>,
}

/// What one method learned.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MethodResult {
    /// Its name.
    pub method: String,
    /// Its folder of skill sets. Unset: it produced no skill at all.
    pub folder: Option<PathBuf>,
    /// Each set that it was to learn.
    pub sets: Vec<LearnedSet>,
    /// What it cost, with its teacher and trials.
    pub cost: GenerationCost,
}

/// One skill set.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LearnedSet {
    /// Its folder's name.
    pub name: String,
    /// Its skills: those of the last round that left any.
    pub skills: Vec<String>,
    /// Every round.
    pub rounds: Vec<Round>,
}

impl Learning {
    /// Whether any method produced a skill.
    pub fn has_skills(&self) -> bool {
        self.methods.iter().any(|method| method.folder.is_some())
    }

    pub(super) fn into_report(self, cost: GenerationCost, options: &RunOptions) -> Report<Self> {
        let facts = vec![
            self.learner.clone(),
            format!("learned on {}", counted(self.learned_on.len(), "task")),
            cost.to_string(),
        ];
        Report {
            title: "learn".to_owned(),
            facts,
            headline: self.headline(options),
            blocks: self.blocks(),
            caveats: Vec::from_iter(caveat_of_sandbox(options)),
            findings: self,
        }
    }

    fn blocks(&self) -> Vec<Block> {
        let header = [
            "Method",
            "Sets with skills",
            "Skills",
            "Sessions",
            "Hints withheld",
            "Cost",
        ];
        let rows = self.methods.iter().map(MethodResult::row);
        let problems = self
            .methods
            .iter()
            .flat_map(MethodResult::why_sets_are_empty);
        vec![
            Block::table("Methods", &header, rows),
            Block::list("No skill was produced", problems),
        ]
    }

    fn headline(&self, options: &RunOptions) -> Headline {
        let folders: Vec<_> = self
            .methods
            .iter()
            .filter_map(|method| method.folder.as_ref())
            .collect();
        let unseen = if self.unseen == 1 {
            "1 task is".to_owned()
        } else {
            format!("{} tasks are", self.unseen)
        };
        let text = format!(
            "{} of {} produced skills, and {unseen} unseen to measure them on.",
            folders.len(),
            counted(self.methods.len(), "method")
        );
        if folders.is_empty() {
            return Headline {
                tone: Verdict::Invalid,
                badge: "no skill".to_owned(),
                text,
                remarks: Vec::new(),
            };
        }
        let command = measuring_command(options, &folders);
        Headline {
            tone: Verdict::Equivalent,
            badge: "to measure".to_owned(),
            text,
            remarks: vec![format!(
                "To measure them, add your agent and model to: {command}"
            )],
        }
    }
}

impl MethodResult {
    fn row(&self) -> Vec<String> {
        let filled = self
            .sets
            .iter()
            .filter(|set| !set.skills.is_empty())
            .count();
        let skills: usize = self.sets.iter().map(|set| set.skills.len()).sum();
        let rounds: Vec<_> = self.sets.iter().flat_map(|set| &set.rounds).collect();
        let withheld: usize = rounds.iter().map(|round| round.hints_withheld).sum();
        vec![
            self.method.clone(),
            format!("{filled} of {}", self.sets.len()),
            skills.to_string(),
            rounds.len().to_string(),
            withheld.to_string(),
            self.cost.to_string(),
        ]
    }

    fn why_sets_are_empty(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for set in &self.sets {
            if set.skills.is_empty()
                && let Some(last) = set.rounds.last()
                && let Some(problem) = &last.problem
            {
                lines.push(format!("{} on {}: {problem}", self.method, set.name));
            }
        }
        lines
    }
}

/// The command that runs those folders of skill sets on the same tasks.
fn measuring_command(options: &RunOptions, folders: &[&PathBuf]) -> String {
    let mut words = vec!["skilltrial".to_owned(), "run".to_owned()];
    if let Some(folder) = &options.tasks_dir {
        words.extend(["--tasks-dir".to_owned(), folder.display().to_string()]);
    }
    for (flag, list) in [
        ("--suite", &options.suites),
        ("--tasks", &options.tasks),
        ("--tags", &options.tags),
    ] {
        let value = list.join(",");
        // As a word of its own, such a value would be taken for a flag.
        if value.starts_with('-') {
            words.push(format!("{flag}={value}"));
        } else if !value.is_empty() {
            words.extend([flag.to_owned(), value]);
        }
    }
    words.push("--skill-path".to_owned());
    words.extend(folders.iter().map(|folder| folder.display().to_string()));
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
