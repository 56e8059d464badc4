//! Which skill of a library takes each prompt.

use serde_json::{Value, json};

use crate::{
    needs,
    project::Project,
    provider::Provider,
    scripts::{answering, models, project, replies, run, say},
};

fn add_skill(project: &Project, name: &str, padding: usize) {
    let description = format!(
        "Use for work on the {name}. {}",
        "More words. ".repeat(padding)
    );
    let body = format!("These are the steps that only the {name} skill knows of.");
    let text = format!("---\nname: {name}\ndescription: {description}\n---\n\n{body}\n");
    project.write(&format!("library/skills/{name}/SKILL.md"), &text);
}

fn pairs(findings: &Value) -> Vec<String> {
    let collisions = findings["collisions"].as_array().unwrap().iter();
    collisions
        .map(|one| format!("{} {}", one["skill"], one["takenBy"]).replace('"', ""))
        .collect()
}

#[test]
fn claude_code_shows_ten_collisions_among_fifty_skills_for_one_request_each() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = project();
    let mut rules = Vec::new();
    let mut planted = Vec::new();
    for number in 10..60 {
        let name = format!("bird-{number}");
        // Together they are longer than the agent's listing.
        add_skill(&project, &name, 80);
        let query = format!("Request {number}, please.");
        let set = json!([{"query": query, "should_trigger": true}]);
        project.write(
            &format!("library/skills/{name}/evals/triggers.json"),
            &set.to_string(),
        );
        let mut taker = name.clone();
        if number % 5 == 0 {
            taker = format!("bird-{}", number + 1);
            planted.push(format!("{name} {taker}"));
        }
        let call = json!({"tool": "Skill", "input": {"skill": taker}});
        rules.push(json!({"when": [query], "replies": [call, run("sleep 1")]}));
    }
    project.write("script.json", &json!({"rules": rules}).to_string());
    let line = format!(
        "triggers ./library --trials 1 --out out --json --agent-bin {claude} --model sonnet --provider scripted:script.json"
    );
    let findings = project.run(&line).exits(0).json();
    assert_eq!(pairs(&findings), planted);
    assert_eq!(
        json!([findings["right"], findings["trials"]]),
        json!([40, 50])
    );
    assert_eq!(findings["neverFire"].as_array().unwrap().len(), 10);
    assert_ne!(findings["unlisted"], json!([]));

    let run = std::fs::read_dir(project.path("out/runs"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let rows = std::fs::read_to_string(run.path().join("results.jsonl")).unwrap();
    assert_eq!(rows.matches(r#""turns":1,"#).count(), 50);
}

#[test]
fn prompts_are_written_only_for_skills_that_have_none_and_can_be_run_again() {
    let project = project();
    add_skill(&project, "egret", 0);
    add_skill(&project, "stork", 0);
    let evals = json!([
        {"prompt": "A white bird.", "expected_skill": "egret"},
        {"prompt": "A tax return.", "expected_skill": null},
    ]);
    project.write("library/skills/egret/evals/evals.json", &evals.to_string());
    let provider = Provider::choosing(|request| {
        if request.contains("You write requests") {
            assert!(!request.contains("only the egret skill"));
            answering(&json!({"prompts": [{"skill": "stork", "query": "A tall bird."}]}))
        } else if request.contains("A tax return.") {
            replies([say("No skill.")])
        } else {
            replies([run("cat ../skills/library/egret/SKILL.md"), say("Done.")])
        }
    });
    let flags = format!(
        "--agent builtin --sandbox process --trials 2 --json {}",
        models(&provider)
    );
    let findings = project
        .run(&format!("triggers ./library --write 1 --out out {flags}"))
        .exits(0)
        .json();
    assert_eq!(pairs(&findings), ["stork egret"]);
    assert_eq!(
        json!([findings["right"], findings["neverFire"]]),
        json!([4, ["stork"]])
    );
    assert_eq!(findings["prompts"][2]["written"], true);

    let again = format!("triggers ./library --prompts out/prompts.json {flags}");
    assert_eq!(
        project.run(&again).exits(0).json()["matrix"],
        findings["matrix"]
    );
    project.write(
        "out/prompts.json",
        r#"[{"query": "Q", "expected_skill": "stark"}]"#,
    );
    project.run(&again).exits(2).says("did you mean `stork`?");
}
