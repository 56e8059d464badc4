//! The assertions that code decides: texts in the answer, files in the workspace, and commands.

use serde_json::Value;
use skilltrial_bundle::{Globs, is_inside};
use skilltrial_domain::{Bounds, Check, MAX_TIMEOUT_SEC, Pattern, Target, as_text};

use super::{
    fields::{Fields, items_of},
    patterns::{literal, translated},
};

const COMMAND_TIMEOUT_SEC: f64 = 300.0;

/// For one assertion: its paths times its texts.
const MAX_SEARCHES: usize = 1000;

const TEXT_KEYS: [&str; 11] = [
    "value",
    "values",
    "phrase",
    "phrases",
    "substring",
    "substrings",
    "needle",
    "keywords",
    "expected",
    "contains",
    "content",
];
const PATTERN_KEYS: [&str; 4] = ["pattern", "patterns", "regex", "content_pattern"];
const PATH_KEYS: [&str; 5] = ["path", "paths", "glob", "file", "files"];

/// How many of several texts must be found.
#[derive(Clone, Copy, PartialEq)]
enum Quantity {
    All,
    Any,
    None,
}

/// What a type of assertion looks at.
#[derive(Clone, Copy)]
enum Kind {
    /// The answer, for plain texts. A `pattern` is a regular expression all the same.
    Texts(Quantity),
    /// The answer, for regular expressions.
    Patterns(Quantity),
    /// All that the agent said and did, for regular expressions.
    Transcript(Quantity),
    Files(Bounds),
    /// Whether they must exist.
    Folders(bool),
    FileHolds(Bounds),
    FileCount,
    Command,
}

impl Kind {
    /// The kind that holds when what this one looks for is not there.
    fn turned(self) -> Option<Self> {
        Some(match self {
            Self::Texts(Quantity::All | Quantity::Any) => Self::Texts(Quantity::None),
            Self::Patterns(Quantity::All | Quantity::Any) => Self::Patterns(Quantity::None),
            Self::Transcript(Quantity::All) => Self::Transcript(Quantity::None),
            Self::Files(Bounds::SOME) => Self::Files(Bounds::NONE),
            Self::Folders(true) => Self::Folders(false),
            Self::FileHolds(Bounds::SOME) => Self::FileHolds(Bounds::NONE),
            _ => return None,
        })
    }
}

fn kind_of(name: &str) -> Option<Kind> {
    let name = ["output_", "response_", "text_"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        .unwrap_or(name);
    Some(match name {
        "contains" | "contains_all" | "contains_phrase" | "contains_text" | "includes"
        | "must_contain" | "should_contain" | "required_text" | "icontains" => {
            Kind::Texts(Quantity::All)
        }
        "contains_any" | "must_contain_any" => Kind::Texts(Quantity::Any),
        "not_contains" | "not_contain" | "does_not_contain" | "contains_none" | "excludes"
        | "absent" | "must_not_contain" | "should_not_contain" | "forbidden_text"
        | "not_icontains" => Kind::Texts(Quantity::None),
        "regex" | "matches" | "matches_all" | "matches_regex" | "regex_match"
        | "contains_pattern" | "contains_regex" | "grep" | "grep_all" | "must_match" => {
            Kind::Patterns(Quantity::All)
        }
        "matches_any" | "grep_any" => Kind::Patterns(Quantity::Any),
        "not_regex" | "not_matches" | "not_contains_pattern" | "grep_none" | "must_not_match" => {
            Kind::Patterns(Quantity::None)
        }
        "transcript_regex" => Kind::Transcript(Quantity::All),
        "file_exists" | "files_exist" | "path_exists" | "file_matches_glob" => {
            Kind::Files(Bounds::SOME)
        }
        "file_not_exists" | "file_absent" | "path_absent" => Kind::Files(Bounds::NONE),
        "dir_exists" | "directory_exists" => Kind::Folders(true),
        "dir_not_exists" => Kind::Folders(false),
        "file_contains" | "path_text_contains" => Kind::FileHolds(Bounds::SOME),
        "file_not_contains" => Kind::FileHolds(Bounds::NONE),
        "max_file_count" => Kind::FileCount,
        "command_succeeds" | "command" => Kind::Command,
        _ => return None,
    })
}

/// Whether code decides assertions of that type.
pub(super) fn is_type(name: &str) -> bool {
    kind_of(name).is_some()
}

/// Whether an assertion's `text` is what to look for, and not a sentence about that.
pub(super) fn text_is_operand(name: &str, fields: &Fields) -> bool {
    let Some(text) = fields.get("text").and_then(Value::as_str) else {
        return false;
    };
    let is_one_word = text.is_ascii() && !text.trim().contains(' ');
    let has_other = fields.has_any(&TEXT_KEYS) || fields.has_any(&PATTERN_KEYS);
    match kind_of(name) {
        Some(Kind::FileHolds(_)) => {
            !has_other && (fields.has_any(&["description"]) || !is_sentence(text))
        }
        Some(Kind::Texts(_) | Kind::Patterns(_)) => !has_other && is_one_word,
        _ => false,
    }
}

fn is_sentence(text: &str) -> bool {
    let is_prose = |c: char| c.is_alphabetic() || " ,.'".contains(c);
    text.starts_with(char::is_uppercase)
        && text.split(' ').count() > 3
        && text.chars().all(is_prose)
}

/// Whether an assertion has something that only code could look for.
pub(super) fn has_operand(fields: &Fields) -> bool {
    fields.has_any(&TEXT_KEYS)
        || fields.has_any(&PATTERN_KEYS)
        || fields.has_any(&PATH_KEYS)
        || fields.has_any(&["command", "max"])
}

/// Reads a condition that is written as `TYPE: VALUE`.
pub(super) fn read_short(name: &str, value: Value) -> Result<Check, String> {
    let mut checks = Vec::new();
    let (objects, plain): (Vec<_>, Vec<_>) =
        items_of(value).into_iter().partition(Value::is_object);
    for object in objects.iter().filter_map(Value::as_object) {
        let mut fields = Fields::of(object);
        checks.push(read(name, &mut fields)?);
        refuse_rest(name, fields)?;
    }
    if !plain.is_empty() {
        let object = [("value".to_owned(), Value::Array(plain))]
            .into_iter()
            .collect();
        checks.push(read(name, &mut Fields::of(&object))?);
    }
    if checks.is_empty() {
        return Err(nothing_to_look_for(name));
    }
    Ok(all_of(checks))
}

fn nothing_to_look_for(name: &str) -> String {
    format!("a `{name}` assertion has no `value` or `pattern` to look for")
}

/// Any further key could change what the check means.
pub(super) fn refuse_rest(name: &str, fields: Fields) -> Result<(), String> {
    match fields.into_rest().next() {
        Some((key, _)) => Err(format!(
            "the key `{key}` of a `{name}` assertion is not supported"
        )),
        None => Ok(()),
    }
}

/// Takes an assertion's operands out of its `fields`.
pub(super) fn read(name: &str, fields: &mut Fields) -> Result<Check, String> {
    let kind = kind_of(name).ok_or(format!("the assertion type `{name}` is not supported"))?;
    let checks = match take_expectation(fields, kind)? {
        Kind::Texts(quantity) => {
            let patterns = take_patterns(fields, Reading::TextsInAnyCase)?;
            in_text(patterns, quantity, &Target::LastMessage)
        }
        Kind::Patterns(quantity) => {
            let patterns = take_patterns(fields, Reading::Patterns)?;
            in_text(patterns, quantity, &Target::LastMessage)
        }
        Kind::Transcript(quantity) => {
            let patterns = take_patterns(fields, Reading::Patterns)?;
            in_text(patterns, quantity, &Target::Actions)
        }
        Kind::Files(count) => {
            let paths = take_paths(fields, &["value", "values"])?;
            in_files(&paths, take_patterns(fields, Reading::Texts)?, count)?
        }
        Kind::Folders(exists) => {
            let paths = take_paths(fields, &["value", "values"])?.into_iter();
            paths.map(|path| Check::Folder { path, exists }).collect()
        }
        Kind::FileHolds(count) => {
            let paths = take_paths(fields, &[])?;
            let patterns = take_patterns(fields, Reading::Texts)?;
            if patterns.is_empty() {
                return Err(nothing_to_look_for(name));
            }
            let mut checks = in_files(&paths, Vec::new(), Bounds::SOME)?;
            checks.extend(in_files(&paths, patterns, count)?);
            checks
        }
        Kind::FileCount => {
            let most = fields.take_number(&["max"])?.ok_or("`max` is missing")?;
            let count = Bounds {
                min: 1,
                max: Some(most as u64),
            };
            in_files(&take_paths(fields, &[])?, Vec::new(), count)?
        }
        Kind::Command => take_commands(fields)?,
    };
    if checks.is_empty() {
        return Err(nothing_to_look_for(name));
    }
    Ok(all_of(checks))
}

/// One check that holds when all those do.
pub(super) fn all_of(checks: Vec<Check>) -> Check {
    let mut parts: Vec<_> = checks.iter().flat_map(Check::parts).cloned().collect();
    if parts.len() == 1 {
        parts.remove(0)
    } else {
        Check::All(parts)
    }
}

/// What a `value` is taken for.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Texts,
    /// A phrase is the same phrase at the start of a sentence.
    TextsInAnyCase,
    Patterns,
}

fn take_patterns(fields: &mut Fields, reading: Reading) -> Result<Vec<Pattern>, String> {
    let is_case_sensitive = fields.take_flag(&["case_sensitive"])?;
    let ignores_case = fields.take_flag(&["ignore_case", "case_insensitive"])?;
    let ignores_case = ignores_case.or(is_case_sensitive.map(|is_sensitive| !is_sensitive));
    let mut flags = fields.take_text(&["flags"])?.unwrap_or_default();
    if ignores_case == Some(true) && !flags.contains('i') {
        flags.push('i');
    }

    let mut patterns = Vec::new();
    for item in fields.take_items(&TEXT_KEYS) {
        if item.is_boolean() {
            return Err(format!(
                "`{item}` is given where a text to look for belongs"
            ));
        }
        let text = as_text(&item);
        patterns.push(match reading {
            Reading::Patterns => translated(&text, &flags)?,
            Reading::TextsInAnyCase if ignores_case.is_none() => literal(&text, "i")?,
            Reading::Texts | Reading::TextsInAnyCase => literal(&text, &flags)?,
        });
    }
    // Under a type that says "contains", a pattern is searched for line by line, as `grep` would.
    if reading != Reading::Patterns && !flags.contains('m') {
        flags.push('m');
    }
    for source in fields.take_texts(&PATTERN_KEYS) {
        patterns.push(translated(&source, &flags)?);
    }
    Ok(patterns)
}

/// `expect: absent` and `expected: false` turn an assertion round.
fn take_expectation(fields: &mut Fields, kind: Kind) -> Result<Kind, String> {
    let is_flag = fields.get("expected").is_some_and(Value::is_boolean);
    let key = if is_flag { "expected" } else { "expect" };
    let Some((_, value)) = fields.take(&[key]) else {
        return Ok(kind);
    };
    let said = as_text(&value).to_lowercase();
    let kind = match said.as_str() {
        "true" => Some(kind),
        "present" | "exists" => kind.turned().and(Some(kind)),
        "absent" | "not_exists" | "false" => kind.turned(),
        _ => None,
    };
    kind.ok_or(format!("`{key}: {said}` is not supported there"))
}

fn in_text(patterns: Vec<Pattern>, quantity: Quantity, target: &Target) -> Vec<Check> {
    let count = if quantity == Quantity::None {
        Bounds::NONE
    } else {
        Bounds::SOME
    };
    let checks = patterns.into_iter().map(|pattern| Check::Regex {
        pattern,
        target: target.clone(),
        count,
    });
    let checks = Vec::from_iter(checks);
    if quantity == Quantity::Any && checks.len() > 1 {
        return vec![Check::Any(checks)];
    }
    checks
}

fn take_paths(fields: &mut Fields, other_keys: &[&str]) -> Result<Vec<String>, String> {
    let mut written = fields.take_texts(&PATH_KEYS);
    if written.is_empty() {
        written = fields.take_texts(other_keys);
    }
    let mut paths = Vec::new();
    for path in &written {
        let path = match path.trim().trim_start_matches("./").trim_end_matches('/') {
            "." | "" => "**",
            path => path,
        };
        if !is_inside(path) || path.starts_with('~') {
            return Err(format!(
                "an assertion names `{path}`, which is outside the workspace"
            ));
        }
        if path.split('/').next() == Some(".git") {
            return Err(format!(
                "an assertion names `{path}`, which only a `command_succeeds` can see"
            ));
        }
        let glob = Vec::from_iter(path.split('/').map(as_glob)).join("/");
        Globs::new(&[&glob]).map_err(|error| error.to_string())?;
        paths.push(glob);
    }
    Ok(paths)
}

/// Brackets are far more often a route's folder, as in `app/[id]`, than a class.
fn as_glob(name: &str) -> String {
    if name.contains(['*', '?', '{', '}', ',']) {
        name.to_owned()
    } else {
        Globs::escape(name)
    }
}

fn in_files(paths: &[String], patterns: Vec<Pattern>, count: Bounds) -> Result<Vec<Check>, String> {
    if paths.len() * patterns.len() > MAX_SEARCHES {
        return Err(format!(
            "an assertion's paths times its values are over {MAX_SEARCHES}"
        ));
    }
    let mut patterns: Vec<_> = patterns.into_iter().map(Some).collect();
    if patterns.is_empty() {
        patterns.push(None);
    }
    let mut checks = Vec::new();
    for path in paths {
        for pattern in &patterns {
            checks.push(Check::Files {
                path: path.clone(),
                pattern: pattern.clone(),
                count,
            });
        }
    }
    Ok(checks)
}

fn take_commands(fields: &mut Fields) -> Result<Vec<Check>, String> {
    let timeout = fields.take_number(&["timeout_seconds", "timeout"])?;
    let timeout_sec = (timeout.unwrap_or(COMMAND_TIMEOUT_SEC) as u64).clamp(1, MAX_TIMEOUT_SEC);
    let commands = fields.take_texts(&["command", "value"]).into_iter();
    Ok(commands
        .map(|command| Check::Command {
            command,
            timeout_sec,
        })
        .collect())
}
