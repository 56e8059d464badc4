//! The Agent Skills specification, and the forms of the file that an agent skips.

use serde_json::Value;
use skilltrial_domain::text::{clip, nearest};
use skilltrial_formats::front_matter::Flaw;

use crate::{
    discover::Target,
    document::Document,
    findings::{Findings, excerpt},
    header::{Field, Header},
    paths::name_of,
    pattern::Pattern,
    rules::Id,
};

const SPECIFIED_KEYS: &[&str] = &[
    "name",
    "description",
    "license",
    "compatibility",
    "metadata",
    "allowed-tools",
];
const CLAUDE_CODE_KEYS: &[&str] = &[
    "when_to_use",
    "argument-hint",
    "arguments",
    "disable-model-invocation",
    "user-invocable",
    "disallowed-tools",
    "model",
    "effort",
    "context",
    "agent",
    "background",
    "hooks",
    "paths",
    "shell",
];
/// Each unknown key costs a search for the nearest.
const MAX_FIELDS: usize = 200;

static ANY_COMMAND: Pattern = Pattern::new(r#"\b Bash ( \( :? \* \) | [\s,"'\]] | $ )"#);
static RESERVED: Pattern = Pattern::new("claude | anthropic");

pub(super) fn check(target: &Target, document: &Document, found: &mut Findings) {
    check_file(target, document, found);
    let header = &document.header;
    match &header.flaw {
        Some(Flaw::MissingDescription) => {
            let message = "With no description, an agent can't tell when to use the skill.";
            found.add(
                Id::MissingDescription,
                header.line_of("description"),
                message,
            );
        }
        Some(flaw) => {
            let message = format!("The file {}.", clip(&flaw.to_string(), 300));
            found.add(Id::FrontMatter, 1, message);
            return;
        }
        None => {}
    }
    if header.leading_lines > 0 {
        found.add(
            Id::FrontMatter,
            1,
            "Blank lines come first, so agents see no front matter.",
        );
    }
    check_name(header, &target.default_name(), found);
    check_keys(target, header, found);
    for field in header.fields.iter().take(MAX_FIELDS) {
        check_value(field, found);
    }
    let length = header.description.chars().count();
    let line = header.line_of("description");
    if length > 1024 {
        let message = format!("The description has {length} characters, and 1,024 are allowed.");
        found.add(Id::LongDescription, line, message);
    }
    if header.description.contains(['<', '>']) {
        found.add(
            Id::UploadRefused,
            line,
            "Anthropic refuses `<` and `>` in a description.",
        );
    }
}

fn check_file(target: &Target, document: &Document, found: &mut Findings) {
    let file = name_of(&target.path);
    if file != "SKILL.md" {
        let message = format!(
            "Claude Code and Codex ignore a file called `{}`.",
            excerpt(&file)
        );
        found.add(Id::FileName, 1, message);
    }
    if document.has_bom {
        found.add(
            Id::ByteOrderMark,
            1,
            "Codex rejects a skill that has a byte order mark.",
        );
    }
    if target.path.is_symlink() {
        found.add(
            Id::LinkedFile,
            1,
            "Codex ignores a `SKILL.md` that is a link.",
        );
    }
}

fn check_name(header: &Header, folder: &str, found: &mut Findings) {
    let line = header.line_of("name");
    let Some(name) = &header.name else {
        found.add(Id::MissingName, line, "The specification requires a name.");
        return;
    };
    let shown = excerpt(name);
    if name.chars().count() > 64 {
        found.add(
            Id::InvalidName,
            line,
            "The name is longer than 64 characters.",
        );
    } else if !name.split('-').all(is_lower_case_word) {
        let message = format!("`{shown}` is not lower-case words joined by single hyphens.");
        found.add(Id::InvalidName, line, message);
    }
    if name != folder {
        let folder = excerpt(folder);
        let message = format!(
            "Codex goes by the name, `{shown}`, and Claude Code by the folder, `{folder}`."
        );
        found.add(Id::NameMismatch, line, message);
    }
    if RESERVED.is_in(name) {
        found.add(
            Id::UploadRefused,
            line,
            "Anthropic reserves `claude` and `anthropic` in names.",
        );
    }
}

fn check_keys(target: &Target, header: &Header, found: &mut Findings) {
    let fields = header.fields.iter().take(MAX_FIELDS);
    let (claude_only, unknown): (Vec<_>, Vec<_>) = fields
        .filter(|field| !is_among(SPECIFIED_KEYS, field))
        .partition(|field| is_among(CLAUDE_CODE_KEYS, field));
    if let Some(first) = claude_only.first() {
        let keys: Vec<_> = claude_only
            .iter()
            .map(|field| format!("`{}`", field.key))
            .collect();
        // Codex has its own switch, in this file.
        let is_offered = header.manual_only && !target.folder.join("agents/openai.yaml").exists();
        let effect = if is_offered {
            " Codex still offers the skill."
        } else {
            ""
        };
        let message = format!("The specification lacks {}.{effect}", keys.join(", "));
        found.add(Id::ClaudeOnlyKey, first.line, message);
    }
    for field in unknown {
        let key = excerpt(&field.key);
        let known = SPECIFIED_KEYS.iter().chain(CLAUDE_CODE_KEYS).copied();
        match nearest(&key, known).filter(|meant| header.field(meant).is_none()) {
            Some(meant) => {
                let message = format!("`{key}` is ignored. Did you mean `{meant}`?");
                found.add(Id::MisspeltKey, field.line, message);
            }
            None => {
                let message = format!("The specification's validator rejects the key `{key}`.");
                found.add(Id::UnknownKey, field.line, message);
            }
        }
    }
}

fn check_value(field: &Field, found: &mut Findings) {
    let key = field.key.as_str();
    let line = field.line;
    let Some(value) = &field.value else {
        let message = format!(
            "Strict YAML readers reject the value of `{}`.",
            excerpt(key)
        );
        found.add(Id::UnquotedValue, line, message);
        return;
    };
    let written = field
        .written
        .trim_start()
        .lines()
        .next()
        .unwrap_or_default();
    let is_plain = !written.starts_with(['"', '\'', '|', '>']);
    // `# ` begins a comment on purpose, but `#12` and `#general` are part of the sentence.
    let is_cut = written
        .split(" #")
        .nth(1)
        .is_some_and(|rest| !rest.starts_with(' '));
    if key == "description" && is_plain && is_cut {
        found.add(
            Id::UnquotedValue,
            line,
            "YAML drops the description from its ` #` on.",
        );
    }
    if key == "allowed-tools" && ANY_COMMAND.is_in(&field.written) {
        found.add(
            Id::BroadTools,
            line,
            "The skill may run any shell command without asking.",
        );
    }
    let wanted = match key {
        "name" | "description" | "license" if is_nested(value) => "text",
        "compatibility" if !value.as_str().is_some_and(is_short) => "1 to 500 characters of text",
        "metadata"
            if value
                .as_object()
                .is_none_or(|map| map.values().any(is_nested)) =>
        {
            "a map from keys to text"
        }
        "allowed-tools" if value.is_object() || value.is_boolean() => "the names of tools",
        "disable-model-invocation" | "user-invocable" if !is_boolean(value) => "`true` or `false`",
        _ => return,
    };
    found.add(Id::InvalidField, line, format!("`{key}` must be {wanted}."));
}

fn is_lower_case_word(word: &str) -> bool {
    !word.is_empty()
        && word
            .chars()
            .all(|letter| letter.is_alphanumeric() && !letter.is_uppercase())
}

fn is_among(keys: &[&str], field: &Field) -> bool {
    keys.contains(&field.key.as_str())
}

fn is_short(text: &str) -> bool {
    (1..=500).contains(&text.chars().count())
}

fn is_nested(value: &Value) -> bool {
    value.is_array() || value.is_object()
}

fn is_boolean(value: &Value) -> bool {
    value.is_boolean() || value == "true" || value == "false"
}
