//! Verdicts and trials as JUnit XML.

use skilltrial_domain::text::one_line;

use super::xml;
use crate::{ArmSummary, Row, RunView, SCRIPTED_NOTICE, Status, Verdict};

struct Case {
    name: String,
    seconds: f64,
    status: Status,
    message: String,
}

/// A suite of verdicts, in which a skill that hurts fails, and then a suite of trials for each arm.
pub fn junit(run: RunView) -> String {
    let summary = run.summary;
    let completeness = Case {
        name: "the run can be relied on".to_owned(),
        seconds: 0.0,
        status: if summary.is_sound() {
            Status::Passed
        } else {
            Status::Fault
        },
        message: summary.notes.join("\n"),
    };
    let verdicts = [completeness]
        .into_iter()
        .chain(
            summary
                .skill_arms()
                .filter(|arm| arm.comparison.verdict.is_some())
                .map(verdict),
        )
        .collect();
    let trials = summary.skills.iter().map(|arm| {
        (
            format!("trials of {}", arm.skill),
            run.rows_of(&arm.skill).into_iter().map(trial).collect(),
        )
    });
    let suites: Vec<(_, Vec<_>)> = [("verdicts".to_owned(), verdicts)]
        .into_iter()
        .chain(trials)
        .collect();

    let mark = if summary.scripted { "[scripted] " } else { "" };
    let name = |name: &str| xml(&one_line(&format!("{mark}{name}")));
    let mut lines = vec![
        r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_owned(),
        format!(
            r#"<testsuites name="{}" {}>"#,
            name(summary.run_id.as_deref().unwrap_or("skilltrial")),
            totals(suites.iter().flat_map(|(_, cases)| cases))
        ),
    ];
    for (title, cases) in &suites {
        let suite = name(title);
        lines.push(format!(
            r#"  <testsuite name="{suite}" {}>"#,
            totals(cases.iter())
        ));
        lines.extend(cases.iter().map(|case| case.element(&suite)));
        lines.extend(
            summary
                .scripted
                .then(|| format!("    <system-out>{SCRIPTED_NOTICE}</system-out>")),
        );
        lines.push("  </testsuite>".to_owned());
    }
    lines.join("\n") + "\n</testsuites>\n"
}

fn verdict(arm: &ArmSummary) -> Case {
    Case {
        name: format!("{} does not hurt", arm.skill),
        seconds: 0.0,
        status: match arm.comparison.verdict {
            Some(Verdict::Hurts) => Status::Failed,
            Some(_) if arm.comparison.delta.is_none() => Status::Fault,
            Some(Verdict::Invalid) => Status::Fault,
            _ => Status::Passed,
        },
        message: arm.sentence.clone().unwrap_or_default(),
    }
}

fn trial(row: &Row) -> Case {
    let failed = row
        .graders
        .iter()
        .filter(|grade| grade.scored && !grade.pass);
    let causes = failed.map(|grade| format!("{}: {}", grade.name, grade.evidence));
    Case {
        name: format!("{} #{}", row.task, row.trial),
        seconds: row.duration_ms.unwrap_or(0.0) / 1000.0,
        status: row.ending(),
        message: Vec::from_iter(row.error.clone().into_iter().chain(causes)).join("\n"),
    }
}

fn totals<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> String {
    let count = |status| cases.clone().filter(|case| case.status == status).count();
    let failures = count(Status::Failed);
    let errors = count(Status::Fault);
    let (tests, seconds) = cases.fold((0, 0.0), |(count, sum), case| {
        (count + 1, sum + case.seconds)
    });
    format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" time="{seconds:.3}""#)
}

impl Case {
    fn element(&self, suite: &str) -> String {
        let first_line = xml(self.message.lines().next().unwrap_or_default());
        let message = xml(&self.message);
        let finding = match self.status {
            Status::Passed if message.is_empty() => String::new(),
            Status::Passed => format!("<system-out>{message}</system-out>"),
            Status::Failed => format!(r#"<failure message="{first_line}">{message}</failure>"#),
            Status::Fault => format!(r#"<error message="{first_line}">{message}</error>"#),
        };
        let name = xml(&one_line(&self.name));
        let seconds = self.seconds;
        format!(
            r#"    <testcase classname="{suite}" name="{name}" time="{seconds:.3}">{finding}</testcase>"#
        )
    }
}
