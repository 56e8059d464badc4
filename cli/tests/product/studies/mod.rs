//! Studies of one skill, with a scripted model in every role.

mod ablate;
mod audit;
mod parts;
mod sharpen;
mod triggers;

use serde_json::{Value, json};

use crate::{project::Project, provider::Provider, scripts::*};

const KNOWN_ANSWERS: &str = include_str!("../../../../studio/prompts/study/known-answers.json");

/// In the skill, and in a judged check.
const IN_SKILL: &str = "only-the-skill-says-this";
const IN_CHECK: &str = "only-the-check-says-this";

/// The one line that the scripted agent follows.
const RULE: &str = "End each reply with the tide table's verdict, since readers decide by it.";

fn heron() -> Project {
    let project = project();
    let text = format!(
        "---\nname: heron\ndescription: Writes marsh survey reports. Use when asked to report on a survey.\n---\n\
         # Marsh surveys\n\n## Counting\n\nCount the birds of each pool twice, and report the lower figure: {IN_SKILL}.\n\n\
         ## Ending\n\n{RULE}\n\n## History\n\nThese surveys began as a volunteer project along the northern estuary.\n"
    );
    project.write("heron/SKILL.md", &text);
    project
}

fn is_judge(request: &str) -> bool {
    request.contains("You grade the work of a coding agent")
}

/// Knows the known answers, and otherwise passes work that has `verdict: high`.
fn judge(request: &str) -> Value {
    let cases: Vec<Value> = serde_json::from_str(KNOWN_ANSWERS).unwrap();
    let mut answers = cases
        .iter()
        .flat_map(|case| case["answers"].as_array().unwrap());
    let known = answers.find(|answer| request.contains(answer[0].as_str().unwrap()));
    vote(known.map_or(request.contains("verdict: high"), |answer| {
        answer[1] == true
    }))
}

fn vote(pass: bool) -> Value {
    let vote = json!({"evidence": "As seen.", "pass": pass, "claimed_done": true, "reported_problem": false});
    replies([say(&vote.to_string())])
}

/// A task in `./cases` that passes when the last message has `word`.
fn case(project: &Project, id: &str, tags: &str, word: &str, more_graders: &str) {
    let graders = format!("[{{type: regex, pattern: '{word}'}}{more_graders}]");
    let yaml = format!(
        "id: {id}\ntitle: T\nkind: feature\ntags: [{tags}]\nprompt: Survey {id}.\ngraders: {graders}\n"
    );
    project.write(&format!("cases/{id}/task.yaml"), &yaml);
    project.write(&format!("cases/{id}/repo/pools.txt"), "3\n");
}

/// Each request of an agent under test, and each of the judge, has only its own side's marker.
fn assert_separated(provider: &Provider) {
    let requests = provider.requests();
    let is_writer = |request: &&String| request.contains("Finish by writing your answer");
    let (judged, tested): (Vec<_>, Vec<_>) = requests
        .iter()
        .filter(|request| !is_writer(request))
        .partition(|request| is_judge(request));
    let having =
        |requests: &[&String], marker| requests.iter().any(|request| request.contains(marker));
    assert_eq!(
        [having(&tested, IN_SKILL), having(&tested, IN_CHECK)],
        [true, false]
    );
    assert_eq!(
        [having(&judged, IN_SKILL), having(&judged, IN_CHECK)],
        [false, true]
    );
    for sign in [RULE, "heron", "without-", "\"whole\""] {
        assert!(!having(&judged, sign), "the judge saw `{sign}`");
    }
}

#[test]
fn plans_need_no_key_and_bad_input_costs_nothing() {
    let project = heron().with("ANTHROPIC_API_KEY", "");
    let plan = project
        .run("ablate ./heron --dry-run --json")
        .exits(0)
        .json();
    let sections = Value::from_iter(
        plan["sections"]
            .as_array()
            .unwrap()
            .iter()
            .map(|section| section["id"].clone()),
    );
    assert_eq!(
        (sections, &plan["trials"]),
        (json!(["counting", "ending", "history"]), &json!([300, 300]))
    );
    // 300 trials and 5 sessions at $0.1875, and for each trial 9 votes of the judge.
    let judging = (plan["estimateUsd"][0].as_f64().unwrap() - 305.0 * 0.1875) / 300.0;
    assert!((0.001..0.1).contains(&judging), "{plan}");
    project
        .run("ablate ./heron --dry-run --sections Ending --trials 5")
        .exits(0)
        .says("takes 300 trials");
    project
        .run("battle ./heron --dry-run")
        .exits(0)
        .says("72 to 912 trials");
    project
        .run("audit ./heron --dry-run --provider scripted")
        .exits(0)
        .says("180 trials")
        .says("no paid model");
    project.write(
        "two/skills/a/SKILL.md",
        &project.read("heron/SKILL.md").replace("heron", "a"),
    );
    project.write(
        "two/skills/b/SKILL.md",
        &project.read("heron/SKILL.md").replace("heron", "b"),
    );
    project
        .run("ablate ./two --file b --dry-run")
        .exits(0)
        .says("counting");
    project.write(
        "hidden/SKILL.md",
        "---\ndescription: D\ndisable-model-invocation: true\n---\nText.\n",
    );
    project.write("flat.md", "One paragraph.\n");
    for (line, cause) in [
        ("ablate ./heron --sections endign", "did you mean `ending`"),
        (
            "ablate ./two",
            "choose one with --file: a/SKILL.md, b/SKILL.md",
        ),
        ("audit ./hidden", "hides `hidden` from the model"),
        ("./hidden", "hides `hidden` from the model"),
        ("ablate ./flat.md", "has no two sections"),
        ("sharpen ./heron --tasks-dir tasks", "too few tasks"),
        ("sharpen ./heron --out tasks", "is not an empty folder"),
        ("audit ./heron --agent oracle", "the oracle reads no skill"),
        ("audit ./heron --disable nothing", "nothing"),
        ("audit ./heron", "ANTHROPIC_API_KEY is not set"),
        ("scenarios ./heron", "ANTHROPIC_API_KEY is not set"),
    ] {
        project.run(line).exits(2).says(cause);
    }
    assert!(!project.path("results").exists());
}
