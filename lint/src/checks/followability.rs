//! Shapes of text that agents tend not to follow. Each finding is also a prediction.

use crate::{
    document::{Document, tokens},
    findings::{Findings, excerpt},
    markdown::Kind,
    pattern::Pattern,
    rules::Id,
    substance::Substance,
};

/// "Never" and "always" are rules where they begin a sentence, and elsewhere mostly descriptions.
static FIRM: Pattern =
    Pattern::new(r"\b must \b | (?-i: \b (Never|Always|NEVER|ALWAYS|CRITICAL|REQUIRED) \b )");
static CAPITALS: Pattern =
    Pattern::new(r"(?-i) \b (MUST|NEVER|ALWAYS|CRITICAL|IMPORTANT|REQUIRED|DO\x20NOT) \b");
static BAN: Pattern = Pattern::new(r"\A \s* (never | do \s+ not | don't | don’t | avoid) \b");
static DOUBLE_NEGATIVE: Pattern = Pattern::new(
    r"\b (never | do \x20 not | don't | must \x20 not) \x20 (not | avoid | fail \x20 to) \b",
);
static SENTENCE: Pattern = Pattern::new(r"[^.!?;]+");
static CONDITION: Pattern = Pattern::new(r"\b (if | unless | except | provided \s that) \b");
static ASIDE: Pattern = Pattern::new(r"\( [^()\n]+ \)");

pub(super) fn check(document: &Document, substance: &Substance, found: &mut Findings) {
    check_outline(document, found);
    if !substance.is_english {
        return;
    }
    let text = &document.markdown.own_words;
    let rules: Vec<_> = FIRM.all(text).map(|range| range.start).collect();
    check_places(document, &rules, found);
    check_density(document, &rules, found);
    check_sentences(document, found);
}

fn check_outline(document: &Document, found: &mut Findings) {
    let markdown = &document.markdown;
    for list in &markdown.lists {
        let count = list.items.len();
        if count <= 12 || list.depth > 4 {
            continue;
        }
        let middle = list.items[count / 2];
        // An index or a catalogue is looked things up in, and not worked through.
        if !list.ordered && !FIRM.is_in(&markdown.own_words[list.start..list.items[count - 1]]) {
            continue;
        }
        let message = format!("This item is in the middle of {count}, where items get skipped.");
        found.add(Id::LongList, document.line_at(middle), message);
    }
    let headings = markdown
        .blocks
        .iter()
        .filter(|block| matches!(block.kind, Kind::Heading(5..)));
    let lists = markdown
        .lists
        .iter()
        .filter(|list| list.depth > 4)
        .map(|list| list.start);
    if let Some(first) = headings.map(|block| block.range.start).chain(lists).min() {
        let message = "At five levels deep, it is unclear what this belongs to.";
        found.add(Id::DeepNesting, document.line_at(first), message);
    }
}

/// Only the first rule of each kind of place is reported: the remedy is the same for the rest.
fn check_places(document: &Document, rules: &[usize], found: &mut Findings) {
    let markdown = &document.markdown;
    let body = document.body();
    let mut unmarked = rules
        .iter()
        .filter(|at| !markdown.is_bold(**at))
        .filter_map(|at| Some((*at, markdown.block_at(*at)?)));
    let buried = unmarked.clone().find(|(at, block)| {
        block.kind == Kind::Paragraph && block.range.len() > 600 && at - block.range.start > 200
    });
    if let Some((at, _)) = buried {
        let message = "A firm rule lies deep in a long paragraph, with nothing to mark it.";
        found.add(Id::BuriedRule, document.line_at(at), message);
    }
    if tokens(body.trim()) <= 2000 {
        return;
    }
    let middle = unmarked.find(|(at, block)| {
        let percent = (at - document.header.end) * 100 / body.len();
        matches!(block.kind, Kind::Paragraph | Kind::Item)
            && (30..70).contains(&percent)
            && is_command(document, *at)
    });
    if let Some((at, _)) = middle {
        let message = "A firm rule lies in the middle of a long text, which gets least attention.";
        found.add(Id::MiddleRule, document.line_at(at), message);
    }
}

/// A plain "must" as often states a fact, unless it follows "you".
fn is_command(document: &Document, at: usize) -> bool {
    let (before, after) = document.around(at, at, 4);
    after != "must" || before.eq_ignore_ascii_case("you ")
}

fn check_density(document: &Document, rules: &[usize], found: &mut Findings) {
    let markdown = &document.markdown;
    let text = &document.markdown.own_words;
    if rules.len() > 25 {
        let message = format!("This is one of {} firm rules, which compete.", rules.len());
        found.add(
            Id::ManyRules,
            document.line_at(rules[rules.len() / 2]),
            message,
        );
    }
    for section in markdown
        .blocks
        .chunk_by(|one, next| one.heading == next.heading)
    {
        let start = section[0].range.start;
        let end = section[section.len() - 1].range.end;
        let own = &rules[rules.partition_point(|at| *at < start)..];
        let own = &own[..own.partition_point(|at| *at < end)];
        if own.len() > 5 && text[start..end].split_whitespace().count() < own.len() * 15 {
            let message = format!("This section packs {} firm rules together.", own.len());
            found.add(
                Id::DenseSection,
                document.line_at(own[own.len() / 2]),
                message,
            );
        }
    }
    let capitals: Vec<_> = CAPITALS.all(text).collect();
    if capitals.len() > 8 {
        let message = format!(
            "{} rules are in capitals, so none stands out.",
            capitals.len()
        );
        found.add(Id::Shouting, document.line_at(capitals[0].start), message);
    }
    let blocks = markdown
        .blocks
        .iter()
        .filter(|block| matches!(block.kind, Kind::Paragraph | Kind::Item));
    let bans: Vec<_> = blocks
        .clone()
        .filter(|block| BAN.is_in(&text[block.range.clone()]))
        .collect();
    if bans.len() > 5 && bans.len() * 4 >= blocks.count() {
        let message = format!(
            "{} bans keep naming what the agent should not do.",
            bans.len()
        );
        found.add(Id::ManyBans, document.line_at(bans[0].range.start), message);
    }
}

fn check_sentences(document: &Document, found: &mut Findings) {
    let text = &document.markdown.own_words;
    for range in DOUBLE_NEGATIVE.all(text) {
        let line = document.line_at(range.start);
        let message = format!(
            "\"{}\" is easily read as its opposite.",
            excerpt(&text[range])
        );
        found.add(Id::DoubleNegative, line, message);
    }
    for aside in ASIDE.all(text) {
        if aside.len() > 80 && FIRM.is_in(&text[aside.clone()]) {
            let message = "A firm rule in a parenthesis reads as optional.";
            found.add(Id::LongAsides, document.line_at(aside.start), message);
        }
    }
    for block in &document.markdown.blocks {
        let words = &text[block.range.clone()];
        if block.kind == Kind::Row || CONDITION.count(words) < 3 {
            continue;
        }
        for sentence in SENTENCE.all(words) {
            let conditions: Vec<_> = CONDITION.all(&words[sentence.clone()]).collect();
            if conditions.len() >= 3 {
                let at = block.range.start + sentence.start + conditions[0].start;
                let message = format!("One sentence has {} conditions.", conditions.len());
                found.add(Id::NestedConditions, document.line_at(at), message);
            }
        }
    }
}
