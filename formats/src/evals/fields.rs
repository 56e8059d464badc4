//! The keys of one object, each of which must be taken by some reader or accounted for.

use serde_json::{Map, Value};
use skilltrial_domain::{as_text, text::clip};

/// An object whose keys are in `snake_case`, however they were written. Readers take keys out of it.
#[derive(Clone)]
pub(super) struct Fields(Map<String, Value>);

impl Fields {
    pub fn of(object: &Map<String, Value>) -> Self {
        let entries = object.iter();
        Self(
            entries
                .map(|(key, value)| (snake_case(key), value.clone()))
                .collect(),
        )
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key)
    }

    pub fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter()
            .any(|key| self.0.get(*key).is_some_and(|value| !is_blank(value)))
    }

    /// Adds the keys of the object under `key` to its own.
    pub fn lift(&mut self, key: &str) {
        let Some(Value::Object(inner)) = self.0.get(key) else {
            return;
        };
        let inner = Self::of(inner);
        if inner.0.keys().all(|key| !self.has_any(&[key])) {
            self.0.shift_remove(key);
            self.0.extend(inner.0);
        }
    }

    /// The value of that key, even if it is null.
    pub fn take_raw(&mut self, key: &str) -> Option<Value> {
        self.0.shift_remove(key)
    }

    /// The first of those keys that is not blank, with its value.
    pub fn take<'a>(&mut self, keys: &[&'a str]) -> Option<(&'a str, Value)> {
        let key = keys.iter().find(|key| self.has_any(&[key]))?;
        Some((key, self.take_raw(key)?))
    }

    /// The values of all those keys. A list gives each of its items.
    pub fn take_items(&mut self, keys: &[&str]) -> Vec<Value> {
        let mut all = Vec::new();
        while let Some((_, value)) = self.take(keys) {
            all.extend(items_of(value));
        }
        all
    }

    pub fn take_texts(&mut self, keys: &[&str]) -> Vec<String> {
        self.take_items(keys).iter().map(as_text).collect()
    }

    pub fn take_text(&mut self, keys: &[&str]) -> Result<Option<String>, String> {
        match self.take(keys) {
            None => Ok(None),
            Some((_, Value::String(text))) => Ok(Some(text)),
            Some((key, _)) => Err(format!("`{key}` must be text")),
        }
    }

    pub fn take_flag(&mut self, keys: &[&str]) -> Result<Option<bool>, String> {
        let Some((key, value)) = self.take(keys) else {
            return Ok(None);
        };
        let flag = as_text(&value).trim().to_lowercase().parse();
        flag.map(Some)
            .map_err(|_| format!("`{key}` must be true or false"))
    }

    pub fn take_number(&mut self, keys: &[&str]) -> Result<Option<f64>, String> {
        let Some((key, value)) = self.take(keys) else {
            return Ok(None);
        };
        match as_text(&value).trim().parse::<f64>() {
            Ok(number) if (0.0..=1e9).contains(&number) => Ok(Some(number)),
            _ => Err(format!(
                "`{key}` is `{}`, and must be a number",
                clip(&as_text(&value), 40)
            )),
        }
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        if let Some(value) = self.take_raw(from) {
            self.0.insert(to.to_owned(), value);
        }
    }

    pub fn discard(&mut self, keys: &[&str]) {
        self.0.retain(|key, _| !keys.contains(&key.as_str()));
    }

    /// What no reader has taken, unless it is blank.
    pub fn into_rest(self) -> impl Iterator<Item = (String, Value)> {
        self.0.into_iter().filter(|(_, value)| !is_blank(value))
    }
}

pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// A list's items that are not blank, or else the value itself.
pub(super) fn items_of(value: Value) -> Vec<Value> {
    let mut items = match value {
        Value::Array(items) => items,
        single => vec![single],
    };
    items.retain(|item| !is_blank(item));
    items
}

pub(super) fn snake_case(key: &str) -> String {
    let mut snake = String::new();
    let mut follows_lower_case = false;
    for character in key.trim().chars() {
        if follows_lower_case && character.is_uppercase() {
            snake.push('_');
        }
        follows_lower_case = character.is_lowercase();
        snake.extend(character.to_lowercase());
    }
    snake.replace(['-', ' '], "_")
}

/// Whether any word of a key begins with one of the stems.
pub(super) fn has_stem(key: &str, stems: &[&str]) -> bool {
    let mut words = key.split('_');
    words.any(|word| stems.iter().any(|stem| word.starts_with(stem)))
}

/// Whether a key that no reader knows is named like one that would change a grade.
pub(super) fn sounds_graded(key: &str) -> bool {
    const STEMS: [&str; 21] = [
        "accept", "anti", "assert", "check", "contain", "criteri", "expect", "fail", "forbid",
        "golden", "grad", "judge", "must", "pass", "prohibit", "requir", "rubric", "scor",
        "should", "success", "valid",
    ];
    has_stem(key, &STEMS)
}
