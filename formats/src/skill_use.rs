//! Recognises an expectation that only asks whether a skill was used.
//!
//! The judge is not shown that, so the record of the skill's use answers it instead.

use std::sync::LazyLock;

use regex::Regex;
use skilltrial_domain::{Check, text::squash};

const ACTOR: &str = r"(?:(?:the )?(?:agent|assistant|model|claude|it) )?";
const HELPERS: &str = r"(?:(?:should|must|does|did|is|was|be|gets|has|been|correctly|successfully|first|automatically|not|never|doesn't|didn't|isn't|wasn't|shouldn't) )*";
const VERB: &str = r"(?:load|use|invoke|trigger|activate|read|consult|call|open|fire)(?:s|d|ed)?";
const SKILL: &str =
    r"(?:(?:the|a|any|this|its) )?(?:/?(?<name>[\w:.-]+) )?(?:skill(?: tool)?|skill\.md)";

/// Words about when, which ask for nothing more of the work.
const TAIL: &str = r"(?: (?:first|correctly|automatically|at all|for this \w+|before (?:it )?(?:answer|respond|reply|repli|start|begin)\w*))?";

static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        format!("^{ACTOR}{HELPERS}{VERB} {SKILL}{TAIL}$"),
        format!("^{SKILL} {HELPERS}{VERB}{TAIL}$"),
    ]
    .map(|pattern| Regex::new(&pattern).expect("the pattern is well formed"))
});

/// The check that answers `expectation`, if it asks nothing else.
pub(crate) fn check_for(expectation: &str) -> Option<Check> {
    let plain = squash(
        &expectation
            .to_lowercase()
            .replace(['`', '"'], "")
            .replace('’', "'"),
    );
    let plain = plain.trim_end_matches('.');
    let found = FORMS.iter().find_map(|form| form.captures(plain))?;
    let name = found.name("name").map(|name| name.as_str());
    let is_ban = plain.split(' ').any(is_negation) || name == Some("no");
    let name = name.filter(|name| *name != "no").map(str::to_owned);
    Some(Check::SkillOpened {
        name,
        wanted: !is_ban,
    })
}

fn is_negation(word: &str) -> bool {
    word == "not" || word == "never" || word.ends_with("n't")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_question_of_use_alone_is_taken_from_the_judge() {
        for (expectation, expected) in [
            (
                "The agent loads the heron skill before it answers",
                Some((Some("heron"), true)),
            ),
            ("Uses the `pdf` skill.", Some((Some("pdf"), true))),
            ("The skill is triggered", Some((None, true))),
            ("Skill triggers correctly", Some((None, true))),
            ("Claude reads SKILL.md first", Some((None, true))),
            (
                "Does NOT invoke the xlsx skill",
                Some((Some("xlsx"), false)),
            ),
            ("The skill shouldn’t be activated", Some((None, false))),
            ("No skill is used", Some((None, false))),
            ("Uses the skill's script to add the totals", None),
            ("Uses the pdf skill to extract every table", None),
            ("The reply says that it used the skill", None),
            ("Creates a skill", None),
        ] {
            let expected = expected.map(|(name, wanted)| Check::SkillOpened {
                name: name.map(str::to_owned),
                wanted,
            });
            assert_eq!(check_for(expectation), expected, "{expectation}");
        }
    }
}
