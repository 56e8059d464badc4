//! Advice on the body: its size, its parts and its wording.

use crate::{
    document::{Document, tokens},
    findings::{Findings, excerpt},
    pattern::Pattern,
    rules::Id,
    substance::Substance,
};

const MAX_LINES: usize = 500;
const MAX_TOKENS: u64 = 5000;

static EXAMPLE: Pattern = Pattern::new(r#"example | \b e\.g\. | for \s instance | such \s as | ""#);
static STEPS: Pattern =
    Pattern::new(r"workflow | process | \b steps? \b | phase | checklist | ^\#+ \s \d");
static VERIFICATION: Pattern = Pattern::new(
    r"verif | validat | check | \b test | confirm | review | inspect | ensure | make \s sure",
);
static PITFALL: Pattern = Pattern::new(
    r"pitfall | gotcha | mistake | \b trap | troubleshoot | anti-?pattern | red \s flag | caveat
      | warning | avoid | \b fail | error | wrong | \b never \b | don't | do \s not",
);
static OFFER: Pattern = Pattern::new(
    r"\b you \s (can|could|may) \s (also\s)? (use|choose|pick|try) \b ([^.\n] | \.\w)*",
);
static CHOICE: Pattern = Pattern::new(r", \x20* or \b | , | \b or \b");
static OR: Pattern = Pattern::new(r"\b or \b");
static DEFAULT: Pattern = Pattern::new("default | prefer | recommend");
static FILLER: Pattern = Pattern::new(
    r"\b ( it \s is \s (important|worth) \s (to\snote|noting|mentioning) | as \s you \s (may\s)? know
         | needless \s to \s say | it \s goes \s without \s saying | in \s today's \s \w+ \s world
         | is \s a \s (popular|widely\sused|common) \s (file\sformat|programming\slanguage)
         | you \s are \s a \s helpful \s assistant ) \b",
);
static FIRST_PERSON: Pattern = Pattern::new(r"\b ( (I|we) ('ll|'m|'ve|\swill) | let \s me ) \b");
static DATED: Pattern = Pattern::new(
    r"\b ( (before|after|until|as\sof|starting) \s
           ((jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* \s (\d\d?,?\s)? 20\d\d
            | 20[23]\d [,.])
         | the \s current \s year \s is | at \s the \s time \s of \s writing )",
);
static SYNONYMS: [(&str, [Pattern; 3]); 2] = [
    (
        "\"endpoint\", \"API route\" and \"API path\"",
        [
            Pattern::new("endpoint"),
            Pattern::new(r"API\sroute"),
            Pattern::new(r"API\s(path|URL)"),
        ],
    ),
    (
        "\"fetch\", \"retrieve\" and \"pull down\"",
        [
            Pattern::new(r"\bfetch"),
            Pattern::new(r"\bretriev"),
            Pattern::new(r"\bpull\sdown"),
        ],
    ),
];

pub(super) fn check(
    document: &Document,
    substance: &Substance,
    is_skill: bool,
    found: &mut Findings,
) {
    check_size(document, found);
    if substance.prose_words > 600 && document.markdown.headings.is_empty() {
        let message = format!("{} words have no heading.", substance.prose_words);
        found.add(Id::NoHeadings, document.body_line(), message);
    }
    // Standing instructions describe a project, and need no procedure.
    if is_skill && substance.is_english {
        check_parts(document, substance.prose_words, found);
    }
    check_wording(document, found);
}

fn check_size(document: &Document, found: &mut Findings) {
    let body = document.body().trim();
    let lines = body.lines().count();
    let tokens = tokens(body);
    if lines > MAX_LINES || tokens > MAX_TOKENS {
        let message = format!(
            "The body has {lines} lines and about {tokens} tokens, all loaded at once. \
             The advice is at most {MAX_LINES} and {MAX_TOKENS}."
        );
        found.add(Id::ContextSize, document.body_line(), message);
    }
}

fn check_parts(document: &Document, words: usize, found: &mut Findings) {
    let markdown = &document.markdown;
    let body = document.body();
    let line = document.body_line();
    let steps = markdown
        .lists
        .iter()
        .filter(|list| list.ordered)
        .max_by_key(|list| list.items.len());
    if words > 300 && !markdown.has_code() && !EXAMPLE.is_in(body) {
        found.add(
            Id::NoExamples,
            line,
            "Nothing shows what a good result looks like.",
        );
    }
    if words > 800 && steps.is_none() && !STEPS.is_in(body) {
        found.add(Id::NoWorkflow, line, "Nothing says in what order to work.");
    }
    if words > 800 && !PITFALL.is_in(body) {
        found.add(Id::NoPitfalls, line, "Nothing says what tends to go wrong.");
    }
    if let Some(steps) = steps
        && steps.items.len() >= 5
        && !VERIFICATION.is_in(body)
    {
        let message = "No step checks the result, so a skipped step goes unnoticed.";
        found.add(
            Id::NoVerification,
            document.line_at(steps.items[2]),
            message,
        );
    }
}

fn check_wording(document: &Document, found: &mut Findings) {
    let text = &document.markdown.own_words;
    for range in OFFER.all(text) {
        let offer = &text[range.clone()];
        let line = document.line_at(range.start);
        let (before, after) = document.around(range.start, range.end, 200);
        let choices = CHOICE.count(offer) + 1;
        let has_default = [before, offer, after]
            .iter()
            .any(|part| DEFAULT.is_in(part));
        if choices >= 4 && OR.is_in(offer) && !has_default {
            let message = format!("{choices} choices are offered and none is preferred.");
            found.add(Id::TooManyOptions, line, message);
        }
    }
    let phrases = [
        (Id::Filler, &FILLER, "adds nothing"),
        (Id::DatedText, &DATED, "will go out of date"),
    ];
    for (id, pattern, effect) in phrases {
        for range in pattern.all(text) {
            let line = document.line_at(range.start);
            found.add(id, line, format!("\"{}\" {effect}.", excerpt(&text[range])));
        }
    }
    if let Some(fourth) = FIRST_PERSON.all(text).nth(3) {
        let message = "The agent can't tell whether \"I\" and \"we\" mean itself or the author.";
        found.add(Id::FirstPerson, document.line_at(fourth.start), message);
    }
    for (terms, patterns) in &SYNONYMS {
        let firsts: Option<Vec<_>> = patterns.iter().map(|term| term.first(text)).collect();
        if let Some(last) = firsts.into_iter().flatten().map(|range| range.start).max() {
            let message = format!("{terms} may be taken for different things.");
            found.add(Id::MixedTerms, document.line_at(last), message);
        }
    }
}
