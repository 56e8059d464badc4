//! The values of a task's settings. Each is checked as it is parsed, so that an error has a line.

use std::collections::BTreeMap;

use serde::Deserialize;
use skilltrial_domain::{MAX_TIMEOUT_SEC, Variable, Variables, text::clip};

fn within(number: f64, least: f64, most: f64, unit: &str) -> Result<f64, String> {
    if (least..=most).contains(&number) {
        Ok(number)
    } else {
        Err(format!("{number} is not between {least} and {most} {unit}"))
    }
}

/// A time limit, rounded up.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct Seconds(pub u64);

impl TryFrom<f64> for Seconds {
    type Error = String;

    fn try_from(seconds: f64) -> Result<Self, String> {
        Ok(Self(
            within(seconds, 0.001, MAX_TIMEOUT_SEC as f64, "seconds")?.ceil() as u64,
        ))
    }
}

/// A pause, which is written in seconds.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct Millis(pub u64);

impl TryFrom<f64> for Millis {
    type Error = String;

    fn try_from(seconds: f64) -> Result<Self, String> {
        Ok(Self(
            (within(seconds, 0.0, MAX_TIMEOUT_SEC as f64, "seconds")? * 1e3).round() as u64,
        ))
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct Cpus(pub f64);

impl TryFrom<f64> for Cpus {
    type Error = String;

    fn try_from(cpus: f64) -> Result<Self, String> {
        within(cpus, 0.01, 4096.0, "processors").map(Self)
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct Mebibytes(pub u32);

impl TryFrom<f64> for Mebibytes {
    type Error = String;

    fn try_from(size: f64) -> Result<Self, String> {
        Ok(Self(within(size, 32.0, u32::MAX.into(), "MiB")? as u32))
    }
}

/// The older way to give a size: `2G`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Size(pub Mebibytes);

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let upper = text.trim().to_uppercase();
        for (unit, scale) in [('G', 1024.0), ('M', 1.0), ('K', 1.0 / 1024.0)] {
            if let Some(digits) = upper.strip_suffix(unit)
                && let Ok(number) = digits.trim().parse::<f64>()
            {
                return Mebibytes::try_from(number * scale).map(Self);
            }
        }
        Err("a size is a number and then G, M or K".to_owned())
    }
}

/// A path in the sandbox, with no `..`.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct SandboxPath(pub String);

impl TryFrom<String> for SandboxPath {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        let climbs = path.split('/').any(|part| part == "..");
        if climbs || path.trim().is_empty() || path.contains(char::is_control) {
            Err(format!("`{}` is not a path without `..`", clip(&path, 100)))
        } else if path.trim_matches('/').is_empty() {
            Ok(Self("/".to_owned()))
        } else {
            Ok(Self(path.trim_end_matches('/').to_owned()))
        }
    }
}

/// The name of a user or an image.
#[derive(Clone, Deserialize)]
#[serde(try_from = "TextOrNumber")]
pub(super) struct Name(pub String);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a name, or a whole number from 0")]
enum TextOrNumber {
    Number(u32),
    Text(String),
}

impl TryFrom<TextOrNumber> for Name {
    type Error = &'static str;

    fn try_from(value: TextOrNumber) -> Result<Self, Self::Error> {
        let text = match value {
            TextOrNumber::Number(number) => number.to_string(),
            TextOrNumber::Text(text) => text,
        };
        let name = text.trim();
        let has_blank = name.contains(|c: char| c.is_whitespace() || c.is_control());
        if name.is_empty() || name.starts_with('-') || has_blank {
            return Err("expected a name of one word");
        }
        Ok(Self(name.to_owned()))
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct VariableName(pub String);

impl TryFrom<String> for VariableName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if name.is_empty() || name.contains(|c: char| c == '=' || c <= ' ') {
            let name = clip(&name, 100);
            return Err(format!("`{name}` is not the name of a variable"));
        }
        Ok(Self(name))
    }
}

/// An `env` table.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "BTreeMap<VariableName, String>")]
pub(super) struct Env(pub Variables);

impl TryFrom<BTreeMap<VariableName, String>> for Env {
    type Error = String;

    fn try_from(table: BTreeMap<VariableName, String>) -> Result<Self, String> {
        let mut variables = Variables::new();
        for (VariableName(name), text) in table {
            if text.contains('\0') {
                return Err(format!("the value of `{name}` has a NUL character"));
            }
            variables.insert(name, host_variable(&text).unwrap_or(Variable::Text(text)));
        }
        Ok(Self(variables))
    }
}

/// Harbor expands a value only if all of it is `${NAME}` or `${NAME:-default}`.
fn host_variable(text: &str) -> Option<Variable> {
    let inside = text.strip_prefix("${")?.strip_suffix('}')?;
    let (name, default) = match inside.split_once(":-") {
        Some((name, default)) => (name, Some(default.to_owned())),
        None => (inside, None),
    };
    if name.is_empty() || name.contains([':', '}']) || inside.contains('\n') {
        return None;
    }
    Some(Variable::Host {
        name: name.to_owned(),
        default,
    })
}
