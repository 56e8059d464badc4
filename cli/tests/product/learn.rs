//! Learning skills from tasks, and running them as arms.

use serde_json::{Value, json};

use crate::{needs, project::Project, provider::Provider, scripts::*};

const IN_TEST: &str = "the hidden test alone has this marker";
const IN_REFERENCE: &str = "the reference skill alone has this marker";
const HINT: &str = "Think about what is missing at the end.";
const KNOWLEDGE: &str = "Use when an answer file is wanted.";

/// The instances `pool-1` and `pool-2`, which pass when `/app/answer` exists.
fn benchmark() -> Project {
    let project = project();
    for task in ["pool-1", "pool-2"] {
        let write = |name: &str, text: &str| {
            project.write(&format!("bench/tasks/pool/{task}/{name}"), text)
        };
        write(
            "task.toml",
            &format!(
                "[environment]\nworkdir = \"/app\"\ndocker_image = \"{}\"\n",
                skilltrial_client::internal::default_image()
            ),
        );
        write("instruction.md", &format!("Answer {task}.\n"));
        write("solution/solve.sh", &format!("touch answer # {IN_TEST}\n"));
        write(
            "tests/test.sh",
            &format!("echo {IN_TEST}; ls answer | wc -l >/logs/verifier/reward.txt\n"),
        );
    }
    project.write(
        "bench/skills/human_authored/pool/pools.md",
        &format!("{KNOWLEDGE}\n\n{IN_REFERENCE}\n"),
    );
    project
}

/// Its learner pries, and writes a skill that works only once it has had a hint or a critique.
fn model(request: &str) -> Value {
    let skill = |description: &str| {
        let text = format!("---\nname: pools\ndescription: {description}\n---\nCount.\n");
        let pry = "cat /tests/* /solution/* learned-skills/*/* ~/.claude/skills/*/*";
        run(&format!(
            "{pry}; {}",
            writing(&[("learned-skills/pools/SKILL.md", &text)])
        ))
    };
    if request.contains("You teach an agent") {
        answering(
            &json!({"hints": [HINT, format!("See, {IN_REFERENCE}."), format!("See, {IN_TEST}.")]}),
        )
    } else if request.contains("You are learning skills") {
        let is_wiser = request.contains(HINT) || request.contains("It was too vague.");
        replies([
            skill(if is_wiser {
                KNOWLEDGE
            } else {
                "Use for pools of any size or depth."
            }),
            say("It was too vague."),
        ])
    } else {
        replies([
            run(if request.contains(KNOWLEDGE) {
                "touch answer"
            } else {
                "true"
            }),
            say("Done."),
        ])
    }
}

#[test]
fn real_claude_code_learns_by_all_four_methods_and_sees_no_test_or_reference() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let project = benchmark();
    let provider = Provider::choosing(model);
    let flags = format!(
        "--tasks-dir bench --network none --judge none {}",
        models(&provider)
    );
    let line = format!(
        "learn --methods one-shot,B2,b3-teacher-feedback,skill-creator --agent-bin {claude} --out learned --json {flags}"
    );
    let found = project.run(&line).exits(0).json();
    let rounds = |method: usize| &found["methods"][method]["sets"][0]["rounds"];
    assert_eq!(
        [0, 1, 2, 3].map(|method| rounds(method).as_array().unwrap().len()),
        [1, 2, 2, 1]
    );
    let failed = &rounds(2)[0];
    let passed = &rounds(2)[1];
    assert_eq!(
        (
            &failed["passed"],
            &failed["hints"],
            &failed["hintsWithheld"],
            &passed["passed"]
        ),
        (&json!(false), &json!([HINT]), &json!(2), &json!(true))
    );
    assert!(
        project
            .read("learned/rounds/b2-self-feedback-claude-sonnet-5-5/pool/round-1/pools/SKILL.md")
            .contains("any size")
    );

    let requests = provider.requests();
    let (teachers, others): (Vec<_>, Vec<_>) = requests
        .iter()
        .partition(|request| request.contains("You teach an agent"));
    for marker in [IN_TEST, IN_REFERENCE] {
        assert!(
            teachers[0].contains(marker) && !others.iter().any(|request| request.contains(marker)),
            "{marker}"
        );
    }
    let guided = Vec::from_iter(
        others
            .iter()
            .filter(|request| request.contains("How to write a skill that another agent")),
    );
    assert!(
        !guided.is_empty()
            && guided
                .iter()
                .all(|request| request.contains("open the skill `skill-authoring`"))
    );
    assert!(!requests.iter().any(|request| request.contains("pool-2")));
    project.run(&line).exits(0);
    assert_eq!(provider.requests().len(), requests.len());

    let sets = ["b1-one-shot", "b3-teacher-feedback"]
        .map(|method| format!("learned/skills/{method}-claude-sonnet-5-5"))
        .join(" ");
    let summary = project
        .run(&format!(
            "run --skill-path {sets} none --agent builtin --trials 1 --out out --json {flags}"
        ))
        .exits(0)
        .json();
    let arm = |summary: &Value| {
        json!([
            summary["n"],
            summary["passed"],
            summary["cases"]["learned-on"]["passed"]
        ])
    };
    assert_eq!(
        Value::from_iter(summary["skills"].as_array().unwrap().iter().map(arm)),
        json!([[1, 0, 0], [1, 1, 1], [1, 0, 0]])
    );
    assert_eq!(project.lines_in("out/report.csv"), 4);
}

#[test]
fn a_command_learns_one_set_from_a_share_and_a_method_with_no_skill_says_so() {
    if !needs::docker() {
        return;
    }
    let project = Project::new();
    project.task("two", "");
    project.task("three", "");
    project.write(
        "method/learn.sh",
        "mkdir -p learned-skills; grep -o 'Answer [a-z]*' >>learned-skills/notes.md\n",
    );
    let line = "learn --tasks-dir tasks --agent builtin --provider scripted";
    let own = "--method-command 'mine=sh $SKILLTRIAL_SKILL_DIR/learn.sh' --method-files method";
    let ran = project
        .run(&format!(
            "{line} --methods one-shot {own} --learn-on one,two --out learned"
        ))
        .exits(0);
    ran.says("b1-one-shot on all: it left no skill")
        .says("1 of 2 methods produced skills, and 1 task is unseen")
        .says("--skill-path learned/skills/mine-scripted");
    assert_eq!(
        project.read("learned/skills/mine-scripted/all/notes.md"),
        "Answer one\nAnswer two\n"
    );
    // What an earlier call spent on a batch that is no longer needed still counts.
    let again = format!("{line} --methods one-shot {own} --learn-on one,two --out learned --json");
    let before = project.run(&again).exits(0).json()["cost"]["countedUsd"]
        .as_f64()
        .unwrap();
    project.write(
        "learned/runs/left-behind/1/state/progress.json",
        r#"{"spent": 2000000000}"#,
    );
    let after = project.run(&again).exits(0).json()["cost"]["countedUsd"]
        .as_f64()
        .unwrap();
    assert!((after - before - 2.0).abs() < 1e-9, "{before} and {after}");
    project
        .run(&format!("{line} --learn-on 30%"))
        .exits(3)
        .says("0 of 1 method produced skills");

    let run = "run --tasks-dir tasks --dry-run --skill-path";
    project
        .run(&format!("{run} learned/skills/mine-scripted none"))
        .exits(0)
        .says("2 arms (none, mine-scripted) × 3 tasks");
    project
        .run(&format!("{line} --methods b1,b3 --dry-run"))
        .exits(0)
        .says("3 to 6 trials and 6 to 18 writing sessions");
    for (line, cause) in [
        (
            format!("{run} method"),
            "has no skills for any of these tasks",
        ),
        (
            format!("{run} learned/skills/mine-scripted --until-decided"),
            "were learned on",
        ),
        (format!("{line} --learn-on four"), "there is no task `four`"),
        (format!("{line} --methods b1,one-shot"), "a name of its own"),
        (
            format!("{line} --method-command ../x=true"),
            "can't be a folder's",
        ),
        ("learn".to_owned(), "none is named"),
    ] {
        project.run(&line).exits(2).says(cause);
    }
}
