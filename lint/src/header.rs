//! The front matter, with the lines that its keys are on.

use std::collections::HashMap;

use serde_json::{Map, Value};
use skilltrial_formats::front_matter::{Flaw, parse_skill_file};

/// The front matter of a file, as far as it can be made out.
#[derive(Default)]
pub(crate) struct Header {
    pub name: Option<String>,
    pub description: String,
    pub flaw: Option<Flaw>,
    pub manual_only: bool,
    /// Blank lines before the opening fence.
    pub leading_lines: usize,
    /// The offset at which the body starts.
    pub end: usize,
    /// The top-level keys, in order.
    pub fields: Vec<Field>,
}

pub(crate) struct Field {
    pub key: String,
    pub line: u32,
    /// All that follows the colon, over however many lines.
    pub written: String,
    /// `None` if strict YAML rejects it.
    pub value: Option<Value>,
}

impl Header {
    /// Instructions may have front matter too. It is passed over, and not read.
    pub fn parse(text: &str, is_skill: bool) -> Self {
        let blank = text
            .split_inclusive('\n')
            .take_while(|line| line.trim().is_empty());
        let leading_lines = blank.clone().count();
        let start: usize = blank.map(str::len).sum();
        let fenced = between_fences(&text[start..]);
        let end = fenced.map_or(0, |(_, length)| start + length);
        let mut header = Self {
            leading_lines,
            end,
            ..Self::default()
        };
        if !is_skill {
            return header;
        }
        let front = fenced.map_or("", |(front, _)| front);
        match parse_skill_file(&text[start..]) {
            Ok(file) => {
                header.fields = fields(front, leading_lines, file.needs_quotes);
                header.name = file.name;
                header.description = file.description;
                header.manual_only = file.manual_only;
            }
            Err(flaw) => {
                if flaw == Flaw::MissingDescription {
                    header.fields = fields(front, leading_lines, true);
                    let name = header
                        .field("name")
                        .and_then(|name| name.value.as_ref()?.as_str());
                    header.name = name.map(str::to_owned);
                }
                header.flaw = Some(flaw);
            }
        }
        header
    }

    pub fn field(&self, key: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.key == key)
    }

    pub fn line_of(&self, key: &str) -> u32 {
        self.field(key).map_or(1, |field| field.line)
    }
}

/// The text between the fences, and the length up to the end of the second.
fn between_fences(text: &str) -> Option<(&str, usize)> {
    let mut lines = text.split_inclusive('\n');
    let start = lines.next().filter(|line| line.trim_end() == "---")?.len();
    let mut end = start;
    for line in lines {
        if line.trim_end() == "---" {
            return Some((&text[start..end], end + line.len()));
        }
        end += line.len();
    }
    None
}

/// With `one_by_one`, each field is parsed alone, so that a bad one does not hide the others.
fn fields(front: &str, leading_lines: usize, one_by_one: bool) -> Vec<Field> {
    let mut fields: Vec<Field> = Vec::new();
    for (line, text) in (leading_lines as u32 + 2..).zip(front.split_inclusive('\n')) {
        let is_top = !text.starts_with([' ', '\t', '#', '-', '{']);
        if is_top && let Some((key, written)) = text.split_once(':') {
            let key = key.trim().trim_matches(['"', '\'']).to_owned();
            fields.push(Field {
                key,
                line,
                written: written.to_owned(),
                value: None,
            });
        } else if let Some(field) = fields.last_mut() {
            field.written.push_str(text);
        }
    }
    let mut together: HashMap<_, _> = parse_strictly(front).into_iter().collect();
    for field in &mut fields {
        field.value = together.remove(&field.key);
        if one_by_one && field.value.is_none() {
            field.value = parse_strictly(&format!("key:{}", field.written)).remove("key");
        }
    }
    fields
}

/// Empty if strict YAML rejects it.
fn parse_strictly(yaml: &str) -> Map<String, Value> {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(yaml, options).unwrap_or_default()
}
