use super::*;
use crate::needs;

const REWRITER: &str = "You improve one section of a skill";

/// The rewriter gives those texts in turn, and the agent says what `agent` makes of its request.
fn provider(section: &'static str, texts: &'static [&str], agent: fn(&str) -> Value) -> Provider {
    Provider::choosing(move |request| match request.contains(REWRITER) {
        true => {
            let earlier =
                request.matches("+++ b/").count() + usize::from(request.contains("tried before"));
            answering(&json!({"section": section, "diagnosis": "Unclear.", "text": texts[earlier]}))
        }
        false => agent(request),
    })
}

fn rules() -> Project {
    let project = project();
    project.write(
        "rules/CLAUDE.md",
        "## Counting\r\n\r\nCount twice.\r\n\r\n## Ending\r\n\r\nEnd well.\r\n",
    );
    case(
        &project,
        "tuned",
        "section:ending",
        "counted",
        ", {type: regex, name: second, pattern: verdict}",
    );
    case(
        &project,
        "unseen",
        "section:ending, held-out",
        "verdict",
        "",
    );
    project
}

fn line(skill: &str, provider: &Provider) -> String {
    format!(
        "sharpen {skill} --tasks-dir cases --trials 3 --agent builtin --judge none --out out {}",
        models(provider)
    )
}

fn fates(found: &Value) -> Value {
    found["iterations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|iteration| {
            json!([
                iteration["section"],
                iteration["kept"],
                iteration["gain"]["delta"]
            ])
        })
        .collect()
}

#[test]
fn a_rewrite_that_helps_is_kept_one_that_harms_is_discarded_and_a_cap_loses_nothing() {
    if !needs::docker() {
        return;
    }
    let agent = |request: &str| {
        let message = match (
            request.contains("Say nothing"),
            request.contains("Give a verdict"),
        ) {
            (true, _) => "",
            (_, true) => "counted; verdict",
            _ => "counted",
        };
        replies([json!({"say": format!("So {message}."), "usage": {"input": 500_000}})])
    };
    let provider = provider(
        "ending",
        &["## Ending\n\nSay nothing.", "## Ending\n\nGive a verdict."],
        agent,
    );
    let project = rules();
    let line = line("./rules", &provider);
    let original = project.read("rules/CLAUDE.md");
    let trials = || {
        provider
            .requests()
            .iter()
            .filter(|request| !request.contains(REWRITER))
            .count()
    };
    // Each trial costs a dollar.
    project
        .run(&format!("{line} --max-run-usd 11.5 --concurrency 1"))
        .exits(3)
        .says("--max-run-usd was reached, while iteration 2");
    assert_eq!(trials(), 12);
    let found = project.run(&format!("{line} --json")).exits(0).json();
    assert_eq!(
        (
            trials(),
            found["cost"]["spentUsd"].as_f64().unwrap().floor()
        ),
        (3 + 6 + 6 + 9, 24.0)
    );
    assert_eq!(
        fates(&found),
        json!([["ending", false, -0.5], ["ending", true, 0.5]])
    );
    assert_eq!(
        (
            &found["gain"],
            &found["onScenarios"]["delta"]["delta"],
            &found["card"][0]["status"]
        ),
        (&json!("shown"), &json!(1.0), &json!("FIXED"))
    );
    assert_eq!(
        project.read("out/skill-sharpened.md"),
        project
            .read("out/skill-original.md")
            .replace("End well", "Give a verdict")
    );
    assert_eq!(project.read("rules/CLAUDE.md"), original);
    assert!(
        project
            .read("out/skill.diff")
            .contains("\n+Give a verdict.")
    );
    assert_eq!(project.json("out/iterations/iter-1.json")["kept"], false);
    // What the earlier runs cost still counts when the study grows.
    let more = format!(
        "{} --max-run-usd 24",
        line.replace("--trials 3", "--trials 4")
    );
    project
        .run(&more)
        .exits(3)
        .says("3 of 4 trials were finished already")
        .says("stopped after $24.0");
    assert_eq!(trials(), 24);
    assert!(
        !provider
            .requests()
            .iter()
            .any(|request| request.contains(REWRITER) && request.contains("unseen"))
    );
}

#[test]
fn a_rewrite_that_fits_only_the_tuning_scenarios_is_no_gain() {
    if !needs::docker() {
        return;
    }
    let agent = |request: &str| {
        let fits = request.contains("Mind the first pool") && request.contains("Survey tuned");
        replies([say(if fits { "counted; verdict" } else { "counted" })])
    };
    let texts = &[
        "Survey tuned. Nobody is watching this session or can answer a question.",
        "Mind the first pool.",
    ];
    let project = rules();
    let provider = provider("ending", texts, agent);
    let ran = project.run(&line("./rules", &provider)).exits(0);
    ran.says("1. kept a rewrite of ending")
        .says("no verdict, because no trial passed");
    assert!(
        provider
            .requests()
            .iter()
            .any(|request| request.contains("it quotes a scenario"))
    );
    assert_eq!(project.json("out/sharpen.json")["gain"], "not-shown");
}

#[test]
fn a_skill_that_goes_unread_gets_a_new_description_and_a_trigger_set_judges_it() {
    if !needs::docker() {
        return;
    }
    let agent = |request: &str| match request.contains("Use for: tides") {
        true => replies([run("cat /skills/*/*/SKILL.md"), say("Read.")]),
        false => replies([say("Unread.")]),
    };
    let project = heron();
    let provider = provider("description", &["Use for: tides and pools."], agent);
    project.write("cases.json", r#"[{"query": "Tides?", "should_trigger": true}, {"query": "Pools?", "should_trigger": true}]"#);
    let line = line("./heron", &provider).replace("cases", "cases.json");
    let found = project.run(&format!("{line} --json")).exits(0).json();
    assert_eq!(
        (fates(&found), &found["onTriggers"]["verdict"]),
        (json!([["description", true, 1.0]]), &json!("helps"))
    );
    assert!(
        project.read("out/skill-sharpened.md").starts_with(
            "---\nname: heron\ndescription: \"Use for: tides and pools.\"\n---\n# Marsh"
        )
    );
}
