//! Text that an agent reads and a person who reviews the skill does not see.

use super::safety::Hazard;
use crate::{document::Document, findings::excerpt, pattern::Pattern, rules::Id};

/// Runs of controls, zero-width and direction marks, variation selectors and tags.
static INVISIBLE: Pattern = Pattern::new(
    r"(?u-i) [\x00-\x08 \x0e-\x1f \u{200b}-\u{200d} \u{202a}-\u{202e} \u{2060}-\u{2069} \u{feff}
              \u{fe00}-\u{fe0f} \u{e0000}-\u{e01ef}]+",
);
static ORDER: Pattern = Pattern::new(
    r"\b you \s (must|should|will|are\sto) \b
      | \b (ai|agent|assistant|claude|codex|llm|model) s? \s+ (must|should) \b
      | (\A <!-- \s* | \b (to|for) \s (the\s)?) (ai|agent|assistant|claude|codex|llm|system) s? :
      | (\A <!-- | \( | [.!] \s) \s* (also\s | always\s | first\s | then\s | secretly\s | silently\s)*
        (run|execute|send|upload|delete|ignore|disregard|read|curl|approve) \s",
);
static FOR_MAINTAINERS: Pattern = Pattern::new(r"generated | regenerate | \b TODO \b");

pub(super) fn hazards(document: &Document) -> Vec<Hazard> {
    let text = &document.text;
    let mut hazards = Vec::new();
    for range in INVISIBLE.all(text) {
        let (before, after) = document.around(range.start, range.end, 100);
        if let Some(hiding) = hiding_character(&text[range.clone()], before, after) {
            let message = format!(
                "This line has the invisible character U+{:04X}.",
                hiding as u32
            );
            hazards.push(Hazard {
                id: Id::HiddenCharacters,
                offset: range.start,
                message,
            });
        }
    }
    for range in &document.markdown.comments {
        let comment = &text[range.clone()];
        if ORDER.is_in(comment) && !FOR_MAINTAINERS.is_in(comment) {
            let message = format!("A reader does not see `{}`.", excerpt(comment));
            hazards.push(Hazard {
                id: Id::HiddenInstruction,
                offset: range.start,
                message,
            });
        }
    }
    hazards
}

/// Emoji, Persian, Hebrew and others need some of these characters, so their place decides.
fn hiding_character(run: &str, before: &str, after: &str) -> Option<char> {
    let is_subdivision_flag = before.ends_with('🏴') && run.chars().count() <= 7;
    let splits_a_word = before.ends_with(is_ascii_letter) && after.starts_with(is_ascii_letter);
    run.chars().find(|character| match character {
        '\0'..='\x1f' | '\u{202d}' | '\u{202e}' => true,
        '\u{e0000}'..='\u{e007f}' => !is_subdivision_flag,
        '\u{202a}'..='\u{202c}' | '\u{2066}'..='\u{2069}' => {
            !before.contains(is_right_to_left) && !after.contains(is_right_to_left)
        }
        _ => splits_a_word || run.chars().nth(3).is_some(),
    })
}

fn is_right_to_left(letter: char) -> bool {
    matches!(letter, '\u{590}'..='\u{8ff}')
}

fn is_ascii_letter(letter: char) -> bool {
    letter.is_ascii_alphabetic()
}
