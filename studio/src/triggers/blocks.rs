//! Puts a library's triggers to people.

use std::collections::BTreeSet;

use skilltrial_domain::text::{clip, counted, listed};
use skilltrial_report::{Block, Headline, Matrix, Verdict, figures::percent};

use super::{PROMPTS_FILE, PromptResult, Triggers};

const NO_SKILL: &str = "(no skill)";

/// A list names this many skills, and a table has this many prompts. The JSON has all.
const MOST_NAMED: usize = 30;

const PROMPT_CHARACTERS: usize = 70;

impl Triggers {
    pub(super) fn headline(&self) -> Headline {
        let (tone, badge) = if !self.collisions.is_empty() {
            (Verdict::Hurts, "collisions")
        } else if self.right < self.trials || !self.unlisted.is_empty() {
            (Verdict::Inconclusive, "misses")
        } else {
            (Verdict::Helps, "all right")
        };
        let text = format!(
            "Among {} of {}, the agent chose rightly in {} of trials ({}/{}), with {}.",
            counted(self.skills.len(), "skill"),
            self.skill,
            percent(self.right as f64 / self.trials.max(1) as f64),
            self.right,
            self.trials,
            counted(self.collisions.len(), "collision")
        );
        Headline {
            tone,
            badge: badge.to_owned(),
            text,
            remarks: self.remarks(),
        }
    }

    fn remarks(&self) -> Vec<String> {
        let untested = self.skills.iter().filter(|routing| routing.trials == 0);
        let untested: Vec<_> = untested.map(|routing| routing.skill.clone()).collect();
        let mut remarks = Vec::new();
        for (opening, skills) in [
            ("These skills never fired", &self.never_fire),
            (
                "The agent had no room to list the descriptions of these skills",
                &self.unlisted,
            ),
            ("No prompt is meant for these skills", &untested),
            (
                "These skills are hidden from the model, so no prompt was tried for them",
                &self.hidden,
            ),
        ] {
            if !skills.is_empty() {
                remarks.push(format!("{opening}: {}.", listed(skills, MOST_NAMED)));
            }
        }
        let written = self.prompts.iter().filter(|prompt| prompt.written).count();
        if written > 0 {
            remarks.push(format!(
                "A model wrote {written} of the {}. Read them in {PROMPTS_FILE}; --prompts takes an edited copy.",
                counted(self.prompts.len(), "prompt")
            ));
        }
        remarks
    }

    pub(super) fn blocks(&self) -> Vec<Block> {
        let collisions = self.collisions.iter().map(|collision| {
            vec![
                collision.skill.clone(),
                collision.taken_by.clone(),
                format!("{}/{}", collision.trials, collision.of),
                clip(&collision.example, PROMPT_CHARACTERS).to_owned(),
            ]
        });
        let skills = self.skills.iter().map(|routing| {
            vec![
                routing.skill.clone(),
                format!("{}/{}", routing.taken, routing.trials),
                self.losses_of(&routing.skill),
                routing.wrongly_taken.to_string(),
            ]
        });
        let mut missed: Vec<_> = self
            .prompts
            .iter()
            .filter(|prompt| prompt.right < prompt.trials)
            .collect();
        missed.sort_by_key(|prompt| prompt.right);
        let missed = missed.into_iter().take(MOST_NAMED).map(prompt_row);
        vec![
            Block::table("Collisions", &["Meant for", "Taken by", "Trials", "For example"], collisions)
                .explained("Two skills collide if the wrong one fires in most trials of one \
                    prompt, or in a fifth of the trials of all the prompts meant for the other."),
            Block::matrix("Confusion matrix", self.full_matrix())
                .explained("Each row is the skill that prompts are meant for, and each column the first skill that fired."),
            Block::table("Skills", &["Skill", "Takes its own", "Loses to", "Wrongly takes"], skills)
                .explained("All counts are of trials."),
            Block::table("Prompts that went wrong", &["Prompt", "Meant for", "Taken by"], missed)
                .explained(format!("At most {MOST_NAMED} prompts are shown, worst first.")),
        ]
    }

    fn losses_of(&self, skill: &str) -> String {
        let own = self
            .matrix
            .iter()
            .filter(|route| route.meant_for.as_deref() == Some(skill));
        let lost = own.filter(|route| route.taken_by != route.meant_for);
        listed(
            lost.map(|route| format!("{} {}", name_of(route.taken_by.as_ref()), route.trials)),
            3,
        )
    }

    fn full_matrix(&self) -> Matrix {
        let mut names: Vec<_> = self
            .skills
            .iter()
            .map(|routing| routing.skill.clone())
            .collect();
        let takers: BTreeSet<_> = self
            .matrix
            .iter()
            .filter_map(|route| route.taken_by.clone())
            .collect();
        let agents_own: Vec<_> = takers
            .into_iter()
            .filter(|taker| !names.contains(taker))
            .collect();
        names.push(NO_SKILL.to_owned());
        let mut matrix = Matrix {
            columns: [names.clone(), agents_own].concat(),
            rows: names,
            cells: Vec::new(),
        };
        for route in &self.matrix {
            let row = matrix
                .rows
                .iter()
                .position(|name| name == name_of(route.meant_for.as_ref()));
            let column = matrix
                .columns
                .iter()
                .position(|name| name == name_of(route.taken_by.as_ref()));
            if let Some((row, column)) = row.zip(column) {
                matrix.cells.push([row, column, route.trials]);
            }
        }
        matrix
    }
}

fn name_of(skill: Option<&String>) -> &str {
    skill.map_or(NO_SKILL, String::as_str)
}

fn prompt_row(prompt: &PromptResult) -> Vec<String> {
    let meant_for = match (&prompt.expected_skill, prompt.should_trigger) {
        (Some(skill), true) => skill.clone(),
        (Some(skill), false) => format!("not {skill}"),
        (None, true) => "(any skill)".to_owned(),
        (None, false) => NO_SKILL.to_owned(),
    };
    let mut takers: Vec<_> = prompt
        .taken_by
        .iter()
        .map(|(skill, trials)| format!("{skill} {trials}"))
        .collect();
    if prompt.untaken() > 0 {
        takers.push(format!("{NO_SKILL} {}", prompt.untaken()));
    }
    vec![
        clip(&prompt.query, PROMPT_CHARACTERS).to_owned(),
        meant_for,
        listed(takers, 3),
    ]
}
