//! Draws requirements from a skill, and has scenarios written that test them.

pub(crate) mod aim;
mod parts;
mod write;

use std::path::Path;

use aim::Wanted;
use serde::{Deserialize, Serialize};
use skilltrial_client::{Client, Error, RunOptions};
use skilltrial_domain::{Problem, text::counted};
use skilltrial_formats::{SCENARIOS_RECORD, read_text};
use skilltrial_report::{Block, Headline, Verdict};

use crate::{
    Studied, Studio,
    study::{Conclusion, Study, StudyInputs, StudyKind, StudyOptions, StudyPlan, Suite, Work},
};

/// The most scenarios that one study writes.
pub const MAX_SCENARIOS: u32 = 200;

/// The trigger set beside a folder of tasks.
pub(crate) const TRIGGERS: &str = "triggers.json";

pub(crate) const TRIGGERS_OF_A_KIND: usize = 10;

/// One author writes this many, so that they differ and still fit into one reply.
pub(crate) const SLOTS_A_SESSION: usize = 5;

/// `scenarios.json`: what a folder of scenarios was written from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Scenarios {
    /// The agent and model that wrote them.
    pub generator: String,
    /// What the skill asks for, in that model's words.
    pub requirements: Vec<Requirement>,
    /// Each scenario that was wanted.
    pub scenarios: Vec<ScenarioRecord>,
    /// The prompts of the trigger set.
    pub triggers: usize,
}

/// One thing that a skill asks for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Requirement {
    /// What it asks.
    pub text: String,
    /// `command`, `constraint`, `workflow`, `format` or `conditional`.
    pub kind: String,
    /// The section that states it.
    pub section: Option<String>,
}

/// What became of one scenario.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ScenarioRecord {
    /// Its task's id, unless it could not be written.
    pub id: Option<String>,
    /// Its purpose, tier, dimension, failure mode and section.
    pub tags: Vec<String>,
    /// The requirement or the line that it tests.
    pub tests: String,
    /// Why it could not be written.
    pub problem: Option<String>,
}

impl Studio {
    /// Writes scenarios for the one skill of `options`, as tasks in the study's `scenarios/`.
    pub async fn scenarios(
        &self,
        options: &RunOptions,
        how: &StudyOptions,
    ) -> Result<Studied<Scenarios>, Error> {
        let (inputs, plan) = prepare(&self.side_client, options, how)?;
        inputs
            .run(&plan, async |study| write_scenarios(study).await)
            .await
    }

    /// What [`Self::scenarios`] would take. It needs no key.
    pub fn plan_scenarios(
        &self,
        options: &RunOptions,
        how: &StudyOptions,
    ) -> Result<StudyPlan, Problem> {
        let (_, plan) = prepare(&self.side_client, options, how)?;
        Ok(plan)
    }
}

fn prepare<'a>(
    client: &'a Client,
    options: &'a RunOptions,
    how: &'a StudyOptions,
) -> Result<(StudyInputs<'a>, StudyPlan), Problem> {
    let inputs = StudyInputs::read(client, StudyKind::Scenarios, options, how, &())?;
    if inputs.given.is_some() {
        return Err(Problem::new(
            "this command writes its own scenarios, so it does not accept tasks",
            "leave out the flags that name tasks",
        ));
    }
    let plan = inputs.plan(Work::default(), Work::default());
    Ok((inputs, plan))
}

async fn write_scenarios(study: &mut Study<'_>) -> Result<Conclusion<Scenarios>, Error> {
    let suite = study.usual_suite().await?;
    let folder = study.inputs.scenarios_folder();
    let record = Scenarios::read(&folder)?;
    Ok(Conclusion {
        headline: record.headline(&suite, &folder),
        blocks: record.blocks(&suite),
        findings: record,
    })
}

impl Study<'_> {
    /// The user's tasks, or else as many compliance scenarios as were asked for.
    pub(crate) async fn usual_suite(&mut self) -> Result<Suite, Error> {
        let compliance = self.inputs.how.scenarios as usize;
        self.suite(&Wanted {
            compliance,
            ..Wanted::default()
        })
        .await
    }
}

impl Scenarios {
    fn read(folder: &Path) -> Result<Self, Problem> {
        let path = folder.join(SCENARIOS_RECORD);
        let remedy = "put it back, or remove its folder to have that made again, for free";
        let text = read_text(&path).map_err(|problem| Problem::new(problem.cause, remedy))?;
        serde_json::from_str(&text).map_err(|error| Problem::at(&path, error, remedy))
    }

    fn headline(&self, suite: &Suite, folder: &Path) -> Headline {
        let folder = folder.display();
        let text = format!(
            "{} and {} for {} are in {folder}.",
            counted(suite.scenarios.len(), "scenario"),
            counted(suite.triggers.len(), "trigger prompt"),
            counted(self.requirements.len(), "requirement")
        );
        let advice = format!(
            "A model wrote them, so read each task.yaml. `audit`, `ablate`, `sharpen` and `run` take them with --tasks-dir {folder}"
        );
        Headline {
            tone: Verdict::Equivalent,
            badge: "to review".to_owned(),
            text,
            remarks: vec![advice],
        }
    }

    fn blocks(&self, suite: &Suite) -> Vec<Block> {
        let requirements = self
            .requirements
            .iter()
            .map(|requirement| self.line_on(requirement));
        let rows = suite.scenarios.iter().map(|task| {
            vec![
                task.id.clone(),
                task.tags.join(" "),
                task.graders.len().to_string(),
            ]
        });
        let mut unwritten = Vec::new();
        for scenario in &self.scenarios {
            if let Some(problem) = &scenario.problem {
                unwritten.push(format!("{}: {problem}", scenario.tests));
            }
        }
        vec![
            Block::list("Requirements", requirements),
            Block::table("Scenarios", &["Task", "Tags", "Checks"], rows),
            Block::list("Not written", unwritten),
        ]
    }

    fn line_on(&self, requirement: &Requirement) -> String {
        let count = self
            .scenarios
            .iter()
            .filter(|scenario| scenario.tests == requirement.text && scenario.id.is_some())
            .count();
        format!(
            "{} ({}; {})",
            requirement.text,
            requirement.kind,
            counted(count, "scenario")
        )
    }
}
