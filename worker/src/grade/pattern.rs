//! Matches JavaScript patterns against an agent's text.
//!
//! The engine backtracks and can't be interrupted, so each match runs in a forked process that
//! the kernel kills when it has had its processor time.

use std::io;

use regress::{Match, Regex};
use skilltrial_domain::{Pattern, text::clip};

use super::bounded;

/// Processor time, so that a busy machine changes no grade.
const LIMIT_SEC: u32 = 5;

/// What to count.
#[derive(Clone, Copy)]
pub(crate) enum Search {
    /// Matches in all the texts, giving up at this many.
    Matches(u64),
    /// Texts that match.
    Texts,
    /// Texts before the first that matches.
    TextsBeforeFirst,
}

/// The count, or why there is none.
pub(crate) async fn search(
    pattern: &Pattern,
    texts: Vec<String>,
    search: Search,
) -> Result<u64, String> {
    search_within(LIMIT_SEC, pattern, texts, search).await
}

async fn search_within(
    limit_sec: u32,
    pattern: &Pattern,
    texts: Vec<String>,
    search: Search,
) -> Result<u64, String> {
    let owned = pattern.clone();
    let counting =
        tokio::task::spawn_blocking(move || count_in_child(limit_sec, &owned, &texts, search));
    let shown = clip(&pattern.source, 100);
    match counting.await.map_err(io::Error::other).flatten() {
        Ok(Some(count)) => Ok(count),
        Ok(None) => Err(format!(
            "the pattern `{shown}` was stopped after backtracking for {limit_sec} s"
        )),
        Err(error) => Err(format!(
            "the pattern `{shown}` could not be matched: {error}"
        )),
    }
}

/// `None` if the process was killed. This blocks.
fn count_in_child(
    limit_sec: u32,
    pattern: &Pattern,
    texts: &[String],
    search: Search,
) -> io::Result<Option<u64>> {
    let matcher = Matcher {
        regex: Regex::with_flags(&pattern.source, &*pattern.flags).map_err(io::Error::other)?,
        is_sticky: pattern.flags.contains('y'),
    };
    let answer = bounded::run(limit_sec, || matcher.count(texts, search).to_string())?;
    Ok(answer.and_then(|count| count.parse().ok()))
}

struct Matcher {
    regex: Regex,
    /// A sticky pattern matches only at the start, or where its last match ended.
    is_sticky: bool,
}

impl Matcher {
    fn count(&self, texts: &[String], search: Search) -> usize {
        let texts = texts.iter();
        match search {
            Search::Matches(most) => texts
                .flat_map(|text| self.matches(text))
                .take(most as usize)
                .count(),
            Search::Texts => texts.filter(|text| self.is_match(text)).count(),
            Search::TextsBeforeFirst => texts.take_while(|text| !self.is_match(text)).count(),
        }
    }

    fn matches(&self, text: &str) -> impl Iterator<Item = Match> {
        let mut last_end = 0;
        self.regex.find_iter(text).take_while(move |found| {
            let follows_last = found.start() == last_end;
            last_end = found.end();
            follows_last || !self.is_sticky
        })
    }

    fn is_match(&self, text: &str) -> bool {
        self.matches(text).next().is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn count(source: &str, flags: &str, texts: &[&str], mode: Search) -> Result<u64, String> {
        let pattern = Pattern {
            source: source.into(),
            flags: flags.into(),
        };
        search(
            &pattern,
            texts.iter().map(ToString::to_string).collect(),
            mode,
        )
        .await
    }

    #[tokio::test]
    async fn patterns_mean_what_they_mean_in_javascript() {
        assert_eq!(
            count(
                r"(?<!un)tested",
                "i",
                &["Tested, untested, tested"],
                Search::Matches(9)
            )
            .await,
            Ok(2)
        );
        assert_eq!(count("a", "y", &["aaba"], Search::Matches(9)).await, Ok(2));
        assert_eq!(
            count("b", "", &["a", "bb", "b"], Search::Texts).await,
            Ok(2)
        );
        assert_eq!(
            count("b", "", &["a", "bb", "b"], Search::TextsBeforeFirst).await,
            Ok(1)
        );
    }

    #[tokio::test]
    async fn a_pattern_that_backtracks_for_ever_is_stopped() {
        let text = format!("{}!", "a".repeat(80));
        let pattern = Pattern {
            source: "^(a+)+$".into(),
            flags: String::new(),
        };
        assert!(
            search_within(1, &pattern, vec![text], Search::Matches(1))
                .await
                .unwrap_err()
                .contains("was stopped")
        );
    }
}
