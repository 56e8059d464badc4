use skilltrial_domain::{BrokenPart, CaveatCode, PartKind};

use super::*;

const GOOD: &str = "+++++ +++++";
const POOR: &str = "+---- -----";

fn summary_with(skill: &str, baseline: &str, change: impl Fn(&mut Row)) -> (Summary, Vec<Row>) {
    let mut all = [rows("s", skill), rows("none", baseline)].concat();
    for row in &mut all {
        change(row);
    }
    (summarize(&all, None), all)
}

fn crash(row: &mut Row) {
    row.error = Some("agent error: exit code 1".to_owned());
}

fn dead_server() -> BrokenPart {
    BrokenPart {
        kind: PartKind::Server,
        name: "docs".to_owned(),
        source: "s".to_owned(),
        cause: "does not start".to_owned(),
    }
}

#[test]
fn a_run_that_can_show_nothing_has_no_finding() {
    let passes = repeated("+++", 30);
    let failures = repeated("---", 30);
    let runs = [
        (
            summary_with(&passes, &passes, |_| ()),
            CaveatCode::AllPassed,
            Verdict::Inconclusive,
        ),
        (
            summary_with(&failures, &failures, |_| ()),
            CaveatCode::AllFailed,
            Verdict::Inconclusive,
        ),
        (
            summary_with(&failures, &failures, crash),
            CaveatCode::AllCrashed,
            Verdict::Invalid,
        ),
    ];
    for ((summary, _), code, verdict) in runs {
        let arm = &summary.skills[1];
        let caveat = &summary.caveats[0];
        assert_eq!(
            (caveat.code, caveat.voids, caveat.arm.as_deref()),
            (code, true, Some("s"))
        );
        assert_eq!(
            (arm.comparison.verdict, arm.comparison.more_trials),
            (Some(verdict), None)
        );
        assert_eq!(arm.sentence.as_ref(), Some(&caveat.message));
        assert_eq!(summary.is_sound(), verdict != Verdict::Invalid);
        assert!(
            !badge(&summary, None).unwrap().contains('['),
            "the badge has no interval"
        );
    }
}

#[test]
fn equivalence_on_tasks_that_never_vary_says_so() {
    let fixed = repeated("+++ ---", 20);
    let arm = compare(&fixed, &fixed);
    assert_eq!(arm.comparison.verdict, Some(Verdict::Equivalent));
    assert!(
        arm.sentence
            .unwrap()
            .contains("always passed or always failed")
    );
}

#[test]
fn two_versions_that_always_pass_are_equivalent_if_the_bare_agent_fails() {
    let passing = rows("s", &repeated("+++", 30));
    let failing = rows("s", &repeated("---", 30));
    let passes = Vec::from_iter(&passing);
    let failures = Vec::from_iter(&failing);
    let bare_fails = Comparison::between_versions([&passes, &passes], &failures, 0.95, 0.05);
    assert_eq!(bare_fails.verdict, Some(Verdict::Equivalent));
    let bare_passes = Comparison::between_versions([&passes, &passes], &passes, 0.95, 0.05);
    assert_eq!(bare_passes.verdict, Some(Verdict::Inconclusive));
}

/// A skill whose server is dead in the first trials of each task.
fn broken_until(last_trial: u32) -> ArmSummary {
    let (mut summary, _) = summary_with(GOOD, POOR, |row| {
        if row.skill == "s" && row.trial <= last_trial {
            row.broken.push(dead_server());
        }
    });
    summary.skills.remove(1)
}

#[test]
fn a_part_that_breaks_in_trials_qualifies_the_verdict_and_then_voids_it() {
    let few = broken_until(1);
    let many = broken_until(2);
    assert_eq!(few.comparison.verdict, Some(Verdict::Helps));
    assert!(
        few.sentence
            .unwrap()
            .contains("In 2 of 10 trials of s, the MCP server `docs` does not start.")
    );
    assert_eq!(many.comparison.verdict, Some(Verdict::Invalid));
    assert!(many.sentence.unwrap().contains("`docs`"));
}

#[test]
fn every_caveat_reaches_every_output() {
    let (summary, all) = summary_with(GOOD, POOR, |row| {
        row.timed_out = true;
        row.cost_usd = Some(0.5);
        row.model = Some("small".to_owned());
        if row.skill == "s" {
            row.allowed_broken.insert("the hook Stop".to_owned());
            row.headless_tools.insert("AskUserQuestion".to_owned());
            row.models = ["large", "small"]
                .map(|model| ModelUse {
                    model: model.to_owned(),
                    ..ModelUse::default()
                })
                .into();
        }
    });
    let messages: Vec<_> = summary
        .caveats
        .iter()
        .map(|caveat| caveat.message.clone())
        .collect();
    assert_eq!((&messages, messages.len()), (&summary.notes, 4));
    let beside_verdict = [
        "--allow-broken",
        "AskUserQuestion",
        "s on large and small, and the baseline on small",
    ];
    let sentence = summary.skills[1].sentence.as_ref().unwrap();
    for words in beside_verdict {
        assert!(sentence.contains(words), "no `{words}` in {sentence}");
    }

    let run = view(&summary, &all);
    let headline = Headline {
        tone: Verdict::Helps,
        badge: String::new(),
        text: String::new(),
        remarks: Vec::new(),
    };
    let study = Dossier {
        title: String::new(),
        facts: Vec::new(),
        cost: GenerationCost::default(),
        headline,
        caveats: Vec::new(),
        blocks: Vec::new(),
    };
    let study = study.with_caveats(caveats_of_study(&[(all.clone(), None)]));
    let outputs = [
        terminal(&summary),
        markdown(&summary),
        ReportPage::new(run).html(),
        junit(run),
        Review::new(run, &ReviewOptions::default(), "")
            .unwrap()
            .body,
        study.terminal(),
        study.markdown(),
        study.html(),
    ];
    for output in outputs {
        for message in &messages {
            assert!(output.contains(message), "no `{message}` in {output}");
        }
    }
}

#[test]
fn a_caveat_is_in_a_sentence_or_among_the_notes_and_never_in_both() {
    for marks in [GOOD, "+++!! +++!!"] {
        for should_trigger in [None, Some(true)] {
            let (summary, _) = summary_with(marks, POOR, |row| {
                row.should_trigger = should_trigger;
                row.headless_tools.insert("AskUserQuestion".to_owned());
            });
            let report = terminal(&summary);
            for caveat in &summary.caveats {
                assert_eq!(report.matches(&caveat.message).count(), 1, "{report}");
            }
        }
    }
}
