//! Keeps the judge from learning a trial's arm.

use skilltrial_domain::ToolCall;

use crate::{job::Job, skill_record::qualified_name};

const PLACEHOLDER: &str = "[…]";

/// The names of every arm's skills. All are removed in every arm, so that the removal tells nothing.
pub(super) struct Blindfold {
    /// In lower case, the longest first.
    names: Vec<String>,
}

impl Blindfold {
    pub fn new(job: &Job) -> Self {
        let mut names = Vec::new();
        for skill in job.skills.iter().map(|own| &own.skill).chain(&job.rivals) {
            names.extend([skill.id.clone()].into_iter().chain(skill.plugin.clone()));
            names.extend(
                skill
                    .folders
                    .iter()
                    .flat_map(|folder| [qualified_name(skill, folder), folder.name.clone()]),
            );
        }
        Self::of(names, &job.task.messages.join("\n"))
    }

    /// A name that the prompt itself uses is an ordinary word in every arm, and stays.
    fn of(names: Vec<String>, prompt: &str) -> Self {
        let prompt = prompt.to_ascii_lowercase();
        let mut names: Vec<_> = names.iter().map(|name| name.to_ascii_lowercase()).collect();
        names.retain(|name| !name.is_empty() && whole_words(&prompt, name).next().is_none());
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        Self { names }
    }

    /// Whether a call may be shown. Those that invoke a skill or read its files may not.
    pub fn shows(call: &ToolCall) -> bool {
        let input = call.input.to_string();
        call.name != "Skill"
            && !["/skills/", ".claude/", "SKILL.md", "CLAUDE.md"]
                .iter()
                .any(|sign| input.contains(sign))
    }

    pub fn cover(&self, text: &str) -> String {
        self.names.iter().fold(text.to_owned(), |text, name| {
            let (mut covered, mut copied) = (String::new(), 0);
            for at in whole_words(&text.to_ascii_lowercase(), name) {
                covered.extend([&text[copied..at], PLACEHOLDER]);
                copied = at + name.len();
            }
            covered + &text[copied..]
        })
    }
}

fn whole_words<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    let stands_alone = move |at: &usize| {
        !text[..*at].ends_with(char::is_alphanumeric)
            && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    };
    text.match_indices(word).map(|(at, _)| at).filter(stands_alone)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_go_and_ordinary_words_stay() {
        let blindfold = Blindfold::of(
            ["marsh", "marsh:wade", "wade", "debug"].map(String::from).into(),
            "Debug it.",
        );
        let covered = blindfold.cover("Using Marsh:wade, I waded in to debug é. Thanks, marsh!");
        assert_eq!(covered, "Using […], I waded in to debug é. Thanks, […]!");
    }
}
