//! Picks the lines by which a text is recognised in a model request.

use skilltrial_domain::text::{clip, squash};

use crate::front_matter;

const MARKS: usize = 3;
const MARK_CHARACTERS: usize = 120;

/// The longest lines of a Markdown text, leaving out what an agent strips or substitutes.
pub(super) fn marks(text: &str) -> Vec<String> {
    let body = front_matter::body_of(text);
    let mut pieces = body.split("<!--");
    let visible = pieces
        .next()
        .into_iter()
        .chain(pieces.filter_map(|piece| Some(piece.split_once("-->")?.1)));
    let lines = visible
        .flat_map(str::lines)
        .flat_map(|line| line.split(['$', '!']).next());
    let mut lines: Vec<_> = lines
        .map(squash)
        .filter(|line| !line.is_empty() && !line.starts_with('@'))
        .collect();
    lines.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    lines.dedup();
    // A short line, such as a heading, could be in any request.
    let shortest = lines.first().map_or(0, |longest| longest.len().min(24));
    let distinctive = lines
        .iter()
        .filter(|line| line.len() >= shortest)
        .take(MARKS);
    distinctive
        .map(|line| clip(line, MARK_CHARACTERS).to_owned())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_that_reaches_the_model_is_a_mark() {
        let text = "---\npaths: a line of front matter that is long\n---\n# Rules\n\
            <!-- a comment that is longer\nthan every other line in this file -->\n\
            @docs/an/import/that/has/a/very/long/path.md\nAlways   run the linter on $ARGUMENTS\n";
        assert_eq!(marks(text), ["Always run the linter on"]);
    }
}
