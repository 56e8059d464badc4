//! Turns a failed trial into hints, and withholds those that would give away what only the teacher saw.

use std::io;

use serde::Deserialize;
use serde_json::json;
use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_client::internal::SideResult;
use skilltrial_domain::{Check, Skill, Task};

use crate::{
    batches::{SessionRequest, trace_of},
    files::contents,
    prompt::{Prompt, abridged},
    skill_text::{SkillText, shares_words},
};

/// Of the end of the checks' output, as in SkillLearnBench.
const OUTPUT_BYTES: usize = 2000;

/// So many words in a row are a quotation. A hint is short, so this is fewer than elsewhere.
const QUOTATION_WORDS: usize = 6;

/// A larger file among the tests is data.
const MAX_TEST_BYTES: u64 = 8 << 20;

#[derive(Deserialize)]
pub(super) struct Reply {
    hints: Vec<String>,
}

/// What the teacher is asked about a failed trial, and the filter for its reply.
pub(super) fn request_hints(
    task: &Task,
    learned: &[Skill],
    reference: &[Skill],
    trial: &SideResult,
    bundles: &BlobStore,
) -> io::Result<(SessionRequest, HintFilter)> {
    let learned = SkillText::read(learned, bundles)?;
    let reference = SkillText::read(reference, bundles)?;
    let output = trial.text_of(&trial.evidence.files.test_output)?;
    let output = &output[output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES))..];
    let mut failed_checks = Vec::new();
    for grade in &trial.evidence.grading.graders {
        if grade.scored && !grade.pass {
            failed_checks.push(format!("{}: {}", grade.name, grade.evidence));
        }
    }
    let material = json!({
        "request": task.messages,
        "studentSkills": learned.material()?["files"],
        "referenceSkills": reference.material()?["files"],
        "attempt": abridged(&trace_of(trial)?),
        "failedChecks": failed_checks,
        "endOfCheckOutput": output,
    });
    let prompt = Prompt {
        parts: vec!["learn/teach"],
        schema: "learn/hints",
        material,
    };

    let mut secrets = reference.texts()?;
    secrets.extend(failed_checks);
    secrets.push(output.to_owned());
    secrets.extend(texts_of_checks(task, bundles)?);
    let filter = HintFilter {
        secrets,
        request: task.messages.join("\n"),
    };
    Ok((
        SessionRequest::new(&task.id, prompt, Tree::default()),
        filter,
    ))
}

/// A task's hidden tests, and the criteria of its judge.
fn texts_of_checks(task: &Task, bundles: &BlobStore) -> io::Result<Vec<String>> {
    let mut texts = Vec::new();
    let hidden = bundles.tree_or_empty(task.hidden.as_ref())?;
    for (_, content) in contents(&hidden) {
        if content.size() <= MAX_TEST_BYTES {
            texts.push(content.text()?);
        }
    }
    for grader in &task.graders {
        if let Check::Llm { criteria, .. } | Check::Baseline { criteria, .. } = &grader.check {
            texts.push(criteria.clone());
        }
    }
    Ok(texts)
}

pub(super) struct HintFilter {
    /// All that the learner must not be quoted.
    secrets: Vec<String>,
    /// The task's prompt, which the learner has anyway.
    request: String,
}

pub(super) struct Hints {
    pub given: Vec<String>,
    pub withheld: usize,
}

impl HintFilter {
    pub fn apply(&self, reply: Reply) -> Hints {
        let (withheld, given): (Vec<_>, Vec<_>) = reply
            .hints
            .into_iter()
            .partition(|hint| self.quotes_secret(hint));
        Hints {
            given,
            withheld: withheld.len(),
        }
    }

    fn quotes_secret(&self, hint: &str) -> bool {
        self.secrets
            .iter()
            .any(|secret| shares_words(hint, secret, &self.request, QUOTATION_WORDS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_may_quote_the_request_but_not_the_reference() {
        let filter = HintFilter {
            secrets: vec!["Word splits a placeholder across several runs. Save it as the filled offer letter.".to_owned()],
            request: "Save it as the filled offer letter.".to_owned(),
        };
        let hints = [
            "WORD splits a placeholder, across several!",
            "Did you save it as the filled offer letter?",
            "Look at the runs.",
        ];
        let Hints { given, withheld } = filter.apply(Reply {
            hints: hints.map(str::to_owned).into(),
        });
        assert_eq!((&given[..], withheld), (&hints.map(str::to_owned)[1..], 1));
    }
}
