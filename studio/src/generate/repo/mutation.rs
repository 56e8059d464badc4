//! Finds the small edits to a source file that would plant a bug in it.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::layout::Ecosystem;

/// What is found in code, and what takes its place.
const SWAPS: [(&str, &str); 30] = [
    (" == ", " != "),
    (" != ", " == "),
    (" === ", " !== "),
    (" !== ", " === "),
    (" <= ", " < "),
    (" >= ", " > "),
    (" < ", " <= "),
    (" > ", " >= "),
    (" and ", " or "),
    (" or ", " and "),
    (" && ", " || "),
    (" || ", " && "),
    (" + 1", ""),
    (" - 1", ""),
    ("+1", ""),
    (" - ", " + "),
    (" += ", " = "),
    (" is not None", ""),
    (" is None", " is not None"),
    (" not in ", " in "),
    ("if not ", "if "),
    ("if !", "if "),
    ("if (!", "if ("),
    ("True", "False"),
    ("False", "True"),
    ("true", "false"),
    ("false", "true"),
    ("continue", "break"),
    ("min(", "max("),
    ("max(", "min("),
];

/// A line with one of these is a declaration or a check, and not behaviour.
const PASSED_OVER: [&str; 6] = [
    "import ",
    "assert",
    "TYPE_CHECKING",
    "__name__",
    "log.",
    "logger.",
];

/// Stands for each byte of a string or a comment.
const BLANK: u8 = b'`';

static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"\b(?:def|fn|function\*?) +(\w+)",
        r"^func (?:\([^)]*\) )?(\w+)",
        r"(\w+) *[=:] *(?:async )?(?:function\b|\([^()]*\) *=> *\{)",
        r"^\s*(?:(?:async|static|get|set) )*(\w+) ?\([^()]*\)(?:: [^{]+)? \{$",
    ];
    Regex::new(&patterns.join("|")).expect("a test uses it")
});

/// A whole call, or an assignment to a field or an item. Without it, the code still compiles.
static EFFECT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^\w+(?:\.\w+)*(?:\.\w+\(.*\)|(?:\.\w+|\[.*\]) [-+|]?= .*[\w`)\]]);?$";
    Regex::new(pattern).expect("a test uses it")
});

/// One edit.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Mutation {
    /// The name of the function that it is in.
    pub function: String,
    /// From 1.
    pub line: usize,
    range: Range<usize>,
    replacement: &'static str,
}

impl Mutation {
    pub fn apply(&self, source: &str) -> String {
        let mut edited = source.to_owned();
        edited.replace_range(self.range.clone(), self.replacement);
        edited
    }

    pub fn describe(&self, source: &str) -> String {
        let old = source[self.range.clone()].trim();
        match self.replacement.trim() {
            "" => format!("`{old}` was removed"),
            new => format!("`{old}` became `{new}`"),
        }
    }
}

/// At most one for each line.
pub(super) fn mutations_of(ecosystem: Ecosystem, source: &str) -> Vec<Mutation> {
    let code = blanked(ecosystem, source);
    let lines: Vec<_> = code.split_inclusive('\n').collect();
    let mut mutations = Vec::new();
    let mut function = "";
    let mut end = 0;
    for (index, line) in lines.iter().enumerate() {
        let start = end;
        end += line.len();
        if ecosystem == Ecosystem::Rust && line.starts_with("#[cfg(test)]") {
            break;
        }
        if let Some(name) = function_in(line.trim_end()) {
            function = name;
            continue;
        }
        if function.is_empty()
            || indent_of(line).is_empty()
            || PASSED_OVER.iter().any(|words| line.contains(words))
        {
            continue;
        }
        let edit = if is_removable(&lines, index) {
            Some((0..line.len(), ""))
        } else {
            swap_in(line)
        };
        if let Some((range, replacement)) = edit {
            mutations.push(Mutation {
                function: function.to_owned(),
                line: index + 1,
                range: start + range.start..start + range.end,
                replacement,
            });
        }
    }
    mutations
}

fn function_in(line: &str) -> Option<&str> {
    let name = FUNCTION
        .captures(line)?
        .iter()
        .skip(1)
        .flatten()
        .next()?
        .as_str();
    (!["if", "for", "while", "switch", "catch", "match"].contains(&name)).then_some(name)
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// A block must keep a statement.
fn is_removable(lines: &[&str], index: usize) -> bool {
    let line = lines[index];
    let neighbours = [index.checked_sub(1), Some(index + 1)]
        .into_iter()
        .flatten();
    let mut neighbours = neighbours.filter_map(|index| lines.get(index));
    EFFECT.is_match(line.trim())
        && line.matches(['(', '[']).count() == line.matches([')', ']']).count()
        && neighbours.any(|other| {
            indent_of(other) == indent_of(line) && other.trim().starts_with(is_word_character)
        })
}

fn swap_in(line: &str) -> Option<(Range<usize>, &'static str)> {
    for (old, new) in SWAPS {
        for (start, _) in line.match_indices(old) {
            let end = start + old.len();
            let joins_left =
                old.starts_with(is_word_character) && line[..start].ends_with(is_word_character);
            let joins_right =
                old.ends_with(is_word_character) && line[end..].starts_with(is_word_character);
            if !joins_left && !joins_right {
                return Some((start..end, new));
            }
        }
    }
    None
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The source with every string and comment blanked out. Each line keeps its length in bytes.
pub(super) fn blanked(ecosystem: Ecosystem, source: &str) -> String {
    let mut code = source.as_bytes().to_vec();
    let mut at = 0;
    while at < code.len() {
        let Some(length) = length_of_text(ecosystem, &source.as_bytes()[at..]) else {
            at += 1;
            continue;
        };
        for byte in code[at..at + length]
            .iter_mut()
            .filter(|byte| **byte != b'\n')
        {
            *byte = BLANK;
        }
        at += length;
    }
    String::from_utf8(code).unwrap_or_default()
}

/// The length of the string or comment with which `rest` begins, if it does.
fn length_of_text(ecosystem: Ecosystem, rest: &[u8]) -> Option<usize> {
    let pairs: &[(&str, &str)] = match ecosystem {
        Ecosystem::Python => &[
            ("#", "\n"),
            ("\"\"\"", "\"\"\""),
            ("'''", "'''"),
            ("\"", "\""),
            ("'", "'"),
        ],
        Ecosystem::Node | Ecosystem::Go => &[
            ("//", "\n"),
            ("/*", "*/"),
            ("`", "`"),
            ("\"", "\""),
            ("'", "'"),
        ],
        // Any other apostrophe may begin a lifetime.
        Ecosystem::Rust => &[
            ("//", "\n"),
            ("/*", "*/"),
            ("r#\"", "\"#"),
            ("'\"", "'"),
            ("'\\\"", "'"),
            ("\"", "\""),
        ],
    };
    let (opening, closing) = pairs
        .iter()
        .find(|(opening, _)| rest.starts_with(opening.as_bytes()))?;
    let is_quote = opening == closing;
    // A quote in a regular expression must not blank the rest of the file.
    let is_one_line = ["'", "\""].contains(opening) && ecosystem != Ecosystem::Rust;
    let mut at = opening.len();
    while at < rest.len() {
        if rest[at..].starts_with(closing.as_bytes()) {
            return Some(at + closing.len());
        }
        if is_one_line && rest[at] == b'\n' {
            return Some(at);
        }
        at += if is_quote && rest[at] == b'\\' { 2 } else { 1 };
    }
    Some(rest.len())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn check(ecosystem: Ecosystem, source: &str, expected: &[&str]) {
        let mutations = mutations_of(ecosystem, source);
        let found = mutations
            .iter()
            .map(|edit| format!("{}:{} {}", edit.function, edit.line, edit.describe(source)));
        assert_eq!(Vec::from_iter(found), expected);
    }

    #[test]
    fn only_the_code_of_functions_is_changed() {
        check(
            Ecosystem::Python,
            "A = 1 == 2\ndef f(a=True):\n    '''a == b\n    or c'''\n    if a == 'x or y':  # a < b\n        \
             self.only = 1\n    a.sort()\n    return is_True\n",
            &["f:5 `==` became `!=`", "f:7 `a.sort()` was removed"],
        );
        check(
            Ecosystem::Rust,
            "fn g<'a>(a: &'a str) {\n    a.ends_with('\"') && a > \"<\"\n}\n#[cfg(test)]\nfn t() {\n    a == b\n}\n",
            &["g:2 `>` became `>=`"],
        );
        check(
            Ecosystem::Go,
            "func (s *S) At(i int) {\n\t/* i - 1 */\n\treturn s[i+1] + s[i+10]\n}\n",
            &["At:3 `+1` was removed"],
        );
        check(
            Ecosystem::Node,
            "class A {\n  has (b) {\n    if (b) {\n      return `${b} || c` === b\n",
            &["has:4 `===` became `!==`"],
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn any_text_gives_edits_that_change_it(body in r#"( a == é|\n  |"|'|\\|#|//|/\*|`|é| x\.y\(\)){0,30}"#) {
            let source = format!("def f():\n{body}");
            for ecosystem in [Ecosystem::Python, Ecosystem::Node, Ecosystem::Rust] {
                for mutation in mutations_of(ecosystem, &source) {
                    prop_assert_ne!(&mutation.apply(&source), &source);
                }
            }
        }
    }
}
