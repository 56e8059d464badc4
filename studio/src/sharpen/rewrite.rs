//! Finds the weakest section, and has an agent rewrite it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};
use skilltrial_bundle::Tree;
use skilltrial_client::Error;
use skilltrial_domain::{Check, Grade, Task, text::clip};
use skilltrial_lint::{LintOptions, Severity};
use skilltrial_report::Row;

use super::Iteration;
use crate::{
    batches::SessionRequest,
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

/// The failures of one arm.
pub(super) fn failures(
    trials: &Trials,
    arm: &str,
    tasks: &[Task],
    document: &Document,
) -> Vec<Failure> {
    let Some(run) = &trials.run else {
        return Vec::new();
    };
    let view = run.viewer();
    let mut groups = BTreeMap::<_, Vec<&Row>>::new();
    for row in trials.of(arm) {
        if !row.pass && !row.is_fault() {
            let section = blamed_section(row, document);
            groups.entry((section, &row.task)).or_default().push(row);
        }
    }
    let mut failures = Vec::new();
    for ((section, id), rows) in groups {
        let task = tasks.iter().find(|task| task.id == *id);
        let trace = view(rows[0]).transcript.unwrap_or_default().trace(|_| true);
        failures.push(Failure {
            section,
            trials: rows.len(),
            example: example(rows[0], task, &trace),
        });
    }
    failures
}

/// A skill that went unread has failed by its description.
fn blamed_section(row: &Row, document: &Document) -> Option<String> {
    let section = if row.should_trigger.is_some() || row.skill_used == Some(false) {
        Some(DESCRIPTION.to_owned())
    } else {
        section_of(&row.tags)
    };
    section.filter(|id| document.text_of(id).is_some())
}

/// A failed trial, as the rewriter is shown it.
fn example(row: &Row, task: Option<&Task>, trace: &str) -> Value {
    let failed_checks: Value = row
        .graders
        .iter()
        .filter(|grade| grade.scored && !grade.pass)
        .map(|grade| json!({"check": grade.name, "why": reason_to_show(grade, row, task)}))
        .collect();
    json!({
        "request": task.map(|task| &task.messages),
        "skillOpened": row.skill_used,
        "failedChecks": failed_checks,
        "transcriptStart": clip(trace, MOST_TRACE_CHARACTERS),
        "lastMessage": row.final_message,
    })
}

/// A rewriter may learn how many hidden tests failed. Any other reason could name one, or its file.
fn reason_to_show<'a>(grade: &'a Grade, row: &Row, task: Option<&Task>) -> &'a str {
    let mut graders = task.into_iter().flat_map(|task| &task.graders);
    let check = graders
        .find(|grader| grader.name == grade.name)
        .map(|grader| &grader.check);
    match check {
        Some(Check::Tests) if row.tests_failed > Some(0) => &grade.evidence,
        Some(Check::Tests | Check::Verifier) | None => "the hidden tests did not all pass",
        Some(_) => &grade.evidence,
    }
}

/// The sections that a rewriter may choose from, with the failures that it is shown.
pub(super) struct Weakness<'a> {
    sections: Vec<String>,
    failures: Vec<&'a Failure>,
}

impl<'a> Weakness<'a> {
    /// The open section with the most failed trials. If more belong to none, it is any open one.
    pub fn find(
        failures: &[&'a Failure],
        document: &Document,
        earlier: &[Iteration],
    ) -> Option<Self> {
        let open: Vec<_> = document
            .sections()
            .map(|section| &*section.id)
            .chain([DESCRIPTION])
            .filter(|id| discarded_in_a_row(id, earlier) < TRIES && document.text_of(id).is_some())
            .map(str::to_owned)
            .collect();
        if open.is_empty() {
            return None;
        }
        let mut choices = Vec::new();
        for id in &open {
            choices.push(Self {
                sections: vec![id.clone()],
                failures: blamed_on(Some(id), failures),
            });
        }
        choices.push(Self {
            sections: open,
            failures: blamed_on(None, failures),
        });
        choices.retain(|choice| choice.failed_trials() > 0);
        // In reverse, so that the first wins a tie.
        choices.into_iter().rev().max_by_key(Self::failed_trials)
    }

    fn failed_trials(&self) -> usize {
        self.failures.iter().map(|failure| failure.trials).sum()
    }

    /// The section, if the rewriter has no choice.
    pub fn section(&self) -> Option<String> {
        match &self.sections[..] {
            [only] => Some(only.clone()),
            _ => None,
        }
    }

    /// The rewrite, or why there is none.
    pub async fn ask_for_rewrite(
        &self,
        study: &mut Study<'_>,
        document: &Document,
        tuning: &Suite,
        earlier: &[Iteration],
    ) -> Result<Result<Rewrite, String>, Error> {
        let subject = &study.inputs.subject;
        let rules = RewriteRules {
            subject,
            document,
            tuning,
            sections: &self.sections,
            room: room_to_grow(subject.document()?, document),
        };
        let prompt = Prompt::named("study/rewrite", self.material(&rules, earlier));
        let request = SessionRequest::new("rewrite", prompt, Tree::default());
        let name = match self.section() {
            Some(id) => format!("`{id}`"),
            None => "a section".to_owned(),
        };
        let number = earlier.len() + 1;
        let label = format!("rewrite-{number}");
        let title = format!("iteration {number}: rewriting {name}");
        study
            .runner
            .ask_one(&label, &title, request, |request| rules.read(request))
            .await
    }

    fn material(&self, rules: &RewriteRules, earlier: &[Iteration]) -> Value {
        let mut sections = Vec::new();
        for id in &self.sections {
            sections.push(json!({
                "id": id,
                "text": rules.document.text_of(id),
                "maxCharacters": rules.most_characters(id),
            }));
        }
        let examples: Vec<_> = self
            .failures
            .iter()
            .take(MOST_EXAMPLES)
            .map(|failure| &failure.example)
            .collect();
        let mut discarded = Vec::new();
        for iteration in earlier {
            if !iteration.kept && !iteration.diff.is_empty() {
                discarded.push(json!({"diff": iteration.diff, "why": iteration.reason}));
            }
        }
        json!({
            "skill": rules.document.text(),
            "sections": sections,
            "failures": examples,
            "discarded": discarded,
        })
    }
}

/// A rewriter that chose no section counts against each.
fn discarded_in_a_row(section: &str, earlier: &[Iteration]) -> usize {
    earlier
        .iter()
        .rev()
        .filter(|iteration| iteration.section.as_deref().is_none_or(|id| id == section))
        .take_while(|iteration| !iteration.kept)
        .count()
}

fn blamed_on<'a>(section: Option<&str>, failures: &[&'a Failure]) -> Vec<&'a Failure> {
    failures
        .iter()
        .copied()
        .filter(|failure| failure.section.as_deref() == section)
        .collect()
}

/// How many more characters the skill may gain.
fn room_to_grow(original: &Document, present: &Document) -> usize {
    let original = original.text().chars().count();
    let most = original + LEAST_GROWTH_CHARACTERS.max(original * 2 / 5);
    most.saturating_sub(present.text().chars().count())
}

/// What a rewrite must keep to.
struct RewriteRules<'a> {
    subject: &'a Subject,
    document: &'a Document,
    tuning: &'a Suite,
    sections: &'a [String],
    room: usize,
}

impl RewriteRules<'_> {
    fn most_characters(&self, section: &str) -> usize {
        if section == DESCRIPTION {
            return MOST_DESCRIPTION_CHARACTERS;
        }
        let text = self.document.text_of(section).unwrap_or_default();
        self.room + text.chars().count()
    }

    /// The rewrite in a reply, or what is wrong with it.
    fn read(&self, request: &SessionRequest) -> Result<Rewrite, String> {
        let rewrite: Rewrite = request.read_reply()?;
        if !self.sections.contains(&rewrite.section) {
            return Err("its `section` is not among the `sections`".to_owned());
        }
        let most = self.most_characters(&rewrite.section);
        if rewrite.text.trim().chars().count() > most {
            return Err(format!("its text is longer than {most} characters"));
        }
        let old = self.document.text_of(&rewrite.section).unwrap_or_default();
        if old.split_whitespace().eq(rewrite.text.split_whitespace()) {
            return Err("its text is the same as before".to_owned());
        }
        // Or a check would reach the agent by way of the skill.
        for text in self.tuning.tasks().flat_map(texts_of) {
            if quotes(&rewrite.text, text) && !quotes(&old, text) {
                return Err(format!("it quotes a scenario: {}", clip(text, 200)));
            }
        }
        let new = self.document.with(&rewrite.section, &rewrite.text);
        if self.subject.version("tried", &new).is_err() {
            return Err("it breaks the skill's front matter".to_owned());
        }
        let broken_now = self.broken_lint_rules(&new);
        let broken_before = self.broken_lint_rules(self.document);
        if let Some(rule) = broken_now.difference(&broken_before).next() {
            return Err(format!("it breaks the lint rule `{rule}`"));
        }
        Ok(rewrite)
    }

    fn broken_lint_rules(&self, document: &Document) -> BTreeSet<&'static str> {
        let skills = self
            .subject
            .version("linted", document)
            .and_then(|arm| self.subject.lint_copy(&arm, &LintOptions::default()))
            .unwrap_or_default();
        skills
            .into_iter()
            .flat_map(|skill| skill.findings)
            .filter(|finding| finding.severity == Severity::Error)
            .map(|finding| finding.rule)
            .collect()
    }
}

fn texts_of(task: &Task) -> impl Iterator<Item = &String> {
    let checks = task.graders.iter().map(|grader| match &grader.check {
        Check::Llm { criteria, .. } => criteria,
        _ => &grader.name,
    });
    task.messages.iter().chain(checks)
}
