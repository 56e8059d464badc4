//! Matches JavaScript patterns against an agent's text.
//!
//! The engine backtracks and can't be interrupted, so each match runs in a forked process that
//! the kernel kills when it has had its processor time.

use std::{
    io::{self, Read},
    os::fd::AsRawFd,
    panic::{AssertUnwindSafe, catch_unwind},
};

use regress::Regex;
use skilltrial_domain::{Pattern, text::clip};

/// Processor time, so that a busy machine changes no grade.
const LIMIT_SEC: libc::rlim_t = 5;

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
            let (is_sticky, mut end) = (flags.contains('y'), 0);
            regex.find_iter(text).take_while(move |found| {
                !is_sticky || std::mem::replace(&mut end, found.end()) == found.start()
            })
        };
        let is_match = |text| matches(text).next().is_some();
        let texts = texts.iter().map(String::as_str);
        in_bounded_process(|| match search {
            Search::Matches(most) => texts.flat_map(matches).take(most as usize).count(),
            Search::Texts => texts.filter(|text| is_match(text)).count(),
            Search::TextsBeforeFirst => texts.take_while(|text| !is_match(text)).count(),
        } as u64)
    };
    let shown = clip(&pattern.source, 100);
    match tokio::task::spawn_blocking(count)
        .await
        .unwrap_or_else(|error| Err(io::Error::other(error)))
    {
        Ok(Some(count)) => Ok(count),
        Ok(None) => {
            Err(format!("the pattern `{shown}` was stopped after backtracking for {LIMIT_SEC} s"))
        }
        Err(error) => Err(format!("the pattern `{shown}` could not be matched: {error}")),
    }
}

/// `None` if the process was killed before it had an answer.
#[allow(unsafe_code, reason = "the standard library cannot fork without also executing a program")]
fn in_bounded_process(compute: impl FnOnce() -> u64) -> io::Result<Option<u64>> {
    let (mut answers, answer) = io::pipe()?;
    // SAFETY: the child has this one thread and takes no lock but the allocator's, which the C
    // library keeps consistent across a fork. It leaves by `_exit`, so no destructor runs twice.
    let child = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::setrlimit(
                libc::RLIMIT_CPU,
                &libc::rlimit { rlim_cur: LIMIT_SEC, rlim_max: LIMIT_SEC },
            );
            // The inherited handlers would pass a Ctrl-C on to the parent a second time.
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            libc::signal(libc::SIGTERM, libc::SIG_IGN);
            let Ok(count) = catch_unwind(AssertUnwindSafe(compute)) else { libc::_exit(1) };
            let written = libc::write(answer.as_raw_fd(), count.to_ne_bytes().as_ptr().cast(), 8);
            libc::_exit(i32::from(written != 8));
        }
        child
    };
    if child < 0 {
        return Err(io::Error::last_os_error());
    }
    let mut status = 0;
    // SAFETY: the pointer is to a live integer.
    while unsafe { libc::waitpid(child, &mut status, 0) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    if status != 0 {
        return Ok(None);
    }
    let mut count = [0; 8];
    answers.read_exact(&mut count)?;
    Ok(Some(u64::from_ne_bytes(count)))
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn count(source: &str, flags: &str, texts: &[&str], mode: Search) -> Result<u64, String> {
        let pattern = Pattern { source: source.into(), flags: flags.into() };
        search(&pattern, texts.iter().map(ToString::to_string).collect(), mode).await
    }

    #[tokio::test]
    async fn patterns_mean_what_they_mean_in_javascript() {
        assert_eq!(
            count(r"(?<!un)tested", "i", &["Tested, untested, tested"], Search::Matches(9)).await,
            Ok(2)
        );
        assert_eq!(count("a", "y", &["aaba"], Search::Matches(9)).await, Ok(2));
        assert_eq!(count("b", "", &["a", "bb", "b"], Search::Texts).await, Ok(2));
        assert_eq!(count("b", "", &["a", "bb", "b"], Search::TextsBeforeFirst).await, Ok(1));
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
