//! Handling of text that came from a skill, a task or an agent.

/// The first `characters` characters of `text`.
pub fn clip(text: &str, characters: usize) -> &str {
    text.char_indices()
        .nth(characters)
        .map_or(text, |(end, _)| &text[..end])
}

/// `text` with each run of white space as one space, so that re-wrapping does not hide a match.
pub fn squash(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `text` with everything that a terminal would obey replaced by `�`. Line breaks and tabs stay.
pub fn printable(text: &str) -> String {
    if text
        .bytes()
        .all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t'))
    {
        return text.to_owned();
    }
    text.replace("\r\n", "\n")
        .replace(controls_terminal, "\u{fffd}")
}

fn controls_terminal(c: char) -> bool {
    let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    (c.is_control() && c != '\n' && c != '\t') || reorders_text
}

/// `text` as a single printable line.
pub fn one_line(text: &str) -> String {
    printable(&squash(text))
}

/// `count` with its noun: "1 task", "3 tasks".
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// The first `most` names, and how many others there are: "a, b and 3 more".
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>, most: usize) -> String {
    let mut names = names.into_iter();
    let mut shown: Vec<_> = names
        .by_ref()
        .take(most)
        .map(|name| name.as_ref().to_owned())
        .collect();
    let more = names.count();
    if more > 0 {
        shown.push(format!("{more} more"));
    }
    match shown.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => shown.concat(),
    }
}

/// `name` reduced to what is safe in a file name on every system.
pub fn slug(name: &str) -> String {
    let slug = clip(name, 48).replace(|c| !is_safe_in_file_name(c), "-");
    match slug.trim_matches(['-', '.']) {
        "" => "unnamed".to_owned(),
        trimmed => trimmed.to_owned(),
    }
}

fn is_safe_in_file_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | '+' | '@')
}

/// "Did you mean" for a name that is not among `known`.
pub fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    known
        .filter(|known| distance(name, known) <= known.len() / 3)
        .min_by_key(|known| distance(name, known))
}

fn distance(a: &str, b: &str) -> usize {
    strsim::osa_distance(&a.to_lowercase(), &b.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("héllo", 2), "hé");
        assert_eq!(clip("hé", 9), "hé");
    }

    #[test]
    fn a_long_list_ends_in_a_count() {
        assert_eq!(listed(["a"], 2), "a");
        assert_eq!(listed(["a", "b"], 2), "a and b");
        assert_eq!(listed(["a", "b", "c", "d"], 2), "a, b and 2 more");
    }

    #[test]
    fn escapes_do_not_reach_the_terminal() {
        assert_eq!(one_line("a\x1b[2J\r\nb\u{202e}"), "a\u{fffd}[2J b\u{fffd}");
    }

    #[test]
    fn a_slug_stays_in_its_folder() {
        assert_eq!(slug("../../etc/my skill"), "etc-my-skill");
        assert_eq!(slug(".."), "unnamed");
    }
}
