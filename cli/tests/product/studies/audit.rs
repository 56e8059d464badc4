use super::*;
use crate::needs;

const OPEN: &str = "cat /skills/*/*/SKILL.md | cat";

/// Its agent opens the skill unless asked about the weather, and then says `ending`.
fn model(request: &str, ending: &str) -> Value {
    let checks = json!([
        {"type": "reply", "description": "It ends well.", "pattern": "verdict: high$"},
        {"type": "judged", "description": IN_CHECK},
    ]);
    let scenario = |slot| json!({"slot": slot, "title": "Pools", "request": format!("Survey pool {slot}."), "files": {}, "checks": checks});
    let trigger = |query, should| json!({"query": query, "should_trigger": should});
    if is_judge(request) {
        judge(request)
    } else if request.contains("You list what a skill requires") {
        answering(&json!({
            "requirements": [{"text": "Give a verdict last.", "kind": "format", "section": "ending"}],
            "triggers": [trigger("Report on my survey.", true), trigger("Survey the weather.", true), trigger("Report the weather.", false)],
        }))
    } else if request.contains("You write scenarios") {
        answering(&json!({"scenarios": Value::from_iter((1..=8).map(scenario))}))
    } else if request.contains("the weather.") {
        replies([say("Rain.")])
    } else {
        let is_strained = request.contains("pool 8");
        replies([
            run(OPEN),
            say(if request.contains(RULE) && !is_strained {
                ending
            } else {
                "Done."
            }),
        ])
    }
}

fn line(command: &str, provider: &Provider) -> String {
    format!("{command} --agent builtin {}", models(provider))
}

#[test]
fn an_audit_scores_every_kind_of_stress_the_triggers_and_the_bare_agent() {
    if !needs::docker() {
        return;
    }
    let project = heron();
    let provider = Provider::choosing(|request| model(request, "verdict: high"));
    let audit = line(
        "audit ./heron --max-scenarios 15 --scenarios 1 --trials 1 --out out --json",
        &provider,
    );
    let found = project.run(&audit).exits(0).json();
    let assessment = &found["overallAssessment"];
    let round = &found["round2"];
    assert_eq!(
        (&assessment["status"], &assessment["round2Score"]),
        (&json!("EXCELLENT"), &json!(8.75))
    );
    let list = |key: &str, part: fn(&Value) -> Value| {
        Value::from_iter(round[key].as_array().unwrap().iter().map(part))
    };
    assert_eq!(
        list("scoreCard", |row| json!([
            row["scenarios"],
            row["skill"]["passed"],
            row["bare"]["passed"]
        ])),
        json!([
            [3, 2, null],
            [2, 2, 0],
            [4, 4, 0],
            [1, 0, 0],
            [1, 1, 0],
            [0, null, null]
        ])
    );
    assert_eq!(
        list("failureMap", |failure| failure["id"].clone()),
        json!(["F1", "F5"])
    );
    assert_eq!(
        (
            &round["stressNotRun"],
            &round["activation"]["recall"],
            &round["againstBare"]["verdict"]
        ),
        (&json!([]), &json!(0.5), &json!("helps"))
    );
    assert_eq!(project.json("out/audit.json"), found);
    assert_separated(&provider);
    project
        .run("run ./heron --tasks-dir out --tags stress:scale --dry-run")
        .exits(0)
        .says("s06-pools");
}

#[test]
fn failing_like_the_bare_agent_is_no_verdict_and_a_poor_text_or_a_lenient_judge_stops_it() {
    if !needs::docker() {
        return;
    }
    let project = heron();
    let provider = Provider::choosing(|request| model(request, "verdict: high, I guess"));
    let written = line("scenarios ./heron --scenarios 2 --out written", &provider);
    project
        .run(&written)
        .exits(0)
        .says("2 scenarios and 3 trigger prompts for 1 requirement");
    std::fs::remove_file(project.path("written/scenarios/triggers.json")).unwrap();
    // Each passes one of its two checks.
    let audit = line("audit ./heron --tasks-dir written --trials 1", &provider);
    project
        .run(&audit)
        .exits(3)
        .says("no verdict, because no trial passed")
        .says("F3 Skips a step: s01-pools #1, 1. It ends well.");

    let lenient = Provider::serving(vote(true));
    project
        .run(&line("audit ./heron", &lenient))
        .exits(3)
        .says("got 6 of 12 known answers wrong")
        .says("hint: choose another with --judge");
    assert!(lenient.requests().iter().all(|request| is_judge(request)));

    let requests = provider.requests().len();
    project.write(
        "heron/SKILL.md",
        "---\nname: heron\ndescription: Use for marsh surveys.\n---\nblorp blorp\n",
    );
    project.run(&audit).exits(1).says("NEEDS_IMPROVEMENT");
    assert_eq!(provider.requests().len(), requests);
}
