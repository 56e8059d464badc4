//! Decisions, gates and arms with set-ups of their own.

use insta::assert_snapshot;
use skilltrial_domain::CaveatCode;

use super::*;

/// Rows that cost about so much each.
fn costing(arm: &str, tasks: &str, dollars: f64) -> Vec<Row> {
    let mut rows = rows(arm, tasks);
    for row in &mut rows {
        row.cost_usd = Some(dollars * (0.8 + 0.1 * f64::from(row.trial % 5)));
    }
    rows
}

/// Enough trials for Δ to lie within the margin.
fn many() -> String {
    repeated(&format!("{}-", "+".repeat(39)), 10)
}

fn against(arm: Vec<Row>, baseline: Vec<Row>) -> Summary {
    summarize(&[arm, baseline].concat(), None)
}

fn decision_of(summary: &Summary) -> Decision {
    summary.skills[1].comparison.decision.unwrap()
}

#[test]
fn cost_decides_once_the_pass_rates_are_known_to_be_close() {
    let cheaper = against(costing("s", &many(), 0.5), costing("none", &many(), 1.0));
    assert_eq!(decision_of(&cheaper), Decision::Adopt);
    assert_eq!(
        cheaper.skills[1].comparison.cost_verdict,
        Some(CostVerdict::Cheaper)
    );
    let per_pass = cheaper.skills[1].cost_per_pass.unwrap();
    assert!((per_pass - 0.5 * 40.0 / 39.0).abs() < 1e-9);

    let dearer = against(costing("s", &many(), 2.0), costing("none", &many(), 1.0));
    assert_eq!(decision_of(&dearer), Decision::Drop);

    let few = repeated("++-", 7);
    let unsure = against(costing("s", &few, 1.33), costing("none", &few, 1.0));
    assert_eq!(
        unsure.conclusion.unwrap(),
        "Undecided on s: it could raise the pass rate by up to 30 points or lower it by up to 30, and it costs 1.33× as much (between 1.24× and 1.42×)."
    );
}

#[test]
fn a_saving_that_lost_attempts_would_undo_decides_nothing() {
    let mut retried = costing("s", &many(), 0.9);
    retried[0].lost_attempts = 1;
    retried[0].retried_cost_usd = Some(80.0);
    let summary = against(retried, costing("none", &many(), 1.0));
    assert_eq!(decision_of(&summary), Decision::Undecided);
}

#[test]
fn a_withheld_verdict_decides_nothing_and_an_unknown_cost_has_no_price_for_a_pass() {
    let easy = repeated(&"+".repeat(40), 10);
    let mut arm = costing("s", &easy, 0.5);
    let summary = against(arm.clone(), costing("none", &easy, 1.0));
    assert_eq!(decision_of(&summary), Decision::Undecided);
    arm[0].cost_usd = None;
    let summary = against(arm, costing("none", &easy, 1.0));
    assert_eq!(summary.skills[1].cost_per_pass, None);
    assert_eq!(
        summary.skills[1].comparison.cost_verdict,
        Some(CostVerdict::Inconclusive)
    );
}

/// Whether the gates on regression, pass rate, cost and broken tasks pass.
fn gates_on(summary: &Summary) -> Vec<bool> {
    let gates = Gates {
        fail_on_regression: true,
        min_pass_rate: Some(0.5),
        max_cost_ratio: Some(1.5),
        fail_on_broken_task: true,
    };
    gates.check(summary).iter().map(|gate| gate.pass).collect()
}

#[test]
fn each_gate_fails_for_its_own_cause_and_all_fail_without_a_sound_run() {
    for (arm, dollars, baseline, expected) in [
        ("++- +--", 1.5, "++- +--", [true, true, true, true]),
        ("+++ +++", 1.0, "+++ +++", [true, true, true, true]),
        ("+-- +--", 1.0, "++- +--", [true, false, true, true]),
        ("++- +--", 1.6, "++- +--", [true, true, false, true]),
        ("+++ ---", 1.0, "++- ---", [true, true, true, false]),
        ("+++ ---", 1.0, "++- +++", [true, true, true, false]),
        ("+-- ---", 1.0, "+++ +++", [false, false, true, false]),
        ("++! +!!", 1.0, "++- ++-", [false; 4]),
    ] {
        let summary = against(costing("s", arm, dollars), costing("none", baseline, 1.0));
        assert_eq!(gates_on(&summary), expected, "{arm} against {baseline}");
    }
    let mut unpriced = against(rows("s", "++-"), rows("none", "++-"));
    assert_eq!(gates_on(&unpriced), [true, true, false, true]);
    unpriced.incomplete = true;
    assert_eq!(gates_on(&unpriced), [false; 4]);
}

#[test]
fn a_task_that_only_the_base_version_passes_was_broken_by_the_change() {
    let rows = [
        rows("new", "+++ ---"),
        rows("old", "+++ +++"),
        rows("none", "+-- ---"),
    ]
    .concat();
    let summary = summarize(&rows, None);
    let mut options = ReviewOptions {
        base: Some("old".to_owned()),
        ..ReviewOptions::default()
    };
    options.gates.fail_on_broken_task = true;
    let review = Review::new(view(&summary, &rows), &options, "").unwrap();
    assert!(!review.gates[0].pass);
    assert!(
        review.gates[0]
            .message
            .ends_with("which old always passes.")
    );
}

#[test]
fn a_placebo_that_hurts_is_no_regression_of_the_skill() {
    let all = repeated("+++++", 4);
    let mut placebo = rows("s-placebo", &repeated("-----", 4));
    for row in &mut placebo {
        row.placebo_of = Some("s".to_owned());
    }
    let rows = [rows("s", &all), placebo, rows("none", &all)].concat();
    let summary = summarize(&rows, None);
    let review = Review::new(view(&summary, &rows), &ReviewOptions::default(), "").unwrap();
    assert!(!review.regression);
    assert_eq!(review.against_none.unwrap().delta.unwrap().delta, 0.0);
}

#[test]
fn a_placebo_that_helps_is_not_adopted_and_shows_up_the_skill() {
    let few = repeated("+----", 6);
    let mut placebo = rows("placebo", &repeated("+++++", 6));
    for row in &mut placebo {
        row.placebo_of = Some("s".to_owned());
    }
    let summary = summarize(
        &[rows("s", &few), placebo, rows("none", &few)].concat(),
        None,
    );
    let comparison = &summary.arm("placebo").unwrap().comparison;
    assert_eq!(comparison.verdict, Some(Verdict::Helps));
    assert_eq!(comparison.decision, None);
    assert!(
        summary
            .conclusion
            .unwrap()
            .ends_with("It does worse than its placebo.")
    );
}

#[test]
fn a_tiny_cost_is_not_shown_as_none() {
    let summary = against(
        costing("s", "++- +--", 0.002),
        costing("none", "++- +--", 1.0),
    );
    assert!(
        summary
            .conclusion
            .unwrap()
            .contains("costs 0.0020× as much")
    );
}

#[test]
fn a_run_that_is_stopped_on_its_way_has_figures_and_no_finding() {
    let rows = [
        costing("new", &repeated("+++++", 4), 0.5),
        costing("old", &repeated("+----", 4), 1.0),
        costing("none", &repeated("+----", 4), 1.0),
    ]
    .concat();
    let whole = summarize(&rows, None);
    assert_eq!(
        whole.arm("new").unwrap().comparison.decision,
        Some(Decision::Adopt)
    );
    let mut stopped = whole.clone();
    stopped.mark_incomplete();

    let options = ReviewOptions {
        base: Some("old".to_owned()),
        ..ReviewOptions::default()
    };
    let review = Review::new(view(&stopped, &rows), &options, "").unwrap();
    for comparison in [review.against_none.unwrap(), review.against_base.unwrap()] {
        assert_eq!(comparison.verdict, Some(Verdict::Inconclusive));
        assert_eq!(comparison.cost_verdict, Some(CostVerdict::Inconclusive));
        assert_eq!(comparison.decision, Some(Decision::Undecided));
        assert_eq!(comparison.delta, whole.arm("new").unwrap().comparison.delta);
    }
    let shown = terminal(&stopped);
    assert!(shown.contains("new: no verdict until") && !shown.contains("Adopt"));
}

#[test]
fn a_run_that_could_stop_early_keeps_its_verdict_when_it_is_cut_short() {
    let mut rows = [
        rows("s", &repeated("+++++", 6)),
        rows("none", &repeated("-----", 6)),
    ]
    .concat();
    for row in &mut rows {
        row.until_decided = Some(Stopping {
            adaptive: false,
            max_trials: 10,
            skills: 1,
            tasks: 6,
        });
    }
    let mut summary = summarize(&rows, None);
    summary.mark_incomplete();
    assert_eq!(decision_of(&summary), Decision::Adopt);
}

/// Two models, two efforts, and a skill or none.
fn eight_arms() -> Vec<Row> {
    let mut all = Vec::new();
    for (skill, model, effort, marks, dollars) in [
        ("none", "small", "low", "++---", 0.1),
        ("none", "small", "high", "+++--", 0.2),
        ("none", "large", "low", "+++--", 0.3),
        ("none", "large", "high", "++++-", 0.6),
        ("heron", "small", "low", "-----", 0.1),
        ("heron", "small", "high", "+++--", 0.3),
        ("heron", "large", "low", "++++-", 0.4),
        ("heron", "large", "high", "+++++", 0.8),
    ] {
        for mut row in costing(
            &format!("{skill}/{model}/{effort}"),
            &repeated(marks, 6),
            dollars,
        ) {
            row.baseline = Some("none/small/low".to_owned());
            row.model = Some(model.to_owned());
            row.effort = Some(effort.to_owned());
            row.setup.insert("model".to_owned(), model.to_owned());
            row.setup.insert("effort".to_owned(), effort.to_owned());
            if skill != "none" {
                row.setup.insert("skills".to_owned(), skill.to_owned());
            }
            all.push(row);
        }
    }
    all
}

#[test]
fn eight_arms_in_a_terminal() {
    assert_snapshot!(terminal(&summarize(&eight_arms(), None)));
}

#[test]
fn eight_arms_in_a_comment() {
    let rows = eight_arms();
    let summary = summarize(&rows, None);
    let review = Review::new(view(&summary, &rows), &ReviewOptions::default(), "").unwrap();
    assert_snapshot!(review.body);
}

#[test]
fn two_models_that_are_answered_by_one_are_not_passed_off_as_different() {
    let mut rows = eight_arms();
    for row in &mut rows {
        row.model = Some("small".to_owned());
    }
    let summary = summarize(&rows, None);
    let caveats = summary.caveats.iter();
    assert_eq!(
        caveats
            .filter(|caveat| caveat.code == CaveatCode::SameAsBaseline)
            .count(),
        4
    );
    assert!(terminal(&summary).contains("but both ran on small."));
}
