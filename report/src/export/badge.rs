//! One skill's verdict as an SVG badge.

use skilltrial_domain::{
    Problem,
    text::{clip, one_line},
};

use super::xml;
use crate::{ArmSummary, Summary, Verdict, figures};

const GREY: &str = "#656d76";

/// The badge of that skill, or of the run's only one. It never shows Δ without its interval.
pub fn badge(summary: &Summary, skill: Option<&str>) -> Result<String, Problem> {
    let arm = match (skill, &Vec::from_iter(summary.skill_arms())[..]) {
        (Some(name), _) => summary.arm(name)?,
        (None, [only]) => only,
        (None, []) => {
            return Err(Problem::new(
                "the run has no results of a skill",
                "leave out --badge",
            ));
        }
        (None, _) => {
            return Err(Problem::new(
                "a badge is of one skill",
                "name one of the run's with --skill",
            ));
        }
    };
    let (finding, colour) = finding(arm, summary);
    let (finding, colour) = if summary.scripted {
        (format!("scripted: {finding}"), GREY)
    } else {
        (finding, colour)
    };
    let name = one_line(clip(&arm.skill, 40));
    let [left, right] = [&name, &finding].map(|text| width(text) + 12);
    let label = |text: &str, start: usize, room: usize| {
        let x = start + 6;
        let length = room - 12;
        format!(
            r#"<text x="{x}" y="14" textLength="{length}">{}</text>"#,
            xml(text)
        )
    };
    let whole = left + right;
    let title = xml(&format!("{name}: {finding}"));
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{whole}" height="20" role="img" aria-label="{title}">
<title>{title}</title>
<rect width="{whole}" height="20" rx="3" fill="{colour}"/>
<path d="M3 0H{left}V20H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3" fill="#32383f"/>
<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">{}{}</g>
</svg>
"##,
        label(&name, 0, left),
        label(&finding, left, right),
    ))
}

fn finding(arm: &ArmSummary, summary: &Summary) -> (String, &'static str) {
    let (verdict, delta) = match (arm.comparison.verdict, arm.comparison.delta) {
        _ if summary.incomplete => return ("incomplete".to_owned(), GREY),
        (Some(Verdict::Invalid), _) => return ("invalid".to_owned(), GREY),
        (Some(verdict), Some(delta)) if arm.comparison.withheld.is_none() => (verdict, delta),
        _ => return ("no verdict".to_owned(), GREY),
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

/// Near enough, in pixels. `textLength` then makes it true in any font.
fn width(text: &str) -> usize {
    let pixels = |character| match character {
        ' ' | ',' | '.' | ':' | '[' | ']' | '-' | 'f' | 'i' | 'j' | 'l' | 'r' | 't' => 4,
        '+' | 'm' | 'w' => 10,
        ..='\u{2e7f}' => 7,
        _ => 11,
    };
    text.chars().map(pixels).sum()
}
