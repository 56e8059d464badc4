//! One skill's verdict as an SVG badge.

use skilltrial_domain::{
    Problem,
    text::{clip, one_line},
};

use super::legal_in_xml;
use crate::{ArmSummary, Summary, Verdict, figures};

const GREY: &str = "#656d76";

/// The pixels on each side of a text.
const PADDING: usize = 6;

/// The badge of that skill, or of the run's only one. It never shows Δ without its interval.
pub fn badge(summary: &Summary, skill: Option<&str>) -> Result<String, Problem> {
    let arm = match skill {
        Some(name) => summary.arm(name)?,
        None => only_skill(summary)?,
    };
    let (mut finding, mut colour) = finding(arm, summary);
    if summary.scripted {
        finding = format!("scripted: {finding}");
        colour = GREY;
    }
    let name = one_line(clip(&arm.skill, 40));
    let left = width(&name) + 2 * PADDING;
    let whole = left + width(&finding) + 2 * PADDING;
    let title = xml(&format!("{name}: {finding}"));
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{whole}" height="20" role="img" aria-label="{title}">
<title>{title}</title>
<rect width="{whole}" height="20" rx="3" fill="{colour}"/>
<path d="M3 0H{left}V20H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3" fill="#32383f"/>
<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">{}{}</g>
</svg>
"##,
        label(&name, 0),
        label(&finding, left),
    ))
}

fn only_skill(summary: &Summary) -> Result<&ArmSummary, Problem> {
    match Vec::from_iter(summary.skill_arms())[..] {
        [only] => Ok(only),
        [] => Err(Problem::new(
            "the run has no results of a skill",
            "leave out --badge",
        )),
        _ => Err(Problem::new(
            "a badge is of one skill",
            "name one of the run's with --skill",
        )),
    }
}

/// The text of the right half, and its colour.
fn finding(arm: &ArmSummary, summary: &Summary) -> (String, &'static str) {
    let comparison = &arm.comparison;
    if summary.incomplete {
        return ("incomplete".to_owned(), GREY);
    }
    if comparison.verdict == Some(Verdict::Invalid) {
        return ("invalid".to_owned(), GREY);
    }
    let (Some(verdict), Some(delta), None) =
        (comparison.verdict, comparison.delta, comparison.withheld)
    else {
        return ("no verdict".to_owned(), GREY);
    };
    let colour = match verdict {
        Verdict::Helps => "#1a7f37",
        Verdict::Hurts => "#cf222e",
        Verdict::Equivalent => "#0969da",
        Verdict::Inconclusive | Verdict::Invalid => GREY,
    };
    (
        format!("{} {}", verdict.name(), figures::estimate(delta)),
        colour,
    )
}

fn label(text: &str, start: usize) -> String {
    let x = start + PADDING;
    let length = width(text);
    let text = xml(text);
    format!(r#"<text x="{x}" y="14" textLength="{length}">{text}</text>"#)
}

/// Text for an element or an attribute.
fn xml(text: &str) -> String {
    quick_xml::escape::escape(legal_in_xml(text)).into_owned()
}

/// Near enough, in pixels. `textLength` then makes it true in any font.
fn width(text: &str) -> usize {
    text.chars().map(character_width).sum()
}

fn character_width(character: char) -> usize {
    match character {
        ' ' | ',' | '.' | ':' | '[' | ']' | '-' | 'f' | 'i' | 'j' | 'l' | 'r' | 't' => 4,
        '+' | 'm' | 'w' => 10,
        ..='\u{2e7f}' => 7,
        _ => 11,
    }
}
