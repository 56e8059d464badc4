//! Splits a Dockerfile into instructions, by BuildKit's rules.

use std::ops::Range;

pub(super) const DOCKERFILE: &str = "Dockerfile";

pub(super) struct Instruction {
    /// Its lines, counted from 0, with those of its heredocs.
    pub lines: Range<usize>,
    /// In upper case.
    pub keyword: String,
    /// The rest, with continued lines joined.
    pub arguments: String,
    pub heredocs: Vec<Heredoc>,
}

pub(super) struct Heredoc {
    pub name: String,
    pub is_quoted: bool,
    pub strips_tabs: bool,
    /// As written. `None`: nothing ends it.
    pub body: Option<String>,
}

impl Heredoc {
    /// The heredoc that `word` opens, if it is such as `<<EOF`, `<<-"EOF"` or `3<< EOF`.
    pub fn opened_by(word: &str) -> Option<Self> {
        let rest = word
            .trim_start_matches(|c: char| c.is_ascii_digit())
            .strip_prefix("<<")?;
        let written = rest.strip_prefix('-').unwrap_or(rest).trim_start();
        let [name] = <[String; 1]>::try_from(shlex::split(written)?).ok()?;
        (!written.contains('<')).then(|| Self {
            name,
            is_quoted: written.contains(['"', '\'']),
            strips_tabs: rest.starts_with('-'),
            body: None,
        })
    }

    /// One of its lines, without the tabs that `<<-` strips.
    pub fn unindented<'a>(&self, line: &'a str) -> &'a str {
        if self.strips_tabs {
            line.trim_start_matches('\t')
        } else {
            line
        }
    }
}

pub(super) fn instructions(text: &str) -> Vec<Instruction> {
    let all: Vec<_> = text.split_inclusive('\n').collect();
    let mut lines = all.iter().copied().enumerate();
    let mut found = Vec::new();
    while let Some((start, first)) = lines.find(|(_, line)| is_code(line)) {
        let mut joined = String::new();
        let mut next = Some(first);
        while let Some(line) = next {
            let continued = line
                .trim_end()
                .strip_suffix('\\')
                .filter(|rest| !rest.ends_with('\\'));
            joined += continued.unwrap_or(line);
            if continued.is_none() {
                break;
            }
            next = lines.find(|(_, line)| is_code(line)).map(|(_, line)| line);
        }
        let joined = joined.trim();
        let (keyword, arguments) = joined
            .split_once(char::is_whitespace)
            .unwrap_or((joined, ""));
        let keyword = keyword.to_uppercase();
        let arguments = arguments.trim().to_owned();
        let mut heredocs = Vec::new();
        if ["RUN", "COPY", "ADD", "ONBUILD"].contains(&keyword.as_str()) {
            heredocs.extend(words(&arguments).into_iter().filter_map(Heredoc::opened_by));
        }
        for heredoc in &mut heredocs {
            let from = all.len() - lines.len();
            let end = lines.find(|(_, line)| {
                heredoc.unindented(line).trim_end_matches(['\r', '\n']) == heredoc.name
            });
            heredoc.body = end.map(|(end, _)| all[from..end].concat());
        }
        let lines = start..all.len() - lines.len();
        found.push(Instruction {
            lines,
            keyword,
            arguments,
            heredocs,
        });
    }
    found
}

fn is_code(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

/// The words of a command as they are written. `<< EOF` is one, and so is `$((1 << 2))`.
pub(super) fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut start = 0;
    let mut quote = None;
    let mut is_escaped = false;
    for (at, c) in text.char_indices() {
        let word = &text[start..at];
        match (c, quote) {
            _ if is_escaped => is_escaped = false,
            ('\\', None | Some('"')) => is_escaped = true,
            ('"' | '\'', None) => quote = Some(c),
            ('(', None) if word.ends_with('(') && text[at..].contains("))") => quote = Some(')'),
            (')', Some(')')) if !word.ends_with(')') => {}
            (_, Some(end)) if c == end => quote = None,
            (_, None) if c.is_whitespace() && !word.trim_end().ends_with("<<") => {
                words.push(word);
                start = at + c.len_utf8();
            }
            _ => {}
        }
    }
    words.push(&text[start..]);
    words.retain(|word| !word.is_empty());
    words
}

/// What is copied from the context, with the line that does it. The whole context is ``.
pub(super) fn sources(text: &str) -> Vec<(usize, String)> {
    let mut sources = Vec::new();
    for copy in instructions(text)
        .iter()
        .filter(|instruction| instruction.keyword == "COPY" || instruction.keyword == "ADD")
    {
        let (flags, paths): (Vec<_>, Vec<_>) = words(&copy.arguments)
            .into_iter()
            .partition(|word| word.starts_with("--"));
        if flags.iter().any(|flag| flag.starts_with("--from=")) {
            continue;
        }
        let mut paths: Vec<String> = serde_json::from_str(&paths.join(" ")).unwrap_or_else(|_| {
            paths
                .iter()
                .map(|path| path.replace(['"', '\''], ""))
                .collect()
        });
        paths.pop();
        for path in paths
            .iter()
            .filter(|path| Heredoc::opened_by(path).is_none())
        {
            let parts: Vec<_> = path
                .split('/')
                .filter(|part| !["", "."].contains(part))
                .collect();
            sources.push((copy.lines.start + 1, parts.join("/")));
        }
    }
    sources
}
