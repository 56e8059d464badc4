//! Texts and regular expressions to look for, as the JavaScript patterns that graders match.

use skilltrial_domain::Pattern;

use crate::graders::checked_pattern;

/// The letters of scripts that have spaces between words, for use in a class. JavaScript's `\w` has
/// only those of ASCII.
const SPACED_LETTERS: &str = r"\w\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u1FFF";

/// Those of Chinese, Japanese and Korean.
const UNSPACED_LETTERS: &str = r"\u3040-\uD7FF";

/// Finds that very text.
pub(super) fn literal(text: &str, flags: &str) -> Result<Pattern, String> {
    checked_pattern(&regress::escape(text), flags)
}

/// Evals are run by scripts in Python and Go, whose patterns differ from JavaScript's in a few marks.
pub(super) fn translated(source: &str, flags: &str) -> Result<Pattern, String> {
    let (own_flags, body) = split_flags(source);
    let mut flags = flags.to_owned();
    for flag in own_flags.chars() {
        if !"ims".contains(flag) {
            return Err(format!(
                "the pattern `{source}` has the flag `{flag}`, which is not supported"
            ));
        }
        if !flags.contains(flag) {
            flags.push(flag);
        }
    }
    if body.contains("[[:") {
        return Err(format!(
            "the pattern `{source}` has a POSIX class, which is not supported"
        ));
    }

    let letters = format!("{SPACED_LETTERS}{UNSPACED_LETTERS}");
    // An ASCII word that stands among Chinese letters is still meant to be found.
    let in_word = if body.chars().any(|c| c.is_alphabetic() && !c.is_ascii()) {
        format!("[{letters}]")
    } else {
        format!("[{SPACED_LETTERS}]")
    };
    let mut translated = String::new();
    let mut is_in_class = false;
    let mut characters = body.chars().peekable();
    while let Some(character) = characters.next() {
        if character != '\\' {
            translated.push(character);
            is_in_class = character == '[' || (is_in_class && character != ']');
            if character == '{' && !is_in_class && characters.peek() == Some(&',') {
                translated.push('0');
            }
            continue;
        }
        match characters.next() {
            Some('w') if is_in_class => translated.push_str(&letters),
            Some('w') => translated += &format!("[{letters}]"),
            Some('W') if !is_in_class => translated += &format!("[^{letters}]"),
            Some('b') if !is_in_class => {
                translated +=
                    &format!("(?:(?<!{in_word})(?={in_word})|(?<={in_word})(?!{in_word}))");
            }
            Some('A') => translated.push_str(r"(?<![\s\S])"),
            Some('Z' | 'z') => translated.push_str(r"(?![\s\S])"),
            // JavaScript would take these for plain letters.
            Some(letter @ ('Q' | 'p' | 'P')) => {
                return Err(format!(
                    "the pattern `{source}` has `\\{letter}`, which is not supported"
                ));
            }
            escaped => translated.extend(['\\'].into_iter().chain(escaped)),
        }
    }
    checked_pattern(&translated.replace("(?P<", "(?<"), &flags)
}

/// The `im` and the `rest` of `(?im)rest` or `/rest/im`.
fn split_flags(source: &str) -> (&str, &str) {
    let leading = source
        .strip_prefix("(?")
        .and_then(|rest| rest.split_once(')'));
    if let Some((flags, rest)) = leading
        && flags.chars().all(|flag| flag.is_ascii_lowercase())
    {
        return (flags, rest);
    }
    match source
        .strip_prefix('/')
        .and_then(|rest| rest.rsplit_once('/'))
    {
        Some((rest, flags @ ("i" | "m" | "s" | "im" | "is"))) => (flags, rest),
        _ => ("", source),
    }
}
