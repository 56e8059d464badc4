//! Finds keys and passwords, and masks them before any other rule sees the text.

use std::collections::HashSet;

use crate::pattern::Pattern;

static SHAPES: [(&str, Pattern); 9] = [
    (
        "an AWS access key",
        Pattern::new(r"(?-i) \b (AKIA|ASIA) [A-Z2-7]{16} \b"),
    ),
    (
        "a GitHub token",
        Pattern::new(r"(?-i) \b (gh[pousr]_ | github_pat_) \w{36,}"),
    ),
    (
        "a model provider's key",
        Pattern::new(r"(?-i) \b sk- [\w-]{32,}"),
    ),
    (
        "a Slack token",
        Pattern::new(r"(?-i) \b xox[abprs]- [\w-]{24,}"),
    ),
    ("a Google API key", Pattern::new(r"(?-i) \b AIza [\w-]{35}")),
    (
        "a service's token",
        Pattern::new(r"(?-i) \b ([sr]k_live_ | glpat- | npm_ | hf_) \w{20,}"),
    ),
    (
        "a private key",
        Pattern::new(
            r"-----BEGIN [A-Z\x20]* PRIVATE\x20KEY----- ((\s|\\n)+ [a-z0-9+/=]{40,})+
              (\s+ [a-z0-9+/=]+ $)?",
        ),
    ),
    (
        "a password in a URL",
        Pattern::new(r":// [\w.-]+ : [\w.%+!*~-]{12,} @"),
    ),
    (
        "a key or password",
        Pattern::new(
            r#"(api[_-]?key | access_key | secret | token | password) ["']? \x20* [:=] \x20*
               ["']? [a-z0-9+/_-]{24,} | bearer \x20 [\w.+/-]{32,}"#,
        ),
    ),
];

static STAND_IN: Pattern = Pattern::new(
    r"example | your | placeholder | dummy | fake | sample | redacted | changeme | xxxx | 123456
      | abcdef | a1b2c3 | [_-]here \b | _test_",
);

/// `text` with each secret overwritten by as many `x`s, and the offset and kind of each.
pub(crate) fn mask(mut text: String) -> (String, Vec<(usize, &'static str)>) {
    let mut found = Vec::new();
    for (kind, shape) in &SHAPES {
        let matches: Vec<_> = shape.all(&text).collect();
        for mut range in matches {
            // What names the secret stays, so that front matter keeps its keys.
            let written = text[range.clone()].trim_end_matches('=');
            if !written.starts_with("-----") {
                range.start += written
                    .rfind([':', '=', ' ', '"', '\''])
                    .map_or(0, |at| at + 1);
            }
            if looks_random(&text[range.clone()]) {
                let masked = text[range.clone()].replace(|c: char| c.is_ascii_alphanumeric(), "x");
                found.push((range.start, *kind));
                text.replace_range(range, &masked);
            }
        }
    }
    (text, found)
}

/// Names and stand-ins are made of words. A real key keeps changing between letters and digits.
fn looks_random(value: &str) -> bool {
    let bytes = value.as_bytes();
    let pairs = bytes
        .windows(2)
        .filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric));
    let changes = pairs
        .filter(|pair| differ_in_class(pair[0], pair[1]))
        .count();
    let is_mixed = bytes.iter().any(u8::is_ascii_digit) && changes * 5 >= bytes.len();
    (is_mixed || value.starts_with("-----") || value.starts_with("AKIA"))
        && bytes.iter().collect::<HashSet<_>>().len() >= 10
        && !STAND_IN.is_in(value)
}

/// The classes are digits, capitals and small letters.
fn differ_in_class(one: u8, next: u8) -> bool {
    one.is_ascii_digit() != next.is_ascii_digit()
        || one.is_ascii_uppercase() != next.is_ascii_uppercase()
}
