//! Measures how much real text a body has. Rules only deduct, so without this nothing scores best.

use std::{collections::HashSet, sync::LazyLock};

use crate::{document::Document, markdown::Kind};

/// A body with this many different words is not marked down for its length.
const ENOUGH_WORDS: usize = 25;
/// Tables and checklists repeat themselves, so only less variety than this counts against a body.
const ENOUGH_VARIETY: f64 = 0.4;
/// Prose shorter than this is too little to judge the language of.
const SAMPLE_WORDS: usize = 8;

type Words = LazyLock<HashSet<&'static str>>;

/// English that other languages lack, with the verbs that terse instructions begin with.
static ENGLISH: Words = LazyLock::new(|| {
    "the and to of for with that this is are it you your when if not or be from on by each \
     before after then only never always use run keep write prefer check add avoid read make"
        .split(' ')
        .collect()
});
/// The commonest words of languages that can be written in ASCII alone.
static OTHER_LANGUAGES: Words = LazyLock::new(|| {
    "a i in an at as no do so de la el en y que los las un una con por para le les et des du \
     est der die das und ist nicht mit zu den il di e che per non o os em um com het een van \
     te yang dan untuk ke dengan ve bir bu ile na ya wa kwa ni w z nie się je se v s och att \
     og er til ja ei ang ng sa mga si az es eta ez"
        .split(' ')
        .collect()
});
static LOREM: Words = LazyLock::new(|| {
    "lorem ipsum dolor amet consectetur adipiscing elit eiusmod tempor incididunt labore dolore \
     magna aliqua veniam nostrud ullamco laboris aliquip commodo consequat duis aute irure \
     reprehenderit voluptate velit cillum fugiat pariatur excepteur occaecat cupidatat proident \
     deserunt mollit laborum vestibulum pellentesque mauris nunc vitae"
        .split(' ')
        .collect()
});

#[derive(Default)]
pub(crate) struct Substance {
    /// The words outside code.
    pub prose_words: usize,
    /// The different words in the body and in the files that it links.
    pub different_words: usize,
    /// The share of runs of four words of prose that have not come before.
    variety: f64,
    /// Why it is no real text, if it is none.
    pub nonsense: Option<&'static str>,
    pub is_unrelated: bool,
    /// Rules that miss some English word say nothing about another language.
    pub is_english: bool,
}

impl Substance {
    pub fn of(document: &Document, linked_words: usize) -> Self {
        let mut visible = document.text.clone();
        for comment in &document.markdown.comments {
            visible.replace_range(comment.clone(), &" ".repeat(comment.len()));
        }
        let body = visible[document.header.end..].to_lowercase();
        let prose = document.markdown.prose.to_lowercase();
        let body = words(&body);
        let prose = words(&prose);
        let runs: HashSet<_> = prose.windows(4).collect();
        let is_english = share(&prose, |word| ENGLISH.contains(word)) >= 0.1;
        let has_code = document.markdown.has_code();
        let is_unjoined = !has_code && is_unjoined(&prose);
        // A terse list or table of settings has no sentences either.
        let mut blocks = document.markdown.blocks.iter();
        let is_terse = blocks.any(|block| matches!(block.kind, Kind::Item | Kind::Row));
        Self {
            prose_words: prose.len(),
            different_words: body.iter().collect::<HashSet<_>>().len() + linked_words,
            variety: (runs.len() + 3) as f64 / prose.len().max(3) as f64,
            nonsense: nonsense(&prose, is_unjoined && !is_terse),
            is_unrelated: (is_english || is_unjoined) && !has_code && is_unrelated(document, &body),
            is_english,
        }
    }

    pub fn is_repetitive(&self) -> bool {
        self.variety < ENOUGH_VARIETY
    }

    /// From 0 to 1.
    pub fn share(&self) -> f64 {
        let amount = (self.different_words as f64 / ENOUGH_WORDS as f64)
            .min(1.0)
            .powi(2);
        let variety = if self.is_repetitive() {
            self.variety
        } else {
            1.0
        };
        let sense = if self.nonsense.is_some() { 0.1 } else { 1.0 };
        let relevance = if self.is_unrelated { 0.5 } else { 1.0 };
        amount * variety * sense * relevance
    }
}

/// Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{9fff}')
}

/// The runs of letters. In a script without spaces, every two letters count as a word.
pub(crate) fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for mut run in text.split(|letter: char| !letter.is_alphabetic()) {
        while let Some(first) = run.chars().next() {
            let mut letters = run.char_indices();
            let next = if is_unspaced(first) {
                letters.nth(2)
            } else {
                letters.find(|(_, letter)| is_unspaced(*letter))
            };
            let (word, rest) = run.split_at(next.map_or(run.len(), |(at, _)| at));
            words.push(word);
            run = rest;
        }
    }
    words
}

fn share(words: &[&str], counts: impl Fn(&str) -> bool) -> f64 {
    words.iter().filter(|word| counts(word)).count() as f64 / words.len().max(1) as f64
}

/// Whether ASCII prose lacks the small words that sentences are built with.
fn is_unjoined(prose: &[&str]) -> bool {
    prose.iter().all(|word| word.is_ascii()) && share(prose, is_common) < 0.03
}

fn is_common(word: &str) -> bool {
    ENGLISH.contains(word) || OTHER_LANGUAGES.contains(word)
}

fn nonsense(prose: &[&str], is_word_salad: bool) -> Option<&'static str> {
    if prose.len() < SAMPLE_WORDS {
        None
    } else if share(prose, |word| LOREM.contains(word)) > 0.15 {
        Some("The body is lorem ipsum.")
    } else if share(prose, is_unpronounceable) > 0.3 {
        Some("The body is mostly letters that spell no words.")
    } else if is_word_salad {
        Some("The body has words but none of those that join them into sentences.")
    } else {
        None
    }
}

fn is_unpronounceable(word: &str) -> bool {
    let consonant_runs = word.split(['a', 'e', 'i', 'o', 'u', 'y']).map(str::len);
    let longest = consonant_runs.max().unwrap_or(0);
    word.is_ascii() && (longest > 5 || (longest > 3 && longest == word.len()))
}

/// Whether no longer word of the name or description begins like one of the body.
fn is_unrelated(document: &Document, body: &[&str]) -> bool {
    let header = &document.header;
    let about = format!(
        "{} {}",
        header.name.as_deref().unwrap_or_default(),
        header.description
    );
    let about = about.to_lowercase();
    let about = words(&about);
    let stems: HashSet<_> = about.iter().copied().filter_map(stem).collect();
    about.iter().any(|word| ENGLISH.contains(word))
        && !body
            .iter()
            .copied()
            .filter_map(stem)
            .any(|stem| stems.contains(stem))
}

fn stem(word: &str) -> Option<&str> {
    if ENGLISH.contains(word) {
        None
    } else {
        word.get(..4)
    }
}
