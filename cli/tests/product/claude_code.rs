//! The real Claude Code, in Docker, against the scripted model.

use serde_json::{Value, json};

use crate::{
    needs,
    project::{BODY, DESCRIPTION, KEY, Project, skill_file},
    provider::Provider,
};

fn usage(input: u64, output: u64) -> Value {
    json!({"input": input, "output": output, "cacheRead": 2000, "cacheWrite": 400})
}

fn assert_near(actual: &Value, expected: f64) {
    assert!(
        (actual.as_f64().unwrap() - expected).abs() < 1e-9,
        "{actual} is not {expected}"
    );
}

#[test]
fn the_reported_figures_are_those_that_the_script_implies() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new().with("ANTHROPIC_API_KEY", KEY);
    project.task("two", "");
    project.task("three", "");
    // It solves a task only with the skill's body in the request, and never solves the third.
    let invoke = json!({"tool": "Skill", "input": {"skill": "heron"}, "usage": usage(1000, 100)});
    let solve = json!({"run": "echo 42 >answer", "usage": usage(100, 200)});
    let finish = json!({"say": "Finished.", "usage": usage(10, 50)});
    let provider = Provider::serving(json!({"rules": [
        {"when": [BODY], "unless": ["Answer three."], "replies": [invoke, solve, finish]},
        {"when": [DESCRIPTION], "replies": [invoke, finish]},
        {"replies": [finish]},
    ]}));

    let line = format!(
        "./heron --trials 2 --judge none --json --agent-bin {claude} --model claude-sonnet-4-5 --base-url {}",
        provider.url
    );
    let summary = project
        .trial(&line)
        .exits(0)
        .says("rehearsing, for free")
        .json();

    // At $3, $15, $0.30 and $3.75 a million, the three replies cost this much.
    let invoking = 0.0066;
    let solving = 0.0054;
    let finishing = 0.00288;
    let [bare, skilled] = [&summary["skills"][0], &summary["skills"][1]];
    assert_near(&skilled["delta"]["delta"], 2.0 / 3.0);
    assert_eq!(
        (&bare["n"], &skilled["n"], &skilled["verdict"]),
        (&json!(6), &json!(6), &json!("helps"))
    );
    assert_near(&bare["tokensMean"], 2460.0);
    assert_near(&skilled["tokensMean"], 3500.0 + 2700.0 * 2.0 / 3.0 + 2460.0);
    assert_near(&bare["costMean"], finishing);
    assert_near(
        &skilled["costMean"],
        invoking + solving * 2.0 / 3.0 + finishing,
    );
    assert_near(&skilled["churnMean"], 2.0 / 3.0);
    assert_eq!(
        [
            &skilled["offeredRate"],
            &skilled["usedRate"],
            &bare["usedRate"]
        ],
        [&json!(1.0), &json!(1.0), &Value::Null]
    );
    assert_eq!(summary["scripted"], true);

    let meta = project.json("out/meta.json");
    let question = 3e-6;
    assert_near(
        &meta["spentUsd"],
        question + 6.0 * invoking + 4.0 * solving + 12.0 * finishing,
    );
    assert_eq!(
        provider.requests().len(),
        22,
        "the rehearsal sent the provider nothing"
    );
    assert!(meta["agentVersion"].is_string() && meta["agentHash"].is_string());
    assert!(!project.any_file_holds("out", KEY));

    let again = project.trial(&format!("{line} --tasks one")).exits(0);
    assert!(
        !again.stderr.contains("rehearsing"),
        "the rehearsal is cached"
    );
    project.write("heron/notes.md", "The skill has changed.\n");
    project
        .trial(&format!("{line} --tasks one"))
        .exits(0)
        .says("rehearsing");
}

#[test]
fn a_subagents_tokens_are_metered_at_its_own_models_price() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    let request = json!({"description": "count", "prompt": "Count the reeds.", "model": "haiku", "run_in_background": false});
    let script = json!({"rules": [
        {"when": ["Answer one."], "replies": [
            {"tool": "Agent", "input": request, "usage": usage(1000, 100)},
            {"say": "Seven.", "usage": usage(100, 10)},
        ]},
        {"when": ["Count the reeds."], "replies": [
            {"run": "echo 7 >answer", "usage": usage(30_000, 3000)},
            {"say": "7", "usage": usage(70_000, 7000)},
        ]},
    ]});
    project.write("script.json", &script.to_string());
    project
        .trial(&format!(
            "./heron --agent-bin {claude} --model sonnet --provider scripted:script.json"
        ))
        .exits(0);

    for row in project.rows() {
        let counts = [
            "inputTokens",
            "outputTokens",
            "cacheReadTokens",
            "cacheWriteTokens",
            "turns",
        ]
        .map(|key| row[key].as_u64().unwrap());
        assert_eq!(
            (counts, &row["pass"]),
            ([101_100, 10_110, 8000, 1600, 4], &json!(true))
        );
        // The agent has its own price list, and here it saw every response.
        let result: Value =
            serde_json::from_str(project.evidence(&row, "transcript").lines().last().unwrap())
                .unwrap();
        assert_eq!(result["modelUsage"].as_object().unwrap().len(), 2);
        assert_near(&row["costUsd"], result["total_cost_usd"].as_f64().unwrap());
    }
}

#[test]
fn a_conversation_goes_on_in_the_same_session() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    project.task("one", "followUps: [Go ahead.]\n");
    let ask = json!({"say": "Shall I?"});
    let script = json!({"rules": [
        {"when": ["Answer one.", "Shall I?", "Go ahead."], "replies": [ask, {"run": "touch answer"}, {"say": "Done."}]},
        {"replies": [ask]},
    ]});
    project.write("script.json", &script.to_string());
    project
        .trial(&format!(
            "./heron --agent-bin {claude} --provider scripted:script.json"
        ))
        .exits(0);
    assert_eq!(project.column("pass"), json!([true, true]));
    assert_eq!(project.column("finalMessage"), json!(["Done.", "Done."]));
}

#[test]
fn an_agent_that_lingers_after_its_result_is_graded_without_a_timeout() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    let serve = json!({"tool": "Bash", "input": {"command": "touch answer; sleep 9999", "run_in_background": true}});
    project.write(
        "script.json",
        &json!({"rules": [{"replies": [serve, {"say": "Serving."}]}]}).to_string(),
    );
    project
        .trial(&format!(
            "./heron --agent-bin {claude} --provider scripted:script.json --background-wait 1"
        ))
        .exits(0)
        .says("its background command still ran");
    assert_eq!(
        (project.column("pass"), project.column("limit")),
        (json!([true, true]), json!([null, null]))
    );
}

#[test]
fn an_agent_that_waits_for_its_background_command_gets_its_next_turn() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    let build =
        json!({"tool": "Bash", "input": {"command": "sleep 12", "run_in_background": true}});
    let replies = json!([build, {"say": "Waiting."}, {"run": "touch answer"}, {"say": "Done."}]);
    project.write(
        "script.json",
        &json!({"rules": [{"replies": replies}]}).to_string(),
    );
    project
        .trial(&format!(
            "calibrate --agent-bin {claude} --provider scripted:script.json"
        ))
        .exits(0);
    assert_eq!(
        (project.column("pass"), project.column("backgroundCut")),
        (json!([true]), json!([false]))
    );
}

#[test]
fn a_rehearsal_says_which_descriptions_were_dropped() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = Project::new();
    for number in 0..40 {
        let description = format!(
            "Skill {number} {}",
            "is described at very great length, ".repeat(8)
        );
        project.write(
            &format!("many/skills/s{number}/SKILL.md"),
            &skill_file(&format!("s{number}"), &description),
        );
    }
    let line = format!("rehearse ./many --agent-bin {claude} --model claude-sonnet-4-5");
    project
        .run(&line)
        .exits(0)
        .says("40 loaded")
        .says("(description dropped)")
        .says("SCRIPTED MODEL");
    let found = project.run(&format!("{line} --json")).json();
    let described = found["skills"][0]["folders"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|folder| folder["described"] == true);
    assert!((1..40).contains(&described.count()));
    assert!(found["skills"][0]["addedBytes"].as_i64().unwrap() > 0);
}
