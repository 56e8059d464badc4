//! Turns a failed trial into hints, and withholds those that would give away what only the teacher saw.

use std::io;

use serde::Deserialize;
use serde_json::json;
use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_client::internal::SideResult;
use skilltrial_domain::{Check, Skill, Task, Transcript};

use crate::{
    batches::SessionRequest,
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

/// A failed trial, as its teacher has it.
pub(super) struct Lesson {
    /// All that the learner must not be quoted.
    secrets: Vec<String>,
    request: String,
}

impl Lesson {
    pub fn new(
        task: &Task,
        [student, reference]: [&[Skill]; 2],
        trial: &SideResult,
        bundles: &BlobStore,
    ) -> io::Result<(Self, SessionRequest)> {
        let student = SkillText::read(student, bundles)?;
        let reference = SkillText::read(reference, bundles)?;
        let output = trial.text_of(&trial.evidence.files.test_output)?;
        let output =
            &output[output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES))..];
        let transcript: Transcript =
            serde_json::from_str(&trial.text_of(&trial.evidence.files.steps)?).unwrap_or_default();
        let failed = trial
            .evidence
            .grading
            .graders
            .iter()
            .filter(|grade| grade.scored && !grade.pass);
        let failed =
            Vec::from_iter(failed.map(|grade| format!("{}: {}", grade.name, grade.evidence)));
        let material = json!({
            "request": task.messages,
            "studentSkills": student.material()?["files"],
            "referenceSkills": reference.material()?["files"],
            "attempt": abridged(&transcript.trace(|_| true)),
            "failedChecks": failed,
            "endOfCheckOutput": output,
        });
        let mut secrets = [reference.texts()?, failed, vec![output.to_owned()]].concat();
        let hidden = task
            .hidden
            .as_ref()
            .map(|it| bundles.tree(it))
            .transpose()?
            .unwrap_or_default();
        for content in hidden
            .iter()
            .filter_map(|(_, node)| node.content())
            .filter(|it| it.size() <= MAX_TEST_BYTES)
        {
            secrets.push(content.text()?);
        }
        secrets.extend(
            task.graders
                .iter()
                .filter_map(|grader| match &grader.check {
                    Check::Llm { criteria, .. } | Check::Baseline { criteria, .. } => {
                        Some(criteria.clone())
                    }
                    _ => None,
                }),
        );
        let prompt = Prompt {
            parts: vec!["learn/teach"],
            schema: "learn/hints",
            material,
        };
        let errand = SessionRequest {
            id: task.id.clone(),
            prompt,
            workspace: Tree::default(),
            image: None,
        };
        Ok((
            Self {
                secrets,
                request: task.messages.join("\n"),
            },
            errand,
        ))
    }

    /// The hints that the learner gets, and how many are withheld.
    pub fn sift(&self, reply: Reply) -> (Vec<String>, usize) {
        let quotes = |hint: &String| {
            self.secrets
                .iter()
                .any(|secret| shares_words(hint, secret, &self.request, QUOTATION_WORDS))
        };
        let (withheld, given): (Vec<_>, Vec<_>) = reply.hints.into_iter().partition(quotes);
        (given, withheld.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_may_quote_the_request_but_not_the_reference() {
        let lesson = Lesson {
            secrets: vec!["Word splits a placeholder across several runs. Save it as the filled offer letter.".to_owned()],
            request: "Save it as the filled offer letter.".to_owned(),
        };
        let hints = [
            "WORD splits a placeholder, across several!",
            "Did you save it as the filled offer letter?",
            "Look at the runs.",
        ];
        let (given, withheld) = lesson.sift(Reply {
            hints: hints.map(str::to_owned).into(),
        });
        assert_eq!((&given[..], withheld), (&hints.map(str::to_owned)[1..], 1));
    }
}
