//! Parsers of flags' values.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use skilltrial_client::SandboxKind;
use skilltrial_domain::{AgentKind, Usd, is_version};

pub fn number_in(text: &str, least: f64, most: f64) -> Result<f64, String> {
    let number = text
        .trim()
        .parse()
        .ok()
        .filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("give a number from {least} to {most}, with a point for decimals"))
}

/// A percentage in that range, as a fraction.
pub fn percentage(text: &str, least: f64, most: f64) -> Result<f64, String> {
    number_in(text.trim_end_matches('%'), least, most).map(|percent| percent / 100.0)
}

/// Below half a point, the user has more likely written a fraction.
pub fn margin(text: &str) -> Result<f64, String> {
    percentage(text, 0.5, 50.0)
}

pub fn dollars(text: &str) -> Result<Usd, String> {
    number_in(text.trim_start_matches('$'), 1e-6, 1e9).map(Usd::from_dollars)
}

/// A cap that the user gave, which may be `none`.
#[derive(Clone, Copy, PartialEq)]
pub struct Cap(pub Option<Usd>);

pub fn cap(text: &str) -> Result<Cap, String> {
    if text.eq_ignore_ascii_case("none") {
        Ok(Cap(None))
    } else {
        dollars(text).map(|cap| Cap(Some(cap)))
    }
}

pub fn sandbox_kind() -> impl TypedValueParser<Value = SandboxKind> {
    let kinds = SandboxKind::ALL.iter();
    let names = kinds.map(|kind| PossibleValue::new(kind.name()).help(kind.about()));
    PossibleValuesParser::new(names)
        .try_map(|name| SandboxKind::named(&name).ok_or("there is no such sandbox"))
}

pub fn agent(text: &str) -> Result<(AgentKind, Option<String>), String> {
    let text = text.trim().to_lowercase();
    let Some((name, version)) = text.split_once('@') else {
        return Ok((agent_named(&text)?, None));
    };
    let kind = agent_named(name)?;
    if !kind.is_program() {
        return Err(format!("{name} is part of skilltrial, and has no versions"));
    }
    let version = version.trim_start_matches('v');
    if !is_version(version) {
        return Err("give a release's number after the @".to_owned());
    }
    Ok((kind, Some(version.to_owned())))
}

fn agent_named(name: &str) -> Result<AgentKind, String> {
    for kind in AgentKind::NAMED {
        // `claude`, `gemini` and `cursor` are what people call them.
        if kind.name() == name || kind.name().split('-').next() == Some(name) {
            return Ok(kind.clone());
        }
    }
    let names: Vec<_> = AgentKind::NAMED.iter().map(AgentKind::name).collect();
    Err(format!("choose from {}", names.join(", ")))
}

pub fn unpinned_agent(text: &str) -> Result<AgentKind, String> {
    match agent(text)? {
        (kind, None) => Ok(kind),
        _ => Err("only --agent takes a version".to_owned()),
    }
}

pub fn gibibytes(text: &str) -> Result<u64, String> {
    number_in(text, 0.0, 1e6).map(|size| (size * f64::from(1 << 30)) as u64)
}
