use super::*;

fn delta_of(cases: &CaseSummary) -> f64 {
    cases.delta.unwrap().delta
}

/// The skill gains only on `t0`, which it was learned on.
fn rows_with_a_learned_task() -> Vec<Row> {
    let mut all = [
        rows("s", "+++++++++ ---------"),
        rows("none", "--------- ---------"),
    ]
    .concat();
    for row in &mut all {
        row.learned_on = row.task == "t0";
    }
    all
}

#[test]
fn a_gain_on_the_task_that_was_learned_on_is_no_part_of_the_verdict() {
    let all = rows_with_a_learned_task();
    let summary = summarize(&all, None);
    let arm = summary.arm("s").unwrap();
    assert_eq!(arm.comparison.delta.unwrap().delta, 0.0);
    assert_eq!(delta_of(&arm.cases["learned-on"]), 1.0);
    assert_eq!(arm.n, 9);
    assert_eq!(summary.tasks.len(), 2);
    let run = view(&summary, &all);
    assert_eq!(run.counted_rows_of("s").len(), 9);
    assert_eq!(run.rows_of("s").len(), 18);
}

#[test]
fn a_run_on_learned_tasks_alone_says_that_it_flatters() {
    let mut all = rows_with_a_learned_task();
    all.retain(|row| row.learned_on);
    assert!(report_of(&all).contains("overstate how well the skills do"));
}

#[test]
fn harm_on_negative_cases_is_not_hidden_by_help_on_positive_ones() {
    let mut all = [
        rows("s", "++++++++ --------"),
        rows("none", "-------- ++++++++"),
    ]
    .concat();
    for row in &mut all {
        let tag = if row.task == "t0" {
            "Positive"
        } else {
            "negative"
        };
        row.tags.push(tag.to_owned());
    }
    let arm = summarize(&all, None).skills.remove(1);
    assert_eq!(arm.comparison.delta.unwrap().delta, 0.0);
    assert_eq!(delta_of(&arm.cases["positive"]), 1.0);
    assert_eq!(delta_of(&arm.cases["negative"]), -1.0);
    assert_eq!(arm.cases.len(), 2);
}

#[test]
fn each_skill_is_shown_on_its_own_tasks_and_on_the_others() {
    let mut all = [rows("none", "- -"), rows("a", "+ -"), rows("b", "- +")].concat();
    for row in &mut all {
        let skill = if row.task == "t0" { "a" } else { "b" };
        row.written_for.push(skill.to_owned());
    }
    let summary = summarize(&all, None);
    let a = summary.arm("a").unwrap();
    let b = summary.arm("b").unwrap();
    assert_eq!(delta_of(&a.written_for["a"]), 1.0);
    assert_eq!(delta_of(&a.written_for["b"]), 0.0);
    assert_eq!(delta_of(&b.written_for["a"]), 0.0);
    assert!(terminal(&summary).contains("written for b  0/1   0/1, Δ 0 ["));
}

#[test]
fn precision_and_recall_count_trials_and_a_query_passes_by_its_majority() {
    let mut all = rows("s", "++- --- -++");
    for row in &mut all {
        let should_trigger = row.task != "t2";
        row.should_trigger = Some(should_trigger);
        row.skill_used = Some(row.pass == should_trigger);
    }
    let summary = summarize(&all, None);
    let sentence = "s triggers with precision 67% (2/3) and recall 33% (2/6); 2 of 3 queries pass.";
    assert_eq!(summary.skills[0].sentence.as_deref(), Some(sentence));
    assert!(summary.is_sound());
}
