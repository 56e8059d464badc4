//! The description, which is all that an agent knows of a skill when it chooses one.

use crate::{
    findings::{Findings, excerpt},
    header::Header,
    pattern::Pattern,
    rules::Id,
    substance::words,
};

static TRIGGER: Pattern = Pattern::new(
    r"\b ( when | whenever | if | before | after | during | while | trigger\w* | invoke\w*
         | activate\w* | (use|used|useful|apply|applies) \s+ (this|the|it|for|to|on|in|at|as|with|only)
         | for \s+ (\w+ing | any | tasks | requests) | proactively | asks? | mentions? ) \b
      | [,.] \s+ for \s",
);
static VAGUE: Pattern = Pattern::new(
    r"\b ( \A helps? \s+ with | stuff | (does|do|various|many|some) \s+ things | various \s+ tasks
         | general [\s-] purpose \s+ (helper|skill) | miscellaneous ) \b",
);
static EVERY_TASK: Pattern = Pattern::new(
    r"\b ( (any|every|all) \s+ (conversation|task|request|message|prompt|response)s? \s* ([.,;-]|$)
         | always \s+ use \s+ this | for \s+ everything \b )",
);
static PERSONAL: Pattern = Pattern::new(
    r"(^ | [.!] \s+) ( I \s+ (can|will|am|help) | I'(ll|m) | we \s+ (can|will|help)
                     | you \s+ can ) \b",
);

pub(super) fn check(header: &Header, body_is_english: bool, found: &mut Findings) {
    let description = &header.description;
    let line = header.line_of("description");
    // No model chooses a manual skill, so its description is only a label for people.
    if description.is_empty() || header.manual_only {
        return;
    }
    let words = words(description);
    let is_english = body_is_english && words.iter().all(|word| word.is_ascii());
    if words.len() < 4 {
        let message = format!(
            "\"{}\" is too little to choose a skill by.",
            excerpt(description)
        );
        found.add(Id::ShortDescription, line, message);
    } else if is_english && !TRIGGER.is_in(description) && header.field("when_to_use").is_none() {
        found.add(
            Id::NoTrigger,
            line,
            "The description says what the skill is, but not when.",
        );
    }
    let phrases = [
        (
            Id::VagueDescription,
            &VAGUE,
            "matches no request in particular",
        ),
        (
            Id::BroadTrigger,
            &EVERY_TASK,
            "invites the skill into unrelated work",
        ),
        (
            Id::DescriptionVoice,
            &PERSONAL,
            "is ambiguous in a system prompt",
        ),
    ];
    for (id, pattern, effect) in phrases {
        if let Some(range) = pattern.first(description) {
            let phrase = description[range].trim_matches(|letter: char| !letter.is_alphabetic());
            found.add(id, line, format!("\"{}\" {effect}.", excerpt(phrase)));
        }
    }
}
