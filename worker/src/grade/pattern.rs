//! Matches JavaScript patterns against an agent's text.
//!
//! The engine backtracks and can't be interrupted, so each match runs in a forked process that
//! the kernel kills when it has had its processor time.

use std::io;

use regress::Regex;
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
    let Pattern { source, flags } = pattern.clone();
    let count = move || {
        let regex = Regex::with_flags(&source, &*flags).map_err(io::Error::other)?;
        // A sticky pattern matches only at the start, or where its last match ended.
        let matches = |text| {
            let is_sticky = flags.contains('y');
            let mut end = 0;
            regex.find_iter(text).take_while(move |found| {
                !is_sticky || std::mem::replace(&mut end, found.end()) == found.start()
            })
        };
        let is_match = |text| matches(text).next().is_some();
        let texts = texts.iter().map(String::as_str);
        let answer = bounded::run(LIMIT_SEC, || {
            let count = match search {
                Search::Matches(most) => texts.flat_map(matches).take(most as usize).count(),
                Search::Texts => texts.filter(|text| is_match(text)).count(),
                Search::TextsBeforeFirst => texts.take_while(|text| !is_match(text)).count(),
            };
            count.to_string()
        })?;
        Ok(answer.and_then(|count| count.parse().ok()))
    };
    let shown = clip(&pattern.source, 100);
    match tokio::task::spawn_blocking(count)
        .await
        .unwrap_or_else(|error| Err(io::Error::other(error)))
    {
        Ok(Some(count)) => Ok(count),
        Ok(None) => Err(format!(
            "the pattern `{shown}` was stopped after backtracking for {LIMIT_SEC} s"
        )),
        Err(error) => Err(format!(
            "the pattern `{shown}` could not be matched: {error}"
        )),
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
        assert!(
            count("^(a+)+$", "", &[&text], Search::Matches(1))
                .await
                .unwrap_err()
                .contains("was stopped")
        );
    }
}
