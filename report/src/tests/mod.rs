mod across_runs;
mod cases;
mod caveats;
mod decisions;
mod fields;
mod growth;
mod outputs;
mod snapshots;
mod why;

use skilltrial_domain::{Grade, Group};

use super::*;

/// One task for each word: `+` a pass, `-` a failure, `!` a fault.
fn rows(arm: &str, tasks: &str) -> Vec<Row> {
    let mut rows = Vec::new();
    for (task, marks) in tasks.split(' ').enumerate() {
        for (trial, mark) in (1..).zip(marks.chars()) {
            rows.push(Row {
                skill: arm.to_owned(),
                task: format!("t{task}"),
                trial,
                pass: mark == '+',
                error: (mark == '!').then(|| "harness: gone".to_owned()),
                ..Row::default()
            });
        }
    }
    rows
}

/// The marks of one task, for that many tasks.
fn repeated(marks: &str, tasks: usize) -> String {
    vec![marks; tasks].join(" ")
}

fn view<'a>(summary: &'a Summary, rows: &'a [Row]) -> RunView<'a> {
    RunView {
        summary,
        rows,
        meta: None,
    }
}

fn report_of(rows: &[Row]) -> String {
    terminal(&summarize(rows, None))
}

fn compare(skill: &str, baseline: &str) -> ArmSummary {
    summarize(&[rows("s", skill), rows("none", baseline)].concat(), None)
        .skills
        .remove(1)
}

#[test]
fn the_sentence_gives_both_intervals() {
    let arm = compare(
        "+++++ ++++- +++++ +++-- +++++ ++---",
        "++--- +---- ++++- ----- +++-- ++---",
    );
    let expected = "s helps: +40 points of pass rate on 6 tasks, 95% interval [+18, +60]. \
        On tasks like these: [+13, +67].";
    assert_eq!(arm.sentence.unwrap(), expected);
}

#[test]
fn an_unsolved_suite_is_not_sent_for_more_trials() {
    assert!(
        compare("-- --", "-- --")
            .sentence
            .unwrap()
            .ends_with("use easier ones.")
    );
    assert!(
        compare("+- --", "-- --")
            .sentence
            .unwrap()
            .contains("would decide it")
    );
}

#[test]
fn faults_count_in_no_rate_and_too_many_void_the_verdict() {
    let one_in_five = compare("----! ----!", "+++++ +++++");
    assert_eq!(
        (
            one_in_five.n,
            one_in_five.excluded,
            one_in_five.comparison.verdict
        ),
        (8, 2, Some(Verdict::Hurts))
    );
    assert_eq!(
        compare("---!! ----!", "+++++ +++++").comparison.verdict,
        Some(Verdict::Invalid)
    );
}

#[test]
fn each_task_weighs_the_same() {
    let delta = compare("++++++++ -", "-------- -")
        .comparison
        .delta
        .unwrap();
    assert_eq!(delta.delta, 0.5);
}

#[test]
fn habits_are_told_from_the_deliverable() {
    let mut all = [rows("s", "+++++ +++++"), rows("none", "----- -----")].concat();
    for row in &mut all {
        let habit = Grade {
            pass: row.pass,
            group: Group::Process,
            weight: 3.0,
            ..Grade::default()
        };
        row.graders = vec![
            Grade {
                pass: true,
                ..Grade::default()
            },
            habit,
            Grade {
                scored: false,
                ..Grade::default()
            },
        ];
        row.score = Some(row.weighted_score());
    }
    let arm = summarize(&all, None).skills.remove(1);
    assert_eq!(arm.comparison.score_delta.unwrap().delta, 0.75);
    assert!(
        arm.sentence
            .unwrap()
            .contains("habits, but made no measurable difference")
    );
}

#[test]
fn a_stopped_arm_is_judged_at_the_round_that_stopped_it() {
    let mut all = [
        rows("s", &repeated("++-", 8)),
        rows("none", &repeated("--+", 8)),
    ]
    .concat();
    for row in &mut all {
        row.until_decided = Some(Stopping {
            adaptive: false,
            max_trials: 10,
            tasks: 8,
            skills: 1,
        });
    }
    let arm = summarize(&all, None).skills.remove(1);
    assert_eq!(
        (
            arm.comparison.stopped_after,
            arm.n,
            arm.comparison.delta.unwrap().delta
        ),
        (Some(1), 8, 1.0)
    );
    assert!(arm.comparison.level.unwrap() > 0.98);
}

#[test]
fn nothing_to_compare_is_said_in_words() {
    assert!(report_of(&rows("s", "+-")).contains("the baseline `none` has no results"));
    assert!(report_of(&rows("none", "+-")).contains("Only the baseline has results"));
    let mut apart = [rows("s", "+"), rows("none", "+")].concat();
    apart[0].task = "other".to_owned();
    assert!(
        report_of(&apart)
            .contains("no task has graded trials both with this arm and with the baseline")
    );
}

#[test]
fn names_stay_text() {
    let name = "a|<b>[x](//y)\n\x1b[2J@all";
    let summary = summarize(&[rows(name, "+"), rows("none", "-")].concat(), None);
    assert!(!terminal(&summary).contains('\x1b'));
    assert!(markdown(&summary).contains("| a\\|\\<b\\>[x]\\(//y) \u{fffd}[2J@\u{2060}all |"));
}
