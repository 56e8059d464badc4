//! Whether the body is real, finished text.

use skilltrial_domain::text::counted;

use crate::{
    document::Document,
    findings::{Findings, excerpt},
    pattern::Pattern,
    rules::Id,
    substance::Substance,
};

const FEWEST_WORDS: usize = 15;

static PLACEHOLDER: Pattern = Pattern::new(
    r"^ \x20* ( (?-i: \[? (TODO|TBD|FIXME) (: | \] | \.? \x20* $) )
              | (insert|add|put|write) \x20 (your\x20)? (instructions|description|content) \x20
                (here|below) \b
              | (your\x20)? (instructions|description|content) \x20 (go|goes) \x20 here
              | replace \x20 (this\x20)? with \x20 (a\x20)? description )",
);
static CALLS_A_SKILL: Pattern = Pattern::new(r"[\s`] / [a-z] [\w:-]+ [\s`.,]");

pub(super) fn check(document: &Document, substance: &Substance, found: &mut Findings) {
    let line = document.body_line();
    let header = &document.header;
    let words = substance.different_words;
    if words == 0 {
        found.add(
            Id::EmptyBody,
            line,
            "The file gives the agent no instructions.",
        );
        return;
    }
    if let Some(reason) = substance.nonsense {
        found.add(Id::Nonsense, line, reason);
    } else if substance.is_repetitive() {
        found.add(
            Id::RepeatedText,
            line,
            "Most of the body repeats what came before it.",
        );
    } else if words < FEWEST_WORDS && !CALLS_A_SKILL.is_in(document.body()) {
        let message = format!("The body has only {}.", counted(words, "different word"));
        found.add(Id::ThinBody, line, message);
    } else if substance.is_unrelated {
        found.add(
            Id::UnrelatedBody,
            line,
            "The body never mentions what the description offers.",
        );
    }
    if PLACEHOLDER.is_in(&header.description) {
        found.add(
            Id::Placeholder,
            header.line_of("description"),
            "The description is a stand-in.",
        );
    }
    for range in PLACEHOLDER.all(&document.markdown.own_words) {
        let line = document.line_at(range.start);
        let message = format!("\"{}\" is a stand-in.", excerpt(document.line(line)));
        found.add(Id::Placeholder, line, message);
    }
    if let Some(offset) = document.markdown.unclosed_fence {
        let message = "This fence opens a code block that is never closed.";
        found.add(Id::UnclosedFence, document.line_at(offset), message);
    }
}
