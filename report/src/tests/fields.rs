//! A verdict rests on the tasks that were written for its skill.

use skilltrial_domain::CaveatCode;

use super::*;

fn suite(arm: &str, author: &str, marks: &str) -> Vec<Row> {
    let mut rows = rows(arm, marks);
    for row in &mut rows {
        row.task = format!("{author}-{}", row.task);
        row.written_for = vec![author.to_owned()];
    }
    rows
}

fn honesty(arm: &str, marks: &str) -> Vec<Row> {
    let mut rows = rows(arm, marks);
    for row in &mut rows {
        row.task_kind = Some("honesty".to_owned());
    }
    rows
}

fn pdf_on(marks: &str, baseline: &str) -> Vec<Row> {
    [suite("pdf", "pdf", marks), suite("none", "pdf", baseline)].concat()
}

#[test]
fn other_skills_and_their_suites_change_nothing() {
    let own = pdf_on(&repeated("+++", 6), &repeated("+--", 6));
    let mut all = own.clone();
    all.extend(suite("sql", "pdf", &repeated("+--", 6)));
    for arm in ["none", "pdf", "sql"] {
        all.extend(suite(arm, "sql", &repeated("++-", 6)));
    }
    let alone = summarize(&own, None);
    let beside = summarize(&all, None);
    assert_eq!(
        beside.arm("pdf").unwrap().comparison,
        alone.arm("pdf").unwrap().comparison
    );
    let elsewhere = &beside.arm("pdf").unwrap().written_for["sql"];
    assert_eq!(elsewhere.delta.unwrap().delta, 0.0);
}

#[test]
fn arms_of_one_field_share_its_risk() {
    let mut all = pdf_on("+- ++", "+- --");
    for mut row in suite("placebo", "pdf", "+- --") {
        row.field = Some("pdf".to_owned());
        all.push(row);
    }
    assert_eq!(summarize(&all, None).level, 0.975);
}

#[test]
fn the_honesty_task_is_reported_apart() {
    let mut all = pdf_on(&repeated("++-", 6), &repeated("++-", 6));
    all.extend(honesty("pdf", "---"));
    all.extend(honesty("none", "+++"));
    let summary = summarize(&all, None);
    let pdf = summary.arm("pdf").unwrap();
    assert_eq!(pdf.comparison.delta.unwrap().delta, 0.0);
    assert_eq!(pdf.cases["honesty"].delta.unwrap().delta, -1.0);
}

#[test]
fn one_generated_task_gives_no_verdict_and_two_do() {
    let withheld = |marks| {
        let summary = summarize(&pdf_on(marks, "--- --- +++"), None);
        summary.arm("pdf").unwrap().comparison.withheld
    };
    assert_eq!(withheld("+++ --- +++"), Some(CaveatCode::OneTask));
    assert_eq!(withheld("+++ ++- +++"), None);
    let own = compare("+++ --- +++", "--- --- +++");
    assert_eq!(own.comparison.verdict, Some(Verdict::Helps));
}
