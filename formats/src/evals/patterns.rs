//! Texts and regular expressions to look for, as the JavaScript patterns that graders match.

use skilltrial_domain::Pattern;

use crate::graders::checked_pattern;

/// Finds that very text.
pub(super) fn literal(text: &str, flags: &str) -> Result<Pattern, String> {
    checked_pattern(&regress::escape(text), flags)
}

/// Evals are run by scripts in Python and Go, whose patterns differ from JavaScript's in a few marks.
pub(super) fn translated(source: &str, flags: &str) -> Result<Pattern, String> {
    let (own_flags, body) = leading_flags(source);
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

    let mut translated = String::new();
    let mut characters = body.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            translated.push(character);
            continue;
        }
        match characters.next() {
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

/// The `im` and the rest of `(?im)rest`.
fn leading_flags(source: &str) -> (&str, &str) {
    let split = source
        .strip_prefix("(?")
        .and_then(|rest| rest.split_once(')'));
    match split {
        Some((flags, rest)) if flags.chars().all(|flag| flag.is_ascii_lowercase()) => (flags, rest),
        _ => ("", source),
    }
}
