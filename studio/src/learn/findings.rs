//! What each method learned.

use std::path::PathBuf;

use serde::Serialize;
use skilltrial_client::RunOptions;
use skilltrial_domain::text::counted;
use skilltrial_report::{Block, Dossier, GenerationCost, Headline, Verdict};

use super::Round;
use crate::study::caveat_of_sandbox;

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

    pub(super) fn dossier(&self, cost: GenerationCost, options: &RunOptions) -> Dossier {
        let row = |it: &MethodResult| {
            let filled = it.sets.iter().filter(|set| !set.skills.is_empty()).count();
            let rounds = || it.sets.iter().flat_map(|set| &set.rounds);
            let counts = [
                it.sets.iter().map(|set| set.skills.len()).sum(),
                rounds().count(),
                rounds().map(|it| it.hints_withheld).sum(),
            ];
            let cells = [it.method.clone(), format!("{filled} of {}", it.sets.len())].into_iter();
            cells
                .chain(counts.map(|count: usize| count.to_string()))
                .chain([it.cost.to_string()])
                .collect()
        };
        let empty = self.methods.iter().flat_map(|method| {
            let why = |set: &LearnedSet| {
                Some(format!(
                    "{} on {}: {}",
                    method.method,
                    set.name,
                    set.rounds.last()?.problem.as_ref()?
                ))
            };
            method
                .sets
                .iter()
                .filter(|set| set.skills.is_empty())
                .filter_map(why)
        });
        let header = [
            "Method",
            "Sets with skills",
            "Skills",
            "Sessions",
            "Hints withheld",
            "Cost",
        ];
        let blocks = vec![
            Block::table("Methods", &header, self.methods.iter().map(row)),
            Block::list("No skill was produced", empty),
        ];
        let facts = vec![
            self.learner.clone(),
            format!("learned on {}", counted(self.learned_on.len(), "task")),
            cost.to_string(),
        ];
        let headline = self.headline(options);
        let dossier = Dossier {
            title: "learn".to_owned(),
            facts,
            cost,
            headline,
            caveats: Vec::new(),
            blocks,
        };
        dossier.with_caveats(Vec::from_iter(caveat_of_sandbox(options)))
    }

    fn headline(&self, options: &RunOptions) -> Headline {
        let folders = Vec::from_iter(
            self.methods
                .iter()
                .filter_map(|it| Some(it.folder.as_ref()?.display().to_string())),
        );
        let mut words = vec!["skilltrial".to_owned(), "run".to_owned()];
        words.extend(
            options
                .tasks_dir
                .iter()
                .map(|folder| format!("--tasks-dir={}", folder.display())),
        );
        let lists = [
            ("suite", &options.suites),
            ("tasks", &options.tasks),
            ("tags", &options.tags),
        ];
        words.extend(
            lists
                .iter()
                .filter(|(_, list)| !list.is_empty())
                .map(|(flag, list)| format!("--{flag}={}", list.join(","))),
        );
        words.extend(
            ["--skill-path".to_owned()]
                .into_iter()
                .chain(folders.clone()),
        );
        let words = words
            .iter()
            .flat_map(|word| word.splitn(if word.starts_with("--tasks=-") { 1 } else { 2 }, '='));
        let command = shlex::try_join(words).unwrap_or_default();
        let (tone, badge, remarks) = match self.has_skills() {
            true => (
                Verdict::Equivalent,
                "to measure",
                vec![format!(
                    "To measure them, add your agent and model to: {command}"
                )],
            ),
            false => (Verdict::Invalid, "no skill", Vec::new()),
        };
        let text = format!(
            "{} of {} produced skills, and {} unseen to measure them on.",
            folders.len(),
            counted(self.methods.len(), "method"),
            if self.unseen == 1 {
                "1 task is".to_owned()
            } else {
                format!("{} tasks are", self.unseen)
            }
        );
        Headline {
            tone,
            badge: badge.to_owned(),
            text,
            remarks,
        }
    }
}
