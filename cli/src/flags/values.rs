//! Parsers of flags' values.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use skilltrial_client::SandboxKind;
use skilltrial_domain::{AgentKind, Usd};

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

/// `0.2` could mean a fifth or a fifth of a point, so it is refused.
pub fn whole_percentage(text: &str, least: f64) -> Result<f64, String> {
    let fraction = percentage(text, least, 100.0)?;
    if fraction != 0.0 && fraction.abs() < 0.01 {
        return Err("give it out of 100, such as 20, and not as a fraction".to_owned());
    }
    Ok(fraction)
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

pub fn unpinned_agent(text: &str) -> Result<AgentKind, String> {
    match AgentKind::parse(text)? {
        (kind, None) => Ok(kind),
        _ => Err("only --agent takes a version".to_owned()),
    }
}

pub fn agent_file(path: &str) -> Result<AgentKind, String> {
    skilltrial_client::internal::agent_in_file(path.as_ref())
        .map_err(|problem| skilltrial_domain::text::printable(&problem.with_remedy()))
}

pub fn gibibytes(text: &str) -> Result<u64, String> {
    number_in(text, 0.0, 1e6).map(|size| (size * f64::from(1 << 30)) as u64)
}
