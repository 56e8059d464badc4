//! Finds the weakest section, and has an agent rewrite it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};
use skilltrial_bundle::Tree;
use skilltrial_client::Error;
use skilltrial_domain::{Check, Task, text::clip};
use skilltrial_lint::{LintOptions, Severity};
use skilltrial_report::Row;

use super::Iteration;
use crate::{
    batches::{BatchRunner, SessionRequest},
    prompt::Prompt,
    scenarios::aim::section_of,
    skill_text::quotes,
    study::{DESCRIPTION, Document, Study, Subject, Suite, Trials},
};

/// A section is left alone after this many rewrites in a row were discarded.
const TRIES: usize = 3;

/// A rewriter reads one trial of each of this many tasks.
const MOST_EXAMPLES: usize = 8;
const MOST_TRACE_CHARACTERS: usize = 8000;

/// The specification's limit.
const MOST_DESCRIPTION_CHARACTERS: usize = 1024;

/// A skill may grow by 40%, and a short one by this much.
const LEAST_GROWTH_CHARACTERS: usize = 500;

/// The failed trials of one task.
pub(super) struct Failure {
    /// The section that is to blame, where that is known.
    section: Option<String>,
    trials: usize,
    example: Value,
}

#[derive(Deserialize)]
pub(super) struct Rewrite {
    pub section: String,
    pub diagnosis: String,
    pub text: String,
}

/// The failures of one arm. A skill that went unread has failed by its description.
pub(super) fn failures(
    trials: &Trials,
    arm: &str,
    tasks: &[Task],
    document: &Document,
) -> Vec<Failure> {
    let Some(view) = trials.0.as_ref().map(|run| run.viewer()) else {
        return Vec::new();
    };
    let blamed = |row: &Row| {
        let is_of_description = row.should_trigger.is_some() || row.skill_used == Some(false);
        let section = if is_of_description {
            Some(DESCRIPTION.to_owned())
        } else {
            section_of(&row.tags)
        };
        section.filter(|id| document.text_of(id).is_some())
    };
    let mut groups = BTreeMap::<_, Vec<&Row>>::new();
    for row in trials
        .of(arm)
        .into_iter()
        .filter(|row| !row.pass && !row.is_fault())
    {
        groups
            .entry((blamed(row), &row.task))
            .or_default()
            .push(row);
    }
    let failure = |((section, id), rows): ((Option<String>, &String), Vec<&Row>)| {
        let row = rows[0];
        let task = tasks.iter().find(|task| task.id == *id);
        let failed = row
            .graders
            .iter()
            .filter(|grade| grade.scored && !grade.pass);
        let trace = view(row).transcript.unwrap_or_default().trace(|_| true);
        let example = json!({
            "request": task.map(|task| &task.messages),
            "skillOpened": row.skill_used,
            "failedChecks": Value::from_iter(failed.map(|it| json!({"check": it.name, "why": it.evidence}))),
            "transcriptStart": clip(&trace, MOST_TRACE_CHARACTERS),
            "lastMessage": row.final_message,
        });
        Failure {
            section,
            trials: rows.len(),
            example,
        }
    };
    groups.into_iter().map(failure).collect()
}

/// The sections that a rewriter may choose from, with the failures that it is shown.
pub(super) struct Brief<'a> {
    sections: Vec<String>,
    failures: Vec<&'a Failure>,
}

impl<'a> Brief<'a> {
    /// The open section with the most failed trials. If more belong to none, it is any open one.
    pub fn of(
        failures: &[&'a Failure],
        document: &Document,
        earlier: &[Iteration],
    ) -> Option<Self> {
        let is_open = |id: &&str| {
            let own = earlier
                .iter()
                .rev()
                .filter(|it| it.section.as_deref().is_none_or(|own| own == *id));
            own.take_while(|it| !it.kept).count() < TRIES && document.text_of(id).is_some()
        };
        let ids = document.sections().map(|it| &*it.id).chain([DESCRIPTION]);
        let open = Vec::from_iter(ids.filter(is_open));
        let of = |id: Option<&str>| {
            Vec::from_iter(
                failures
                    .iter()
                    .copied()
                    .filter(|it| it.section.as_deref() == id),
            )
        };
        let own = open.iter().map(|id| Self {
            sections: vec![id.to_string()],
            failures: of(Some(id)),
        });
        let any = Self {
            sections: open.iter().map(ToString::to_string).collect(),
            failures: of(None),
        };
        let weight = |brief: &Self| brief.failures.iter().map(|it| it.trials).sum::<usize>();
        let briefs = own
            .chain([any])
            .filter(|it| weight(it) > 0 && !it.sections.is_empty());
        briefs.rev().max_by_key(weight)
    }

    /// The section, if the rewriter has no choice.
    pub fn section(&self) -> Option<String> {
        Some(self.sections[0].clone()).filter(|_| self.sections.len() == 1)
    }

    /// The rewrite, or why there is none.
    pub async fn ask(
        &self,
        study: &mut Study<'_>,
        (document, tuning): (&Document, &Suite),
        earlier: &[Iteration],
    ) -> Result<Result<Rewrite, String>, Error> {
        let subject = &study.setting.subject;
        let number = earlier.len() + 1;
        let length = |text: String| text.chars().count();
        let original = length(subject.document()?.text());
        let room = (original + LEAST_GROWTH_CHARACTERS.max(original * 2 / 5))
            .saturating_sub(length(document.text()));
        let most = |id: &str| match id {
            DESCRIPTION => MOST_DESCRIPTION_CHARACTERS,
            _ => room + document.text_of(id).map_or(0, length),
        };
        let section = |id: &String| json!({"id": id, "text": document.text_of(id), "maxCharacters": most(id)});
        let discarded = earlier.iter().filter(|it| !it.kept && !it.diff.is_empty());
        let material = json!({
            "skill": document.text(),
            "sections": Value::from_iter(self.sections.iter().map(section)),
            "failures": Value::from_iter(self.failures.iter().take(MOST_EXAMPLES).map(|it| it.example.clone())),
            "discarded": Value::from_iter(discarded.map(|it| json!({"diff": it.diff, "why": it.reason}))),
        });
        let prompt = Prompt {
            parts: vec!["study/rewrite"],
            schema: "study/rewrite",
            material,
        };
        let errand = SessionRequest {
            id: "rewrite".to_owned(),
            prompt,
            workspace: Tree::default(),
            image: None,
        };
        let read = |_: &BatchRunner, _, errand: &SessionRequest| {
            let rewrite: Rewrite = errand.prompt.read_reply(&errand.workspace)?;
            if !self.sections.contains(&rewrite.section) {
                Err("its `section` is not among the `sections`".to_owned())
            } else if rewrite.text.trim().chars().count() > most(&rewrite.section) {
                Err(format!(
                    "its text is longer than {} characters",
                    most(&rewrite.section)
                ))
            } else {
                rewrite.check(subject, document, tuning).map(|()| rewrite)
            }
        };
        let name = self
            .section()
            .map_or("a section".to_owned(), |id| format!("`{id}`"));
        let label = format!("rewrite-{number}");
        let title = format!("iteration {number}: rewriting {name}");
        Ok(study
            .runner
            .ask((&label, &title), vec![errand], read)
            .await?
            .remove(0))
    }
}

impl Rewrite {
    fn check(&self, subject: &Subject, document: &Document, tuning: &Suite) -> Result<(), String> {
        let old = document.text_of(&self.section).unwrap_or_default();
        if old.split_whitespace().eq(self.text.split_whitespace()) {
            return Err("its text is the same as before".to_owned());
        }
        // Or a check would reach the agent by way of the skill.
        let mut secrets = tuning
            .scenarios
            .iter()
            .chain(&tuning.triggers)
            .flat_map(texts_of);
        if let Some(text) = secrets.find(|text| quotes(&self.text, text) && !quotes(&old, text)) {
            return Err(format!("it quotes a scenario: {}", clip(text, 200)));
        }
        let errors = |document: &Document| {
            let skills = subject
                .version("linted", document)
                .and_then(|arm| subject.lint_copy(&arm, &LintOptions::default()));
            let findings = skills
                .unwrap_or_default()
                .into_iter()
                .flat_map(|skill| skill.findings);
            BTreeSet::from_iter(
                findings
                    .filter(|it| it.severity == Severity::Error)
                    .map(|it| it.rule),
            )
        };
        let new = document.with(&self.section, &self.text);
        subject
            .version("tried", &new)
            .map_err(|_| "it breaks the skill's front matter".to_owned())?;
        let brought = errors(&new).difference(&errors(document)).next().copied();
        brought.map_or(Ok(()), |rule| {
            Err(format!("it breaks the lint rule `{rule}`"))
        })
    }
}

fn texts_of(task: &Task) -> impl Iterator<Item = &String> {
    let checks = task.graders.iter().map(|grader| match &grader.check {
        Check::Llm { criteria, .. } => criteria,
        _ => &grader.name,
    });
    task.messages.iter().chain(checks)
}
