//! Makes untrusted text safe in GitHub's Markdown.

use skilltrial_domain::text::{clip, one_line};

/// Of a name or a note, so that no one of them can crowd out the rest.
const MAX_TEXT_CHARACTERS: usize = 3000;

/// GitHub finds links and mentions after it has undone escapes, so only a character of no width
/// breaks them up.
const JOINER: char = '\u{2060}';

/// Keeps a name or an error from becoming markup, a link, a reference or a mention.
pub(crate) fn text(raw: &str) -> String {
    let line = one_line(raw);
    let shown = clip(&line, MAX_TEXT_CHARACTERS);
    let mut escaped = String::new();
    if starts_block(shown) {
        escaped.push(JOINER);
    }
    for (place, character) in shown.char_indices() {
        let before = &shown[..place];
        let after = &shown[place + character.len_utf8()..];
        if is_markup(before, character, after) {
            escaped.push('\\');
        } else if continues_autolink(before, character, after) {
            escaped.push(JOINER);
        }
        escaped.push(character);
        if matches!(character, '@' | '#') || (character == ':' && starts_with_emoji_name(after)) {
            escaped.push(JOINER);
        }
    }
    if shown.len() < line.len() {
        escaped.push('…');
    }
    escaped
}

/// Whether the line would begin a list, a rule or a checkbox.
fn starts_block(line: &str) -> bool {
    const MARKERS: [&str; 6] = ["- ", "+ ", "--", "[ ]", "[x]", "[X]"];
    let after_number = line.trim_start_matches(|character: char| character.is_ascii_digit());
    MARKERS.iter().any(|marker| line.starts_with(marker))
        || after_number.starts_with(". ")
        || after_number.starts_with(") ")
}

fn is_markup(before: &str, character: char, after: &str) -> bool {
    match character {
        '(' => before.ends_with(']'),
        ':' => before.ends_with(']') || after.starts_with("//"),
        _ => "\\`*_~<>|#&$!".contains(character),
    }
}

/// The dot of `www.example.com`, or the dash of `GH-12`.
fn continues_autolink(before: &str, character: char, after: &str) -> bool {
    match character {
        '.' => ends_with_in_any_case(before, "www"),
        '-' => {
            ends_with_in_any_case(before, "gh")
                && after.starts_with(|next: char| next.is_ascii_digit())
        }
        _ => false,
    }
}

fn ends_with_in_any_case(text: &str, word: &str) -> bool {
    let end = &text.as_bytes()[text.len().saturating_sub(word.len())..];
    end.eq_ignore_ascii_case(word.as_bytes())
}

/// Whether it begins like the `smile:` of `:smile:`.
fn starts_with_emoji_name(text: &str) -> bool {
    let after_name = text.trim_start_matches(|character: char| {
        character.is_ascii_alphanumeric() || "_+-".contains(character)
    });
    after_name.starts_with(':') && after_name.len() < text.len()
}

/// A URL that can't end its link.
pub(super) fn destination(url: &str) -> String {
    let mut encoded = String::new();
    for byte in url.bytes() {
        if byte.is_ascii_graphic() && !b"()<>\\\"`".contains(&byte) {
            encoded.push(char::from(byte));
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}
