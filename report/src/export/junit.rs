//! Verdicts and trials as JUnit XML.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use skilltrial_domain::text::one_line;

use super::legal_in_xml;
use crate::{
    ArmSummary, Row, RunView, SCRIPTED_NOTICE, Status, Summary, Verdict, notice::scripted_mark,
};

/// A suite of verdicts, in which a skill that hurts fails, and then a suite of trials for each arm.
pub fn junit(run: RunView) -> String {
    let summary = run.summary;
    let run_id = summary.run_id.as_deref().unwrap_or("skilltrial");
    let mut report = Report::new(marked_name(run_id, summary));

    let mut verdicts = vec![soundness_case(summary)];
    for arm in summary.skill_arms() {
        if let Some(verdict) = arm.comparison.verdict {
            verdicts.push(verdict_case(arm, verdict));
        }
    }
    report.add_test_suite(suite("verdicts", verdicts, summary));
    for arm in &summary.skills {
        let title = format!("trials of {}", arm.skill);
        let trials = run.rows_of(&arm.skill).into_iter().map(trial_case);
        report.add_test_suite(suite(&title, trials.collect(), summary));
    }

    let time = total(report.test_suites.iter().filter_map(|suite| suite.time));
    report.set_time(time);
    report.to_string().expect("text can be written to memory")
}

fn suite(title: &str, cases: Vec<TestCase>, summary: &Summary) -> TestSuite {
    let name = marked_name(title, summary);
    let mut suite = TestSuite::new(&name);
    suite.set_time(total(cases.iter().filter_map(|case| case.time)));
    for mut case in cases {
        case.set_classname(&name);
        suite.add_test_case(case);
    }
    if summary.scripted {
        suite.set_system_out(SCRIPTED_NOTICE);
    }
    suite
}

fn soundness_case(summary: &Summary) -> TestCase {
    let status = if summary.is_sound() {
        Status::Passed
    } else {
        Status::Fault
    };
    case(
        "the run can be relied on",
        status,
        &summary.notes.join("\n"),
    )
}

fn verdict_case(arm: &ArmSummary, verdict: Verdict) -> TestCase {
    let status = if verdict == Verdict::Hurts {
        Status::Failed
    } else if verdict == Verdict::Invalid || arm.comparison.delta.is_none() {
        Status::Fault
    } else {
        Status::Passed
    };
    let name = format!("{} does not hurt", arm.skill);
    case(&name, status, arm.sentence.as_deref().unwrap_or_default())
}

fn trial_case(row: &Row) -> TestCase {
    let mut causes = Vec::from_iter(row.error.clone());
    for grade in &row.graders {
        if grade.scored && !grade.pass {
            causes.push(format!("{}: {}", grade.name, grade.evidence));
        }
    }
    let name = format!("{} #{}", row.task, row.trial);
    let mut case = case(&name, row.ending(), &causes.join("\n"));
    let seconds = row.duration_ms.unwrap_or(0.0) / 1000.0;
    // Another tool's results may hold any number.
    case.set_time(Duration::try_from_secs_f64(seconds).unwrap_or_default());
    case
}

fn case(name: &str, status: Status, message: &str) -> TestCase {
    // quick-junit removes tabs, which would join the words on either side.
    let message = legal_in_xml(message).replace('\t', " ");
    let outcome = match status {
        Status::Passed => TestCaseStatus::success(),
        Status::Failed => non_success(NonSuccessKind::Failure, &message),
        Status::Fault => non_success(NonSuccessKind::Error, &message),
    };
    let mut case = TestCase::new(legal_in_xml(&one_line(name)), outcome);
    case.set_time(Duration::ZERO);
    if status == Status::Passed && !message.is_empty() {
        case.set_system_out(message);
    }
    case
}

fn non_success(kind: NonSuccessKind, message: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(message.lines().next().unwrap_or_default());
    status.set_description(message);
    status
}

fn marked_name(name: &str, summary: &Summary) -> String {
    let mark = scripted_mark(summary.scripted);
    legal_in_xml(&one_line(&format!("{mark}{name}")))
}

fn total(times: impl Iterator<Item = Duration>) -> Duration {
    times.fold(Duration::ZERO, Duration::saturating_add)
}
